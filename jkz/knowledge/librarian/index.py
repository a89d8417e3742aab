"""Keeping the index up to date. It is a cache, filled in short transactions so that agents' writes get their turns.

The index has sections, called shelves in the store: the issues, the deliberations, the vault, and each checkout.
"""

import json
import socket
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from jkz import clock
from jkz.config.discovery import Project
from jkz.knowledge.librarian import document_files, passages
from jkz.store import Record, Store, Transaction, deliberation_rows, event_log, ideas, issue_rows, search_index
from jkz.store.search_index import Document, Passage
from jkz.text import words
from jkz.text.digests import digest
from runa import CommandError, Context

ISSUES = "issues"
DELIBERATIONS = "deliberations"
VAULT = "vault"
BATCH_PASSAGES = 400
DAY = 86_400
FORGOTTEN_AFTER = 30 * DAY


def shelf_of(checkout: Path) -> str:
    """A checkout's shelf. It includes the host's name, since replicas may have different files under one path."""
    return digest([socket.gethostname(), str(checkout)])


def update_files(store: Store, project: Project, ctx: Context) -> list[str]:
    """Index the checkout's changed files. Returns a sentence for each file that could not be read in full."""

    def read(name: str, stamp: str) -> Document:
        text, problem = document_files.read(project.checkout, name)
        return _document(name, _with_problem(stamp, problem), passages.split_file(text))

    shelf = shelf_of(project.checkout)
    _mark_used_and_drop_old_shelves(store, shelf)
    stamps = _update_by_stamp(store, shelf, document_files.stamps(project.checkout, project.worktree()), read, ctx)
    problems = {name: _problem_in(stamp) for name, stamp in stamps.items() if stamp}
    return sorted(f"{name} {problem}." for name, problem in problems.items() if problem)


def _with_problem(stamp: str, problem: str) -> str:
    """A problem in reading a file is stored after its stamp, so that later queries can name it too."""
    return f"{stamp} {problem}".strip()


def _problem_in(stored: str) -> str:
    return stored.partition(" ")[2]


def _stamp_in(stored: str) -> str:
    return stored.partition(" ")[0]


def update_vault(store: Store, ctx: Context) -> None:
    def read(name: str, stamp: str) -> Document:
        with store.read() as tx:
            row = ideas.by_slug(tx, name.removeprefix("vault:"))
        text = ""
        if row:
            text = "\n".join([row["title"], row["body"], *json.loads(row["tags"])])
        return _document(name, stamp, passages.split(text))

    with store.read() as tx:
        stamps = {f"vault:{slug}": str(number) for slug, number in ideas.ids(tx).items()}
    _update_by_stamp(store, VAULT, stamps, read, ctx)


def update_issues(store: Store, ctx: Context) -> None:
    def read(tx: Transaction, listed: Record) -> Document:
        row = issue_rows.find(tx, listed["key"])
        assert row  # No issue is ever deleted.
        text = f"{json.loads(row['state'])['title']}\n{row['description'] or ''}"
        return _document(f"issue:{listed['key']}", "", passages.split(text))

    _update_by_id(store, ISSUES, issue_rows.next_changed, event_log.latest_id, read, ctx)


def update_deliberations(store: Store, ctx: Context) -> None:
    """A creator's new report has the same document name as its earlier one, and so replaces it."""

    def read(tx: Transaction, listed: Record) -> Document:
        row = tx.by_id("deliberation", listed["id"])
        name = f"issue:{row['issue']}/round:{row['round']}/{row['role']}"
        return _document(name, "", passages.split(_deliberation_text(row)))

    _update_by_id(store, DELIBERATIONS, deliberation_rows.next_ids, deliberation_rows.latest_id, read, ctx)


def _update_by_id(
    store: Store,
    shelf: str,
    next_rows: Callable[[Transaction, int, int], list[Record]],
    latest_id: Callable[[Transaction], int],
    read: Callable[[Transaction, Record], Document],
    ctx: Context,
) -> None:
    """For rows whose ids only grow. The shelf's mark is the last id indexed."""
    while True:
        with store.read() as tx:
            last_indexed = search_index.mark_of(tx, shelf)
            if not (rows := next_rows(tx, last_indexed, BATCH_PASSAGES)):
                return
            _report_progress_or_cancel(ctx, last_indexed, latest_id(tx))
            batch = _first_batch(read(tx, row) for row in rows)
        with store.write() as tx:
            if search_index.mark_of(tx, shelf) == last_indexed:  # If not, another process was quicker.
                _store_batch(tx, shelf, batch)
                search_index.set_mark(tx, shelf, rows[len(batch) - 1]["id"])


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
        known: dict[str, Any] = search_index.stamps(tx, shelf)
    changed = sorted(name for name in {*known, *stamps} if _stamp_in(known.get(name, "")) != stamps.get(name))

    def document(name: str) -> Document:
        if name in stamps:
            return read(name, stamps[name])
        return Document(name, None, [])  # It is gone.

    done = 0
    while done < len(changed):
        _report_progress_or_cancel(ctx, done, len(changed))
        batch = _first_batch(map(document, changed[done:]))
        with store.write() as tx:
            _store_batch(tx, shelf, batch)
        known |= {each.name: each.stamp for each in batch}
        done += len(batch)
    return known


def _report_progress_or_cancel(ctx: Context, done: int, total: int) -> None:
    if ctx.cancelled:
        raise CommandError("The search was cancelled.", code="cancelled", hint="The next one goes on from here.")
    ctx.progress(done, total, "Indexing")


def _document(name: str, stamp: str, parts: Iterable[tuple[int, str]]) -> Document:
    indexed = [Passage(line, text, words.indexed(text)) for line, text in parts]
    return Document(name, stamp, [passage for passage in indexed if passage.words])


def _first_batch(documents: Iterable[Document]) -> list[Document]:
    """It takes no more documents than it returns. Each counts for at least one passage."""
    batch = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(document.passages) + 1
        if size >= BATCH_PASSAGES:
            break
    return batch


def _store_batch(tx: Transaction, shelf: str, batch: list[Document]) -> None:
    search_index.replace(tx, shelf, {digest([shelf, document.name]): document for document in batch})


def _mark_used_and_drop_old_shelves(store: Store, shelf: str) -> None:
    """A checkout's mark is the day that it was last searched. Worktrees come and go, so old shelves are dropped."""
    with store.read() as tx:
        if 0 <= clock.now() - search_index.mark_of(tx, shelf) < DAY:
            return
    with store.write() as tx:
        search_index.set_mark(tx, shelf, clock.now())
        for name, mark in search_index.marks(tx).items():
            if name not in (ISSUES, DELIBERATIONS) and abs(mark - clock.now()) > FORGOTTEN_AFTER:
                search_index.drop_shelf(tx, name)
