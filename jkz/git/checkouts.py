"""Throwaway checkouts, for checks and for the roles that only look."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from jkz.config import git
from jkz.git.repository import Repository

CHECKOUT_SECONDS = 600


def clone(repository: Repository, top: Path) -> None:
    """A clone that borrows the project's objects. Unlike a worktree, it shares no refs, hooks or settings."""
    common = repository.common
    git.run(top.parent, "clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", str(common), str(top))
    # git ignores --shared for a shallow source, and would then lack a commit that is on no branch.
    (top / ".git/objects/info/alternates").write_bytes(os.fsencode((common / "objects").as_posix()) + b"\n")


def checkout_command(commit: str) -> tuple[str, ...]:
    return ("git", *git.SAFE_OPTIONS, "checkout", "--quiet", "--detach", commit)


def copy_files(repository: Repository, top: Path) -> None:
    """The policy's `copy`, from the project's folder to the same place in a checkout.

    It overwrites nothing and leaves out what git tracks, either of which would hide a change of the commit's.
    """
    tracked = _tracked_copies(repository)

    def copy(source: Path, name: str) -> None:
        target = top / name
        if source.is_dir() and not source.is_symlink():
            if not os.path.lexists(target):
                target.mkdir()
            for child in source.iterdir() if target.is_dir() and not target.is_symlink() else ():
                if f"{name}/{child.name}" not in tracked:
                    copy(child, f"{name}/{child.name}")
        elif not os.path.lexists(target):
            shutil.copy2(source, target, follow_symlinks=False)

    for name in _copy_paths(repository):
        if not (target := top / name).resolve().is_relative_to(top):
            raise OSError(f"the commit makes {target.name}, which `copy` lists, a link out of the checkout")
        if name not in tracked:
            target.parent.mkdir(parents=True, exist_ok=True)
            copy((repository.top / name).resolve(strict=True), name)


def copied(repository: Repository, names: Iterable[str]) -> set[str]:
    """Those of a checkout's files that `copy` brings."""
    found = {name for name in under_copy(repository, names) if os.path.lexists(repository.top / name)}
    return found and found - _tracked_copies(repository)


def under_copy(repository: Repository, names: Iterable[str]) -> set[str]:
    """Those that `copy` lists, or that lie in a folder that it lists."""
    paths = _copy_paths(repository)
    return {name for name in names if any(map(PurePosixPath(name).is_relative_to, paths))}


def copy_pathspecs(repository: Repository) -> list[str]:
    return [f":(literal){name}" for name in _copy_paths(repository)]


def _copy_paths(repository: Repository) -> list[str]:
    return [Path(repository.prefix, path).as_posix() for path in repository.policy.copy]


def _tracked_copies(repository: Repository) -> set[str]:
    return git.listed(repository.top, "--", *pathspecs) if (pathspecs := copy_pathspecs(repository)) else set()
