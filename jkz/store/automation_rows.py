"""Queries on automations' last runs, their queued events, and the notices for people."""

from jkz.store.transaction import Record, Transaction

_DUE_NOTICES = "FROM notice JOIN issue ON issue.key = notice.issue AND issue.waits_for = notice.waits_for"


def record_of(tx: Transaction, name: str) -> Record:
    never_run = {"run_count": 0, "last_run": None, "result": None}
    return tx.row("SELECT * FROM automation WHERE name = ?", name) or never_run


def last_results(tx: Transaction) -> dict[str, str]:
    return {
        row["name"]: row["result"] for row in tx.rows("SELECT name, result FROM automation WHERE result IS NOT NULL")
    }


def add_run(tx: Transaction, name: str, started: int, result: str) -> None:
    sql = """INSERT INTO automation (name, run_count, last_run, result) VALUES (?, 1, ?, ?)
        ON CONFLICT (name) DO UPDATE
        SET run_count = automation.run_count + 1, last_run = excluded.last_run, result = excluded.result"""
    tx.run(sql, name, started, result)


def forget_runs(tx: Transaction) -> None:
    tx.run("DELETE FROM automation")


def end_running(tx: Transaction) -> None:
    """Passes with the forge count too."""
    tx.run("DELETE FROM job WHERE kind IN ('automation', 'forge')")


def count_queued(tx: Transaction, name: str) -> int:
    return int(tx.value("SELECT COUNT(*) FROM queued_event WHERE automation = ?", name))


def next_queued(tx: Transaction, name: str) -> Record | None:
    return tx.row("SELECT * FROM queued_event WHERE automation = ? ORDER BY id LIMIT 1", name)


def set_notice(tx: Transaction, issue: str, version: int, waits_for: str) -> None:
    tx.delete("notice", "issue", issue)
    tx.insert("notice", {"issue": issue, "version": version, "waits_for": waits_for})


def count_due_notices(tx: Transaction) -> int:
    """A notice is due while its issue still waits for the same thing."""
    return int(tx.value(f"SELECT COUNT(*) {_DUE_NOTICES}"))


def due_notices(tx: Transaction, most: int) -> list[Record]:
    return tx.rows(f"SELECT state, issue.waits_for {_DUE_NOTICES} ORDER BY notice.version LIMIT ?", most)


def latest_notice(tx: Transaction) -> int:
    return int(tx.value("SELECT MAX(version) FROM notice") or 0)


def delete_notices_up_to(tx: Transaction, version: int) -> None:
    tx.run("DELETE FROM notice WHERE version <= ?", version)
