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
from jkz.store import Record, Store, Transaction, pattern_rows, to_json
from jkz.store.pattern_rows import DECAY_SECONDS, ESTABLISHED
from jkz.text import words
from jkz.text.digests import text_key
from runa import CommandError

LEAST_SCORE = 0.1
CHARACTERS_PER_TOKEN = 4
ENVELOPE_CHARACTERS = 45  # of the JSON around the patterns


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
    start = paging.position(cursor, 0)
    most = paging.fetch(limit)
    with store.read() as tx:
        if (wanted := words.required_substrings(query)) is None:
            return Patterns(patterns=[], next_cursor=None)
        rows = pattern_rows.best(tx, clock.now(), role=role, state=state, words=wanted, start=start, most=most)
    room = (budget or _default_budget(role)) * CHARACTERS_PER_TOKEN - ENVELOPE_CHARACTERS
    shown = _within(rows[: limit or paging.DEFAULT_ROWS], room)
    has_more = 0 < len(shown) < len(rows)
    next_cursor = str(start + len(shown)) if has_more else None
    return Patterns(patterns=shown, next_cursor=next_cursor)


def _default_budget(role: Role | None) -> int:
    if role and roles.get(role).challenges:
        return 800
    return 500


def recurring(tx: Transaction, finders: Sequence[str], most: int) -> list[str]:
    return [row["text"] for row in pattern_rows.recurring(tx, clock.now(), finders, most)]


def set_state(store: Store, number: int, state: PatternState, actor: Actor) -> Pattern:
    """Set a pattern's state for a person. No later finding changes it back."""
    limits.between("id", number, 1, paging.END)
    with store.write() as tx:
        if not (row := pattern_rows.scored(tx, number, clock.now())):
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


def count_finding(tx: Transaction, role: str, text: str, issue: str, now: int) -> None:
    """Count a finding as a success for its pattern."""
    known = pattern_rows.find(tx, role, text_key(text))
    old = known or {"seen": 0, "successes": 0, "rejections": 0.0, "issues": "[]", "state": "observed"}
    seen = old["seen"] + 1
    issues = list(dict.fromkeys([*json.loads(old["issues"]), issue]))[:ESTABLISHED]
    changes = {"seen": seen, "issues": to_json(issues), "state": _next_state(old["state"], seen, len(issues))}
    changes |= _tally(old["successes"] + 1, old["rejections"], now)
    if known:
        tx.update("pattern", "id", known["id"], changes)
    else:
        text = " ".join(text.split())
        tx.append(
            "pattern", {"role": role, "text_key": text_key(text), "text": text, "folded": words.fold(text), **changes}
        )


def _next_state(state: str, times_seen: int, issues: int) -> str:
    if state in ("active", "deprecated"):  # A person has set it.
        return state
    if issues >= ESTABLISHED:
        return "verified"
    return "candidate" if times_seen > 1 else "observed"


def count_false_positive(tx: Transaction, role: str, text: str) -> None:
    """Turn the success of a dismissed finding into a rejection."""
    if row := pattern_rows.find(tx, role, text_key(text)):
        weight = roles.get(role).rejection_weight
        tx.update(
            "pattern", "id", row["id"], _tally(row["successes"] - 1, row["rejections"] + weight, row["last_seen"])
        )


def _tally(successes: int, rejections: float, last_seen: int) -> Record:
    """`fades_at` is the last second with a score of 0.1 or more, so that an index can leave faded patterns out."""
    rate = successes / (successes + rejections)
    if rate < LEAST_SCORE:
        fades_at = 0
    elif successes >= ESTABLISHED:
        fades_at = paging.END
    else:
        fades_at = last_seen + int(DECAY_SECONDS * math.log(rate / LEAST_SCORE))
    return {"successes": successes, "rejections": rejections, "last_seen": last_seen, "fades_at": fades_at}
