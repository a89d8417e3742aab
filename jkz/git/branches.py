"""An issue's branch, `jkz/KEY`, and the ref beside it that keeps work which nobody has reported yet."""

import re
from collections.abc import Collection
from contextlib import suppress

from jkz.config import git
from jkz.config.git import GitError
from jkz.git.repository import Repository

PUSH_SECONDS = 600
_NO_BRANCH_NAME = re.compile(r":|\.\.|//|/\.|[./]$")


class Diverged(GitError):
    """The remote's copy of the branch has commits that jkz did not put there."""


def check_key(key: str) -> None:
    if _NO_BRANCH_NAME.search(key):
        raise GitError(f"The key {key} cannot name a git branch. Cancel the issue, and add it under a plainer key.")


class IssueBranch:
    """Neither ref need exist. The methods raise GitError, with a sentence for a person."""

    def __init__(self, repository: Repository, key: str) -> None:
        self.repository = repository
        self.key = key
        self.name = repository.own_branch(key)
        self.ref = f"refs/heads/{self.name}"
        self.unfinished_ref = f"refs/jkz/unfinished/{self.name.removeprefix('jkz/')}"

    def head(self) -> str | None:
        return self.repository.commits(self.ref)[0]

    def unfinished(self) -> str | None:
        """A commit with the files as the last agent left them. Its parents are those that its report would have had."""
        return self.repository.commits(self.unfinished_ref)[0]

    def former_heads(self) -> set[str]:
        return set(self.repository.git("rev-list", "--walk-reflogs", self.ref, "--").split())

    def check_free(self) -> None:
        """If jkz moved a branch that is checked out, that checkout would seem to undo the new commit."""
        folder = self.repository.git("for-each-ref", "--format=%(worktreepath)", self.ref).strip()
        if folder:
            raise GitError(f"{self.name} is checked out in {folder}. Switch that to another branch.")

    def move(self, new: str | None, old: str | None) -> None:
        """None stands for no branch. It fails unless the branch is at `old`."""
        self._update(self.ref, new, old)

    def keep_unfinished(self, new: str | None, old: str | None) -> None:
        self._update(self.unfinished_ref, new, old)

    def push(self, commit: str, reported: Collection[str]) -> None:
        """Put the commit on the remote's copy of the branch. It overwrites only a commit that is in `reported`."""
        repository = self.repository
        if not (remote := repository.policy.remote):
            return
        repository.fetch()
        there = repository.commits(f"refs/remotes/{remote}/{self.name}")[0]
        if there and repository.contains(there, commit):
            return
        if there and there not in reported and not repository.contains(commit, there):
            raise Diverged(f"{remote}/{self.name} has commits that the reported one lacks.")
        push(repository, remote, commit, self.ref, there)

    def _update(self, ref: str, new: str | None, old: str | None) -> None:
        if new == old:
            return
        if new:
            self.repository.git("update-ref", "--create-reflog", "-m", "jkz", ref, new, old or "")
        else:
            self.repository.git("update-ref", "-d", ref, old or "")


def push(repository: Repository, remote: str, commit: str, ref: str, expected: str | None) -> None:
    """It fails unless the remote's `ref` is at `expected`. Git LFS uploads in a hook, and jkz runs no hooks."""
    if _uses_lfs(repository, commit):
        git.run(repository.top, "lfs", "push", "--", remote, commit, timeout=PUSH_SECONDS)
    options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no", f"--force-with-lease={ref}:{expected or ''}")
    git.run(repository.top, "push", *options, "--", remote, f"{commit}:{ref}", timeout=PUSH_SECONDS)


def _uses_lfs(repository: Repository, commit: str) -> bool:
    with suppress(GitError):  # git grep exits 1 if it finds nothing.
        return bool(repository.git("grep", "-l", "-e", "filter=lfs", commit, "--", ":(glob)**/.gitattributes"))
    return False
