"""Where issues stand: a page of the board, one issue with its timeline, and waiting for a change."""

import json
from functools import lru_cache
from itertools import islice, tee
from typing import NotRequired

from pydantic_core import from_json
from typing_extensions import TypedDict

from jkz import clock, limits, paging
from jkz.config import events, policy
from jkz.config.events import Log, Logged
from jkz.config.watcher import Change
from jkz.config.workspace import Workspace
from jkz.issues import changes, checks, records, search
from jkz.issues.changes import ShownChange
from jkz.issues.checks import ShownCheck
from jkz.issues.inspection import Inspection
from jkz.pipeline import guards, holds, moves, rounds, warnings
from jkz.pipeline.issue import Issue, Rules, Warning
from jkz.pipeline.steps import Step, steps
from jkz.pipeline.table import Phase
from jkz.store import Record, event_log, issue_rows
from runa import Context

LONGEST_WAIT = 50
NOTE_ROOM_AFTER_WRITE = 1500


class Entry(TypedDict):
    """An issue as tools return it. In a list it has its first step only, and few of the optional fields."""

    issue: str
    title: str
    phase: str
    round: int
    active_agents: list[str]
    held_by: str | None
    waits_for: str | None
    changed_at: str
    next: list[Step]
    priority: NotRequired[int]
    labels: NotRequired[list[str]]
    depends_on: NotRequired[list[str]]
    waits_on: NotRequired[list[str]]
    part_of: NotRequired[str]
    version: NotRequired[int]
    warnings: NotRequired[list[Warning]]
    notice: NotRequired[str]
    issue_type: NotRequired[str]
    route: NotRequired[str]
    description: NotRequired[str | None]
    outcome: NotRequired[str]
    awaited: NotRequired[list[str]]
    attempts: NotRequired[dict[str, int]]
    max_attempts: NotRequired[int]
    pr: NotRequired[str | None]
    commit: NotRequired[str | None]
    change: NotRequired[ShownChange | None]
    checks: NotRequired[list[ShownCheck]]
    reason: NotRequired[str]
    diagnosis: NotRequired[str]
    actions: NotRequired[list[str]]
    timeline: NotRequired[list[Logged]]


class Status(TypedDict):
    """A page of issues, and how many are in each phase."""

    issues: list[Entry]
    counts: dict[str, int]
    next_cursor: str | None


def board(
    workspace: Workspace,
    *,
    phase: Phase | None = None,
    waits_for: str | None = None,
    label: str | None = None,
    query: str | None = None,
    free: bool = False,
    session: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Status:
    """Latest change first: the issues in a phase, those that wait for a person's action, or else all open ones.

    `free` issues come by priority and then by age. A `query` gives the newest first, and closed issues last.
    """
    limits.between("limit", limit, 1, paging.MAX_ROWS)
    wanted = search.Filter(phase, waits_for, label and label.strip(), query and query.strip(), free)
    indexed: tuple[str, object] = ("closed", 0)
    if phase:
        indexed = ("phase", phase)
    elif waits_for:
        indexed = ("waits_for", waits_for)
    with workspace.store.read() as tx:
        rules = policy.in_force(workspace, tx).rules
        now = clock.now()
        counts = records.counts(tx)
        if wanted.label or wanted.query or free:
            rows = search.rows(tx, wanted, paging.position(cursor, -1), now)
        else:
            rows = issue_rows.latest_with(tx, *indexed, paging.position(cursor))

        def as_json(row: Record) -> str:
            holder = holds.holder(_listed_issue(row["state"]), now)
            return _listed_json(row["state"], row["waits_for"], row["changed_at"], rules, session, holder)

        rows, rows_again = tee(rows)
        page = paging.take(rows, as_json, limit, size_of=len)
        next_cursor = paging.after(rows_again, page, "place")
    return Status(issues=[from_json(text) for text in page], counts=counts, next_cursor=next_cursor)


def one(
    workspace: Workspace, issue: str, *, session: str | None = None, limit: int | None = None, cursor: str | None = None
) -> Status:
    """One issue, open or not. `limit` and `cursor` page back through its timeline."""
    key = records.key_of(issue)
    inspection = Inspection(workspace)

    def read() -> Status:
        entry = _full(inspection, key, session)
        log = events.page(inspection.tx, key, limit, cursor, paging.ROOM - paging.size(entry))
        entry["timeline"] = log["events"]
        return Status(issues=[entry], counts=records.counts(inspection.tx), next_cursor=log["next_cursor"])

    return inspection.run(read)


def with_latest_events(inspection: Inspection, key: str, session: str | None = None) -> Entry:
    """An issue with only the last three events of its timeline. An agent reads this after every write."""
    entry = _full(inspection, key, session)
    entry["timeline"] = events.page(inspection.tx, key, 3, None, note_room=NOTE_ROOM_AFTER_WRITE)["events"]
    return entry


def for_a_person(inspection: Inspection, key: str) -> Entry:
    """The answer to a person's command. Where the policy has agents, its next step is theirs, and not an agent's."""
    entry = with_latest_events(inspection, key)
    if not (entry["next"] and any(casting.agent for casting in inspection.policy.cast)):
        return entry
    if entry["waits_for"] == "complete":
        command = "merge"
        why = "Merge the approved commit, and complete the issue."
        if inspection.policy.forge and inspection.policy.remote:
            why = "Merge its pull request on the forge. This command shows where that is, or that it conflicts."
    elif entry["next"][0]["tool"] and not entry.get("waits_on"):
        command = "run"
        why = "Agents take it to its next gate. If `jkz run --watch` is running, they do so now."
    else:
        return entry
    return entry | {"next": [Step(tool=None, arguments={}, needs=[], why=why, command=f"jkz {command} {key}")]}


def log(workspace: Workspace, issue: str | None = None, *, limit: int | None = None, cursor: str | None = None) -> Log:
    key = records.key_of(issue) if issue else None
    with workspace.store.read() as tx:
        if key:
            records.fetch(tx, key)
        return events.page(tx, key, limit, cursor)


def version(workspace: Workspace, issue: str | None = None) -> int:
    """A number that grows whenever the issue changes, or with no issue, whenever anything does."""
    with workspace.store.read() as tx:
        if issue:
            return int(records.fetch(tx, records.key_of(issue))["version"])
        return event_log.latest_id(tx)


def wait(workspace: Workspace, issue: str | None, seconds: float, seen: int | None, ctx: Context) -> Change:
    """Return once the version is no longer `seen`, or the time is up. It holds no connection meanwhile."""
    limits.between("wait", seconds, 0, LONGEST_WAIT)
    current = version(workspace, issue)
    if seen not in (None, current):
        return Change()
    key = records.key_of(issue) if issue else None
    return workspace.watcher.wait(key, current, seconds, ctx)


@lru_cache(maxsize=128)
def _listed_issue(state: str) -> Issue:
    """Shared, so only for reading."""
    return records.issue_in({"state": state})


@lru_cache(maxsize=128)
def _listed_json(
    state: str, waits_for: str | None, changed_at: int, rules: Rules, session: str | None, holder: str | None
) -> str:
    """An issue's entry in a list. Most issues on a page are unchanged since the last one was asked for."""
    issue = _listed_issue(state)
    first_step = list(islice(steps(issue, rules, session, holder), 1))
    return json.dumps(_brief(issue, waits_for, changed_at, holder, first_step))


def _brief(issue: Issue, waits_for: str | None, changed_at: int, holder: str | None, next_steps: list[Step]) -> Entry:
    entry = Entry(
        issue=issue.key,
        title=issue.title,
        phase=issue.phase,
        round=issue.round,
        active_agents=list(issue.active),
        held_by=holder,
        waits_for=waits_for,
        changed_at=clock.stamp(changed_at),
        next=next_steps,
        priority=issue.priority,
    )
    if issue.labels:
        entry["labels"] = issue.labels
    if issue.depends_on:
        entry |= {"depends_on": issue.depends_on, "waits_on": guards.waits_on(issue)}
    return entry


def _full(inspection: Inspection, key: str, session: str | None) -> Entry:
    row, issue = inspection.load(key)
    facts = inspection.facts(issue)
    rules = inspection.rules
    holder = holds.holder(issue, inspection.now)
    next_steps = list(steps(issue, rules, session, holder, facts))
    entry = _brief(issue, guards.waits_for(issue), row["changed_at"], holder, next_steps)
    for step in entry["next"]:
        if "wait" in step["arguments"]:  # so that a check that ends before the call is not missed
            step["arguments"]["after"] = row["version"]
    refused = set()
    if rules.untrusted or warnings.against_approval(issue, rules, facts):
        refused.add("approve")
    entry |= {
        "labels": issue.labels,
        "depends_on": issue.depends_on,
        "version": row["version"],
        "warnings": warnings.current(issue, facts),
        "issue_type": issue.issue_type,
        "route": issue.route,
        "description": row["description"] and paging.excerpt(row["description"], 500),
        "outcome": rounds.outcome(issue),
        "awaited": list(rounds.awaited(issue)),
        "attempts": dict(issue.attempts.items()),
        "max_attempts": rules.attempts,
        "pr": issue.pr,
        "commit": issue.commit,
        "change": changes.show(inspection.tx, issue),
        "checks": checks.show(inspection.tx, inspection.policy, issue),
        "actions": [action for action in moves.actions(issue) if action not in refused],
    }
    if issue.part_of:
        entry["part_of"] = issue.part_of
    if issue.reason:
        entry["reason"] = paging.excerpt(issue.reason, 4000)
    if issue.diagnosis:
        entry["diagnosis"] = issue.diagnosis
    return entry
