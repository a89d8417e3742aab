"""Queries on the ordered lists of issues. `jkz.issues.listing` says which lists an issue is on."""

from collections.abc import Iterator, Sequence

from jkz.store import issue_rows
from jkz.store.transaction import Record, Transaction, placeholders

FIRST_BATCH = 64
SHORT = 500  # A list of fewer issues is cheap to read whole.
ROWS_PER_INSERT = 300


def places_of(tx: Transaction, issue: str) -> dict[str, int]:
    return {row["name"]: row["place"] for row in tx.rows("SELECT name, place FROM listing WHERE issue = ?", issue)}


def remove(tx: Transaction, issue: str, names: Sequence[str]) -> None:
    if names:
        tx.run(f"DELETE FROM listing WHERE issue = ? AND name IN ({placeholders(names)})", issue, *names)


def insert(tx: Transaction, rows: Sequence[tuple[str, str, int]]) -> None:
    """Each row is an issue, a list and the issue's place on it."""
    for start in range(0, len(rows), ROWS_PER_INSERT):
        batch = rows[start : start + ROWS_PER_INSERT]
        marks = ", ".join(["(?, ?, ?)"] * len(batch))
        tx.run(f"INSERT INTO listing (issue, name, place) VALUES {marks}", *(value for row in batch for value in row))


def keys_on(tx: Transaction, name: str) -> list[str]:
    return tx.column("SELECT issue FROM listing WHERE name = ?", name)


def last_place(tx: Transaction, name: str) -> int:
    return int(tx.value("SELECT place FROM listing WHERE name = ? ORDER BY place DESC LIMIT 1", name) or 0)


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
    batch_size = FIRST_BATCH
    while True:
        batch = tx.rows(sql, *also, *having.values(), name, after, batch_size)
        if places := {each["issue"]: each["place"] for each in batch if each["wanted"]}:
            rows = issue_rows.by_key(tx, list(places))
            yield from (rows[key] | {"place": place} for key, place in places.items())
        if len(batch) < batch_size:
            return
        after = batch[-1]["place"]
        batch_size = min(2 * batch_size, SHORT)
