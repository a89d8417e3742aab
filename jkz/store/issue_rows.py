"""Queries on the table of issues, and on the count of each phase."""

from collections.abc import Iterator, Sequence

from jkz.store.transaction import Record, Transaction, placeholders

FIRST_BATCH = 24  # a little more than a default page holds
KEYS_PER_QUERY = 500
_CHANGED_SINCE = "FROM issue WHERE closed IN (0, 1) AND version > ?"  # The index starts with `closed`.


def find(tx: Transaction, key: str) -> Record | None:
    return tx.row("SELECT state, version, changed_at, waits_for, description FROM issue WHERE key = ?", key)


def all_columns(tx: Transaction, key: str) -> Record | None:
    return tx.row("SELECT * FROM issue WHERE key = ?", key)


def phase_of(tx: Transaction, key: str) -> str | None:
    phase: str | None = tx.value("SELECT phase FROM issue WHERE key = ?", key)
    return phase


def keys_waiting_for_a_person(tx: Transaction) -> list[str]:
    waits = "'approve', 'complete', 'check', 'unblock', 'hand-back'"
    return tx.column(f"SELECT key FROM issue WHERE waits_for IN ({waits}) ORDER BY version")


def version_of(tx: Transaction, key: str) -> int:
    return int(tx.value("SELECT version FROM issue WHERE key = ?", key))


def versions(tx: Transaction, keys: Sequence[str]) -> dict[str, int]:
    found = {}
    for start in range(0, len(keys), KEYS_PER_QUERY):
        batch = keys[start : start + KEYS_PER_QUERY]
        for row in tx.rows(f"SELECT key, version FROM issue WHERE key IN ({placeholders(batch)})", *batch):
            found[row["key"]] = row["version"]
    return found


def by_key(tx: Transaction, keys: Sequence[str]) -> dict[str, Record]:
    sql = f"SELECT key, state, version, changed_at, waits_for FROM issue WHERE key IN ({placeholders(keys)})"
    return {row["key"]: row for row in tx.rows(sql, *keys)}


def after_key(tx: Transaction, key: str) -> list[Record]:
    """The next batch of all issues, in the order of their keys."""
    return tx.rows("SELECT key, state, version FROM issue WHERE key > ? ORDER BY key LIMIT ?", key, KEYS_PER_QUERY)


def latest_with(tx: Transaction, column: str, value: object, before: int) -> Iterator[Record]:
    """The rows that have this value in a column, latest change first, from the `place` before down."""
    sql = f"""SELECT state, version AS place, changed_at, waits_for FROM issue
        WHERE {column} = ? AND version < ? ORDER BY version DESC LIMIT ?"""
    batch_size = FIRST_BATCH
    while True:
        batch = tx.rows(sql, value, before, batch_size)
        yield from batch
        if len(batch) < batch_size:
            return
        before = batch[-1]["place"]
        batch_size = min(4 * batch_size, KEYS_PER_QUERY)


def all_open(tx: Transaction) -> list[Record]:
    return tx.rows("SELECT state FROM issue WHERE closed = 0 ORDER BY version DESC")


def in_phases(tx: Transaction, phases: Sequence[str]) -> list[Record]:
    return tx.rows(f"SELECT state FROM issue WHERE phase IN ({placeholders(phases)})", *phases)


def held_by(tx: Transaction, session: str, most: int) -> list[Record]:
    return tx.rows("SELECT state FROM issue WHERE held_by = ? ORDER BY version DESC LIMIT ?", session, most)


def with_active_agents(tx: Transaction) -> list[Record]:
    return tx.rows("SELECT state FROM issue WHERE active_since >= 0")


def once_with_tree(tx: Transaction, tree: str) -> list[Record]:
    """The issues in which a commit with this tree was ever handed in."""
    return tx.rows(
        "SELECT state FROM issue WHERE key IN (SELECT issue FROM change WHERE tree = ?) ORDER BY version", tree
    )


def changed_since(tx: Transaction, version: int, most: int) -> list[Record]:
    """The latest come first."""
    return tx.rows(f"SELECT state {_CHANGED_SINCE} ORDER BY version DESC LIMIT ?", version, most)


def next_changed(tx: Transaction, version: int, most: int) -> list[Record]:
    """The earliest come first, each as its `key` and with its version as `id`."""
    return tx.rows(f"SELECT version AS id, key {_CHANGED_SINCE} ORDER BY version LIMIT ?", version, most)


def count_changed_since(tx: Transaction, version: int) -> int:
    return int(tx.value(f"SELECT COUNT(*) {_CHANGED_SINCE}", version))


def keys_with(tx: Transaction, column: str, value: str, most: int) -> list[str]:
    return tx.column(f"SELECT key FROM issue WHERE {column} = ? ORDER BY version LIMIT ?", value, most)


def keys_active_outside(tx: Transaction, start: int, end: int, most: int) -> list[str]:
    """The issues with an agent whose last call was by `start`, or after `end`."""
    early = tx.column("SELECT key FROM issue WHERE active_since <= ? ORDER BY active_since LIMIT ?", start, most)
    return early + tx.column("SELECT key FROM issue WHERE active_since > ? LIMIT ?", end, most)


def keys_with_forge_alarm(tx: Transaction, closed_since: int, most: int) -> list[str]:
    """An open issue's alarm counts whatever its age."""
    sql = """SELECT key FROM issue
        WHERE key IN (SELECT issue FROM forge_link WHERE alarm_at > CASE closed WHEN 0 THEN 0 ELSE ? END) LIMIT ?"""
    return tx.column(sql, closed_since, most)


def phase_counts(tx: Transaction) -> dict[str, int]:
    """Each transition keeps them up, since counting would cost more with every issue."""
    return {row["phase"]: row["issues"] for row in tx.rows("SELECT phase, issues FROM phase_count")}


def count_move(tx: Transaction, source: str | None, target: str) -> None:
    sql = "INSERT INTO phase_count VALUES (?, 1) ON CONFLICT (phase) DO UPDATE SET issues = phase_count.issues + 1"
    tx.run(sql, target)
    if source:
        tx.run("UPDATE phase_count SET issues = issues - 1 WHERE phase = ?", source)


def fill_phase_counts(tx: Transaction) -> None:
    tx.run("INSERT INTO phase_count SELECT phase, COUNT(*) FROM issue GROUP BY phase")
