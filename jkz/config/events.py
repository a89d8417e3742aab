"""The append-only record of what happened, when, and who did it."""

import re
from typing import Any, NamedTuple, NotRequired, cast

from typing_extensions import TypedDict

from jkz import clock, paging
from jkz.config.workspace import Actor
from jkz.pipeline.issue import Event
from jkz.store import Record, Transaction, event_log

NOTE_ROOM = 4200  # bytes of JSON, which hold the longest reason if it is plain text
LEAST_NOTE_ROOM = 600
_REST = re.compile(r"([0-9]{1,18}):note:([0-9]{1,9})")
COLUMNS_SHOWN = {
    "issue": "issue",
    "round": "round",
    "role": "role",
    "verdict": "verdict",
    "approval": "approval",
    "model": "model",
    "from": "source",
    "to": "target",
}

Logged = TypedDict(
    "Logged",
    {
        "id": int,
        "at": str,
        "kind": str,
        "caller": str,
        "surface": str,
        "issue": NotRequired[str],
        "round": NotRequired[int],
        "from": NotRequired[str],
        "to": NotRequired[str],
        "role": NotRequired[str],
        "verdict": NotRequired[str],
        "approval": NotRequired[str],
        "model": NotRequired[str],
        "commit": NotRequired[str],
        "asked": NotRequired[bool],
        "agent": NotRequired[str],
        "identity": NotRequired[str],
        "note": NotRequired[str],
        "more": NotRequired[str],
    },
)


class Log(TypedDict):
    """A page of events, oldest first."""

    events: list[Logged]
    next_cursor: str | None


def record(tx: Transaction, event: Event, actor: Actor, now: int, issue: str | None = None) -> int:
    return tx.append("event", {"at": now, "issue": issue, **actor._asdict(), **event._asdict()})


class Author(NamedTuple):
    """An agent's name, and what vouches for it: job, token or word."""

    name: str
    identity: str


def agent_of(row: Record) -> Author:
    """The agent behind an event or a deliberation."""
    if row["job"]:
        return Author(f"job {row['job']}", "job")
    if row["surface"] == "http":
        return Author("/".join(filter(None, [row["caller"], row["session"]])), "token")
    return Author(row["session"] or row["caller"], "word")


def page(
    tx: Transaction,
    issue: str | None,
    limit: int | None,
    cursor: str | None,
    room: int = paging.ROOM,
    *,
    note_room: int | None = None,
) -> Log:
    """The latest events, oldest first. The next page holds earlier ones.

    A note that is cut has a cursor in `more`, which gives that event alone with the next part of its note.
    """
    if note_room is None:
        note_room = paging.END if limit else _room_for_a_note(room)
    if rest := _REST.fullmatch(cursor or ""):
        if not (row := event_log.find(tx, issue, int(rest[1]))):
            return Log(events=[], next_cursor=None)
        event = _show(row, note_room, int(rest[2]))
        return Log(events=[event], next_cursor=event.get("more"))
    rows = event_log.before(tx, issue, paging.position(cursor), paging.fetch(limit))
    events = paging.take(rows, lambda row: _show(row, note_room), limit, room)
    return Log(events=events[::-1], next_cursor=paging.after(rows, events))


def _room_for_a_note(page_room: int) -> int:
    return max(min(NOTE_ROOM, page_room - LEAST_NOTE_ROOM), LEAST_NOTE_ROOM)


def _show(row: Record, note_room: int, start: int = 0) -> Logged:
    event: Any = {"id": row["id"], "at": clock.stamp(row["at"]), "kind": row["kind"]}
    for name, column in COLUMNS_SHOWN.items():
        if row[column] is not None:
            event[name] = row[column]
    if (note := row["note"]) is not None:
        event["note"] = paging.head(note[start:], note_room)
        end = start + len(event["note"])
        if end < len(note):
            event["more"] = f"{row['id']}:note:{end}"
    if row["commit_hash"] is not None:
        event["commit"] = row["commit_hash"]
    if row["asked"] is not None:
        event["asked"] = bool(row["asked"])
    if row["role"] or row["session"] or row["job"]:
        event["agent"], event["identity"] = agent_of(row)
    event["caller"] = row["caller"]
    event["surface"] = row["surface"]
    return cast(Logged, event)
