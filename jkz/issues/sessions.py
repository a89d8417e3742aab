"""Snapshots: an agent's notes, with the git state and where the issues stood, for its next conversation."""

import json
import re
from collections.abc import Iterator
from typing import Any, NotRequired, TypeVar

from typing_extensions import TypedDict

from jkz import clock, limits, paging
from jkz.config import events, git
from jkz.config.workspace import Actor, Workspace
from jkz.issues import records
from jkz.pipeline import holds
from jkz.pipeline.issue import Event, Issue
from jkz.store import Record, Transaction, event_log, issue_rows, saved_sessions, to_json
from runa import CommandError

NOTE_LISTS = ("done", "decisions", "next_steps", "gotchas")
FACT_ROOM = 1900  # bytes for each list of files, issues or changes in a page
_CURSOR = re.compile(r"([0-9]{1,18}):([0-9]{1,9}):([0-9]{1,9})")
SHOWN = 40  # issues, changes or files in an answer; a snapshot stores every open issue


class GitState(TypedDict):
    """A checkout's branch, head and uncommitted files."""

    branch: str | None
    head: str | None
    changed_files: list[str]
    changed_count: int


class IssueState(TypedDict):
    """An open issue's phase, round and holder when a snapshot was saved."""

    issue: str
    phase: str
    round: int
    held_by: str | None


class Notes(TypedDict):
    """What an agent writes down for its next conversation."""

    summary: str
    done: list[str]
    decisions: list[str]
    next_steps: list[str]
    gotchas: list[str]


class Snapshot(Notes):
    """A session's saved notes, with the git state and the open issues at that time.

    In a page, `continued` names the field whose last text goes on in the next page.
    """

    session: str
    saved_at: str
    git: GitState | None
    issues: list[IssueState]
    open_issues: int
    next_cursor: NotRequired[str | None]
    continued: NotRequired[str]


class Change(TypedDict):
    """One difference between a snapshot and the present."""

    what: str
    issue: NotRequired[str]
    was: str | None
    now: str | None


class Restored(Snapshot):
    """A snapshot, with what has changed since and the holds that were renewed."""

    changes: list[Change]
    renewed: list[str]


Result = TypeVar("Result", bound=Snapshot)


class Session(TypedDict):
    """A saved session and the issues that it holds."""

    name: str
    saved_at: str
    issues_held: list[str]


class Sessions(TypedDict):
    """A page of saved sessions."""

    sessions: list[Session]
    next_cursor: str | None


def save(workspace: Workspace, session: str, notes: Notes, actor: Actor) -> Snapshot:
    name = limits.required("session", limits.short("session", session))
    limits.required("summary", notes["summary"].strip() or None)
    lists = [*notes["done"], *notes["decisions"], *notes["next_steps"], *notes["gotchas"]]
    limits.long("snapshot", "\n".join([notes["summary"], *lists]))
    with workspace.store.read() as tx:
        now = clock.now()
        version = event_log.latest_id(tx)
        rows = issue_rows.all_open(tx)
    issues = [_issue_state(records.issue_in(row), now) for row in rows]
    body = {**notes, "git": _git_state(workspace), "issues": issues}
    row: Record = {"at": now, "session": name, "version": version, "body": to_json(body)}
    with workspace.store.write() as tx:
        row["id"] = saved_sessions.add(tx, row)
        events.record(tx, Event("session", note=f"{name} is saved"), actor, now)
    return _part(_snapshot(row, body), row["id"])


def restore(workspace: Workspace, session: str | None, actor: Actor) -> Restored:
    """Renew the session's holds, and change nothing else."""
    workspace.store.require()
    git_now = _git_state(workspace)
    with workspace.store.write() as tx:
        row = _latest(tx, limits.short("session", session))
        now = clock.now()
        body = json.loads(row["body"])
        changes = [*_git_changes(body["git"], git_now), *_issue_changes(tx, body["issues"], row["version"])]
        held = _held(tx, row["session"])
        for issue in held:
            holds.hold(issue, row["session"], now, part_is_done=issue.hold_is_spent)
            tx.update("issue", "key", issue.key, records.columns(issue))
        events.record(tx, Event("session", note=f"{row['session']} is restored"), actor, now)
    result: Restored = {**_snapshot(row, body), "changes": changes, "renewed": [issue.key for issue in held[:SHOWN]]}
    return _part(result, row["id"])


def more_notes(workspace: Workspace, cursor: str) -> Restored:
    """A later page of the snapshot that the cursor names. It holds only notes, and renews nothing."""
    if not (given := _CURSOR.fullmatch(cursor)):
        raise paging.unknown_cursor()
    number, note, offset = map(int, given.groups())
    with workspace.store.read() as tx:
        row = saved_sessions.find(tx, number)
    if row is None:
        raise CommandError("That snapshot is no longer kept.", code="not_found", hint="Call again without `cursor`.")
    result: Restored = {
        **_snapshot(row, json.loads(row["body"])),
        "git": None,
        "issues": [],
        "changes": [],
        "renewed": [],
    }
    return _part(result, number, note, offset)


def _part(whole: Result, number: int, first: int = 0, offset: int = 0) -> Result:
    """One page of the notes, from a place in one of them. Only a note that no page could hold is split."""
    fields: Any = whole
    notes = [("summary", whole["summary"]), *((name, text) for name in NOTE_LISTS for text in fields[name])]
    page = _facts_within({**fields, "summary": "", **{name: [] for name in NOTE_LISTS}, "next_cursor": None})
    room = paging.ROOM - paging.size(page)
    for place, (name, text) in enumerate(notes[first:], first):
        start = offset if place == first else 0
        shown = paging.head(text[start:], room)
        is_cut = start + len(shown) < len(text)
        if place > first and (is_cut or room < 0):
            page["next_cursor"] = f"{number}:{place}:0"
            break
        if name == "summary":
            page[name] += shown
        else:
            page[name].append(shown)
        room -= paging.size(shown) + 2
        if is_cut:
            page |= {"continued": name, "next_cursor": f"{number}:{place}:{start + len(shown)}"}
            break
    result: Result = page
    return result


def _facts_within(page: Any) -> Any:
    """Shorten the lists of files, issues and changes, so that they leave room for notes."""
    if page["git"]:
        page["git"] = page["git"] | {"changed_files": paging.fitting(page["git"]["changed_files"], FACT_ROOM)}
    if "changes" in page:
        texts = [
            {side: each[side] and paging.excerpt(each[side], 300) for side in ("was", "now")}
            for each in page["changes"]
        ]
        page["changes"] = [change | short for change, short in zip(page["changes"], texts, strict=True)]
    return page | {
        name: paging.fitting(page[name], FACT_ROOM) for name in ("issues", "changes", "renewed") if name in page
    }


def page(workspace: Workspace, limit: int | None, cursor: str | None) -> Sessions:
    with workspace.store.read() as tx:
        rows = saved_sessions.before(tx, paging.position(cursor), paging.fetch(limit))
        sessions = paging.take(rows, lambda row: _session(tx, row), limit)
    return Sessions(sessions=sessions, next_cursor=paging.after(rows, sessions))


def _session(tx: Transaction, row: Record) -> Session:
    held = [issue.key for issue in _held(tx, row["session"], SHOWN) if holds.holder(issue, clock.now())]
    return Session(name=row["session"], saved_at=clock.stamp(row["at"]), issues_held=held)


def _held(tx: Transaction, session: str, most: int = paging.END) -> list[Issue]:
    """The session's issues, including those whose hold has expired but that nobody else has taken."""
    return [records.issue_in(row) for row in issue_rows.held_by(tx, session, most)]


def _latest(tx: Transaction, session: str | None) -> Record:
    if row := saved_sessions.latest(tx, session):
        return row
    message = "No session has been saved."
    if session:
        message = f"No session named {session!r} has been saved."
    raise CommandError(
        message, code="not_found", hint="list_sessions shows the saved ones, and save_session saves one."
    )


def _snapshot(row: Record, body: Any) -> Snapshot:
    """The session's own issues come first, since the list is cut."""
    issues = sorted(body["issues"], key=lambda state: state["held_by"] != row["session"])
    shown = {"session": row["session"], "saved_at": clock.stamp(row["at"]), **body}
    snapshot: Any = shown | {"issues": issues[:SHOWN], "open_issues": len(issues)}
    result: Snapshot = snapshot
    return result


def _issue_state(issue: Issue, now: int) -> IssueState:
    return IssueState(issue=issue.key, phase=issue.phase, round=issue.round, held_by=holds.holder(issue, now))


def _git_state(workspace: Workspace) -> GitState | None:
    try:
        if not workspace.project.worktree():
            return None
        branch, head, changed = git.status(workspace.project.checkout)
    except git.GitError:
        return None  # The notes are worth saving without it, and health_report says what is wrong with git.
    return GitState(branch=branch, head=head, changed_files=changed[:SHOWN], changed_count=len(changed))


def _git_changes(was: GitState | None, now: GitState | None) -> Iterator[Change]:
    def facts(state: GitState | None) -> dict[str, str | None]:
        if state is None:
            return dict.fromkeys(("branch", "head", "changed_files"))
        files = ", ".join(state["changed_files"])
        if unlisted := state["changed_count"] - len(state["changed_files"]):
            files += f" and {unlisted} more"
        return {"branch": state["branch"], "head": state["head"], "changed_files": files or None}

    before = facts(was)
    after = facts(now)
    return (Change(what=what, was=before[what], now=after[what]) for what in before if before[what] != after[what])


def _issue_changes(tx: Transaction, saved: list[IssueState], version: int) -> Iterator[Change]:
    before = {state["issue"]: f"{state['phase']}, round {state['round']}" for state in saved}
    for row in issue_rows.changed_since(tx, version, SHOWN):
        issue = records.issue_in(row)
        now = f"{issue.phase}, round {issue.round}"
        if issue.work:
            now += f", with the work of: {', '.join(issue.work)}"
        yield Change(what="issue", issue=issue.key, was=before.get(issue.key), now=now)
    if (unlisted := issue_rows.count_changed_since(tx, version) - SHOWN) > 0:
        yield Change(what="more_issues", was=None, now=f"{unlisted} more have changed; get_status lists them")
