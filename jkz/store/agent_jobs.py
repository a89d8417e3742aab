"""Queries on the jobs in which an agent played a role."""

from jkz.store.transaction import Record, Transaction, Where

KIND = "agent"
SHOWN = "id, issue, round, role, name, model, status, queued_at, renewed_at, lease, seconds, tokens, dollars"
KEPT_OUTPUTS = 2000  # jobs of any kind. An older agent's job keeps its figures, and loses its output.


def unfinished(tx: Transaction, issue: str) -> list[Record]:
    columns = "id, round, role, status, renewed_at, lease"
    return tx.rows(f"SELECT {columns} FROM job WHERE issue = ? AND kind = ? AND status = 'running'", issue, KIND)


def is_running(tx: Transaction, job: int, owner: str) -> bool:
    """False once the job has ended, or another runner has taken it over."""
    return bool(tx.row("SELECT id FROM job WHERE id = ? AND owner = ? AND status = 'running'", job, owner))


def has_answered(tx: Transaction, issue: str, job: int) -> bool:
    """Whether the job has reported, given its verdict, or blocked the issue."""
    sql = "SELECT id FROM event WHERE issue = ? AND job = ? AND (kind IN ('report', 'verdict') OR target = 'blocked')"
    return bool(tx.row(sql, issue, job))


def count_failures(tx: Transaction, key: str) -> int:
    sql = "SELECT COUNT(*) FROM job WHERE kind = ? AND key = ? AND status IN ('failed', 'timeout')"
    return int(tx.value(sql, KIND, key))


def add_tokens_to_answer(tx: Transaction, issue: str, job: int, tokens: object) -> None:
    answer = "SELECT MAX(id) FROM event WHERE issue = ? AND job = ? AND kind IN ('report', 'verdict')"
    tx.run(f"UPDATE event SET tokens = ? WHERE id = ({answer})", tokens, issue, job)


def drop_old_outputs(tx: Transaction, latest: int) -> None:
    sql = "UPDATE job SET output = NULL WHERE id BETWEEN ? AND ? AND kind = ? AND output IS NOT NULL"
    tx.run(sql, latest - 2 * KEPT_OUTPUTS, latest - KEPT_OUTPUTS, KIND)


def find(tx: Transaction, number: int) -> Record | None:
    return tx.row(f"SELECT {SHOWN}, output FROM job WHERE kind = ? AND id = ?", KIND, number)


def before(tx: Transaction, issue: str | None, number: int, most: int) -> list[Record]:
    """The latest come first, without their output."""
    where = Where()
    where.add("kind = ? AND id < ?", KIND, number)
    if issue:
        where.add("issue = ?", issue)
    return tx.rows(f"SELECT {SHOWN} FROM job {where} ORDER BY id DESC LIMIT ?", *where.values, most)


def running(tx: Transaction) -> list[Record]:
    return tx.rows(f"SELECT {SHOWN} FROM job WHERE kind = ? AND status = 'running' ORDER BY id", KIND)
