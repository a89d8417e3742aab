"""The latest runs of checks with each test's result, so that a base is run once. A cache, which no export holds."""

from jkz.store.transaction import Transaction

KEPT_RUNS = 200


def find(tx: Transaction, key: str) -> str | None:
    body: str | None = tx.value("SELECT body FROM check_run WHERE key = ? ORDER BY id DESC LIMIT 1", key)
    return body


def keep(tx: Transaction, key: str, body: str) -> None:
    number = tx.append("check_run", {"key": key, "body": body})
    tx.run("DELETE FROM check_run WHERE id < ? AND (key = ? OR id <= ?)", number, key, number - KEPT_RUNS)
