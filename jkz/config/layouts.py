"""git's ways of laying out a repository, and which folder all of its worktrees can agree on."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

_BARE = re.compile(rb"^\s*bare\s*=\s*true\b", re.MULTILINE | re.IGNORECASE)
_WORKTREE = re.compile(rb"^\s*worktree\s*=", re.MULTILINE | re.IGNORECASE)


class Layout:
    """A git repository as seen from one of its folders.

    Attributes:
        top: The folder that holds `.git`, or else a bare repository's own.
        own: git's folder for this worktree.
        common: git's folder for the whole repository.
    """

    def __init__(self, top: Path, own: Path) -> None:
        self.top = top
        self.own = own
        self.common = _follow(own / "commondir") if (own / "commondir").is_file() else own
        self._pointer = self.common / "jkz" / "main-worktree"

    def is_bare(self) -> bool:
        """Whether `top` has no working files."""
        return self.own == self.common and (self.top == self.own or self._config_has(_BARE))

    def homes(self) -> list[Path]:
        """The folders that may be the project's root, with the best place for a new one first."""
        if self._is_usual():
            return [self.top]
        leading_here = [self.top, self.common.parent, *self._remembered()]
        main = [folder for folder in leading_here if (folder / ".git").exists() and git_folder(folder) == self.common]
        return list(dict.fromkeys([*main, self._home_by_git()]))

    def nearest_home(self) -> Path:
        return self.top if self.own == self.common else self._home_by_git()

    def folder_for(self, folder: Path) -> Path:
        """Where the store is of the project in this folder of the repository."""
        if not folder.parts:
            return self.common / "jkz"
        return self.common / "jkz" / "projects" / quote(folder.as_posix(), safe="")

    def remember_main_worktree(self) -> None:
        """With a separate git folder, git keeps no way back from the linked worktrees to the main one."""
        if self.own == self.common and self.top not in (self.own, self.own.parent, *self._remembered()):
            with suppress(OSError):
                self._pointer.parent.mkdir(exist_ok=True)
                self._pointer.write_bytes(os.fsencode(self.top))

    def _is_usual(self) -> bool:
        return self.common == self.top / ".git"

    def _remembered(self) -> list[Path]:
        return [_follow(self._pointer)] if self._pointer.is_file() else []

    def _home_by_git(self) -> Path:
        """The main worktree as far as git knows it, or else git's own folder."""
        if self.common.name == ".git":
            return self.common.parent
        if not self._config_has(_WORKTREE):  # A submodule's says where its main worktree is.
            return self.common
        if self.own == self.common != self.top:
            return self.top
        from jkz.config import git

        return (self.common / git.run(self.common, "config", "--default", ".", "core.worktree").strip()).resolve()

    def _config_has(self, setting: re.Pattern[bytes]) -> bool:
        files = (self.common / name for name in ("config", "config.worktree"))
        return any(setting.search(file.read_bytes()) for file in files if file.is_file())


def at(folder: Path) -> Layout | None:
    """The layout, if this folder is the top of a worktree or is a bare repository."""
    if (folder / ".git").exists():
        return Layout(folder, git_folder(folder))
    if folder.name != ".git" and all((folder / name).exists() for name in ("HEAD", "objects", "refs")):
        return Layout(folder, folder)
    return None


def git_folder(worktree: Path) -> Path:
    dot_git = worktree / ".git"
    return _follow(dot_git) if dot_git.is_file() else dot_git.resolve()


def _follow(pointer: Path) -> Path:
    return (pointer.parent / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()).resolve()
