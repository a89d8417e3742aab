"""Moving the base, and the checkout that has it. The move ends whole, or the checkout is put back."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jkz.config import git, layouts
from jkz.config.git import GitError, GitKilled
from jkz.git.merges import MERGE_SECONDS, Target
from jkz.git.repository import Repository
from jkz.text.names import first_few

# Modes, as git prints them.
NO_FILE = "000000"
SUBMODULE = "160000"


class _Difference(NamedTuple):
    """A path that differs from a commit, with its mode and hash in that commit."""

    path: str
    old_mode: str
    old_hash: str


def move(repository: Repository, base: Target, commit: str) -> None:
    """It overwrites no change of the person's, and drops no commit."""
    ref = f"refs/heads/{base.name}"
    for branch in repository.branches():
        if branch.ref == ref and branch.worktree and git.is_checkout(Path(branch.worktree)):
            _move_checkout(Path(branch.worktree), branch.head, commit)
            return
    options = ("--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--no-write-fetch-head")
    try:
        repository.git("fetch", *options, ".", f"{commit}:{ref}")
    except GitError as error:
        if "checked out at" not in str(error):
            raise
        raise GitError(f"A rebase or bisect of {base.name} is under way. End it, and try again.") from None


def _move_checkout(checkout: Path, head: str, commit: str) -> None:
    changes = _differences(checkout, "diff-tree", "-r", head, commit)
    _refuse_to_overwrite(checkout, changes)
    lock = layouts.git_folder(checkout) / "index.lock"
    was_locked = lock.exists()
    options = ("--quiet", "--ff-only", "--no-squash", "--no-overwrite-ignore", "--no-autostash")
    settings = ("-c", "merge.verifySignatures=false", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false")
    try:
        git.run(checkout, *settings, "merge", *options, "--no-verify-signatures", commit, timeout=MERGE_SECONDS)
    except GitError as error:
        if isinstance(error, GitKilled) and not was_locked:
            lock.unlink(missing_ok=True)
        now = git.run(checkout, "rev-parse", "HEAD").strip()
        if now == commit:
            return
        wrote_nothing = was_locked or now != head or "overwritten" in str(error) or "would lose" in str(error)
        if wrote_nothing:
            raise
        _put_back(checkout, head, changes, error)
        raise GitError(f"git could not update {checkout}, so nothing has changed. {error}") from None


def _differences(checkout: Path, command: str, *arguments: str) -> list[_Difference]:
    with git.output(checkout, command, "--raw", "--no-renames", "-z", *arguments, "--") as output:
        fields = [os.fsdecode(field) for field in output.read().split(b"\0")[:-1]]
    found = []
    for entry, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, _, old_hash, _, _ = entry.removeprefix(":").split()
        found.append(_Difference(path, old_mode, old_hash))
    return found


def _refuse_to_overwrite(checkout: Path, changes: list[_Difference]) -> None:
    """git refuses this too. Knowing it first is what makes it safe to put these paths back after a failure."""
    paths = {change.path for change in changes}
    edited = set(git.status(checkout, untracked=False).changed)
    in_the_way = [
        change.path
        for change in changes
        if change.path in edited or (change.old_mode == NO_FILE and _is_untracked(checkout, change.path, paths))
    ]
    if in_the_way:
        raise GitError(
            f"The merge would overwrite {first_few(sorted(in_the_way))} in {checkout}. "
            "Commit, stash or move what you have there, and try again."
        )


def _is_untracked(checkout: Path, path: str, changed: set[str]) -> bool:
    """Whether a file is where a new one is to go. git itself looks into a folder that is there."""
    if any(parent.as_posix() in changed for parent in Path(path).parents):  # A file or link becomes a folder.
        return False
    file = checkout / path
    if not (file.is_symlink() or file.is_file()):
        return False
    return file in file.parent.iterdir()  # Where case is ignored, a renamed file is found under its new name.


def _put_back(checkout: Path, head: str, changes: list[_Difference], cause: GitError) -> None:
    """New files go first, which makes room on a full disk."""
    paths = {change.path for change in changes if change.old_mode != SUBMODULE}
    try:
        for change in changes:
            if change.old_mode == NO_FILE:
                _remove(checkout, change.path)
        staged = [each for each in _differences(checkout, "diff-index", "--cached", head) if each.path in paths]
        if staged:
            entries = (f"{each.old_mode} {each.old_hash}\t{each.path}" for each in staged)
            _run_on(checkout, entries, "update-index", "-z", "--index-info")
        written = [each.path for each in _differences(checkout, "diff-files") if each.path in paths]
        if written:
            _run_on(checkout, written, "checkout-index", "--force", "-z", "--stdin")
        with suppress(GitError):
            git.run(checkout, "update-index", "-q", "--refresh", timeout=MERGE_SECONDS)
    except (GitError, OSError) as error:
        raise GitError(
            f"git could not update {checkout}. {cause} Nor could jkz put every file back: {error} "
            "Mend the cause, and restore the files that `git status` shows as changed. No branch has moved."
        ) from None


def _remove(checkout: Path, path: str) -> None:
    """Remove a file, and the folders that this leaves empty."""
    folders = [checkout / parent for parent in Path(path).parents[:-1]]
    if any(folder.is_symlink() for folder in folders):
        return
    with suppress(FileNotFoundError, NotADirectoryError):
        if (checkout / path).is_symlink() or not (checkout / path).is_dir():
            (checkout / path).unlink()
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _run_on(checkout: Path, entries: Iterable[str], *arguments: str) -> None:
    """The entries go as bytes, since a file's name need not be UTF-8."""
    with tempfile.TemporaryFile() as listed:
        listed.writelines(os.fsencode(entry) + b"\0" for entry in entries)
        listed.seek(0)
        git.run(checkout, *arguments, stdin=listed, timeout=MERGE_SECONDS)
