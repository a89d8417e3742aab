"""Which commit a round was about, and which rounds had a reader."""

from jkz.store.transaction import Record, Transaction


def change_in(tx: Transaction, key: str, round_number: int) -> Record | None:
    sql = "SELECT commit_hash, summary FROM change WHERE issue = ? AND round <= ? ORDER BY id DESC LIMIT 1"
    return tx.row(sql, key, round_number)


def of_earlier_commits(tx: Transaction, key: str, commit: str) -> list[Record]:
    """The round and role of each verdict on another commit than this, since the latest build. The latest come first."""
    sql = """SELECT round, role FROM deliberation
        WHERE issue = ? AND verdict IS NOT NULL AND commit_hash <> ? AND round > (
            SELECT MAX(round) FROM deliberation WHERE issue = ? AND phase = 'building')
        ORDER BY id DESC"""
    return tx.rows(sql, key, commit, key)
