"""What happened in a period, and what waits now, for `jkz digest`."""

from jkz.store import agent_jobs
from jkz.store.transaction import Record, Transaction


def completions(tx: Transaction, since: int, most: int) -> list[Record]:
    """The issues that were completed with a change of their own, and still are. The latest come first."""
    sql = """SELECT event.at, issue.state FROM event JOIN issue ON issue.key = event.issue
        WHERE event.at >= ? AND event.source = 'approved' AND event.target = 'completed' AND issue.phase = 'completed'
        ORDER BY event.id DESC LIMIT ?"""
    return tx.rows(sql, since, most)


def waiting(tx: Transaction, most: int) -> list[Record]:
    """The issues that wait for a person, longest first, and then those in ready that have dependencies."""
    for_people = "SELECT state, changed_at FROM issue WHERE waits_for IS NOT NULL ORDER BY version LIMIT ?"
    dependent = """SELECT state, changed_at FROM issue WHERE phase = 'ready' AND waits_for IS NULL
        AND EXISTS (SELECT 1 FROM dependency WHERE dependency.key = issue.key)
        ORDER BY version LIMIT ?"""
    return tx.rows(for_people, most) + tx.rows(dependent, most)


def failed_rounds(tx: Transaction, since: int, most: int) -> list[Record]:
    """The rounds in which a role, a check or a person gave a fail, latest first. A confirmer may have overturned it."""
    sql = """SELECT issue, round, phase, MAX(at) AS at FROM deliberation
        WHERE issue IN (SELECT issue FROM event WHERE at >= ?) AND verdict = 'fail' AND at >= ?
        GROUP BY issue, round, phase ORDER BY MAX(id) DESC LIMIT ?"""
    return tx.rows(sql, since, since, most)


def blocks(tx: Transaction, since: int, most: int) -> list[Record]:
    sql = "SELECT issue, at, note FROM event WHERE at >= ? AND target = 'blocked' ORDER BY id DESC LIMIT ?"
    return tx.rows(sql, since, most)


def reopenings(tx: Transaction, since: int, note_start: str, most: int) -> list[Record]:
    sql = "SELECT issue, at, note FROM event WHERE at >= ? AND kind = 'reopen' AND note LIKE ? ORDER BY id DESC LIMIT ?"
    return tx.rows(sql, since, f"{note_start}%", most)


def unsuccessful_jobs(tx: Transaction, since: int, most: int) -> list[Record]:
    """The jobs that failed, and those that still count as running, since their runner may have died."""
    sql = f"""SELECT {agent_jobs.SHOWN}
        FROM job WHERE kind = ? AND queued_at >= ? AND status NOT IN ('done', 'stopped') ORDER BY id DESC LIMIT ?"""
    return tx.rows(sql, agent_jobs.KIND, since, most)
