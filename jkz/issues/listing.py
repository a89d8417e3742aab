"""The lists that an issue is on: what is free, what is due for a role, labels, columns, title words and dependents.

Each list is kept in order as issues change, so a page of one costs the same however many issues there are. The table
is a cache of the issues' states, and an import builds it again.
"""

import json
import re
from functools import lru_cache

from jkz.pipeline import casts, claims, guards, roles, rounds, routes
from jkz.pipeline.issue import Issue, Rules
from jkz.pipeline.table import CLOSED
from jkz.store import Transaction, event_log, issue_rows, lists

SPAN = 2**44  # beyond every event's id
ALL = "all"
FREE = "free"
QUICK = "quick"  # the ready issues that need no plan
NOT_WAITING = 5 * SPAN  # In a column, the issues that wait for a person have lower places.
_NUMBERED = re.compile(r"(L-|)([1-9][0-9]{0,14})")


def of_role(role: str) -> str:
    return f"role:{role}"


def due_for(role: str, rules: Rules) -> list[str]:
    """The lists that hold every issue that is due for a role, among some that are not."""
    names = [of_role(role)]
    if roles.get(role).creates:
        # The policy may have closed or changed a route since its ready issues were listed.
        first_roles = {
            route.name: casts.first_role(route) for route in rules.routes if route != routes.BUILT_IN.get(route.name)
        }
        names += [_of_route(name) for name, first in first_roles.items() if first == role]
        if roles.get(role).phase == "building" or (roles.get(role).writes_plan and not rules.quick_route):
            names.append(QUICK)
    return names


def _of_route(name: str) -> str:
    return f"route:{name}"


def of_label(label: str, among: str = "open") -> str:
    """`among` is open, free or a phase."""
    return f"label:{among}:{label.casefold()}"


def of_column(phase: str, label: str | None = None) -> str:
    """A phase as the board shows it: what waits for a person, what an agent is at, and the rest, each by urgency."""
    return f"column:{phase}:{(label or '').casefold()}"


def of_word(word: str) -> str:
    return f"word:{word}"


def of_dependency(key: str) -> str:
    return f"needs:{key}"


def _places(issue: Issue, serial: int, version: int) -> dict[str, int]:
    """The issue's place on each of its lists. `serial` is the id of its first event."""
    latest_change_first = SPAN - version
    most_urgent_first = issue.priority * SPAN + serial
    if issue.phase in CLOSED:
        in_search = 2 * SPAN - serial
        in_column = NOT_WAITING + latest_change_first
        label_scopes: list[str] = [issue.phase]
    else:
        in_search = SPAN - serial
        in_column = _tier(issue) * NOT_WAITING + most_urgent_first
        label_scopes = [issue.phase, "open"]

    places = {ALL: serial, of_column(issue.phase): in_column}
    for key in issue.depends_on:
        places[of_dependency(key)] = serial
    for name in _word_lists(issue.key, issue.title):
        places[name] = in_search
    for label in issue.labels:
        places[of_column(issue.phase, label)] = in_column
        for scope in label_scopes:
            places[of_label(label, scope)] = latest_change_first
    if number := _NUMBERED.fullmatch(issue.key):
        places[_of_numbers(number[1])] = int(number[2])
    if claims.is_workable(issue):
        places |= dict.fromkeys(_queues(issue), most_urgent_first)
    return places


@lru_cache(maxsize=128)
def _word_lists(key: str, title: str) -> tuple[str, ...]:
    from jkz.text import words

    return tuple(map(of_word, words.indexed(f"{key} {title}")))


def _tier(issue: Issue) -> int:
    """Its part of a column."""
    if guards.waits_for(issue):
        return 0
    return 1 if issue.active else 2


def _queues(issue: Issue) -> list[str]:
    names = [FREE, *(of_label(label, FREE) for label in issue.labels)]
    if issue.phase != "ready":
        return [*names, *map(of_role, rounds.due(issue))]
    route = casts.route_of(issue)
    first_queue = of_role(casts.first_role(route)) if route.needs_plan else QUICK
    return [*names, _of_route(route.name), first_queue]


def _of_numbers(prefix: str) -> str:
    return f"number:{prefix}"


def update(tx: Transaction, issue: Issue, version: int) -> None:
    old = lists.places_of(tx, issue.key)
    new = _places(issue, old.get(ALL, version), version)
    lists.remove(tx, issue.key, [name for name, place in old.items() if new.get(name) != place])
    lists.insert(tx, [(issue.key, name, place) for name, place in new.items() if old.get(name) != place])


def rebuild(tx: Transaction) -> None:
    serials = event_log.first_ids(tx)
    last_key = ""
    while rows := issue_rows.after_key(tx, last_key):
        listed = []
        for row in rows:
            issue = Issue(**json.loads(row["state"]))
            places = _places(issue, serials.get(issue.key) or row["version"], row["version"])
            listed += [(issue.key, name, place) for name, place in places.items()]
        lists.insert(tx, listed)
        last_key = rows[-1]["key"]
    tx.dialect.update_statistics("listing")


def highest_number(tx: Transaction, prefix: str) -> int:
    return lists.last_place(tx, _of_numbers(prefix))
