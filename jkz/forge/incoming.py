"""Taking in the forge's issues: new ones, edits, and closings."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import ValidationError

from jkz import limits
from jkz.config.forge import PHASE_LABELS
from jkz.forge import replies
from jkz.forge.passes import FORGE, Pass
from jkz.issues import backlog, inputs, links, records
from jkz.issues.inputs import Fields
from jkz.issues.inspection import Inspection
from jkz.issues.links import Link
from jkz.pipeline import moves
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import DEFAULT_PRIORITY
from jkz.pipeline.table import CLOSED, IssueType
from jkz.store import Transaction
from jkz.text.digests import digest
from runa import CommandError

TYPES: dict[str, IssueType] = {"bug": "bug", "refactor": "refactor", "refactoring": "refactor", "chore": "chore"}
PRIORITIES = {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "low": 3} | {str(level): level for level in range(5)}
HALTED = ("blocked", *CLOSED)
ONE_STORE = "One repository takes one store: let everybody use the same, through JKZ_DATABASE_URL or a server."
_TYPE = re.compile(r"(?:(?:type|kind)\W+)?(\w+)")
_PRIORITY = re.compile(r"p(?=\d$)(\d)|prio(?:rity)?\W+p?(\w+)")


def receive(run: Pass, place: dict[str, Any], progress: Callable[[int], object]) -> None:
    """Read what has changed. The place is stored with each page, so the next pass goes on from there."""
    api, count = run.api, 0

    def take(items: Sequence[Any], **changes: object) -> None:
        nonlocal count
        place.update(changes)
        run.write(partial(_take_page, run, items, place))
        progress(count := count + len(items))

    if place.get("label") != run.forge.label:
        for page in api.labelled(place.get("pages", {}).get(run.forge.label)):
            take(page.items, pages={run.forge.label: page.query})
        take([], label=run.forge.label, pages={})
        if run.is_dry:  # It has stored nothing, so it would tell of the latest issues twice.
            return
    started = None
    for page in api.changed(place["since"]):
        if page.items:
            started = started or api.client.time
            take(page.items)
    if started:  # Otherwise the query stays the same, so that the forge can answer "not modified".
        take([], since=started - api.overlap)


def _take_page(run: Pass, items: Sequence[Any], place: dict[str, Any], inspection: Inspection) -> None:
    tx, left_out = inspection.tx, links.left_out(inspection.tx)
    before, has_other_pulls = dict(left_out), False
    for item in reversed(items):  # oldest first
        try:
            found = replies.Issue.model_validate(item)
        except ValidationError:
            number = item.get("number") if isinstance(item, dict) else None
            key = str(number) if isinstance(number, int) else "?"
            problem: str | None = (
                f"{run.forge.name} gave it in a form that jkz cannot read. Edit it there to try again."
            )
        else:
            if found.pull_request:
                has_other_pulls |= not _note_pull(tx, found)
                continue
            key, problem = str(found.number), _take(run, inspection, found)
        left_out.pop(key, None)
        if problem:
            left_out[key] = {"at": inspection.now, "text": problem}
            run.complain(key, problem)
    if has_other_pulls:
        _seek_successors(tx)
    if left_out != before:
        links.remember(tx, "left out", left_out)
    links.remember(tx, "place", place)


def _note_pull(tx: Transaction, found: replies.Issue) -> bool:
    """Queue the issue whose pull request this is. Returns whether there is one."""
    link, changed_at = links.find(tx, found.number, "pull"), int(found.updated_at.timestamp())
    if link and changed_at > link.pull_changed_at:
        links.update(tx, link.issue, pull_changed_at=changed_at, pull_is_due=True, sent=0, retry_at=0)
    return link is not None


def _seek_successors(tx: Transaction) -> None:
    """The list does not give a pull request's branch, so queue each open issue whose own has ended or strayed."""
    sql = "SELECT l.issue FROM forge_link l JOIN issue i ON i.key = l.issue WHERE l.pull IS NOT NULL AND i.closed = 0"
    for row in tx.rows(sql):
        if (link := links.find(tx, row["issue"])) and (link.pull_ended or "pull_retargeted" in link.warnings):
            links.update(tx, link.issue, pull_is_due=True, sent=0, retry_at=0)


def _take(run: Pass, inspection: Inspection, found: replies.Issue) -> str | None:
    """Returns what keeps the issue, or an edit of it, out."""
    tx, key, there = inspection.tx, str(found.number), f"on {run.forge.name}"
    names = {label.name.lower() for label in found.labels}
    is_wanted, is_closed = run.forge.label.lower() in names, found.state == "closed"
    link = links.find(tx, key)
    if link and link.number:
        _follow_label(run, inspection, link, names & PHASE_LABELS, int(found.updated_at.timestamp()))
        _follow_state(run, inspection, link, names, is_closed)
    elif is_closed or not is_wanted:
        return None
    elif records.find(tx, key):
        return (
            f"A local issue has this number, so the one {there} is left out. "
            f"Open it again there, under a new number, or add it with `jkz add`."
        )
    try:
        values = _values(found)
    except CommandError as error:
        return None if is_closed else f"{error.message} jkz has not taken that in. Shorten it {there}."
    seen = {name: digest(value) for name, value in values.items()}
    if link and link.number:
        edits = {name: value for name, value in values.items() if seen[name] != link.seen.get(name)}
        links.update(tx, key, url=found.html_url or None, seen=seen, edits=link.edits | edits)
        follow_edits(run, inspection, key)
        if "labels" in edits and "labels" in links.update(tx, key).edits:
            run.say(key, f"Its labels were changed {there}. They follow only in ready.")
        return None
    backlog.register(inspection, key, Fields(**values), FORGE, note=found.html_url or None)
    links.update(tx, key, number=found.number, url=found.html_url or None, seen=seen)
    empty = f" It has no description, so agents get only its title. Write one {there}."
    run.say(key, f"Registered: {values['title']}.{'' if values['description'] else empty}")
    if shown := names & PHASE_LABELS:
        text = f"It had the label {min(shown)} already, so another jkz store may be working on it. {ONE_STORE}"
        run.warn(inspection, key, "other_store", text)
        run.say(key, text)
    return None


def _values(found: replies.Issue) -> dict[str, Any]:
    names = [label.name for label in found.labels if label.name.lower() not in PHASE_LABELS]
    words = [name.lower().strip() for name in names]
    kinds = [TYPES[match[1]] for word in words if (match := _TYPE.fullmatch(word)) and match[1] in TYPES]
    levels = [match[1] or match[2] for word in words if (match := _PRIORITY.fullmatch(word))]
    fields = Fields(
        title=found.title.strip() or f"Issue {found.number}",
        description=found.body.replace("\r\n", "\n"),
        issue_type=min(kinds, default="feature"),
        priority=min((PRIORITIES[level] for level in levels if level in PRIORITIES), default=DEFAULT_PRIORITY),
        labels=sorted(name[: limits.LABEL] for name in names)[: limits.LABELS],
    )
    return {name: value for name, value in inputs.fields(fields)._asdict().items() if value is not None}


def _follow_label(run: Pass, inspection: Inspection, link: Link, shown: set[str], changed_at: int) -> None:
    """jkz puts its own label back. A person may set another once, and one that returns is another store's."""
    tx, key = inspection.tx, link.issue
    if not link.label or shown == {link.label}:
        return
    links.update(tx, key, label=None, sent=0)
    if other := min(shown - {link.label}, default=None):
        links.update(tx, key, other_label=other, other_label_at=changed_at)
        text = f"The label {other} keeps coming back, so another jkz store seems to work on this issue. {ONE_STORE}"
        has_returned = other == link.other_label and changed_at > link.other_label_at
        if has_returned and run.warn(inspection, key, "other_store", text):
            run.complain(key, text)


def _follow_state(run: Pass, inspection: Inspection, link: Link, names: set[str], is_closed: bool) -> None:
    tx, key, there = inspection.tx, link.issue, f"on {run.forge.name}"
    phase = records.load(tx, key).phase
    run.warn(inspection, key, "gone_from_forge", None)
    is_unwanted = run.forge.label.lower() not in names and phase not in CLOSED
    text = f"The label {run.forge.label} was taken off {there}. If the work should stop, run `jkz cancel {key}`."
    if run.warn(inspection, key, "unlabelled_on_forge", text if is_unwanted else None):
        run.say(key, text)
    if is_closed == link.closed:
        return
    links.update(tx, key, closed=is_closed, closing=is_closed)
    if not is_closed:
        run.warn(inspection, key, "closed_on_forge", None)
        text = f"It is open again {there}."
        if phase in HALTED:
            text += f" `jkz {'unblock' if phase == 'blocked' else 'reopen'} {key}` takes it up again."
            run.warn(inspection, key, "reopened_on_forge", text)
        run.say(key, text)
        return
    run.warn(inspection, key, "reopened_on_forge", None)
    if link.pull and link.pull != link.merged:  # A merge may be what closed it, and that comes first.
        links.update(tx, key, pull_is_due=True, sent=0, retry_at=0)
    else:
        follow_closing(run, inspection, key)


def follow_edits(run: Pass, inspection: Inspection, key: str) -> None:
    """Apply the forge's edits to an issue in ready. Any other only gets a warning, since anybody may have made them."""
    tx, edits = inspection.tx, links.update(inspection.tx, key).edits
    row = records.fetch(tx, key)
    issue = records.issue_in(row)
    if edits and issue.phase == "ready" and (changed := backlog.change(inspection, key, Fields(**edits), FORGE)):
        run.say(key, f"Edited: {', '.join(changed)}.")
    here = {**vars(issue), "description": row["description"] or ""}
    edits = {} if issue.phase == "ready" else {name: value for name, value in edits.items() if value != here[name]}
    links.update(tx, key, edits=edits)
    what = [name for name in ("title", "description") if name in edits and issue.phase not in CLOSED]
    flags = " ".join(f"--{name} TEXT" for name in what)
    text = (
        f"Its {' and '.join(what)} changed on {run.forge.name} after the work began, and agents still have the old "
        f"text. Read it there. To take it over, give it to `jkz edit {key} {flags}`."
    )
    if run.warn(inspection, key, "edited_on_forge", text if what else None):
        run.say(key, text)


def follow_closing(run: Pass, inspection: Inspection, key: str) -> None:
    """It acts once for each closing, so that a person can unblock or reopen the issue."""
    tx, now = inspection.tx, inspection.now
    if not links.update(tx, key).closing:
        return
    links.update(tx, key, closing=False)
    issue, reason = records.load(tx, key), f"The issue was closed on {run.forge.name}."
    if issue.phase in ("approved", "blocked"):
        text = f"{reason} Run `jkz cancel {key}` if it is not wanted any more, or reopen it there."
        run.warn(inspection, key, "closed_on_forge", text)
        run.say(key, text)
    elif issue.phase not in CLOSED:
        if issue.phase == "ready":
            event = moves.act(issue, "cancel", now, reason=reason)
        else:
            event = moves.transition(issue, Ask("blocked", inspection.rules, reason), now)
        records.save(run.workspace, tx, issue, [event], FORGE, now)
        run.say(key, f"{issue.phase.capitalize()}. {reason}")
