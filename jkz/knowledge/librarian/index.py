"""Keeping the index up to date. It is a cache, filled in short transactions so that agents' writes get their turns.

The index has sections, called shelves in the store: the issues, the deliberations, the vault, and each checkout.
"""

import json
import socket
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from jkz import clock
from jkz.config.discovery import Project
from jkz.knowledge.librarian import files, passages
from jkz.store import Record, Store, Transaction
from jkz.text import words
from jkz.text.digests import digest
from runa import CommandError, Context

ISSUES, DELIBERATIONS, VAULT = "issues", "deliberations", "vault"
BATCH_PASSAGES = 400
DAY = 86_400
FORGOTTEN_AFTER = 30 * DAY


class Document(NamedTuple):
    """A text as the index holds it.

    Attributes:
        stamp: Changes when the text does, and is None once it is gone. A problem in reading it follows a space.
        passages: For each, the number of its first line, its text and its words.
    """

    name: str
    stamp: str | None
    passages: list[tuple[int, str, list[str]]]


def shelf_of(checkout: Path) -> str:
    """A checkout's shelf. It includes the host's name, since replicas may have different files under one path."""
    return digest([socket.gethostname(), str(checkout)])


def update_files(store: Store, project: Project, ctx: Context) -> list[str]:
    """Index the checkout's changed files. Returns a sentence for each file that could not be read in full."""

    def read(name: str, stamp: str) -> Document:
        text, problem = files.read(project.checkout, name)
        return _document(name, f"{stamp} {problem}".strip(), passages.split_file(text))

    shelf = shelf_of(project.checkout)
    _drop_unused_shelves(store, shelf)
    stamps = _update_by_stamp(store, shelf, files.stamps(project.checkout, project.worktree()), read, ctx)
    return sorted(f"{name} {stamp.partition(' ')[2]}." for name, stamp in stamps.items() if stamp and " " in stamp)


def update_vault(store: Store, ctx: Context) -> None:
    def read(name: str, stamp: str) -> Document:
        with store.read() as tx:
            row = tx.row("SELECT title, tags, body FROM idea WHERE slug = ?", name.removeprefix("vault:"))
        text = "\n".join([row["title"], row["body"], *json.loads(row["tags"])]) if row else ""
        return _document(name, stamp, passages.split(text))

    with store.read() as tx:
        stamps = {f"vault:{row['slug']}": str(row["id"]) for row in tx.rows("SELECT id, slug FROM idea")}
    _update_by_stamp(store, VAULT, stamps, read, ctx)


def update_issues(store: Store, ctx: Context) -> None:
    def read(tx: Transaction, listed: Record) -> Document:
        row = tx.rows("SELECT state, description FROM issue WHERE key = ?", listed["key"])[0]
        text = f"{json.loads(row['state'])['title']}\n{row['description'] or ''}"
        return _document(f"issue:{listed['key']}", "", passages.split(text))

    changed = "SELECT version AS id, key FROM issue WHERE closed IN (0, 1) AND version > ?"
    _update_by_id(store, ISSUES, changed, "event", read, ctx)


def update_deliberations(store: Store, ctx: Context) -> None:
    """A creator's new report has the name of its first, and so replaces it."""

    def read(tx: Transaction, listed: Record) -> Document:
        row = tx.by_id("deliberation", listed["id"])
        return _document(
            f"issue:{row['issue']}/round:{row['round']}/{row['role']}", "", passages.split(_deliberation_text(row))
        )

    _update_by_id(store, DELIBERATIONS, "SELECT id FROM deliberation WHERE id > ?", "deliberation", read, ctx)


def _update_by_id(
    store: Store, shelf: str, after: str, table: str, read: Callable[[Transaction, Record], Document], ctx: Context
) -> None:
    """For rows whose ids only grow, as `table`'s do. The shelf's mark is the last id indexed."""
    while True:
        with store.read() as tx:
            mark, last = _mark(tx, shelf), tx.value(f"SELECT MAX(id) FROM {table}")
            if not (rows := tx.rows(f"{after} ORDER BY 1 LIMIT {BATCH_PASSAGES}", mark)):
                return
            _report(ctx, mark, last)
            batch = _batch(read(tx, row) for row in rows)
        with store.write() as tx:
            if _mark(tx, shelf) == mark:  # or another process was quicker
                _store_batch(tx, shelf, batch)
                _set_mark(tx, shelf, rows[len(batch) - 1]["id"])


def _deliberation_text(row: Record) -> str:
    findings = (
        finding.get(part) for finding in json.loads(row["findings"]) for part in ("summary", "location", "fix_hint")
    )
    return "\n".join(filter(None, [row["report"], row["evidence"], *findings]))


def _update_by_stamp(
    store: Store, shelf: str, stamps: Mapping[str, str], read: Callable[[str, str], Document], ctx: Context
) -> dict[str, str | None]:
    """Index the documents whose stamps have changed. Returns the stamps that the index then holds."""
    with store.read() as tx:
        rows = tx.rows("SELECT name, stamp FROM document WHERE shelf = ?", shelf)
    known = {row["name"]: row["stamp"] for row in rows}
    changed = sorted(name for name in {*known, *stamps} if known.get(name, "").partition(" ")[0] != stamps.get(name))
    documents = (read(name, stamps[name]) if name in stamps else Document(name, None, []) for name in changed)
    done = 0
    while done < len(changed):
        _report(ctx, done, len(changed))
        batch = _batch(documents)
        with store.write() as tx:
            _store_batch(tx, shelf, batch)
        known |= {document.name: document.stamp for document in batch}
        done += len(batch)
    return known


def _report(ctx: Context, done: int, total: int) -> None:
    if ctx.cancelled:
        raise CommandError("The search was cancelled.", code="cancelled", hint="The next one goes on from here.")
    ctx.progress(done, total, "Indexing")


def _document(name: str, stamp: str, parts: Iterable[tuple[int, str]]) -> Document:
    return Document(name, stamp, [(line, part, found) for line, part in parts if (found := words.indexed(part))])


def _batch(documents: Iterable[Document]) -> list[Document]:
    batch, size = [], 0
    for document in documents:
        batch.append(document)
        size += len(document.passages) + 1
        if size >= BATCH_PASSAGES:
            break
    return batch


def _store_batch(tx: Transaction, shelf: str, batch: list[Document]) -> None:
    tx.dialect.allow_slow_statements()
    latest = {digest([shelf, document.name]): document for document in batch}
    _remove(tx, f"key IN ({', '.join('?' * len(latest))})", *latest)
    kept = [
        (key, shelf, document.name, document.stamp) for key, document in latest.items() if document.stamp is not None
    ]
    tx.insert_many("document", ("key", "shelf", "name", "stamp"), kept)
    first = (tx.value("SELECT MAX(id) FROM passage") or 0) + 1
    parts = list(enumerate(((key, *part) for key, document in latest.items() for part in document.passages), first))
    tx.insert_many("passage", ("id", "document", "line", "text"), [(number, *part[:3]) for number, part in parts])
    indexed = [(number, tx.dialect.indexed(part[3])) for number, part in parts]
    tx.insert_many("passage_words", (tx.dialect.words_key, "words"), indexed)


def _remove(tx: Transaction, where: str, *values: object) -> None:
    its = f"FROM passage WHERE document IN (SELECT key FROM document WHERE {where})"
    if tx.row(f"SELECT key FROM document WHERE {where} LIMIT 1", *values):
        tx.run(f"DELETE FROM passage_words WHERE {tx.dialect.words_key} IN (SELECT id {its})", *values)
        tx.run(f"DELETE {its}", *values)
        tx.run(f"DELETE FROM document WHERE {where}", *values)


def _drop_unused_shelves(store: Store, shelf: str) -> None:
    """A checkout's mark is the day that it was last searched. Worktrees come and go, so old shelves are dropped."""
    with store.read() as tx:
        if 0 <= clock.now() - _mark(tx, shelf) < DAY:
            return
    with store.write() as tx:
        _set_mark(tx, shelf, clock.now())
        tx.dialect.allow_slow_statements()
        old = "SELECT name FROM shelf WHERE name NOT IN (?, ?) AND abs(mark - ?) > ?"
        for row in tx.rows(old, ISSUES, DELIBERATIONS, clock.now(), FORGOTTEN_AFTER):
            _remove(tx, "shelf = ?", row["name"])
            tx.run("DELETE FROM shelf WHERE name = ?", row["name"])


def _mark(tx: Transaction, shelf: str) -> int:
    return int(tx.value("SELECT mark FROM shelf WHERE name = ?", shelf) or 0)


def _set_mark(tx: Transaction, shelf: str, mark: int) -> None:
    tx.run("INSERT INTO shelf VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET mark = excluded.mark", shelf, mark)
