"""The queries on issues' links to the forge, and on the notes that passes keep for one another."""

import json
from collections.abc import Sequence
from typing import Any

from jkz.store.transaction import Record, Transaction, to_json

# A transition puts an issue in the queue by raising its version, so it never waits for the forge.
_QUEUE = """(SELECT i.key, i.phase, i.version, i.changed_at, l.tried, l.retry_at
    FROM forge_link l JOIN issue i ON i.key = l.issue WHERE i.version > l.sent
    UNION ALL SELECT key, phase, version, changed_at, 0, 0 FROM issue
    WHERE phase IN ('reviewing', 'qa', 'fixing', 'approved') AND key NOT IN (SELECT issue FROM forge_link)) queue"""


def link(tx: Transaction, key: str) -> Record | None:
    return tx.row("SELECT * FROM forge_link WHERE issue = ?", key)


def links_with_numbers(tx: Transaction, numbers: Sequence[int]) -> list[Record]:
    """The links whose issue or pull request has one of these numbers."""
    if not numbers:
        return []
    marks = ", ".join("?" * len(numbers))
    return tx.rows(f"SELECT * FROM forge_link WHERE number IN ({marks}) OR pull IN ({marks})", *numbers, *numbers)


def count_links(tx: Transaction) -> int:
    return int(tx.value("SELECT COUNT(*) FROM forge_link"))


def last_failing_link(tx: Transaction) -> Record | None:
    return tx.row("SELECT * FROM forge_link WHERE retry_at > 0 ORDER BY retry_at DESC LIMIT 1")


def unlink_all(tx: Transaction) -> None:
    tx.run("DELETE FROM forge_link")
    tx.run("DELETE FROM forge_note WHERE name <> 'store'")  # The store keeps its id.


def queued(tx: Transaction, now: int) -> list[str]:
    """The issues that have changed, work in progress first. One that has failed waits for its time or a change."""
    sql = f"""SELECT key FROM {_QUEUE} WHERE retry_at <= ? OR version > tried
        ORDER BY phase = 'ready', CASE WHEN version > tried THEN 0 ELSE retry_at END, version"""
    return [row["key"] for row in tx.rows(sql, now)]


def queued_with_commits(tx: Transaction) -> list[str]:
    sql = f"SELECT key FROM {_QUEUE} WHERE EXISTS (SELECT 1 FROM change WHERE change.issue = queue.key)"
    return [row["key"] for row in tx.rows(sql)]


def queue_size(tx: Transaction) -> tuple[int, int | None]:
    """How many issues are in the queue, and when the one that has waited longest was changed."""
    row = tx.rows(f"SELECT COUNT(*) AS issues, MIN(changed_at) AS since FROM {_QUEUE}")[0]
    return row["issues"], row["since"]


def in_progress(tx: Transaction) -> list[str]:
    """The linked issues that have left `ready` and are not closed, the approved ones first."""
    sql = """SELECT i.key FROM issue i JOIN forge_link l ON l.issue = i.key
        WHERE i.closed = 0 AND i.phase <> 'ready' ORDER BY i.phase <> 'approved', i.version"""
    return [row["key"] for row in tx.rows(sql)]


def approvals(tx: Transaction, key: str) -> dict[str, str | None]:
    """Each commit that was handed in, the earliest first, with the kind of approval that it has now."""
    sql = """SELECT commit_hash, MAX(approval) AS approval FROM change
        WHERE issue = ? GROUP BY commit_hash ORDER BY MAX(id)"""
    return {row["commit_hash"]: row["approval"] for row in tx.rows(sql, key)}


def ever_approved(tx: Transaction, key: str) -> set[str]:
    """The commits that a person has approved, even if that was withdrawn since."""
    sql = "SELECT commit_hash FROM event WHERE issue = ? AND approval = 'person' AND target = 'approved'"
    return {row["commit_hash"] for row in tx.rows(sql, key)}


def findings_by(tx: Transaction, key: str, role: str) -> list[dict[str, Any]]:
    rows = tx.rows("SELECT findings FROM deliberation WHERE issue = ? AND role = ?", key, role)
    return [finding for row in rows for finding in json.loads(row["findings"])]


def delete_jobs(tx: Transaction, kind: str) -> None:
    tx.run("DELETE FROM job WHERE kind = ?", kind)


def recall(tx: Transaction, name: str) -> dict[str, Any]:
    """A note, or an empty one."""
    note: dict[str, Any] = json.loads(tx.value("SELECT body FROM forge_note WHERE name = ?", name) or "{}")
    return note


def remember(tx: Transaction, name: str, note: dict[str, Any]) -> None:
    sql = "INSERT INTO forge_note VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET body = excluded.body"
    tx.run(sql, name, to_json(note))
