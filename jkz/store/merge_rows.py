"""What the store knows of an issue's merge."""

from jkz.store.transaction import Record, Transaction


def reports_since(tx: Transaction, key: str, first_round: int) -> list[Record]:
    """Who handed in each commit, oldest first. `program` is the agent's name in the policy, if jkz started it."""
    sql = """SELECT d.role, d.caller, d.surface, d.session, d.job, job.name AS program
        FROM deliberation AS d LEFT JOIN job ON job.id = d.job
        WHERE d.issue = ? AND d.round >= ? AND d.verdict IS NULL AND d.replaced = 0 AND d.commit_hash IS NOT NULL
        ORDER BY d.id"""
    return tx.rows(sql, key, first_round)


def is_own_merge(tx: Transaction, key: str, commit: str) -> bool:
    sql = "SELECT 1 FROM event WHERE issue = ? AND kind = 'complete' AND commit_hash = ?"
    return bool(tx.value(sql, key, commit))


def was_asked(tx: Transaction, key: str, commit: str) -> bool:
    """Whether anybody was asked for the commit's latest approval. Nobody is, under `--yes`."""
    sql = """SELECT asked FROM event WHERE issue = ? AND commit_hash = ? AND target = 'approved'
        AND approval IS NOT NULL ORDER BY id DESC LIMIT 1"""
    return bool(tx.value(sql, key, commit))
