"""Reading the forge's lists of issues: registering the new ones, and queueing those that have changed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from jkz import clock, limits
from jkz.config.forge import PHASE_LABELS, Forge
from jkz.forge import claim, replies
from jkz.forge.passes import FORGE, Pass
from jkz.issues import backlog, inputs, links, records
from jkz.issues.inputs import Fields
from jkz.issues.inspection import Inspection
from jkz.issues.links import Link, RemoteIssue
from jkz.pipeline.issue import DEFAULT_PRIORITY, Issue
from jkz.pipeline.table import IssueType
from jkz.store import Transaction, forge_rows, issue_rows
from jkz.text.digests import digest
from runa import CommandError

# Renaming or deleting a label changes no issue, so the list of changes does not show it.
RELIST_SECONDS = 3600
NO_NUMBER = "?"  # the key of an issue whose number cannot be read
TYPE_PRECEDENCE = ("bug", "chore", "refactor")  # among several labels
TYPES: dict[str, IssueType] = {"bug": "bug", "refactor": "refactor", "refactoring": "refactor", "chore": "chore"}
PRIORITIES = {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "low": 3} | {str(level): level for level in range(5)}
_TYPE = re.compile(r"(?:(?:type|kind)\W+)?(\w+)")
_PRIORITY = re.compile(r"p(?=\d$)(\d)|prio(?:rity)?\W+p?(\w+)")
_PART = re.compile(r"<!-- jkz part (\S+) -->\s*")


@dataclass
class _News:
    """What a page of a list means for the store."""

    new: dict[str, replies.Issue] = field(default_factory=dict)
    changed: dict[str, dict[str, Any]] = field(default_factory=dict)  # the changes to each link
    problems: dict[str, str | None] = field(default_factory=dict)  # what keeps an issue or an edit out, if anything


def receive(run: Pass, cursor: dict[str, Any], progress: Callable[[int], object], *, may_relist: bool) -> None:
    """Read what has changed. The cursor is stored with each page, so the next pass goes on from there."""
    label = run.forge.label
    count = 0

    def take(items: Sequence[Any], **cursor_changes: object) -> None:
        nonlocal count
        cursor.update(cursor_changes)
        _take_page(run, items, cursor)
        count += len(items)
        progress(count)

    def save_cursor(**changes: object) -> None:
        take([], **changes)

    if cursor.get("label") != label or (may_relist and clock.has_passed(cursor.get("listed_at", 0), RELIST_SECONDS)):
        for page in run.api.labelled(cursor.get("pages", {}).get(label)):
            take(page.items, pages={label: page.query})
        save_cursor(label=label, pages={}, listed_at=clock.now())
    started = None
    for page in run.api.changed(cursor["since"]):
        if page.items:
            started = started or run.api.client.time
            take(page.items)
    if started:  # Otherwise the query stays the same, so that the forge can answer "not modified".
        save_cursor(since=started - run.api.overlap)


def _take_page(run: Pass, items: Sequence[Any], cursor: dict[str, Any]) -> None:
    with run.workspace.store.read() as tx:
        news = _compare(run, tx, items)
    if news.new:
        labels = [name for found in news.new.values() for name in _phase_labels(found)]
        claim.hold(run, phase_label=next(iter(labels), None))

    def store(inspection: Inspection) -> None:
        tx = inspection.tx
        for key, found in news.new.items():
            backlog.register(inspection, key, Fields(**_values(found)), FORGE, note=found.html_url or None)
            links.update(tx, key, **first_seen(found))
        for key, changes in news.changed.items():
            links.update(tx, key, **changes, sent=0, tried=0)  # The zeros make it due in this pass.
        before = links.left_out(tx)
        left_out = {key: entry for key, entry in before.items() if key not in news.problems}
        if NO_NUMBER in left_out and clock.has_passed(left_out[NO_NUMBER]["at"], RELIST_SECONDS):
            del left_out[NO_NUMBER]  # Nothing would tell that it has been mended.
        left_out |= {key: {"at": inspection.now, "text": text} for key, text in news.problems.items() if text}
        if left_out != before:
            forge_rows.remember(tx, links.LEFT_OUT, left_out)
        forge_rows.remember(tx, "place", cursor)

    run.write(store)
    if run.is_dry:
        with run.workspace.store.read() as tx:
            for key, changes in news.changed.items():
                run.unsaved[key] = replace(links.find(tx, key) or Link(key), **changes)
    for key, found in news.new.items():
        _announce(run, key, _values(found))
    for key, problem in news.problems.items():
        if problem:
            run.complain(key, problem)


def _announce(run: Pass, key: str, values: dict[str, Any]) -> None:
    text = f"Registered: {values['title']}."
    if not values["description"]:
        text += f" It has no description, so agents get only its title. Write one on {run.forge.name}."
    if {"issue": key, "text": text} not in run.done:  # A dry run meets it in both lists.
        run.say(key, text)


def _compare(run: Pass, tx: Transaction, items: Sequence[Any]) -> _News:
    news = _News()
    readable = []
    for item in reversed(items):  # oldest first
        try:
            readable.append(replies.Issue.model_validate(item))
        except ValidationError:
            number = item.get("number") if isinstance(item, dict) else None
            problem = f"{run.forge.name} gave it in a form that jkz cannot read. Edit it there to try again."
            key = str(number) if isinstance(number, int) else NO_NUMBER
            news.problems[key] = problem
    rows = forge_rows.links_with_numbers(tx, [found.number for found in readable])
    by_number = {number: row for row in rows for number in (row["number"], row["pull"])}
    for found in readable:
        link = None
        if found.number in by_number:
            link = links.link_in(by_number[found.number])
        if found.pull_request:
            _compare_pull(news, link, found)
        elif link and link.remote_issue:
            issue = records.load(tx, link.issue)
            if (seen := seen_again(link, link.remote_issue, found, issue, run.forge)) != link.remote_issue:
                news.changed.setdefault(link.issue, {})["remote_issue"] = seen
            news.problems[link.issue] = _limit_problem(found, run.forge)
        else:
            _compare_new(news, tx, found, run.forge)
    return news


def _compare_pull(news: _News, link: Link | None, found: replies.Issue) -> None:
    """Have the comments read again if the pull request has changed. Times are whole seconds, so a tie counts."""
    if link and link.remote_pull and found.updated_at.timestamp() >= link.remote_pull.comments_read_at:
        news.changed.setdefault(link.issue, {})["remote_pull"] = replace(link.remote_pull, comments_read_at=0)


def _compare_new(news: _News, tx: Transaction, found: replies.Issue, forge: Forge) -> None:
    key = str(found.number)
    news.problems[key] = None
    if found.state == "closed" or not _is_labelled(found, forge):
        return
    marker = _PART.match(found.body)
    part = links.find(tx, marker[1]) if marker else None
    if part and part.opening_at and not part.remote_issue:  # A pass opened it, and was cut off.
        news.changed[part.issue] = first_seen(found) | {"opening_at": None}
    elif issue_rows.find(tx, key):
        news.problems[key] = (
            f"A local issue has this number, so the one on {forge.name} is left out. "
            "Open it again there, under a new number, or add it with `jkz add`."
        )
    elif problem := _limit_problem(found, forge):
        news.problems[key] = problem
    else:
        news.new[key] = found


def first_seen(found: replies.Issue) -> dict[str, Any]:
    """The changes that link an issue to this one."""
    labels = _phase_labels(found)
    there = RemoteIssue(
        found.number, found.html_url or None, phase_labels=labels, first_label=min(labels, default=None)
    )
    return {"remote_issue": there, "taken": {name: digest(value) for name, value in _values(found).items()}}


def seen_again(link: Link, last: RemoteIssue, found: replies.Issue | None, issue: Issue, forge: Forge) -> RemoteIssue:
    if not found:
        return replace(last, state="gone")
    seen = replace(
        last,
        url=found.html_url or None,
        state="closed" if found.state == "closed" else "open",
        is_labelled=_is_labelled(found, forge),
        phase_labels=_phase_labels(found),
    )
    try:
        values = _values(found)
    except CommandError:  # The list of changes reports it.
        pass
    else:
        seen = replace(seen, edits={name: it for name, it in values.items() if digest(it) != link.taken.get(name)})
    # One wrong phase label may be a person's. If it comes back, another store is setting it, and then each one counts.
    stray = min(set(seen.phase_labels) - {*last.phase_labels, f"jkz:{issue.phase}"}, default=None)
    changed_at = int(found.updated_at.timestamp())
    if stray and changed_at > last.stray_at:
        has_come_back = stray == last.stray_label or last.stray_times > 1
        times = last.stray_times + 1 if has_come_back else 1
        seen = replace(seen, stray_label=stray, stray_at=changed_at, stray_times=times)
    return seen


def _is_labelled(found: replies.Issue, forge: Forge) -> bool:
    return any(label.name.lower() == forge.label.lower() for label in found.labels)


def _phase_labels(found: replies.Issue) -> list[str]:
    return sorted({label.name.lower() for label in found.labels} & PHASE_LABELS)


def _limit_problem(found: replies.Issue, forge: Forge) -> str | None:
    try:
        _values(found)
    except CommandError as error:
        if found.state != "closed":
            return f"{error.message} jkz has not taken that in. Shorten it on {forge.name}."
    return None


def _values(found: replies.Issue) -> dict[str, Any]:
    names = [label.name for label in found.labels if label.name.lower() not in PHASE_LABELS]
    words = [name.lower().strip() for name in names]
    kinds = [TYPES[match[1]] for word in words if (match := _TYPE.fullmatch(word)) and match[1] in TYPES]
    levels = [match[1] or match[2] for word in words if (match := _PRIORITY.fullmatch(word))]
    body = found.body
    if marker := _PART.match(body):
        body = body[marker.end() :]
    fields = Fields(
        title=found.title.strip() or f"Issue {found.number}",
        description=body.replace("\r\n", "\n"),
        issue_type=min(kinds, key=TYPE_PRECEDENCE.index, default="feature"),
        priority=min((PRIORITIES[level] for level in levels if level in PRIORITIES), default=DEFAULT_PRIORITY),
        labels=sorted(name[: limits.LABEL] for name in names)[: limits.LABELS],
    )
    return {name: value for name, value in inputs.fields(fields)._asdict().items() if value is not None}
