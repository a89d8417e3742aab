"""Questions about commits: an issue's diff, a commit's issue, whether it is approved, and whether it is merged."""

from contextlib import suppress
from typing import NotRequired

from typing_extensions import TypedDict

from jkz import limits
from jkz.config import policy
from jkz.config.git import GitError
from jkz.config.workspace import Workspace
from jkz.git import diffs, excerpts, interdiffs, merges
from jkz.git.diffs import File
from jkz.git.excerpts import Room
from jkz.git.interdiffs import Version
from jkz.git.repository import HASH, Repository
from jkz.issues import changes, records
from jkz.issues.changes import ShownChange
from jkz.store import Record
from jkz.store.merge_rows import is_own_merge, was_asked
from runa import CommandError

WHOLE = Room(total=1024 * 1024, generated_file=1024 * 1024)  # for `jkz diff`
SCREEN = Room(total=64_000, generated_file=1000)  # before a question


class Diff(TypedDict):
    """What changed from the commit `start` to an issue's commit."""

    issue: str
    start: str
    commit: str
    files: list[File]
    file_count: int
    added: int
    removed: int
    diff: str
    truncated: bool
    note: NotRequired[str]


class Verification(TypedDict):
    """Whether a commit is approved, and how.

    `approval` is "person" or "automatic", and `asked` is false for one that was given with --yes. For jkz's own
    merge, `merge_of` is the approved commit.
    """

    commit: str
    approved: bool
    issue: str | None
    approval: str | None
    asked: NotRequired[bool]
    merge_of: NotRequired[str]


def diff(workspace: Workspace, issue: str, since: int | None, room: Room = WHOLE) -> Diff:
    with workspace.store.read() as tx:
        found = records.load(tx, records.key_of(issue))
        repository = Repository(workspace, policy.read_trusted(tx).policy)
        limits.between("since", since, 1, found.round)
        earlier = changes.version_in(tx, found.key, since) if since else None
    if not (change := found.change):
        hint = f"`jkz get-status {found.key}` says why, if a builder or doctor has reported."
        raise CommandError(f"Issue {found.key} has no commit that jkz has seen.", code="not_found", hint=hint)
    try:
        end = repository.resolve(change["commit"])
        base = repository.resolve(change["merge_base"])
        if earlier:
            start = interdiffs.starting_point(repository, earlier, Version(end, base), base)
        else:
            start = base
        result = between(repository, found.key, start, end, room)
        if earlier and start != earlier.commit:
            result["start"] = earlier.commit
            result["note"] = "The branch has taken in a newer base since. Its changes are left out."
    except GitError as error:
        hint = "Fetch the issue's branch into this repository."
        raise CommandError(str(error), code="not_found", hint=hint) from None
    return result


def at_gate(workspace: Workspace, key: str, change: ShownChange | None) -> Diff | None:
    """The diff of exactly the commit that a gate shows. If that is lost, the gate's warning says so."""
    if not change:
        return None
    with workspace.store.read() as tx:
        repository = Repository(workspace, policy.read_trusted(tx).policy)
    try:
        return between(repository, key, change["merge_base"], change["commit"], SCREEN)
    except GitError:
        return None


def between(repository: Repository, key: str, start: str, end: str, room: Room) -> Diff:
    summary = diffs.summarise(repository, start, end)
    excerpt = excerpts.of_diff(repository, start, end, room)
    return Diff(
        issue=key,
        start=start,
        commit=end,
        files=summary["files"],
        file_count=summary["file_count"],
        added=summary["added"],
        removed=summary["removed"],
        diff=excerpt.text,
        truncated=excerpt.is_cut,
    )


def verify(workspace: Workspace, commit: str, *, local: bool) -> Verification:
    name, rows = _reports(workspace, commit, local)
    if not rows:
        return Verification(commit=name, approved=False, issue=None, approval=None)
    row = rows[0]
    found = Verification(commit=name, approved=bool(row["approval"]), issue=row["issue"], approval=row["approval"])
    if found["approved"]:
        with workspace.store.read() as tx:
            found["asked"] = was_asked(tx, row["issue"], row["commit_hash"])
    if row["commit_hash"] != name:
        found["merge_of"] = row["commit_hash"]
    return found


def issue_of(workspace: Workspace, commit: str, *, local: bool) -> str:
    name, rows = _reports(workspace, commit, local)
    if not rows:
        hint = "Only a commit that a builder or doctor has reported belongs to an issue."
        raise CommandError(f"No issue has the commit {name}.", code="not_found", hint=hint)
    return str(rows[0]["issue"])


def _reports(workspace: Workspace, commit: str, local: bool) -> tuple[str, list[Record]]:
    """The commit's full hash, and its reports. A full hash needs no repository, and nor does a reported one's start."""
    name = limits.required("commit", limits.short("commit", commit))
    with workspace.store.read() as tx:
        repository = Repository(workspace, policy.read_trusted(tx).policy)
    is_hash = HASH.fullmatch(name)
    if not (is_hash and (len(name) in (40, 64) or not repository.exists)):
        try:
            name = repository.resolve(name, workspace.project.checkout if local else None)
        except GitError as error:
            if not is_hash or "ambiguous" in str(error):
                raise limits.invalid(str(error), "Give the commit's full hash.") from None
    with workspace.store.read() as tx:
        rows = changes.starting_with(tx, name)
    if len({row["commit_hash"] for row in rows}) > 1:
        raise limits.invalid(f"The hash {name} is ambiguous.", "Give the commit's full hash.")
    if rows:
        return rows[0]["commit_hash"], rows
    return name, _reports_merged_by(repository, name)


def _reports_merged_by(repository: Repository, commit: str) -> list[Record]:
    """The reports of the commit that this one merged, if jkz itself made it. A message's trailers prove nothing."""
    try:
        parents = merges.parents(repository, commit)
    except GitError:
        return []
    if len(parents) != 2:
        return []
    with repository.workspace.store.read() as tx:
        return [row for row in changes.starting_with(tx, parents[1]) if is_own_merge(tx, row["issue"], commit)]


def unmerged(workspace: Workspace, issue: str) -> str | None:
    """Under `strict`, what to tell a person who completes an issue whose commit has not reached the base."""
    with workspace.store.read() as tx:
        found = records.load(tx, records.key_of(issue))
        trusted = policy.read_trusted(tx).policy
    if not (trusted.strict and found.phase == "approved" and (change := found.change)):
        return None
    with suppress(GitError):
        if diffs.has_reached_base(Repository(workspace, trusted), change["merge_base"], change["commit"]):
            return None
    return f"jkz cannot find commit {change['commit'][:12]} in {change['base']}, merged or squashed."
