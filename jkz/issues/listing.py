"""The lists that an issue is on: what is free, what is due for a role, labels, columns, title words and dependents.

Each list is kept in order as issues change, so a page of one costs the same however many issues there are. The table
is a cache of the issues' states, and an import builds it again.
"""

import json
import re
from collections.abc import Iterator, Sequence

from jkz.pipeline import casts, claims, guards, roles, rounds, routes
from jkz.pipeline.issue import Issue, Rules
from jkz.pipeline.table import CLOSED
from jkz.store import Record, Transaction

SPAN = 2**44  # beyond every event's id
ALL, FREE, QUICK = "all", "free", "quick"  # The last holds the ready issues that need no plan.
NOT_WAITING = 5 * SPAN  # In a column, the issues that wait for a person have lower places.
BATCH = 64
SHORT = 500  # A list of fewer issues is cheap to read whole.
_NUMBERED = re.compile(r"(L-|)([1-9][0-9]{0,14})")


def of_role(role: str) -> str:
    return f"role:{role}"


def due_for(role: str, rules: Rules) -> list[str]:
    """The lists that hold every issue that is due for a role, among some that are not."""
    lists = [of_role(role)]
    if roles.get(role).creates:
        # The policy may have closed or changed a route since its ready issues were listed.
        first_roles = {
            route.name: casts.first_role(route) for route in rules.routes if route != routes.BUILT_IN.get(route.name)
        }
        lists += [_of_route(name) for name, first in first_roles.items() if first == role]
        if roles.get(role).phase == "building" or (roles.get(role).writes_plan and not rules.quick_route):
            lists.append(QUICK)
    return lists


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
    from jkz.text import words

    closed, urgency = issue.phase in CLOSED, issue.priority * SPAN + serial
    places = dict.fromkeys([ALL, *map(of_dependency, issue.depends_on)], serial)
    places |= dict.fromkeys(map(of_word, words.indexed(f"{issue.key} {issue.title}")), (1 + closed) * SPAN - serial)
    among = [issue.phase] if closed else [issue.phase, "open"]
    places |= {of_label(label, each): SPAN - version for label in issue.labels for each in among}
    tier = 0 if guards.waits_for(issue) else 1 if issue.active else 2
    in_column = NOT_WAITING + SPAN - version if closed else tier * NOT_WAITING + urgency
    places |= {of_column(issue.phase, label): in_column for label in (None, *issue.labels)}
    if number := _NUMBERED.fullmatch(issue.key):
        places[f"number:{number[1]}"] = int(number[2])
    if claims.is_workable(issue):
        due = list(map(of_role, rounds.due(issue)))
        if issue.phase == "ready":
            route = casts.route_of(issue)
            due = [_of_route(route.name), of_role(casts.first_role(route)) if route.needs_plan else QUICK]
        places |= dict.fromkeys([FREE, *due, *(of_label(label, FREE) for label in issue.labels)], urgency)
    return places


def update(tx: Transaction, issue: Issue, version: int) -> None:
    old = {row["name"]: row["place"] for row in tx.rows("SELECT name, place FROM listing WHERE issue = ?", issue.key)}
    new = _places(issue, old.get(ALL, version), version)
    if gone := [name for name, place in old.items() if new.get(name) != place]:
        tx.run(f"DELETE FROM listing WHERE issue = ? AND name IN ({', '.join('?' * len(gone))})", issue.key, *gone)
    _insert(tx, [(issue.key, name, place) for name, place in new.items() if old.get(name) != place])


def rebuild(tx: Transaction) -> None:
    serials = {row["issue"]: row["id"] for row in tx.rows("SELECT issue, MIN(id) AS id FROM event GROUP BY issue")}
    sql, last = "SELECT key, state, version FROM issue WHERE key > ? ORDER BY key LIMIT 500", ""
    while rows := tx.rows(sql, last):
        listed = []
        for row in rows:
            places = _places(
                Issue(**json.loads(row["state"])), serials.get(row["key"]) or row["version"], row["version"]
            )
            listed += [(row["key"], name, place) for name, place in places.items()]
        _insert(tx, listed)
        last = rows[-1]["key"]
    tx.dialect.update_statistics("listing")


def _insert(tx: Transaction, rows: Sequence[tuple[str, str, int]]) -> None:
    for start in range(0, len(rows), 300):
        some = rows[start : start + 300]
        values = ", ".join(["(?, ?, ?)"] * len(some))
        tx.run(f"INSERT INTO listing (issue, name, place) VALUES {values}", *(value for row in some for value in row))


def highest_number(tx: Transaction, prefix: str) -> int:
    sql = "SELECT place FROM listing WHERE name = ? ORDER BY place DESC LIMIT 1"
    return int(tx.value(sql, f"number:{prefix}") or 0)


def length(tx: Transaction, name: str) -> int:
    """How many issues a list has, counted no further than `SHORT`."""
    sql = f"SELECT COUNT(*) FROM (SELECT 1 FROM listing WHERE name = ? ORDER BY place LIMIT {SHORT}) found"
    return int(tx.value(sql, name))


def walk(
    tx: Transaction, name: str, *, after: int = -1, also: Sequence[str] = (), having: Record | None = None
) -> Iterator[Record]:
    """A list's issues in order, each as its row and its `place`.

    It leaves out those that are not `also` on these lists, or lack the values that `having` gives for their columns.
    """
    having = having or {}
    # Subqueries of one value each, which neither database turns into a join. They are not in the WHERE clause, where
    # PostgreSQL would expect few matches, and so sort the whole list.
    tests = ["(SELECT 1 FROM listing other WHERE other.issue = listing.issue AND other.name = ?) = 1"] * len(also)
    tests += [f"(SELECT {column} FROM issue WHERE key = listing.issue) = ?" for column in having]
    sql = f"""SELECT issue, place, {" AND ".join(tests) or "1"} AS wanted FROM listing
        WHERE name = ? AND place > ? ORDER BY place LIMIT ?"""
    batch = BATCH
    while True:
        read = tx.rows(sql, *also, *having.values(), name, after, batch)
        if found := [each for each in read if each["wanted"]]:
            marks = ", ".join("?" * len(found))
            select = f"SELECT key, state, version, changed_at, waits_for FROM issue WHERE key IN ({marks})"
            rows = {row["key"]: row for row in tx.rows(select, *(each["issue"] for each in found))}
            yield from (rows[each["issue"]] | {"place": each["place"]} for each in found)
        if len(read) < batch:
            return
        after, batch = read[-1]["place"], min(2 * batch, SHORT)
