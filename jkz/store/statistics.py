"""The sums behind metrics and costs. Each query reads only its window, through an index."""

from typing import Literal

from jkz.store import agent_jobs
from jkz.store.transaction import Record, Transaction

_TALLY_GROUPS = {"role": "role", "model": "COALESCE(model, 'unknown')"}
_USAGE = """COUNT(*) AS jobs, SUM(tokens) AS tokens, SUM(dollars) AS dollars,
    COUNT(*) - COUNT(tokens) AS no_tokens, COUNT(*) - COUNT(dollars) AS no_dollars"""


def outcomes(tx: Transaction, since: int) -> Record:
    """Of the issues that were registered from `since` on."""
    sql = """SELECT
        COUNT(*) FILTER (WHERE phase IN ('approved', 'completed')) AS finished,
        COUNT(*) FILTER (WHERE phase IN ('approved', 'completed', 'blocked', 'cancelled')) AS ended,
        COUNT(*) FILTER (WHERE past_review = 1 AND review_fixes = 0) AS first_passes, SUM(past_review) AS reviewed,
        SUM(review_fixes + qa_fixes) AS fixes, SUM(left_ready) AS started, MAX(duration) AS longest
        FROM issue WHERE registered_at >= ?"""
    return tx.rows(sql, since)[0]


def entries_by_period(tx: Transaction, since: int, start: int, seconds: int) -> dict[tuple[int, str], int]:
    """How many issues were registered or entered each phase, in periods that are numbered from `start`."""
    sql = """SELECT (at - ?) / ? AS period, CASE WHEN source IS NULL THEN kind ELSE target END AS what,
        COUNT(DISTINCT issue) AS issues FROM event WHERE at >= ? AND target IS NOT NULL GROUP BY 1, 2"""
    return {(row["period"], row["what"]): row["issues"] for row in tx.rows(sql, start, seconds, since)}


def entries(tx: Transaction, since: int) -> dict[str, int]:
    sql = "SELECT target, COUNT(DISTINCT issue) AS issues FROM event WHERE at >= ? AND source IS NOT NULL GROUP BY 1"
    return {row["target"]: row["issues"] for row in tx.rows(sql, since)}


def visits(tx: Transaction, since: int) -> dict[str, Record]:
    """For each phase, the visits that ended from `since` on, and their seconds."""
    sql = """SELECT source, COUNT(*) AS visits, SUM(seconds) AS total, MAX(seconds) AS longest
        FROM event WHERE at >= ? AND source IS NOT NULL GROUP BY 1"""
    return {row["source"]: row for row in tx.rows(sql, since)}


def tallies(tx: Transaction, since: int, by: Literal["role", "model"], most: int) -> list[Record]:
    sql = f"""SELECT {_TALLY_GROUPS[by]} AS name, COUNT(*) FILTER (WHERE verdict = 'pass') AS passes,
        COUNT(*) FILTER (WHERE verdict = 'fail') AS fails, COUNT(*) FILTER (WHERE kind = 'report') AS reports,
        COALESCE(SUM(tokens), 0) AS tokens FROM event
        WHERE at >= ? AND role IS NOT NULL AND (kind != 'active' OR tokens IS NOT NULL)
        GROUP BY 1 ORDER BY COUNT(*) DESC, MIN(id) LIMIT ?"""
    return tx.rows(sql, since, most)


def usage(tx: Transaction, issue: str | None, since: int) -> Record:
    """Of one issue's agents, or else of those that started from `since` on."""
    return tx.rows(f"SELECT {_USAGE} {_jobs_of(issue)}", agent_jobs.KIND, issue or since)[0]


def usage_by(tx: Transaction, column: str, issue: str | None, since: int, most: int) -> dict[str, Record]:
    """The dearest come first."""
    sql = f"""SELECT {column} AS label, {_USAGE} {_jobs_of(issue)} GROUP BY 1
        ORDER BY COALESCE(SUM(dollars), 0) DESC, COALESCE(SUM(tokens), 0) DESC, MIN(id) LIMIT ?"""
    return {row["label"]: row for row in tx.rows(sql, agent_jobs.KIND, issue or since, most)}


def _jobs_of(issue: str | None) -> str:
    if issue:
        return "FROM job WHERE kind = ? AND issue = ?"
    return "FROM job WHERE kind = ? AND queued_at >= ?"
