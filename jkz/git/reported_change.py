"""Finding the change that a creator hands in, and seeing later whether its branch has moved."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from jkz.config import git
from jkz.config.git import GitError
from jkz.git import diffs, rebasing
from jkz.git.diffs import Summary
from jkz.git.repository import Branch, Repository
from jkz.pipeline.issue import Change

NEEDS_CLONE = "An HTTP server needs a clone of the repository, and `remote` in its policy, to see pushed commits."
NOT_FOR_COMMITS = "If its work is not commits, a person sets strict = false in jkz.toml, and runs `jkz trust`."


class Found(NamedTuple):
    """A report's change, or else the `problem` that kept jkz from finding one."""

    change: Change | None = None
    summary: Summary | None = None
    problem: str | None = None
    uncommitted: tuple[str, ...] = ()


def find(
    repository: Repository, issue: str, given: str | None, checkout: Path | None, previous: Change | None
) -> Found:
    """`checkout` is the caller's, if it is on this machine. `previous` is the issue's change until now."""
    try:
        repository.fetch()
        if given:
            commit = repository.resolve(given, checkout)
        else:
            commit = _head(repository, issue, checkout)
        merge_base = repository.merge_base(commit)
        if not given and merge_base == commit:
            raise GitError(f"The checkout is not ahead of {repository.base.label}.")
        if previous and rebasing.holds_dropped_commits(repository, commit, previous):
            dropped = f"It holds {previous['merge_base'][:12]}, which was dropped from {repository.base.label}."
            raise GitError(f"{dropped} {rebasing.how_to_move(previous, repository.base.label)}")
        last_ref = previous["ref"] if previous else None
        branch = _branch(repository, issue, commit, checkout, last_ref)
        change = Change(
            commit=commit,
            tree=repository.tree(commit),
            base=repository.base.label,
            merge_base=merge_base,
            branch=branch.name if branch else None,
            ref=branch.ref if branch else None,
        )
        # A server may run in the main worktree while its agent works in another.
        worktree = Path(branch.worktree) if branch and branch.worktree else checkout
        uncommitted = _uncommitted(worktree) if checkout and worktree else ()
        return Found(change, diffs.summarise(repository, merge_base, commit), None, uncommitted)
    except GitError as error:
        if not repository.exists and checkout:
            return Found(problem=f"{error} {NOT_FOR_COMMITS}")
        can_see_pushes = repository.exists and repository.policy.remote
        if given and not checkout and not can_see_pushes:
            return Found(problem=f"{error} {NEEDS_CLONE}")
        return Found(problem=str(error))


def _head(repository: Repository, issue: str, checkout: Path | None) -> str:
    own = f"refs/heads/{repository.own_branch(issue)}"
    if repository.commits(own)[0]:  # Listing the branches is slow, so first see whether it exists.
        for branch in repository.branches():
            if branch.ref == own and branch.worktree:
                return branch.head
    if not checkout:
        raise GitError("Over HTTP, jkz cannot see the caller's checkout.")
    if head := repository.commits("HEAD", folder=checkout)[0]:
        return head
    raise GitError("The checkout has no commits.")


def _branch(
    repository: Repository, issue: str, commit: str, checkout: Path | None, last_ref: str | None
) -> Branch | None:
    own = repository.own_branch(issue)
    callers_folders = [checkout, *checkout.parents] if checkout else []

    def rank(branch: Branch) -> tuple[bool, ...]:
        is_checked_out = bool(branch.worktree)
        return (
            branch.name == own,
            branch.head == commit,
            branch.ref == last_ref,
            is_checked_out and Path(branch.worktree) in callers_folders,
            is_checked_out,
            branch.ref.startswith("refs/heads/"),
        )

    others = (branch for branch in repository.branches(containing=commit) if branch.name != repository.base.name)
    return max(others, key=rank, default=None)


def _uncommitted(worktree: Path) -> tuple[str, ...]:
    """A worktree that was deleted by hand, or a bare repository's folder, has none."""
    if not worktree.is_dir() or git.run(worktree, "rev-parse", "--is-inside-work-tree").strip() != "true":
        return ()
    return tuple(git.status(worktree, untracked=False).changed)


def later_head(repository: Repository, change: Change, *, approved: bool) -> str | None:
    """The head of the change's branch, if that has moved from its commit. It raises GitError if the commit is gone.

    Until the approval, a change whose branch is gone, or that had none, is followed to whatever builds on it.
    """
    commit = change["commit"]
    remote = repository.policy.remote
    refs = []
    if change["ref"]:
        refs.append(change["ref"])
        if remote:
            refs.append(f"refs/remotes/{remote}/{change['branch']}")
    found, *heads = repository.commits(commit, *refs)
    if not found:
        repository.resolve(commit)  # It fetches, and raises if the commit is still missing.
        heads = repository.commits(*refs)
    if not any(heads):
        return None if approved else _descendant(repository, commit)
    local = heads[0]
    pushed = heads[1] if remote else None
    is_pushed = pushed is not None and (pushed == commit or repository.contains(pushed, commit))
    if local and local != commit:
        only_lags = is_pushed and repository.contains(commit, local)  # behind what another clone has pushed
        if not only_lags:
            return local
    # A remote branch that lacks the commit may only be waiting for a push.
    if is_pushed and pushed != commit:
        return pushed
    return None


def rewritten_head(repository: Repository, change: Change, reported: Collection[str]) -> str | None:
    """The head of the remote's copy of the branch, if somebody else has replaced the commit there, as by a rebase."""
    pushed = repository.commits(f"refs/remotes/{repository.policy.remote}/{change['branch']}")[0]
    if pushed and pushed not in reported and not repository.contains(change["commit"], pushed):
        return pushed
    return None


def _descendant(repository: Repository, commit: str) -> str | None:
    """A head that descends from the commit. None if a branch still points at the commit, or it has been merged."""
    heads = [branch.head for branch in repository.branches(containing=commit)]
    if commit in heads or repository.contains(repository.base.head, commit):
        return None
    detached = (head for head in repository.detached_heads() if head != commit and repository.contains(head, commit))
    return heads[0] if heads else next(detached, None)
