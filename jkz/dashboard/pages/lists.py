"""The pages that list issues: the board, one phase, what waits for a person, and the search."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from jkz import clock, limits, paging
from jkz.config.workspace import Workspace
from jkz.dashboard.pages import Query, Values
from jkz.issues import indexing, records
from jkz.issues import search as searching
from jkz.jobs import leases
from jkz.pipeline import guards, holds, rounds
from jkz.pipeline.issue import Issue
from jkz.pipeline.table import OPEN, PHASES
from jkz.store import Record, Transaction, agent_jobs, issue_lists, pages
from runa import CommandError

CARDS = 10
ROWS = 50
MOST_COUNTED = 100
SHOWN_LABELS = 12
END_OF_WAITING = indexing.TIER  # In a column, the issues that wait for a person are the first tier.


class Card(NamedTuple):
    """An issue in a list. `working` and `held_by` are true now, whether or not anything has tidied the store."""

    issue: Issue
    changed_at: str
    waits_for: str | None
    waits_on: list[str]
    working: list[str]
    held_by: str | None
    due: list[str]


class Column(NamedTuple):
    """The first cards of a phase. Its `waiting`, and under a label its `total`, stop at `MOST_COUNTED`."""

    cards: list[Card]
    total: int
    waiting: int


def board(workspace: Workspace, query: Query) -> Values:
    label = _label(query)
    with workspace.store.read() as tx:
        counts = records.counts(tx)
        columns = {phase: _column(tx, phase, label, counts) for phase in OPEN}
    used = Counter(each for column in columns.values() for card in column.cards for each in card.issue.labels)
    labels = sorted({each for each, _ in used.most_common(SHOWN_LABELS)}, key=str.casefold)
    return {"columns": columns, "counts": counts, "label": label, "labels": labels}


def phase(workspace: Workspace, query: Query) -> Values:
    chosen = query["phase"]
    label = _label(query)
    if chosen not in PHASES:
        raise CommandError("There is no such phase.", code="not_found")
    with workspace.store.read() as tx:
        page = _page(tx, issue_lists.walk(tx, issue_lists.board_column(chosen, label), after=_cursor(query)))
        return {**page, "phase": chosen, "label": label, "column": _column(tx, chosen, label, records.counts(tx), 0)}


def waiting(workspace: Workspace, query: Query) -> Values:
    label = _label(query)
    with workspace.store.read() as tx:
        counts = {phase: _count(tx, phase, label, END_OF_WAITING) for phase in OPEN}
        groups = {
            phase: Column(_first(tx, phase, label, min(count, ROWS)), count, count)
            for phase, count in counts.items()
            if count
        }
    return {"groups": groups, "label": label}


def search(workspace: Workspace, query: Query) -> Values:
    words = query.get("q", "").strip()
    label = _label(query)
    wanted = searching.Filter(label=label, query=words)
    with workspace.store.read() as tx:
        if words or label:
            rows = searching.rows(tx, wanted, _cursor(query), clock.now())
        else:
            rows = iter(())
        return {**_page(tx, rows), "words": words, "label": label}


def waiting_count(workspace: Workspace) -> int:
    with workspace.store.read() as tx:
        return pages.count_waiting(tx, MOST_COUNTED)


def cards(tx: Transaction, rows: Iterable[Record]) -> list[Card]:
    if not (rows := list(rows)):
        return []
    leased = {(job["issue"], job["role"]): leases.is_leased(job) for job in agent_jobs.running(tx)}
    return [_card(row, leased) for row in rows]


def _card(row: Record, leased: dict[tuple[str, str], bool]) -> Card:
    issue = records.issue_in(row)
    now = clock.now()
    if rounds.checks_in(issue, "pending", "running"):
        due = ["checks"]
    else:
        due = list(rounds.due(issue))
    return Card(
        issue=issue,
        changed_at=clock.stamp(row["changed_at"]),
        waits_for=row["waits_for"],
        waits_on=guards.waits_on(issue),
        working=[
            role for role in rounds.cast(issue) if leased.get((issue.key, role), holds.is_at_work(issue, role, now))
        ],
        held_by=holds.holder(issue, now),
        due=due,
    )


def _column(tx: Transaction, phase: str, label: str | None, counts: dict[str, int], most: int = CARDS) -> Column:
    count = _count(tx, phase, label, paging.END) if label else counts[phase]
    return Column(_first(tx, phase, label, min(count, most)), count, _count(tx, phase, label, END_OF_WAITING))


def _first(tx: Transaction, phase: str, label: str | None, most: int) -> list[Card]:
    if not most:
        return []
    return cards(tx, issue_lists.first(tx, issue_lists.board_column(phase, label), most))


def _count(tx: Transaction, phase: str, label: str | None, before: int) -> int:
    return issue_lists.count(tx, issue_lists.board_column(phase, label), before=before, most=MOST_COUNTED)


def _page(tx: Transaction, found: Iterable[Record]) -> Values:
    rows = list(islice(found, ROWS + 1))
    return {"cards": cards(tx, rows[:ROWS]), "next_cursor": paging.after(rows, rows[:ROWS], "place")}


def _label(query: Query) -> str | None:
    return limits.short("label", query.get("label"))


def _cursor(query: Query) -> int:
    return paging.position(query.get("cursor"), -1)
