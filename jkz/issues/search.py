"""Finding issues: by what is free or due for a role, by a label, and by a key or words of the title."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from jkz import limits, paging
from jkz.config.policy_schema import JUDGING_PHASES
from jkz.issues import records
from jkz.pipeline import casts, claims, roles
from jkz.pipeline.issue import Rules
from jkz.pipeline.table import Phase, Role
from jkz.store import Record, Transaction, issue_lists, issue_rows
from jkz.store.issue_lists import Condition
from runa import CommandError

COMMON_WORD = 500  # Words in more titles than this count as equally common.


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
    terms = words.query_terms(query or "")
    if query and not terms:
        return iter(())
    conditions = []
    if wanted.phase:
        conditions.append(issue_lists.has_value("phase", wanted.phase))
    if wanted.waits_for:
        conditions.append(issue_lists.has_value("waits_for", wanted.waits_for))
    if wanted.free:
        conditions += map(issue_lists.has_word, terms)
        found = issue_lists.walk(tx, issue_lists.queue(label), conditions, after)
        return (row for row in found if claims.is_free(records.issue_in(row), now))
    if label and not terms:
        return issue_lists.walk(tx, issue_lists.with_label(label, wanted.phase), conditions, after)
    if label:
        conditions.append(issue_lists.has_label(label))
    if label and not wanted.phase:
        conditions.append(issue_lists.has_value("closed", 0))
    found = _with_words(tx, terms, conditions, after)
    if conditions or not (query and (named := _named(tx, query))):
        return found
    rest = (row for row in found if row["state"] != named["state"])
    if after >= 0:  # An earlier page had it.
        return rest
    return chain([named | {"place": 0}], rest)


def _with_words(tx: Transaction, terms: list[str], conditions: list[Condition], after: int) -> Iterator[Record]:
    """It walks the list of the rarest word, and tests for the others."""

    def frequency(term: str) -> int:
        return issue_lists.count(tx, issue_lists.with_word(term), before=paging.END, most=COMMON_WORD)

    rarest, *others = sorted(terms, key=frequency) if len(terms) > 1 else terms
    tests = [*map(issue_lists.has_word, others), *conditions]
    return issue_lists.walk(tx, issue_lists.with_word(rarest), tests, after)


def candidates_for(tx: Transaction, role: Role, rules: Rules) -> Iterator[Record]:
    """Every issue that is due for the role, among some that are not. The most urgent comes first."""
    traits = roles.get(role)
    phases = [traits.phase] if traits.phase else JUDGING_PHASES
    walks = []
    for phase in phases:
        for route in issue_lists.queued_routes(tx, phase):
            queue = issue_lists.queue_of_route(phase, route)
            walks.append(issue_lists.walk(tx, queue, [issue_lists.may_be_due_for(role)]))
    if traits.creates:
        for route in issue_lists.queued_routes(tx, "ready"):
            if _may_start(role, route, rules):
                walks.append(issue_lists.walk(tx, issue_lists.queue_of_route("ready", route)))
    return heapq.merge(*walks, key=itemgetter("place"))


def _may_start(role: Role, route_name: str, rules: Rules) -> bool:
    route = rules.route(route_name)
    if not route:  # The policy has dropped it, so only each issue knows how it starts.
        return True
    return casts.first_role(casts.as_it_starts(route, rules)) == role


def _named(tx: Transaction, query: str) -> Record | None:
    """The issue whose very key the query is. It leads the results."""
    with suppress(CommandError):
        return issue_rows.find(tx, records.key_of(query))
    return None
