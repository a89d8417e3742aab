"""Questions about commits: an issue's diff, a commit's issue, whether it is approved, and whether it is merged."""

from contextlib import suppress
from typing import NotRequired

from typing_extensions import TypedDict

from jkz import limits
from jkz.config import policy
from jkz.config.git import GitError
from jkz.config.workspace import Workspace
from jkz.git import diffs
from jkz.git.diffs import File
from jkz.git.repository import HASH, Repository
from jkz.issues import changes, records
from jkz.store import Record
from runa import CommandError

DIFF_BYTES = 1024 * 1024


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
    """Whether a commit is approved. `approval` is "person" or "automatic"."""

    commit: str
    approved: bool
    issue: str | None
    approval: str | None


def diff(workspace: Workspace, issue: str, since: int | None) -> Diff:
    with workspace.store.read() as tx:
        found, repository = records.load(tx, records.key_of(issue)), Repository(workspace, policy.read_trusted(tx)[1])
        limits.between("since", since, 1, found.round)
        earlier = changes.commit_in(tx, found.key, since) if since else None
    if not found.change:
        hint = f"`jkz get-status {found.key}` says why, if a builder or doctor has reported."
        raise CommandError(f"Issue {found.key} has no commit that jkz has seen.", code="not_found", hint=hint)
    try:
        end, start = (
            repository.resolve(found.change["commit"]),
            repository.resolve(earlier or found.change["merge_base"]),
        )
        summary, (text, truncated) = (
            diffs.summarise(repository, start, end),
            diffs.patch(repository, start, end, DIFF_BYTES),
        )
        rebased = earlier and not repository.holds(start, found.change["merge_base"])
    except GitError as error:
        raise CommandError(
            str(error), code="not_found", hint="Fetch the issue's branch into this repository."
        ) from None
    result = Diff(
        issue=found.key,
        start=start,
        commit=end,
        files=summary["files"],
        file_count=summary["file_count"],
        added=summary["added"],
        removed=summary["removed"],
        diff=text,
        truncated=truncated,
    )
    return (
        result | {"note": "The branch has taken in a newer base since, so this shows its changes too."}
        if rebased
        else result
    )


def verify(workspace: Workspace, commit: str, *, local: bool) -> Verification:
    name, rows = _reports(workspace, commit, local)
    row = rows[0] if rows else {"issue": None, "approval": None}
    return Verification(commit=name, approved=bool(row["approval"]), issue=row["issue"], approval=row["approval"])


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
        repository = Repository(workspace, policy.read_trusted(tx)[1])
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
    return (rows[0]["commit_hash"] if rows else name), rows


def unmerged(workspace: Workspace, issue: str) -> str | None:
    """Under `strict`, what to tell a person who completes an issue whose commit has not reached the base."""
    with workspace.store.read() as tx:
        found, trusted = records.load(tx, records.key_of(issue)), policy.read_trusted(tx)[1]
    if not (trusted.strict and found.phase == "approved" and (change := found.change)):
        return None
    with suppress(GitError):
        if diffs.has_reached_base(Repository(workspace, trusted), change["merge_base"], change["commit"]):
            return None
    return f"jkz cannot find commit {change['commit'][:12]} in {change['base']}, merged or squashed."
