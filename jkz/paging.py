"""Pages and excerpts. Clients cut long results, so a default page ends before its JSON reaches 10 KB."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from jkz import limits
from runa import CommandError

ROOM = 9400  # bytes for a page's items, which leaves some for what surrounds them
DEFAULT_ROWS = 60
MAX_ROWS = 1000
END = 2**62  # beyond every id

Row = TypeVar("Row")
Item = TypeVar("Item")


def size(value: object) -> int:
    """The length of the wordiest JSON that a surface might write for this value."""
    return len(json.dumps(value))


def fetch(limit: int | None) -> int:
    """How many rows to ask for: one more than a page, which tells whether another follows."""
    limits.between("limit", limit, 1, MAX_ROWS)
    return (limit or DEFAULT_ROWS) + 1


def position(cursor: str | None, start: int = END) -> int:
    if not cursor:
        return start
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise unknown_cursor()
    return int(cursor)


def unknown_cursor() -> CommandError:
    return limits.invalid(
        "`cursor` is not one that jkz gave.", "Pass the last result's `next_cursor`, or leave it out."
    )


def fitting(items: Sequence[Item], room: int) -> list[Item]:
    """The first items that fit in `room` bytes of JSON, which may be none."""
    first = take(items, lambda item: item, None, room)
    return first if size(first) <= room else []


def take(
    rows: Iterable[Row],
    show: Callable[[Row], Item],
    limit: int | None,
    room: int = ROOM,
    size_of: Callable[[Item], int] = size,
) -> list[Item]:
    """The first page of `rows`. A caller who names a limit gets that many, whatever their size."""
    if limit:
        return [show(row) for row in islice(rows, limit)]
    items: list[Item] = []
    for item in map(show, islice(rows, DEFAULT_ROWS)):
        room -= size_of(item) + 2
        if room < 0 and items:
            break
        items.append(item)
    return items


def after(rows: Iterable[dict[str, int]], items: Sequence[object], column: str = "id") -> str | None:
    """The cursor of the page that follows `items`, if there is one. It reads only one more row than they show."""
    read = list(islice(rows, len(items) + 1))
    if len(read) > len(items):
        return str(read[len(items) - 1][column])
    return None


def head(text: str, room: int) -> str:
    """As much of the text's start as fits in `room` bytes of JSON."""
    text = text[:room]
    while text and (used := size(text) - 2) > room:
        text = text[: len(text) * room // used]
    return text


def tail(text: str, room: int) -> str:
    """As much of the text's end as fits in `room` bytes of JSON."""
    return head(text[::-1], room)[::-1]


def excerpt(text: str, room: int) -> str:
    start = head(text, room)
    return text if len(start) == len(text) else start + "…"
