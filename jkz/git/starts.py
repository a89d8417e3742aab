"""Where a builder or a doctor starts: the issue's branch, what must be merged into it, and any unfinished work."""

from contextlib import suppress
from dataclasses import dataclass, field

from jkz.config import git
from jkz.config.git import GitError
from jkz.git import diffs, merges, rebasing
from jkz.git.branches import IssueBranch, check_key
from jkz.git.merges import MergedTree
from jkz.git.repository import Repository
from jkz.pipeline.issue import Issue

_MARKER = r"^(<{7}|>{7}) [0-9a-f]{40}"


@dataclass
class Start:
    """The beginning of a job.

    Attributes:
        commit: What the agent's folder is made from. If it is none of `parents`, it is only provisional.
        parents: The parents of the commit that the agent's report becomes.
        conflicts: The files in which the merges conflict.
        has_earlier_work: The branch has commits that nobody has reported since the issue was last begun.
        unfinished: The commit with the work that a cut-off agent has left, if it goes on from one.
        has_merged_base: The base has just been merged in.
    """

    commit: str
    parents: list[str]
    conflicts: set[str] = field(default_factory=set)
    has_earlier_work: bool = False
    unfinished: str | None = None
    has_merged_base: bool = False


def work_out(branch: IssueBranch, issue: Issue) -> Start:
    """It writes only objects."""
    repository = branch.repository
    check_key(issue.key)
    branch.check_free()
    head = branch.head()
    elsewhere = _from_elsewhere(branch, issue, head)
    first = head or next(iter(elsewhere), repository.base.head)
    start = Start(first, [first])
    for commit in elsewhere:
        _take_in(repository, start, commit)
    if moved := rebasing.off_dropped_commits(repository, issue.key, start.commit, issue.change):
        start = Start(moved.commit, [repository.base.head], set(moved.conflicts))
    elif not (issue.change or issue.commit) and first != repository.base.head:
        start = _after_earlier_work(repository, start)
    if unfinished := branch.unfinished():
        _resume(repository, start, unfinished)
    _meet_base(repository, start, issue)
    return start


def unresolved(repository: Repository, tree: str, start: str, issue: Issue) -> list[str]:
    """The files of a tree that still have a marker of a merge of jkz's. The base or a report may have examples."""
    settled = [repository.base.head]
    if issue.change:
        settled.append(issue.change["commit"])
    if start in settled or not (markers := {line for _, line in _markers(repository, start)}):
        return []
    for commit in settled:
        markers -= {line for _, line in _markers(repository, commit)}
    return sorted({name for name, line in _markers(repository, tree) if line in markers})


def _from_elsewhere(branch: IssueBranch, issue: Issue, head: str | None) -> list[str]:
    """What was pushed, or reported on another branch. A commit that the branch once had was dropped on purpose."""
    repository = branch.repository
    names = []
    if remote := repository.policy.remote:
        names.append(f"refs/remotes/{remote}/{branch.name}")
    if issue.change:
        names += [issue.change["ref"] or issue.change["commit"], issue.change["commit"]]
    elif issue.commit:  # The first release recorded only what the builder said.
        with suppress(GitError):
            names.append(repository.resolve(issue.commit))
    if names:
        found = [commit for commit in repository.commits(*names) if commit]
    else:
        found = []
    former = branch.former_heads() if head and found else set()
    return [commit for commit in dict.fromkeys(found) if commit != head and commit not in former]


def _after_earlier_work(repository: Repository, start: Start) -> Start:
    """A branch from before a reopening or a revert is built on, unless the base has had its work."""
    if diffs.has_reached_base(repository, repository.merge_base(start.commit), start.commit):
        return Start(repository.base.head, [repository.base.head])
    start.has_earlier_work = True
    return start


def _resume(repository: Repository, start: Start, unfinished: str) -> None:
    first, *merged_in = merges.parents(repository, unfinished)
    others = [commit for commit in merged_in if not repository.contains(start.commit, commit)]
    if start.parents[0] == first and set(start.parents) <= {first, *merged_in}:
        start.commit = unfinished
        start.parents = [first, *merged_in]
    else:
        merged = merges.apply(repository, first, unfinished, onto=start.commit)
        _go_on_from(repository, start, merged, [*start.parents, *others], start.commit)
    for commit in others:
        start.conflicts |= set(merges.conflicts(repository, first, commit))
    start.unfinished = unfinished


def _meet_base(repository: Repository, start: Start, issue: Issue) -> None:
    """Merge the base in where the agent needs it. Otherwise a fix holds nothing but the fix."""
    base = repository.base.head
    if issue.take_in and repository.commits(issue.take_in)[0] and repository.contains(base, issue.take_in):
        _take_in(repository, start, issue.take_in)
    if not issue.change or start.conflicts or repository.contains(start.commit, base):
        return
    if issue.failed_by_check or merges.conflicts(repository, start.commit, base):
        _take_in(repository, start, base)
        start.has_merged_base = True


def _take_in(repository: Repository, start: Start, commit: str) -> None:
    if repository.contains(start.commit, commit):
        return
    if repository.contains(commit, start.commit):
        start.commit = commit
        start.parents = [commit]
        return
    first, *others = start.parents
    others = [other for other in others if not repository.contains(commit, other)]
    _go_on_from(repository, start, merges.merge(repository, start.commit, commit), [first, *others, commit], commit)


def _go_on_from(repository: Repository, start: Start, merged: MergedTree, parents: list[str], theirs: str) -> None:
    """A conflict with no markers gets the side of `theirs`, so that an agent that does nothing undoes nobody's work."""
    tree = rebasing.base_side_where_unmarked(repository, merged, theirs)
    start.commit = merges.commit_tree(repository, tree, parents, "Merge, for an agent to finish\n")
    start.parents = parents
    start.conflicts |= set(merged.conflicts)


def _markers(repository: Repository, tree: str) -> list[tuple[str, str]]:
    """Each line that marks a conflict between two commits, with its file."""
    try:
        found = git.run(repository.top, "grep", "-I", "-z", "--no-line-number", "-E", "-e", _MARKER, tree, "--")
    except GitError as error:
        if str(error):  # git exits 1, and says nothing, if it finds none.
            raise
        return []
    lines = (line.removeprefix(f"{tree}:").partition("\0") for line in found.splitlines())
    return [(name, marker.strip()) for name, _, marker in lines]
