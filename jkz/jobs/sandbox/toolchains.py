"""What a job must be able to read: the system, and the programs on the PATH with their installations."""

import os
import site
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import jkz

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/snap"),
    *("/nix/store", "/gnu/store", "/run/current-system", "/var/lib/ca-certificates"),
    "/etc/resolv.conf",  # It is often a link that leads out of /etc.
    *("/System", "/Library", "/Applications", "/private/var/db", "/private/var/select"),
)
# These are hidden by name, since their modes do not stop a job that runs as root.
SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/krb5.keytab"),
    *("/etc/ssh", "/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt", "/etc/NetworkManager"),
)
# The links in these folders lead to SYSTEM, so they need not be followed.
PACKAGED = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
# A folder that has one of these beside `bin` or `shims` is an installation, and not someone's own files.
INSTALLATION_MARKS = ("pyvenv.cfg", "lib", "libexec", "versions", "installs", "tools/image")
CREDENTIALS = (".env", ".git/config", ".netrc", ".npmrc", ".condarc", "credentials", "credentials.toml", "etc/npmrc")
# A job has a home of its own, so these variables say where the person's toolchains are. Each has its usual place.
TOOLCHAIN_ROOTS = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "ASDF_DIR": None,
    "JAVA_HOME": None,
    "GOROOT": None,
    "DOTNET_ROOT": None,
}
VERSION_FILES = (".tool-versions", ".config/mise/config.toml")  # A job's home gets a copy of these.


def toolchain_roots() -> dict[str, str]:
    """The variables that lead to the toolchains which are installed."""
    found = {}
    for name, usual in TOOLCHAIN_ROOTS.items():
        folder = os.environ.get(name) or (usual and Path.home() / usual)
        if folder and os.path.isdir(folder):  # noqa: PTH112 (pathlib would raise PermissionError)
            found[name] = str(folder)
    return found


def user_packages() -> Path | None:
    """Where `pip install --user` has put its packages."""
    folder = Path(site.getuserbase(), "lib")
    with suppress(OSError):
        if any(folder.glob("python*")):
            return folder
    return None


def readable(env: Mapping[str, str], private: Collection[Path]) -> list[Path]:
    """`private` has the folders that no installation may open, such as the home."""
    found = [*map(Path, toolchain_roots().values())]
    if packages := user_packages():
        found.append(packages)
    for folder in dict.fromkeys(map(Path, os.get_exec_path(env))):
        if folder.is_absolute() and str(folder) not in PACKAGED:
            found.append(installation(folder, private))
            for link in _links_in(folder):
                found.extend(program(link, private))
    return [*map(Path, SYSTEM), *(path for path in dict.fromkeys(found) if not exposes(path, private))]


def program(path: Path, private: Collection[Path]) -> list[Path]:
    """A program's file, and the installation that it is part of."""
    real = Path(os.path.realpath(path))
    if not os.path.isfile(real):  # noqa: PTH113 (pathlib would raise PermissionError)
        return []
    installations = (_installation_around(folder, private) for folder in (path.parent, real.parent))
    return [path, *filter(None, installations)]


def installation(folder: Path, private: Collection[Path]) -> Path:
    """What a folder on the PATH opens: its installation, or else only itself."""
    return _installation_around(folder, private) or folder


def credentials(folders: Iterable[Path]) -> list[Path]:
    """The secrets that may lie in readable folders."""
    return [*map(Path, SYSTEM_SECRETS), *(folder / name for folder in folders for name in CREDENTIALS)]


def _installation_around(folder: Path, private: Collection[Path]) -> Path | None:
    if "node_modules" in folder.parts:
        return Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    for above in folder.parents:
        if above.name == "Cellar":  # Homebrew's programs use each other's libraries.
            return above.parent
    prefix = folder.parent
    if folder.name not in ("bin", "sbin", "shims", "condabin"):
        return None
    if prefix.name == ".local" or exposes(prefix, private):  # ~/.local holds personal data too.
        return None
    if any(os.path.exists(prefix / mark) for mark in INSTALLATION_MARKS):  # noqa: PTH110 (pathlib would raise PermissionError)
        return prefix
    return None


def exposes(path: Path, private: Collection[Path]) -> bool:
    """Whether the path is one of the private folders, or holds one."""
    real = Path(os.path.realpath(path))
    return any(folder.is_relative_to(real) for folder in private)


def _links_in(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (Path(entry.path) for entry in entries if entry.is_symlink())


def jkz_itself(private: Collection[Path]) -> list[Path]:
    """The paths that running `jkz` in the sandbox takes. In an editable install, its folder is outside Python's."""
    packages = Path(jkz.__file__).parent.parent
    python = [Path(sys.prefix), Path(sys.base_prefix), *program(Path(sys.executable), private)]
    found = [*python, packages, packages / "jkz", packages / "runa"]
    return [path for path in found if not exposes(path, private)]
