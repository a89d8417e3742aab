"""Answering a question from the index."""

from typing import NotRequired

from typing_extensions import TypedDict

from jkz import limits, paging
from jkz.config import git
from jkz.config.workspace import Workspace
from jkz.knowledge.librarian import index, passages
from jkz.store import Record, search_index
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
    terms = words.query_terms(limits.required("query", limits.long("query", query)))
    start = paging.position(cursor, 0)
    most = paging.fetch(DEFAULT_HITS if limit is None else limit)
    result = Hits(hits=[], next_cursor=None)
    shelves = [index.ISSUES, index.DELIBERATIONS, index.VAULT]
    files_shelf = index.shelf_of(workspace.project.checkout)
    try:
        if problems := index.update_files(workspace.store, workspace.project, ctx):
            result["warning"] = _about_missed_files(problems)
        shelves.append(files_shelf)
    except git.GitError as error:  # Only git knows what it ignores, so without it no file is safe to show.
        result["warning"] = f"No files were searched. {error}"
    index.update_vault(workspace.store, ctx)
    index.update_issues(workspace.store, ctx)
    index.update_deliberations(workspace.store, ctx)
    if not terms:
        return result
    with workspace.store.read() as tx:
        rows = search_index.best(tx, terms, shelves, start, most)
    room = paging.ROOM - paging.size(result)
    result["hits"] = paging.take(rows[: most - 1], lambda row: _hit(row, terms, files_shelf), limit, room)
    if len(rows) > len(result["hits"]):
        result["next_cursor"] = str(start + len(result["hits"]))
    return result


def _about_missed_files(problems: list[str]) -> str:
    shown = paging.fitting(problems, WARNING_ROOM)
    warning = f"Some files may be missed: {' '.join(shown)}"
    if unlisted := len(problems) - len(shown):
        warning += f" {unlisted} more are not listed."
    return warning


def _hit(row: Record, terms: list[str], files_shelf: str) -> Hit:
    lines_down, excerpt = passages.excerpt(row["text"], terms)
    source = row["name"]
    if row["shelf"] == files_shelf:
        source += f":{abs(row['line']) + lines_down}"
    return Hit(source=source, excerpt=excerpt)
