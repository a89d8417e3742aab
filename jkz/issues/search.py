"""Finding issues: those that are free, those with a label, and those with a key or words of a title."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from jkz import limits
from jkz.issues import listing, records
from jkz.pipeline import claims
from jkz.pipeline.table import Phase
from jkz.store import Record, Transaction, issue_rows, lists
from runa import CommandError


class Filter(NamedTuple):
    """What an issue must all be, to be listed."""

    phase: Phase | None = None
    waits_for: str | None = None
    label: str | None = None
    query: str | None = None
    free: bool = False


def rows(tx: Transaction, wanted: Filter, after: int, now: int) -> Iterator[Record]:
    """The matching issues' rows, from the place `after` on. `wanted` has a label or a query, or is for free issues."""
    from jkz.text import words

    label = limits.short("label", wanted.label)
    query = limits.short("query", wanted.query, limits.TITLE)
    having = {name: value for name in ("phase", "waits_for") if (value := getattr(wanted, name))}
    word_lists = [listing.of_word(word) for word in words.query_terms(query or "")]
    if query and not word_lists:
        return iter(())
    if len(word_lists) > 1:
        word_lists.sort(key=lambda name: lists.length(tx, name))
    if wanted.free:
        name = listing.of_label(label, listing.FREE) if label else listing.FREE
        found = lists.walk(tx, name, after=after, also=word_lists, having=having)
        return (row for row in found if claims.is_free(records.issue_in(row), now))
    if label:
        word_lists.append(listing.of_label(label, wanted.phase or "open"))
    shortest, *others = word_lists
    found = lists.walk(tx, shortest, after=after, also=others, having=having)
    if not query or label or having or not (named := _named(tx, query)):
        return found
    rest = (row for row in found if row["state"] != named["state"])
    if after >= 0:  # An earlier page had it.
        return rest
    return chain([named | {"place": 0}], rest)


def _named(tx: Transaction, query: str) -> Record | None:
    """The issue whose very key the query is. It leads the results."""
    with suppress(CommandError):
        return issue_rows.find(tx, records.key_of(query))
    return None
