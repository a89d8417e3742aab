"""The policy's `[forge]` table: where the project's issues and pull requests are."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from jkz.config import git, schema
from jkz.config.schema import Kinds, mistake
from jkz.pipeline.table import PHASES

KEYS: Kinds = {"kind": (str,), "repo": (str,), "url": (str,), "label": (str,), "checks": (list,)}
NAMES = {"github": "GitHub", "gitea": "Gitea"}
GITHUB = "https://github.com"
PHASE_LABELS = frozenset(f"jkz:{phase}" for phase in PHASES)
MOST_CHECKS = 20
_REPO = re.compile(r"(?!\.+/)[\w.-]{1,100}/(?!\.+$)[\w.-]{1,100}", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_URL = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::[0-9]{1,5})?(?:/[\w.~-]+)*", re.ASCII | re.IGNORECASE)


class Forge(NamedTuple):
    """A repository on GitHub or Gitea. `url` is the address of the site, and not of its API."""

    kind: str
    repo: str
    url: str = GITHUB
    label: str = "jkz"
    checks: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return NAMES[self.kind]


def parse(table: Mapping[str, Any]) -> Forge:
    schema.check_table("forge.", table, KEYS)
    kind, repo = table.get("kind", "").lower(), table.get("repo", "").removesuffix(".git")
    if kind not in NAMES:
        raise mistake("forge.kind", 'must be "github" or "gitea"')
    if not _REPO.fullmatch(repo):
        raise mistake("forge.repo", 'must be an owner and a name, such as "acme/shop"')
    url = re.sub(r"(/api/v[13])?/*$", "", table.get("url", GITHUB if kind == "github" else ""), count=1)
    if not _URL.fullmatch(url):
        raise mistake(
            "forge.url", 'must be the address of the site, such as "https://git.example.com", with no password'
        )
    label = table.get("label", "jkz").strip()
    if not label or "," in label or _CONTROL.search(label) or label.lower() in PHASE_LABELS:
        raise mistake(
            "forge.label",
            "must be a label's name, with no comma or control character, and not one of the `jkz:PHASE` labels",
        )
    checks = table.get("checks", [])
    if len(checks) > MOST_CHECKS or not all(
        isinstance(name, str) and 0 < len(name) <= 200 and not _CONTROL.search(name) for name in checks
    ):
        raise mistake("forge.checks", f'must be the names of up to {MOST_CHECKS} checks, such as ["ci/tests"]')
    if any(re.fullmatch(r"jkz/(.+/)?approved", name, re.IGNORECASE) for name in checks):
        raise mistake("forge.checks", "cannot name jkz's own status, which follows the checks")
    return Forge(kind, repo, url, label, tuple(dict.fromkeys(checks)))


def propose(root: Path, remote: str = "origin") -> dict[str, str] | None:
    """The table for a git remote whose host's name says which forge it is. It makes no request."""
    try:
        address = git.run(root, "config", "--get", f"remote.{remote}.url").strip()
        parts = urlsplit(address if "://" in address else "ssh://" + address.replace(":", "/", 1))
        host, port = parts.hostname or "", parts.port
    except (git.GitError, ValueError):
        return None
    folders = parts.path.strip("/").removesuffix(".git").split("/")
    words = set(re.split(r"[.-]", host))
    kind = "github" if words & {"github", "ghe"} else "gitea" if words & {"gitea", "forgejo", "codeberg"} else None
    if not kind or not _REPO.fullmatch(repo := "/".join(folders[-2:])):
        return None
    if re.fullmatch(r"(\w+\.)?github\.com(-.*)?|github(-[^.]*)?", host):  # The suffixes are usual in SSH aliases.
        return {"kind": kind, "repo": repo}
    site = (
        f"{parts.scheme}://{host}{f':{port}' if port else ''}" if parts.scheme.startswith("http") else f"https://{host}"
    )
    return {"kind": kind, "repo": repo, "url": "/".join([site, *folders[:-2]])}
