"""The files in a worktree that jkz itself wrote: by `copy`, `setup` or a merge, or for an agent program."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from jkz.config import git, layouts
from jkz.config.git import GitError
from jkz.git import submodules

LAST_WRITE_SECONDS = 2  # how long a program can go on writing after the last sign of its killed runner
_Kind = Literal["ignored", "new", "rewritten", "in_submodule"]


class _File(NamedTuple):
    """A file as jkz left it. `entry` is what the index had for a rewritten one."""

    kind: _Kind
    fingerprint: str
    entry: str = ""


class OwnFiles:
    """The records are in git's folder for the worktree, so they outlast a kill, and no commit can change them."""

    def __init__(self, top: Path, git_folder: Path) -> None:
        self.top, self._folder = top, git_folder

    @contextmanager
    def writing(self) -> Iterator[None]:
        """What appears or changes in this block is jkz's own, but for the files that a merge leaves in conflict."""
        self._save("jkz-writing", self._look())
        try:
            yield
        finally:
            self.still_writing()
            self.end_writing()

    def still_writing(self) -> None:
        """Call it often in that block. After a kill, it tells jkz's files from those that a person wrote later."""
        with suppress(OSError):  # The worktree may be gone.
            os.utime(self._folder / "jkz-writing")

    def end_writing(self) -> None:
        """After a kill in that block, call it before anyone else writes."""
        if (record := self._folder / "jkz-writing").exists():
            before, own = self._load("jkz-writing"), self._load("jkz-written")
            others = {name for name, file in before.items() if name not in own or file[:2] != own[name][:2]}
            now, end = self._look(), record.stat().st_mtime + LAST_WRITE_SECONDS
            others |= {name for name, file in now.items() if file.kind != "ignored" and _is_newer(self.top / name, end)}
            self._save("jkz-written", own | {name: file for name, file in now.items() if name not in others})
            record.unlink()

    def forget(self, names: set[str]) -> None:
        self._save("jkz-written", {name: file for name, file in self._load("jkz-written").items() if name not in names})

    def new(self) -> set[str]:
        """Those that git did not track, whatever has become of them or of .gitignore since."""
        return {name for name, file in self._load("jkz-written").items() if file.kind in ("ignored", "new")}

    def are_all_there(self) -> bool:
        """An agent may have deleted the new ones, as `git clean` does."""
        return all(os.path.lexists(self.top / name) for name in self.new())

    def rewritten(self) -> dict[str, str]:
        """The tracked ones that nobody has written to since, each with its entry in the index."""
        entries = {name: file.entry for name, file in self._load("jkz-written").items() if file.kind == "rewritten"}
        return {name: entries[name] for name in self.untouched(set(entries))}

    def untouched(self, names: set[str]) -> set[str]:
        """Those of `names` that hold nobody's work."""
        own = {name: file for name, file in self._load("jkz-written").items() if name in names}
        return {name for name, file in own.items() if file.fingerprint == _fingerprint(self.top / name, file.kind)}

    @contextmanager
    def lending(self, path: Path) -> Iterator[None]:
        """In this block jkz may overwrite the file. It is never committed so, and is put back also after a kill."""
        name, kept = path.relative_to(self.top).as_posix(), self._folder / "jkz-kept"
        kept.unlink(missing_ok=True)
        if path.exists():
            shutil.copy2(path, kept)
        (self._folder / "jkz-lent").write_bytes(os.fsencode(name))
        self._hide_changes(name, "--skip-worktree")
        try:
            yield
        finally:
            with suppress(GitError, OSError):
                if layouts.git_folder(self.top) == self._folder:  # The worktree may be gone.
                    self.take_back_lent()

    def lent(self) -> set[str]:
        record = self._folder / "jkz-lent"
        return {os.fsdecode(record.read_bytes())} if record.exists() else set()

    def take_back_lent(self) -> None:
        for name in self.lent():
            if not (path := self.top / name).parent.resolve().is_relative_to(self.top.resolve()):
                raise GitError(f"{path.parent} has become a link out of the worktree. Remove it.")
            path.unlink(missing_ok=True)
            if (kept := self._folder / "jkz-kept").exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(kept, path)
            self._hide_changes(name, "--no-skip-worktree")
            (self._folder / "jkz-lent").unlink()

    def _hide_changes(self, name: str, option: str) -> None:
        if git.run(self.top, "ls-files", "--stage", "--", f":(literal){name}").partition("\t")[0].endswith(" 0"):
            git.run(self.top, "update-index", option, "--", name)

    def _look(self) -> dict[str, _File]:
        kinds: dict[str, _Kind] = dict.fromkeys(git.listed(self.top, "--others"), "ignored")
        kinds |= dict.fromkeys(git.listed(self.top, "--others", "--exclude-standard"), "new")
        rows = (row.partition("\t") for row in git.listed(self.top, "--stage"))
        entries = {name: entry for entry, _, name in rows if entry.endswith(" 0")}
        kinds |= dict.fromkeys(git.listed(self.top, "--modified") & entries.keys(), "rewritten")
        kinds |= dict.fromkeys(submodules.unsaved(self.top), "in_submodule")
        return {
            name: _File(kind, _fingerprint(self.top / name, kind), entries.get(name, ""))
            for name, kind in kinds.items()
        }

    def _load(self, record: str) -> dict[str, _File]:
        path = self._folder / record
        return {name: _File(*file) for name, file in json.loads(path.read_bytes()).items()} if path.exists() else {}

    def _save(self, record: str, files: dict[str, _File]) -> None:
        (draft := self._folder / "jkz-draft").write_text(json.dumps(files), encoding="ascii")
        draft.replace(self._folder / record)


def _is_newer(path: Path, moment: float) -> bool:
    return path.is_file() and path.lstat().st_ctime > moment


def _fingerprint(path: Path, kind: _Kind) -> str:
    if path.is_symlink():
        return f"link {path.readlink()}"
    if not path.is_file() or path.name == ".git":
        if not git.is_checkout(folder := path.parent if path.name == ".git" else path):
            return "no file"
        _, head, changed = git.status(folder, untracked=False)
        if kind != "new":  # A submodule's files have records of their own.
            return f"commit {head}"
        return f"commit {head} {sorted({*changed, *git.listed(folder, '--others', '--exclude-standard')})}"
    stat = path.stat()
    if kind == "ignored":  # There can be too many to read, as in node_modules.
        return f"{stat.st_size} {stat.st_mtime_ns}"
    # An agent that generates a tracked file again, as a lock file, makes it its own, even with the same bytes.
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() + f" {stat.st_mtime_ns}" * (kind == "rewritten")
