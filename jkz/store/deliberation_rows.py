"""Queries on the reports and verdicts of an issue's rounds. A report that another has replaced is left out."""

from jkz.store.transaction import Record, Transaction, Where

SHORT_COLUMNS = (
    "id, at, round, phase, role, verdict, model, tokens, caller, surface, session, job, commit_hash, false_positives"
)


def mark_replaced(tx: Transaction, issue: str, round_number: int) -> None:
    tx.run("UPDATE deliberation SET replaced = 1 WHERE issue = ? AND round = ?", issue, round_number)


def of_rounds(tx: Transaction, issue: str, first: int, last: int) -> list[Record]:
    sql = "SELECT * FROM deliberation WHERE issue = ? AND round BETWEEN ? AND ? AND replaced = 0 ORDER BY id"
    return tx.rows(sql, issue, first, last)


def verdicts(tx: Transaction, issue: str, round_number: int) -> list[Record]:
    """Without the reports and evidence, which can be large."""
    sql = f"""SELECT {SHORT_COLUMNS}, findings, NULL AS report, NULL AS evidence FROM deliberation
        WHERE issue = ? AND round = ? AND replaced = 0 AND verdict IS NOT NULL ORDER BY id"""
    return tx.rows(sql, issue, round_number)


def latest_report(tx: Transaction, issue: str, phase: str) -> Record | None:
    sql = """SELECT * FROM deliberation
        WHERE issue = ? AND phase = ? AND verdict IS NULL AND replaced = 0 ORDER BY id DESC LIMIT 1"""
    return tx.row(sql, issue, phase)


def first_report_after(tx: Transaction, issue: str, round_number: int) -> Record | None:
    sql = """SELECT * FROM deliberation
        WHERE issue = ? AND round > ? AND verdict IS NULL AND replaced = 0 ORDER BY round LIMIT 1"""
    return tx.row(sql, issue, round_number)


def rounds_with_a_fail(tx: Transaction, issue: str, before: int) -> list[Record]:
    """Each as its `round` and `phase`, oldest first."""
    sql = "SELECT DISTINCT round, phase FROM deliberation WHERE issue = ? AND verdict = 'fail' AND round < ? ORDER BY 1"
    return tx.rows(sql, issue, before)


def recent(tx: Transaction, issue: str, most: int) -> list[Record]:
    """Oldest first, with only the start of each report and with no evidence."""
    sql = f"""SELECT {SHORT_COLUMNS}, findings, {tx.dialect.head("report", 1000)} AS report, NULL AS evidence
        FROM deliberation WHERE issue = ? AND replaced = 0 ORDER BY id DESC LIMIT ?"""
    return tx.rows(sql, issue, most)[::-1]


def find(tx: Transaction, issue: str, number: int) -> Record | None:
    """A replaced report is found too."""
    return tx.row("SELECT * FROM deliberation WHERE id = ? AND issue = ?", number, issue)


def start_of(tx: Transaction, number: int, characters: int) -> Record:
    """With at least that many characters of its report and its evidence."""
    report = tx.dialect.head("report", characters)
    evidence = tx.dialect.head("evidence", characters)
    return tx.by_id("deliberation", number, f"{SHORT_COLUMNS}, findings, {report} AS report, {evidence} AS evidence")


def ids_after(
    tx: Transaction, issue: str, number: int, *, role: str | None, round_number: int | None, most: int
) -> list[Record]:
    """Only each one's `id`, since rows can be large."""
    where = Where()
    where.add("issue = ? AND replaced = 0 AND id > ?", issue, number)
    if role is not None:
        where.add("role = ?", role)
    if round_number is not None:
        where.add("round = ?", round_number)
    return tx.rows(f"SELECT id FROM deliberation {where} ORDER BY id LIMIT ?", *where.values, most)


def ids_of_replaced_plans(tx: Transaction, issue: str, round_number: int | None, most: int) -> list[int]:
    """The latest, oldest first."""
    where = Where()
    where.add("issue = ? AND phase = 'planning' AND verdict IS NULL AND replaced = 1", issue)
    if round_number is not None:
        where.add("round = ?", round_number)
    return tx.column(f"SELECT id FROM deliberation {where} ORDER BY id DESC LIMIT ?", *where.values, most)[::-1]


def next_ids(tx: Transaction, number: int, most: int) -> list[Record]:
    """Of every issue, the replaced ones too."""
    return tx.rows("SELECT id FROM deliberation WHERE id > ? ORDER BY id LIMIT ?", number, most)


def latest_id(tx: Transaction) -> int:
    return int(tx.value("SELECT MAX(id) FROM deliberation") or 0)
