"""Answering a question from the index."""

from typing import NotRequired

from typing_extensions import TypedDict

from jkz import limits, paging
from jkz.config import git
from jkz.config.workspace import Workspace
from jkz.knowledge.librarian import index, passages
from jkz.store import Record, Store
from jkz.text import words
from runa import Context

DEFAULT_HITS = 10
WARNING_ROOM = 800


class Hit(TypedDict):
    """A passage that matches a search, and where it is from."""

    source: str
    excerpt: str


class Hits(TypedDict):
    """A page of search results, best first."""

    hits: list[Hit]
    next_cursor: str | None
    warning: NotRequired[str]


def search(
    workspace: Workspace, query: str, ctx: Context, *, limit: int | None = None, cursor: str | None = None
) -> Hits:
    """Any word may match. Files are those of the caller's own checkout."""
    terms = words.terms(limits.required("query", limits.long("query", query)))
    store, start, wanted = (
        workspace.store,
        paging.position(cursor, 0),
        paging.fetch(DEFAULT_HITS if limit is None else limit),
    )
    result, shelf = Hits(hits=[], next_cursor=None), index.shelf_of(workspace.project.checkout)
    try:
        if problems := index.update_files(store, workspace.project, ctx):
            shown = paging.fitting(problems, WARNING_ROOM)
            rest = f" {len(problems) - len(shown)} more are not listed." if len(problems) > len(shown) else ""
            result["warning"] = f"Some files may be missed: {' '.join(shown)}{rest}"
    except git.GitError as error:  # Only git knows what it ignores, so without it no file is safe to show.
        result["warning"], shelf = f"No files were searched. {error}", ""
    index.update_vault(store, ctx)
    index.update_issues(store, ctx)
    index.update_deliberations(store, ctx)
    rows = _best(store, terms, shelf, wanted, start) if terms else []
    result["hits"] = paging.take(
        rows[: wanted - 1], lambda row: _hit(row, terms, shelf), limit, paging.ROOM - paging.size(result)
    )
    if len(rows) > len(result["hits"]):
        result["next_cursor"] = str(start + len(result["hits"]))
    return result


def _best(store: Store, terms: list[str], shelf: str, wanted: int, start: int) -> list[Record]:
    with store.read() as tx:
        sql = f"""SELECT shelf, name, line, text FROM ({tx.dialect.matches}) found
            JOIN passage ON passage.id = found.id JOIN document ON document.key = passage.document
            WHERE shelf IN (?, ?, ?, ?) ORDER BY line < 0, cost, name, passage.id LIMIT ? OFFSET ?"""
        shelves = (shelf, index.ISSUES, index.DELIBERATIONS, index.VAULT)
        return tx.rows(sql, tx.dialect.any_of(terms), *shelves, wanted, start)


def _hit(row: Record, terms: list[str], files_shelf: str) -> Hit:
    down, excerpt = passages.excerpt(row["text"], terms)
    return Hit(
        source=f"{row['name']}:{abs(row['line']) + down}" if row["shelf"] == files_shelf else row["name"],
        excerpt=excerpt,
    )
