"""Merging a commit into the base: the result is made apart from every checkout, and the base then moves to it."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from jkz.config import git
from jkz.config.git import GitError
from jkz.git.repository import Repository

MERGE_SECONDS = 600


class Target(NamedTuple):
    """The local base branch. `start` is its `head`, or the remote's if the local branch only lags behind that."""

    name: str
    head: str | None
    start: str


class Merge(NamedTuple):
    """The commit that the base is to become, or else the files in conflict."""

    commit: str | None
    conflicts: tuple[str, ...] = ()


def target(repository: Repository) -> Target:
    repository.fetch()
    base = repository.base
    local = repository.commits(f"refs/heads/{base.name}")[0]
    if not local or repository.holds(base.head, local):
        return Target(base.name, local, base.head)
    if repository.holds(local, base.head):
        return Target(base.name, local, local)
    raise GitError(f"{base.name} and {base.label} have diverged. Bring them together first, as `git pull` does.")


def merge(repository: Repository, start: str, commit: str, message: str) -> Merge:
    """It writes only objects. No branch, index or file changes."""
    if repository.holds(start, commit):
        return Merge(start)
    if repository.holds(commit, start):
        return Merge(commit)
    tree, *conflicting = merged_tree(repository, start, commit)
    if conflicting:
        return Merge(None, tuple(conflicting))
    if tree == repository.tree(start):  # It came in by a squash or a rebase.
        return Merge(start)
    arguments = (*git.identity(repository.top), "commit-tree", "-p", start, "-p", commit, tree)
    return Merge(repository.git(*arguments, stdin=message).strip())


def conflicts(repository: Repository, start: str, commit: str) -> list[str]:
    return merged_tree(repository, start, commit)[1:]


def merged_tree(repository: Repository, start: str, commit: str) -> list[str]:
    """The tree, and then the files in conflict. git exits 1 if there are any."""
    arguments = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", start, commit)
    with tempfile.TemporaryFile() as printed:
        try:
            git.run(repository.top, *arguments, stdout=printed, timeout=MERGE_SECONDS)
        except GitError as error:
            if not printed.tell():
                old = "usage:" in str(error) or "--write-tree" in str(error)
                raise GitError("Merging into a base that has moved needs git 2.38." if old else str(error)) from None
        printed.seek(0)
        return printed.read().decode(errors="replace").rstrip("\0").split("\0")


def fast_forward(repository: Repository, base: Target, commit: str) -> None:
    """Move the base, and its checkout if it has one. git refuses to overwrite a change, or to drop a commit."""
    ref = f"refs/heads/{base.name}"
    folders = (Path(branch.worktree) for branch in repository.branches() if branch.ref == ref and branch.worktree)
    if not (checkout := next(filter(git.is_checkout, folders), None)):
        options = ("--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--no-write-fetch-head")
        try:
            repository.git("fetch", *options, ".", f"{commit}:{ref}")
        except GitError as error:
            if "checked out at" not in str(error):
                raise
            raise GitError(f"A rebase or bisect of {base.name} is under way. End it, and merge again.") from None
        return
    options = ("--quiet", "--ff-only", "--no-squash", "--no-overwrite-ignore", "--no-autostash")
    try:
        git.run(checkout, "merge", *options, commit, timeout=MERGE_SECONDS)
    except GitError as error:
        if "overwritten" not in str(error) and "would lose" not in str(error):
            raise
        raise GitError(
            f"The merge would overwrite {_in_the_way(checkout, commit)} in {checkout}. "
            "Commit, stash or move what you have there, and merge again."
        ) from None


def _in_the_way(checkout: Path, commit: str) -> str:
    def names(*arguments: str) -> set[str]:
        return set(git.stream(checkout, "diff", "--name-only", "--no-renames", "-z", *arguments, "--"))

    edited = names("HEAD", commit) & set(git.status(checkout, untracked=False)[2])
    untracked = {name for name in names("--diff-filter=A", "HEAD", commit) if (checkout / name).exists()}
    return ", ".join(sorted(edited | untracked)[:5]) or "files"
