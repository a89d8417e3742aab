"""What the dashboard's pages read. Each query is bounded, so it costs the same however long the history."""

from jkz.store.transaction import Record, Transaction


def count_waiting(tx: Transaction, most: int) -> int:
    sql = "SELECT COUNT(*) FROM (SELECT 1 FROM issue WHERE waits_for IS NOT NULL LIMIT ?) found"
    return int(tx.value(sql, most))


def said_in_round(tx: Transaction, key: str, round_number: int, most: int) -> list[Record]:
    """A round's latest reports and verdicts, oldest first. Those that were replaced are among them."""
    sql = "SELECT * FROM deliberation WHERE issue = ? AND round = ? ORDER BY id DESC LIMIT ?"
    return tx.rows(sql, key, round_number, most)[::-1]


def last_editor(tx: Transaction, key: str, field: str) -> str | None:
    sql = "SELECT caller FROM event WHERE issue = ? AND kind = 'edit' AND note LIKE ? ORDER BY id DESC LIMIT 1"
    caller: str | None = tx.value(sql, key, f"{field} was %")
    return caller
