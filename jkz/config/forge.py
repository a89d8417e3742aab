"""The policy's `[forge]` table: where the project's issues and pull requests are."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from jkz.config import git
from jkz.pipeline.table import PHASES

NAMES = {"github": "GitHub", "gitea": "Gitea"}
GITHUB = "https://github.com"
PHASE_LABELS = frozenset(f"jkz:{phase}" for phase in PHASES)
REPO = re.compile(r"(?!\.+/)[\w.-]{1,100}/(?!\.+$)[\w.-]{1,100}", re.ASCII)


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


def propose(root: Path, remote: str = "origin") -> dict[str, str] | None:
    """The table for a git remote whose host's name says which forge it is. It makes no request."""
    try:
        address = git.run(root, "config", "--get", f"remote.{remote}.url").strip()
        if "://" not in address:  # such as git@host:owner/name
            address = "ssh://" + address.replace(":", "/", 1)
        parts = urlsplit(address)
        host = parts.hostname or ""
        port = parts.port
    except (git.GitError, ValueError):
        return None
    folders = parts.path.strip("/").removesuffix(".git").split("/")
    words = set(re.split(r"[.-]", host))
    if words & {"github", "ghe"}:
        kind = "github"
    elif words & {"gitea", "forgejo", "codeberg"}:
        kind = "gitea"
    else:
        return None
    if not REPO.fullmatch(repo := "/".join(folders[-2:])):
        return None
    if re.fullmatch(r"(\w+\.)?github\.com(-.*)?|github(-[^.]*)?", host):  # The suffixes are usual in SSH aliases.
        return {"kind": kind, "repo": repo}
    if not parts.scheme.startswith("http"):
        site = f"https://{host}"
    elif port:
        site = f"{parts.scheme}://{host}:{port}"
    else:
        site = f"{parts.scheme}://{host}"
    return {"kind": kind, "repo": repo, "url": "/".join([site, *folders[:-2]])}
