"""The policy's `copy`: files that git does not track, from the project's folder to the same place in a clone."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from jkz.config import git
from jkz.git.repository import Repository


def copy_into(repository: Repository, top: Path) -> None:
    """It overwrites nothing and leaves out what git tracks, either of which would hide a change of the commit's."""
    for name in _paths(repository):
        if not (top / name).resolve().is_relative_to(top):
            raise OSError(f"the commit makes {name}, which `copy` lists, a link out of the checkout")
    for source, name in sources(repository):
        target = top / name
        between = (top / folder for folder in PurePosixPath(name).parents)
        if os.path.lexists(target) or any(folder.is_symlink() or folder.is_file() for folder in between):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            target.mkdir()
        else:
            shutil.copy2(source, target, follow_symlinks=False)


def sources(repository: Repository) -> Iterator[tuple[Path, str]]:
    """Each file and folder to copy, with its name in a clone."""
    if not (paths := _paths(repository)):
        return
    tracked = git.listed(repository.top, "--", *(f":(literal){name}" for name in paths))

    def under(source: Path, name: str) -> Iterator[tuple[Path, str]]:
        if name in tracked:
            return
        yield source, name
        if source.is_dir() and not source.is_symlink():
            for child in sorted(source.iterdir()):
                yield from under(child, f"{name}/{child.name}")

    for name in paths:
        if name not in tracked:
            yield from under((repository.top / name).resolve(strict=True), name)


def is_listed(repository: Repository, name: str) -> bool:
    """Whether `copy` lists this file of a clone, or a folder that holds it."""
    return any(PurePosixPath(name).is_relative_to(path) for path in _paths(repository))


def _paths(repository: Repository) -> list[str]:
    return [Path(repository.prefix, path).as_posix() for path in repository.policy.copy]
