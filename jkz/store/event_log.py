"""Queries on the log of events. Where `issue` is None, they cover the whole project."""

from jkz.store.transaction import Record, Transaction


def latest_id(tx: Transaction) -> int:
    return int(tx.value("SELECT MAX(id) FROM event") or 0)


def latest_move(tx: Transaction, issue: str) -> Record | None:
    return tx.row("SELECT * FROM event WHERE issue = ? AND target IS NOT NULL ORDER BY id DESC LIMIT 1", issue)


def find(tx: Transaction, issue: str | None, number: int) -> Record | None:
    row = tx.row("SELECT * FROM event WHERE id = ?", number)
    if row and issue in (None, row["issue"]):
        return row
    return None


def before(tx: Transaction, issue: str | None, number: int, most: int) -> list[Record]:
    """The latest come first."""
    if issue:
        return tx.rows("SELECT * FROM event WHERE issue = ? AND id < ? ORDER BY id DESC LIMIT ?", issue, number, most)
    return tx.rows("SELECT * FROM event WHERE id < ? ORDER BY id DESC LIMIT ?", number, most)


def first_ids(tx: Transaction) -> dict[str, int]:
    """The id of each issue's first event."""
    return {row["issue"]: row["id"] for row in tx.rows("SELECT issue, MIN(id) AS id FROM event GROUP BY issue")}
