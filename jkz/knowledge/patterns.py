"""Findings that keep coming back, scored by how often they held up and how lately they were seen."""

import json
import math
from collections.abc import Sequence
from typing import Literal

from typing_extensions import TypedDict

from jkz import clock, limits, paging
from jkz.config import events
from jkz.config.workspace import Actor
from jkz.pipeline import roles
from jkz.pipeline.issue import Event
from jkz.pipeline.table import Role
from jkz.store import Record, Store, Transaction, to_json
from jkz.text import words
from jkz.text.digests import text_key
from runa import CommandError

DECAY_SECONDS = 14 * 86_400
ESTABLISHED = 3  # successes that stop the decay, and issues that verify a pattern
SEVERAL_ISSUES = "%,%"  # matches a JSON list of two keys or more
LEAST_SCORE = 0.1
CHARACTERS_PER_TOKEN = 4
SCORED = f"""SELECT id, text, role, state, successes / (successes + rejections)
    * CASE WHEN successes >= {ESTABLISHED} OR last_seen >= now THEN 1
      ELSE exp(CAST(last_seen - now AS DOUBLE PRECISION) / {DECAY_SECONDS}) END AS score
    FROM pattern, (SELECT CAST(? AS BIGINT) AS now) clock"""


PatternState = Literal["observed", "candidate", "verified", "active", "deprecated"]


class Pattern(TypedDict):
    """A finding that reviews keep raising, with its score."""

    id: int
    text: str
    role: str
    state: str
    score: float


class Patterns(TypedDict):
    """A page of patterns, best first."""

    patterns: list[Pattern]
    next_cursor: str | None


def best(
    store: Store,
    *,
    role: Role | None = None,
    state: PatternState | None = None,
    query: str | None = None,
    budget: int | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Patterns:
    """The whole answer, as JSON, fits the budget. Naming a state also shows its patterns that score under 0.1."""
    limits.between("budget", budget, 1, 100_000)
    now, start = clock.now(), paging.position(cursor, 0)
    where, wanted = words.containing(query)
    values: list[object] = [now, state or now, *wanted]
    if role:
        where, values = f"{where} AND role = ?", [*values, role]
    sql = f"""{SCORED} WHERE {"state = ?" if state else "fades_at >= ? AND state != 'deprecated'"}{where}
        ORDER BY score DESC, successes DESC, last_seen DESC, id LIMIT ? OFFSET ?"""
    with store.read() as tx:
        rows = tx.rows(sql, *values, paging.fetch(limit), start)
    room = (budget or (800 if role and roles.get(role).challenges else 500)) * CHARACTERS_PER_TOKEN - 45
    shown = _within(rows[: limit or paging.DEFAULT_ROWS], room)
    return Patterns(patterns=shown, next_cursor=str(start + len(shown)) if 0 < len(shown) < len(rows) else None)


def recurring(tx: Transaction, finders: Sequence[str], most: int) -> list[str]:
    """The best patterns that these roles have raised in more than one issue, or that a person has made active."""
    sql = f"""{SCORED} WHERE fades_at >= ?
        AND (state IN ('verified', 'active') OR (state = 'candidate' AND issues LIKE ?))
        AND role IN ({", ".join("?" * len(finders))})
        ORDER BY state = 'active' DESC, score DESC, successes DESC, id LIMIT ?"""
    return [row["text"] for row in tx.rows(sql, clock.now(), clock.now(), SEVERAL_ISSUES, *finders, most)]


def set_state(store: Store, number: int, state: PatternState, actor: Actor) -> Pattern:
    """Set a pattern's state for a person. No later finding changes it back."""
    limits.between("id", number, 1, paging.END)
    with store.write() as tx:
        if not (row := tx.row(f"{SCORED} WHERE id = ?", clock.now(), number)):
            hint = "`jkz query-governed-patterns` shows the ids."
            raise CommandError(f"There is no pattern {number}.", code="not_found", hint=hint)
        tx.update("pattern", "id", number, {"state": state})
        events.record(tx, Event("pattern", note=f"{number} is {state}"), actor, clock.now())
    return _show(row | {"state": state})


def _within(rows: list[Record], room: int) -> list[Pattern]:
    """A first pattern that is too long for the budget is cut, so that it does not hide all the others."""
    shown: list[Pattern] = []
    for pattern in map(_show, rows):
        spare = room - paging.size({**pattern, "text": "…"})
        if not shown and spare >= 20:
            pattern["text"] = paging.excerpt(pattern["text"], spare - 2)
        room -= paging.size(pattern) + 2
        if room < 0:
            break
        shown.append(pattern)
    return shown


def _show(row: Record) -> Pattern:
    return Pattern(id=row["id"], text=row["text"], role=row["role"], state=row["state"], score=round(row["score"], 4))


def _find(tx: Transaction, role: str, text: str) -> Record | None:
    return tx.row("SELECT * FROM pattern WHERE text_key = ? AND role = ?", text_key(text), role)


def count_finding(tx: Transaction, role: str, text: str, issue: str, now: int) -> None:
    """Count a finding as a success for its pattern."""
    known = _find(tx, role, text)
    old = known or {"seen": 0, "successes": 0, "rejections": 0.0, "issues": "[]", "state": "observed"}
    seen, issues = old["seen"] + 1, list(dict.fromkeys([*json.loads(old["issues"]), issue]))[:ESTABLISHED]
    earned = "verified" if len(issues) >= ESTABLISHED else "candidate" if seen > 1 else "observed"
    state = old["state"] if old["state"] in ("active", "deprecated") else earned
    changes = {"seen": seen, "issues": to_json(issues), "state": state}
    changes |= _tally(old["successes"] + 1, old["rejections"], now)
    if known:
        tx.update("pattern", "id", known["id"], changes)
    else:
        text = " ".join(text.split())
        tx.append(
            "pattern", {"role": role, "text_key": text_key(text), "text": text, "folded": words.fold(text), **changes}
        )


def count_false_positive(tx: Transaction, role: str, text: str) -> None:
    """Turn the success of a dismissed finding into a rejection."""
    if row := _find(tx, role, text):
        weight = roles.get(role).rejection_weight
        tx.update(
            "pattern", "id", row["id"], _tally(row["successes"] - 1, row["rejections"] + weight, row["last_seen"])
        )


def _tally(successes: int, rejections: float, last_seen: int) -> Record:
    """`fades_at` is the last second with a score of 0.1 or more, so that an index can leave faded patterns out."""
    rate = successes / (successes + rejections)
    if rate < LEAST_SCORE:
        fades_at = 0
    else:
        fades_at = (
            paging.END if successes >= ESTABLISHED else last_seen + int(DECAY_SECONDS * math.log(rate / LEAST_SCORE))
        )
    return {"successes": successes, "rejections": rejections, "last_seen": last_seen, "fades_at": fades_at}
