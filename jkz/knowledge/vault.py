"""Ideas kept for later."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from jkz import clock, limits, paging
from jkz.config import events
from jkz.config.workspace import Actor
from jkz.pipeline.issue import Event
from jkz.store import Record, Store, Transaction, ideas, to_json
from jkz.text import words
from jkz.text.digests import text_key
from runa import CommandError

MOST_TAGS = 20
BODY_ROOM = 500  # bytes of each body in a list
_MARKER = re.compile(r"<!--\s*jkz:propose-issue:", re.IGNORECASE)
_REST = re.compile(r"([0-9]{1,18}):body:([0-9]{1,9})")


IdeaStatus = Literal["saved", "ready", "done", "dropped"]


class Idea(TypedDict):
    """An idea in the vault. `more` is the cursor for the rest of a long body."""

    slug: str
    title: str
    body: str
    tags: list[str]
    status: str
    issue: str | None
    saved_at: str
    more: NotRequired[str]


class Ideas(TypedDict):
    """A page of ideas."""

    items: list[Idea]
    next_cursor: str | None


def add(store: Store, title: str, body: str | None, tags: Sequence[str], actor: Actor) -> Idea:
    title = limits.required("title", limits.short("title", title, limits.TITLE))
    limits.at_most("tags", len(tags), MOST_TAGS, "tags")
    tags = list(dict.fromkeys(filter(None, (limits.short("tags", tag) for tag in tags))))
    with store.write() as tx:
        if slug := ideas.slug_of_title(tx, text_key(title)):
            raise CommandError(
                "The vault has an idea of that title.", code="conflict", hint=f"See `jkz vault show {slug}`."
            )
        slug = _insert(tx, title, limits.long("body", body) or "", tags, None, actor, clock.now())
        return _show(_fetch(tx, slug))


def add_proposed(tx: Transaction, report: str, issue: str, actor: Actor, now: int) -> None:
    proposals = list(_proposals(report))
    limits.at_most("report", len(proposals), limits.FINDINGS, "proposed issues")
    for title, body in proposals:
        limits.at_most("a proposed issue's title", len(title), limits.TITLE, "characters")
        if not ideas.slug_of_title(tx, text_key(title)):
            _insert(tx, title, body, [], issue, actor, now)


def show(store: Store, slug: str) -> Idea:
    with store.read() as tx:
        return _show(_fetch(tx, slug))


def set_status(store: Store, slug: str, status: IdeaStatus, actor: Actor) -> Idea:
    with store.write() as tx:
        row = _fetch(tx, slug)
        tx.update("idea", "id", row["id"], {"status": status})
        events.record(tx, Event("idea", note=f"{row['slug']} is {status}"), actor, clock.now())
    return _show(row | {"status": status})


def use(tx: Transaction, slug: str, issue: str, actor: Actor) -> Idea:
    """Mark an idea done, in the transaction that makes an issue of it."""
    row = _fetch(tx, slug)
    if row["status"] in ("done", "dropped"):
        hint = f"To make an issue of it all the same, first run `jkz vault set-status {row['slug']} ready`."
        raise CommandError(f"The idea {row['slug']} is {row['status']}.", code="conflict", hint=hint)
    tx.update("idea", "id", row["id"], {"status": "done"})
    events.record(tx, Event("idea", note=f"{row['slug']} became issue {issue}"), actor, clock.now())
    return _show(row)


def remove(store: Store, slug: str, actor: Actor) -> Idea:
    with store.write() as tx:
        row = _fetch(tx, slug)
        tx.delete("idea", "id", row["id"])
        events.record(tx, Event("idea", note=f"{row['slug']} is removed"), actor, clock.now())
    return _show(row)


def page(store: Store, query: str | None, status: IdeaStatus | None, limit: int | None, cursor: str | None) -> Ideas:
    """Newest first. A cursor from an item's `more` gives the rest of its body."""
    if rest := _REST.fullmatch(cursor or ""):
        return _rest_of_body(store, int(rest[1]), int(rest[2]))
    before = paging.position(cursor)
    most = paging.fetch(limit)
    with store.read() as tx:
        if (wanted := words.required_substrings(query)) is None:
            return Ideas(items=[], next_cursor=None)
        rows = ideas.before(tx, before, status=status, words=wanted, body_characters=BODY_ROOM + 1, most=most)
    items = paging.take(rows, lambda row: _excerpted(row, BODY_ROOM), limit)
    return Ideas(items=items, next_cursor=paging.after(rows, items))


def _rest_of_body(store: Store, number: int, start: int) -> Ideas:
    with store.read() as tx:
        row = ideas.by_id(tx, number)
    if not row:
        return Ideas(items=[], next_cursor=None)
    item = _excerpted(row, paging.ROOM - paging.size(row["title"] + row["tags"]), start)
    return Ideas(items=[item], next_cursor=item.get("more"))


def _proposals(report: str) -> Iterator[tuple[str, str]]:
    for after_marker in _MARKER.split(report)[1:]:
        inside, closed, _ = after_marker.partition("-->")
        title, _, body = inside.partition("|")
        if closed and title.strip():
            yield " ".join(title.split()), body.strip()


def _insert(
    tx: Transaction, title: str, body: str, tags: Sequence[str], issue: str | None, actor: Actor, now: int
) -> str:
    stem = "-".join(words.fold(title).split())[:60].strip("-") or "idea"
    slug = _free_slug(tx, stem)
    # The id is its event's, so a removed idea's id never comes back, and the librarian can tell a new one by it.
    number = events.record(tx, Event("idea", note=f"{slug} is saved"), actor, now)
    row = {"id": number, "at": now, "slug": slug, "title_key": text_key(title), "status": "saved", "issue": issue}
    texts = {"title": title, "tags": to_json(tags), "body": body, "folded": words.fold(" ".join([title, *tags, body]))}
    tx.insert("idea", row | texts)
    return slug


def _free_slug(tx: Transaction, stem: str) -> str:
    """The stem, or the stem with a number. It bisects, since many titles can start alike and the store is locked."""

    def slug(number: int) -> str:
        return stem if number == 1 else f"{stem}-{number}"

    def is_free(number: int) -> bool:
        return not ideas.is_taken(tx, slug(number))

    free = 1
    while not is_free(free):
        free *= 2
    return slug(bisect_left(range(free), True, lo=free // 2 + 1, key=is_free))


def _fetch(tx: Transaction, slug: str) -> Record:
    if row := ideas.by_slug(tx, slug.strip().casefold()):
        return row
    raise CommandError(
        f"The vault has no idea {slug[:80]!r}.", code="not_found", hint="`jkz list-vault` shows the slugs."
    )


def _show(row: Record) -> Idea:
    return Idea(
        slug=row["slug"],
        title=row["title"],
        body=row["body"],
        tags=json.loads(row["tags"]),
        status=row["status"],
        issue=row["issue"],
        saved_at=clock.stamp(row["at"]),
    )


def _excerpted(row: Record, room: int, start: int = 0) -> Idea:
    idea = _show(row | {"body": paging.head(row["body"][start:], max(room, BODY_ROOM))})
    if (end := start + len(idea["body"])) < len(row["body"]):
        idea["more"] = f"{row['id']}:body:{end}"
    return idea
