"""Queries on the table of jobs, whatever their kind."""

from collections.abc import Mapping

from jkz.store.transaction import Record, Transaction


def latest(tx: Transaction, kind: str, key: str, most: int = 1) -> list[Record]:
    """The last jobs with this key, newest first."""
    return tx.rows("SELECT * FROM job WHERE kind = ? AND key = ? ORDER BY id DESC LIMIT ?", kind, key, most)


def unfinished(tx: Transaction, kind: str) -> list[Record]:
    return tx.rows("SELECT * FROM job WHERE kind = ? AND status IN ('pending', 'running') ORDER BY id", kind)


def update_if_owned(tx: Transaction, job: int, owner: str, changes: Mapping[str, object]) -> bool:
    sql = f"UPDATE job SET {' = ?, '.join(changes)} = ? WHERE id = ? AND owner = ? AND status = 'running'"
    return tx.run(sql, *changes.values(), job, owner) > 0


def delete_if_owned(tx: Transaction, job: int, owner: str) -> bool:
    return tx.run("DELETE FROM job WHERE id = ? AND owner = ?", job, owner) > 0


def renew_pending_like(tx: Transaction, job: int, now: int) -> None:
    """Renew the pending jobs of this one's kind."""
    sql = "UPDATE job SET renewed_at = ? WHERE status = 'pending' AND kind = (SELECT kind FROM job WHERE id = ?)"
    tx.run(sql, now, job)
