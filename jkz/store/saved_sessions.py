"""Queries on the snapshots that sessions have saved."""

from jkz.store.transaction import Record, Transaction

KEPT_PER_SESSION = 10
KEPT_SESSIONS = 1000
NO_LIMIT = 2**62


def add(tx: Transaction, row: Record) -> int:
    """Old ones are pruned by count, in the order of saving, so that a wrong clock does no harm."""
    session = row["session"]
    tx.run("UPDATE snapshot SET latest = 0 WHERE session = ? AND latest = 1", session)
    number = tx.append("snapshot", row | {"latest": 1})
    oldest_kept = "SELECT id FROM snapshot WHERE session = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
    tx.run(f"DELETE FROM snapshot WHERE session = ? AND id < ({oldest_kept})", session, session, KEPT_PER_SESSION - 1)
    forgotten = "SELECT session FROM snapshot WHERE latest = 1 ORDER BY id DESC LIMIT ? OFFSET ?"
    tx.run(f"DELETE FROM snapshot WHERE session IN ({forgotten})", NO_LIMIT, KEPT_SESSIONS)
    return number


def find(tx: Transaction, number: int) -> Record | None:
    return tx.row("SELECT * FROM snapshot WHERE id = ?", number)


def latest(tx: Transaction, session: str | None) -> Record | None:
    if session:
        return tx.row("SELECT * FROM snapshot WHERE latest = 1 AND session = ? ORDER BY id DESC LIMIT 1", session)
    return tx.row("SELECT * FROM snapshot WHERE latest = 1 ORDER BY id DESC LIMIT 1")


def before(tx: Transaction, number: int, most: int) -> list[Record]:
    """Each session's latest snapshot, without its body. The latest come first."""
    sql = "SELECT id, session, at FROM snapshot WHERE latest = 1 AND id < ? ORDER BY id DESC LIMIT ?"
    return tx.rows(sql, number, most)
