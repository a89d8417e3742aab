"""The variables that a job gets, and keeping the secrets among them out of what it prints."""

import os
import re
import shutil
import sysconfig
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote

from jkz.jobs.sandbox import toolchains
from jkz.text.masking import mask

GENERAL = ("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "TERM", "USER", "LOGNAME", "CI", "LD_LIBRARY_PATH")
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
CERTIFICATES = ("SSL_CERT_*", "*_CA_BUNDLE", "*_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "NPM_CONFIG_CAFILE")
INDEXES = (
    *("PIP_*INDEX*", "PIP_FIND_LINKS", "PIP_TRUSTED_HOST", "UV_*INDEX*", "UV_FIND_LINKS", "UV_NATIVE_TLS"),
    *("NPM_CONFIG_REGISTRY", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"),
    *("GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "CARGO_REGISTRIES_*_INDEX"),
)
VERSIONS = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "ASDF_*_VERSION")
WINDOWS = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES", "PROGRAMDATA")
PASSED = (*GENERAL, *PROXIES, *CERTIFICATES, *INDEXES, *VERSIONS, *WINDOWS)

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL", re.IGNORECASE)
SHORTEST_NAMED_SECRET = 6  # Masking a shorter value would garble the output, and show what the value is.
SHORTEST_OTHER_SECRET = 12


def matching(patterns: Collection[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _matches(name, patterns)}


def named(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def inherited(names: Iterable[str]) -> dict[str, str]:
    """What every job takes from this process, and the variables that the policy names."""
    env = matching(PASSED) | toolchains.toolchain_roots()
    if packages := toolchains.user_packages():
        env["PYTHONUSERBASE"] = str(packages.parent)
    if not shutil.which("jkz"):
        env["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    return env | named(names)


def files_named_in(env: Mapping[str, str]) -> list[Path]:
    """Certificates and folders of packages, which a job must be able to read."""
    patterns = (*CERTIFICATES, "*_FIND_LINKS", "GOOGLE_APPLICATION_CREDENTIALS", "LD_LIBRARY_PATH")
    values = (value for name, value in env.items() if _matches(name, patterns))
    paths = (Path(part) for value in values for part in value.split(os.pathsep))
    return [path for path in paths if path.is_absolute()]


class Secrets:
    """The values that jkz has passed to a job, and that must reach no stored text."""

    def __init__(self) -> None:
        self._values: frozenset[str] = frozenset()

    def add(self, value: str) -> None:
        if len(value) >= SHORTEST_NAMED_SECRET:
            self._values |= {value, quote(value, safe="", errors="replace"), repr(value)[1:-1]}

    def add_variables(self, env: Mapping[str, str], chosen: Collection[str] = ()) -> None:
        """A variable's name need not say that it is secret, if a person has `chosen` to pass it."""
        for name, value in env.items():
            is_chosen = name in chosen and len(value) >= SHORTEST_OTHER_SECRET
            if (is_chosen or _SECRET_NAME.search(name)) and not value.isdigit() and not os.path.lexists(value):
                self.add(value)

    def hide(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, "***")
        return text

    def mask(self, output: str) -> str:
        """Mask each secret, and the password in any URL."""
        return mask(self.hide(output))


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern) for pattern in patterns)
