"""Queries on the commits that creators have handed in, in the table `change`."""

from jkz.store.transaction import Record, Transaction


def latest_summary(tx: Transaction, issue: str) -> str:
    summary: str = tx.value("SELECT summary FROM change WHERE issue = ? ORDER BY id DESC LIMIT 1", issue)
    return summary


def of_issue(tx: Transaction, issue: str) -> list[str]:
    return tx.column("SELECT commit_hash FROM change WHERE issue = ?", issue)


def starting_with(tx: Transaction, start: str) -> list[Record]:
    sql = "SELECT id, issue, commit_hash, approval FROM change WHERE commit_hash >= ? AND commit_hash < ?"
    return tx.rows(sql, start, start + "g")  # It sorts after every hexadecimal digit.


def approve(tx: Transaction, issue: str, commit: str, approval: str | None) -> None:
    tx.run("UPDATE change SET approval = ? WHERE issue = ? AND commit_hash = ?", approval, issue, commit)


def withdraw_from_issue(tx: Transaction, issue: str) -> None:
    tx.run("UPDATE change SET approval = NULL WHERE issue = ?", issue)


def withdraw_from_commit(tx: Transaction, commit: str) -> None:
    tx.run("UPDATE change SET approval = NULL WHERE commit_hash = ?", commit)


def mark_failed(tx: Transaction, issue: str, commit: str, round_number: int) -> None:
    sql = """UPDATE change SET failed_round = COALESCE(failed_round, ?), approval = NULL
        WHERE issue = ? AND commit_hash = ?"""
    tx.run(sql, round_number, issue, commit)


def failure_of_tree(tx: Transaction, tree: str, issue: str, except_round: int) -> Record | None:
    """The latest, in any issue."""
    sql = """SELECT issue, failed_round FROM change
        WHERE tree = ? AND failed_round IS NOT NULL AND NOT (issue = ? AND failed_round = ?) ORDER BY id DESC LIMIT 1"""
    return tx.row(sql, tree, issue, except_round)


def failure_of_edits(tx: Transaction, edits: str, issue: str, except_round: int) -> Record | None:
    """The latest in this issue. `edits` is the digest in a summary."""
    sql = """SELECT issue, failed_round FROM change
        WHERE issue = ? AND failed_round <> ? AND summary LIKE ? ORDER BY id DESC LIMIT 1"""
    return tx.row(sql, issue, except_round, f"%{edits}%")
