"""An issue's deliberations in pages that a client will not cut, with a cursor to the rest of each long field."""

import re
from typing import Any, NotRequired

from typing_extensions import TypedDict

from jkz import limits, paging
from jkz.config.workspace import Workspace
from jkz.issues import changes, deliberations, records
from jkz.issues.changes import ShownChange
from jkz.issues.deliberations import Deliberation, Unresolved
from jkz.pipeline import rounds
from jkz.store import Transaction, deliberation_rows
from runa import CommandError

REPLACED_PLANS = 4
LONG_FIELDS = ("findings", "false_positives", "evidence", "report")
_REST = re.compile(rf"([0-9]{{1,18}}):({'|'.join(LONG_FIELDS)}|description|unresolved):([0-9]{{1,9}})")


class State(TypedDict):
    """An issue's round, its unresolved findings, and a page of its deliberations."""

    issue: str
    phase: str
    round: int
    outcome: str
    awaited: list[str]
    description: str | None
    unresolved: list[Unresolved]
    more: dict[str, str]
    deliberations: list[Deliberation]
    next_cursor: str | None
    change: NotRequired[ShownChange | None]
    replaced: NotRequired[list[Deliberation]]
    brief: NotRequired[str]


def state(
    workspace: Workspace,
    issue: str,
    *,
    role: str | None = None,
    round: int | None = None,
    limit: int | None = None,
    cursor: str | None = None,
    brief: tuple[str, str | None] | None = None,
) -> State:
    """Oldest first. A cursor from `more` gives only the rest of that field, and `next_cursor` goes on with it.

    A page of a `brief`, with its cursor, takes the place of all the texts.
    """
    limits.between("round", round, 1, 10**9)
    with workspace.store.read() as tx:
        row = records.fetch(tx, records.key_of(issue))
        found = records.issue_in(row)
        result = State(
            issue=found.key,
            phase=found.phase,
            round=found.round,
            outcome=rounds.outcome(found),
            awaited=list(rounds.awaited(found)),
            description=row["description"],
            unresolved=deliberations.unresolved(tx, found),
            more={},
            deliberations=[],
            next_cursor=None,
        )
        if brief:
            return result | {"description": None, "unresolved": [], "brief": brief[0], "next_cursor": brief[1]}
        if rest := _REST.fullmatch(cursor or ""):
            return _rest(tx, result, int(rest[1]), rest[2], int(rest[3]))
        first = result["unresolved"][:1]
        result["more"] = _shorten(result, 0, {"description": 1500, "unresolved": 4500})
        result["unresolved"] = result["unresolved"] or [_abridged(finding) for finding in first]
        result["change"] = changes.show(tx, found)
        if not cursor and role in (None, "architect") and (replaced := _replaced_plans(tx, found.key, round)):
            result["replaced"] = replaced
        after = paging.position(cursor, 0)
        rows = deliberation_rows.ids_after(
            tx, found.key, after, role=role, round_number=round, most=paging.fetch(limit)
        )
        room = paging.ROOM - paging.size(result)
        share = max(600, room // max(len(rows), 1) - 500)
        result["deliberations"] = paging.take(rows, lambda row: _excerpted(tx, row["id"], share), limit, room)
    result["next_cursor"] = paging.after(rows, result["deliberations"])
    return result


def _replaced_plans(tx: Transaction, key: str, round: int | None) -> list[Deliberation]:
    """The start of the latest few, or of all those of one round. `more` leads to the rest of each."""
    most = paging.DEFAULT_ROWS if round else REPLACED_PLANS
    return [_excerpted(tx, number, 120) for number in deliberation_rows.ids_of_replaced_plans(tx, key, round, most)]


def _abridged(finding: Any) -> Any:
    """A shortened finding, for when not even one fits: an empty list would mean that none is unresolved."""
    return finding | {name: paging.excerpt(finding[name], 1200) for name in ("summary", "fix_hint") if name in finding}


def _excerpted(tx: Transaction, row_id: int, room: int) -> Deliberation:
    """Short fields stay whole, and the long ones share what room is left."""
    entry: Any = deliberations.show(deliberation_rows.start_of(tx, row_id, room + 1))
    rooms = {}
    for done, name in enumerate(sorted(LONG_FIELDS, key=lambda name: paging.size(entry[name]))):
        rooms[name] = min(paging.size(entry[name]) + 2, room // (len(LONG_FIELDS) - done))
        room -= rooms[name]
    if more := _shorten(entry, row_id, rooms):
        entry["more"] = more
    shown: Deliberation = entry
    return shown


def _shorten(holder: Any, row_id: int, rooms: dict[str, int], start: int | None = None) -> dict[str, str]:
    """Cut each text or list to its room, and give a cursor for each that goes on.

    A caller who asks for a list from `start` gets one item at least, or its cursor would never move.
    """
    more = {}
    for name, room in rooms.items():
        if value := holder[name]:
            rest = value[start:]
            if isinstance(rest, str):
                holder[name] = paging.head(rest, room)
            else:
                holder[name] = _first(rest, room, start is not None)
            if len(holder[name]) < len(rest):
                more[name] = f"{row_id}:{name}:{(start or 0) + len(holder[name])}"
    return more


def _first(items: list[Any], room: int, at_least_one: bool) -> list[Any]:
    fitting = paging.fitting(items, room)
    if at_least_one and not fitting:
        return items[:1]
    return fitting


def _rest(tx: Transaction, result: Any, row_id: int, field: str, start: int) -> State:
    holder: Any = result
    if field in LONG_FIELDS:
        row = deliberation_rows.find(tx, result["issue"], row_id)
        if row is None:
            raise CommandError("That cursor is not of this issue.", code="not_found", hint="Call again without it.")
        holder = dict(deliberations.show(row))
        result["deliberations"] = [holder]
        holder |= {name: _blank(holder[name]) for name in LONG_FIELDS if name != field}
    result |= {name: _blank(result[name]) for name in ("description", "unresolved") if name != field}
    result["next_cursor"] = _shorten(holder, row_id, {field: paging.ROOM - 1200}, start).get(field)
    shown: State = result
    return shown


def _blank(value: object) -> list[Any] | None:
    return [] if isinstance(value, list) else None
