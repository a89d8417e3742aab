"""The answers that were given to writes with a `request_id`."""

from jkz.store.transaction import Record, Transaction

KEPT_SECONDS = 30 * 86_400
ALWAYS_KEPT = 1000


def find(tx: Transaction, request_id: str) -> Record | None:
    return tx.row("SELECT digest, result FROM request WHERE id = ?", request_id)


def add(tx: Transaction, request_id: str, digest: str, result: str, now: int) -> None:
    tx.insert("request", {"id": request_id, "at": now, "digest": digest, "result": result})
    _prune(tx, now)


def _prune(tx: Transaction, now: int) -> None:
    """The latest ids stay whatever their age, so a clock that jumps ahead cannot make a retry unsafe."""
    if tx.row("SELECT at FROM request WHERE at < ? LIMIT 1", now - KEPT_SECONDS):
        oldest_kept = "SELECT at FROM request WHERE at <= ? ORDER BY at DESC LIMIT 1 OFFSET ?"
        tx.run(f"DELETE FROM request WHERE at < ? AND at < ({oldest_kept})", now - KEPT_SECONDS, now, ALWAYS_KEPT - 1)
