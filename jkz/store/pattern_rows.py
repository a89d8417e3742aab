"""Queries on recurring findings. The database works out their scores, so that it can sort by them."""

from collections.abc import Sequence

from jkz.store.transaction import Record, Transaction, Where, placeholders

DECAY_SECONDS = 14 * 86_400
ESTABLISHED = 3  # successes that stop the decay, and issues that verify a pattern
_SEVERAL_ISSUES = "%,%"  # matches a JSON list of two keys or more
_SCORED = f"""SELECT id, text, role, state, successes / (successes + rejections)
    * CASE WHEN successes >= {ESTABLISHED} OR last_seen >= now THEN 1
      ELSE exp(CAST(last_seen - now AS DOUBLE PRECISION) / {DECAY_SECONDS}) END AS score
    FROM pattern, (SELECT CAST(? AS BIGINT) AS now) clock"""


def find(tx: Transaction, role: str, text_key: str) -> Record | None:
    return tx.row("SELECT * FROM pattern WHERE text_key = ? AND role = ?", text_key, role)


def scored(tx: Transaction, number: int, now: int) -> Record | None:
    return tx.row(f"{_SCORED} WHERE id = ?", now, number)


def best(
    tx: Transaction, now: int, *, role: str | None, state: str | None, words: Sequence[str], start: int, most: int
) -> list[Record]:
    """With no `state`, it leaves out those that have faded or are deprecated."""
    where = Where()
    if state:
        where.add("state = ?", state)
    else:
        where.add("fades_at >= ? AND state != 'deprecated'", now)
    if role:
        where.add("role = ?", role)
    where.add_contains("folded", words)
    sql = f"{_SCORED} {where} ORDER BY score DESC, successes DESC, last_seen DESC, id LIMIT ? OFFSET ?"
    return tx.rows(sql, now, *where.values, most, start)


def recurring(tx: Transaction, now: int, roles: Sequence[str], most: int) -> list[Record]:
    """The best that these roles have raised in more than one issue, or that a person has made active."""
    sql = f"""{_SCORED} WHERE fades_at >= ?
        AND (state IN ('verified', 'active') OR (state = 'candidate' AND issues LIKE ?))
        AND role IN ({placeholders(roles)})
        ORDER BY state = 'active' DESC, score DESC, successes DESC, id LIMIT ?"""
    return tx.rows(sql, now, now, _SEVERAL_ISSUES, *roles, most)
