"""The events that carry people's words to an issue's agents."""

from jkz.store.transaction import Record, Transaction


def instructions(tx: Transaction, issue: str) -> list[Record]:
    """Every note of an approval or of `jkz tell`, oldest first."""
    sql = """SELECT kind, round, note FROM event
        WHERE issue = ? AND note IS NOT NULL AND kind IN ('approve', 'tell') ORDER BY id"""
    return tx.rows(sql, issue)


def setbacks(tx: Transaction, issue: str, most: int) -> list[Record]:
    """The latest reasons for which the issue was blocked, unblocked, rejected or reopened, oldest first."""
    sql = """SELECT kind, round, note FROM event WHERE issue = ? AND note IS NOT NULL
        AND (kind IN ('reject', 'unblock', 'reopen') OR target = 'blocked') ORDER BY id DESC LIMIT ?"""
    return tx.rows(sql, issue, most)[::-1]


def opening(tx: Transaction, issue: str, round_number: int) -> str | None:
    """The reason that an agent or the runner gave for the move that began a round."""
    sql = "SELECT note FROM event WHERE issue = ? AND round = ? AND kind = 'transition'"
    note: str | None = tx.value(sql, issue, round_number)
    return note
