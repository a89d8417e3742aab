"""An issue's row: its whole state as JSON, beside the columns that queries filter on."""

import json
import re
from collections.abc import Sequence
from dataclasses import fields

from jkz import limits
from jkz.config import events, schema
from jkz.config.workspace import Actor, Workspace
from jkz.issues import changes, indexing
from jkz.pipeline import guards, proofs
from jkz.pipeline.issue import Event, Issue
from jkz.pipeline.table import CLOSED, PHASES
from jkz.store import Record, Transaction, automation_rows, issue_lists, issue_rows, to_json
from runa import CommandError

_KEY = re.compile(r"\w[\w./#:-]{0,99}")
_FIELD_NAMES = tuple(field.name for field in fields(Issue))


def key_of(issue: str, argument: str = "issue") -> str:
    """`7` and `#7` are one issue, and so are `eng-42` and `ENG-42`. A key is safe in a command without quotes."""
    key = issue.strip().removeprefix("#").upper()
    if not _KEY.fullmatch(key):
        hint = "Give the tracker's key, such as 7 or ENG-42: up to 100 letters, digits and . / # : - with no space."
        raise limits.invalid(f"`{argument}` is not an issue's key.", hint)
    return key


def fetch(tx: Transaction, key: str) -> Record:
    if row := issue_rows.find(tx, key):
        return row
    hint = f'Register it with transition_phase(issue="{key}", to="ready"), or `jkz transition-phase {key} ready`.'
    raise CommandError(f"There is no issue {key}.", code="not_found", hint=hint)


def issue_in(row: Record) -> Issue:
    state = json.loads(row["state"])
    if tuple(state) == _FIELD_NAMES:  # Python is slow to match sixty arguments by name.
        return Issue(*state.values())
    return Issue(**state)


def load(tx: Transaction, key: str) -> Issue:
    return issue_in(fetch(tx, key))


def save(
    workspace: Workspace, tx: Transaction, issue: Issue, happened: Sequence[Event], actor: Actor, now: int
) -> None:
    """Store a change with its events. The last event's id becomes the issue's version."""
    versions = [events.record(tx, _with_commit(event, issue), actor, now, issue.key) for event in happened]
    version = versions[-1]
    old_row = issue_rows.all_columns(tx, issue.key)
    serial = old_row["serial"] if old_row else versions[0]
    row = columns(issue) | indexing.changing_columns(issue, serial, version)
    row.update(version=version, changed_at=now)
    if old_row:
        # SQLite rewrites each index whose column is set, even to the same value.
        tx.update("issue", "key", issue.key, {name: value for name, value in row.items() if value != old_row[name]})
        indexing.update_rows(tx, issue_in(old_row), issue, serial, version)
    else:
        fixed = {"key": issue.key, "registered_at": issue.registered_at, **indexing.fixed_columns(issue.key, serial)}
        tx.insert("issue", fixed | row)
        indexing.update_rows(tx, None, issue, serial, version)
    has_waited = old_row and old_row["waits_for"] == row["waits_for"]
    if _needs_a_notice(workspace, issue, row["waits_for"]) and not has_waited:
        _queue_waiting(workspace, tx, issue, row)
    for event in happened:
        if "completed" in (event.source, event.target):
            _tell_dependents(workspace, tx, issue, actor, now)
        if event.target:
            issue_rows.count_move(tx, event.source, event.target)
            _queue(workspace, tx, issue, f"phase.{event.target}", {"from": event.source, "to": event.target})
    changes.track(tx, issue, happened)


def _tell_dependents(workspace: Workspace, tx: Transaction, issue: Issue, actor: Actor, now: int) -> None:
    is_done = issue.phase == "completed"
    note = f"{issue.key} is completed" if is_done else f"{issue.key} is open again"
    for dependent in map(issue_in, issue_lists.walk(tx, issue_lists.dependents_of(issue.key))):
        unmet = {*dependent.unmet, issue.key}
        if is_done:
            unmet.remove(issue.key)
        dependent.unmet = [key for key in dependent.depends_on if key in unmet]
        event = Event("dependency", dependent.round, note=note)
        save(workspace, tx, dependent, [event], actor, now)


def _with_commit(event: Event, issue: Issue) -> Event:
    about_code = event.kind in ("report", "verdict", "check", "reject") or event.approval
    if issue.change and about_code:
        return event._replace(commit_hash=issue.change["commit"])
    return event


def columns(issue: Issue) -> Record:
    return {
        "phase": issue.phase,
        "closed": int(issue.phase in CLOSED),
        "waits_for": guards.waits_for(issue),
        "held_by": issue.held_by,
        "active_since": min(issue.active.values(), default=None),
        "left_ready": int(issue.left_ready),
        "past_review": int(issue.past_review),
        "review_fixes": issue.fixes.get("reviewing", 0),
        "qa_fixes": issue.fixes.get("qa", 0),
        "duration": issue.duration,
        "state": to_json(vars(issue)),
    }


def counts(tx: Transaction) -> dict[str, int]:
    found = issue_rows.phase_counts(tx)
    return {phase: found.get(phase, 0) for phase in PHASES}


def _needs_a_notice(workspace: Workspace, issue: Issue, waits_for: str | None) -> bool:
    """A gate that agents may pass needs nobody, and whoever has just approved knows that the merge comes next."""
    if waits_for in (None, "hand-back"):
        return False
    if waits_for == "approve" and workspace.settings.auto_approve and not proofs.to_be_read(issue.test_warnings):
        return False
    return waits_for != "complete" or issue.approved_round is None


def _queue_waiting(workspace: Workspace, tx: Transaction, issue: Issue, row: Record) -> None:
    _queue(workspace, tx, issue, "waiting", {"phase": issue.phase, "waits_for": row["waits_for"]})
    automation_rows.set_notice(tx, issue.key, row["version"], row["waits_for"])


def _queue(workspace: Workspace, tx: Transaction, issue: Issue, event: str, details: Record) -> None:
    """Whether programs may run is not asked here: a person's shell queues, and the operator's server runs."""
    for automation in workspace.automations.values():
        if automation.enabled and automation.on == event and automation is not schema.NOTIFY:
            payload = {"issue": issue.key, "title": issue.title, **details}
            tx.append("queued_event", {"automation": automation.name, "payload": to_json(payload)})
