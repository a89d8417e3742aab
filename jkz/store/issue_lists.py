"""Lists of issues. Each is a range of one index, so a page of it costs the same however many issues there are."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jkz.store import issue_rows
from jkz.store.transaction import Record, Transaction, placeholders

TABLES = ("issue_label", "title_word", "dependency")  # Each has the issue's `key`.
FIRST_BATCH = 64
LARGEST_BATCH = 500


class IssueList(NamedTuple):
    """The rows of `table` that have these values in these `columns`, in the order of the column `place`."""

    table: str
    place: str
    columns: Record

    @property
    def source(self) -> str:
        """SQL that takes the `columns`' values. A row with no place is not on the list."""
        conditions = [f"{column} = ?" for column in self.columns]
        return f"FROM {self.table} listed WHERE {' AND '.join([*conditions, f'{self.place} IS NOT NULL'])}"


def queue(label: str | None = None) -> IssueList:
    """The issues that wait for no person and no other issue, most urgent first."""
    return _of_issues("queue_place", {}, label)


def queue_of_route(phase: str, route: str) -> IssueList:
    return IssueList("issue", "queue_place", {"phase": phase, "route": route})


def board_column(phase: str, label: str | None = None) -> IssueList:
    return _of_issues("board_place", {"phase": phase}, label)


def with_label(label: str, phase: str | None) -> IssueList:
    """In one phase, or else in the open ones. The latest change comes first."""
    return _of_issues("change_place", {"phase": phase} if phase else {"closed": 0}, label)


def with_word(word: str) -> IssueList:
    return IssueList("title_word", "search_place", {"word": word})


def dependents_of(key: str) -> IssueList:
    return IssueList("dependency", "serial", {"needed": key})


def _of_issues(place: str, columns: Record, label: str | None) -> IssueList:
    if label:
        return IssueList("issue_label", place, {"label": label.casefold(), **columns})
    return IssueList("issue", place, columns)


class Condition(NamedTuple):
    """A further test on each issue of a list.

    It is a subquery of one value, which neither database turns into a join.
    """

    sql: str
    value: object


def has_word(word: str) -> Condition:
    return Condition("(SELECT 1 FROM title_word WHERE key = listed.key AND word = ?) = 1", word)


def has_label(label: str) -> Condition:
    return Condition("(SELECT 1 FROM issue_label WHERE key = listed.key AND label = ?) = 1", label.casefold())


def has_value(column: str, value: object) -> Condition:
    return Condition(f"(SELECT {column} FROM issue WHERE key = listed.key) = ?", value)


def may_be_due_for(role: str) -> Condition:
    """It also holds for a role whose name is part of another's."""
    return Condition("(SELECT due_roles FROM issue WHERE key = listed.key) LIKE ?", f"%{role}%")


def walk(tx: Transaction, issues: IssueList, conditions: Sequence[Condition] = (), after: int = -1) -> Iterator[Record]:
    """The issues that meet the conditions, from the place `after` on, each as its row and its `place`."""
    # The conditions are not in the WHERE clause, where PostgreSQL would expect few matches, and sort the whole list.
    wanted = " AND ".join(condition.sql for condition in conditions) or "1"
    sql = f"""SELECT key, {issues.place} AS place, {wanted} AS wanted
        {issues.source} AND {issues.place} > ? ORDER BY {issues.place} LIMIT ?"""
    values = [*(condition.value for condition in conditions), *issues.columns.values()]
    batch_size = FIRST_BATCH
    while True:
        batch = tx.rows(sql, *values, after, batch_size)
        if places := {each["key"]: each["place"] for each in batch if each["wanted"]}:
            rows = issue_rows.by_key(tx, list(places))
            yield from (rows[key] | {"place": place} for key, place in places.items())
        if len(batch) < batch_size:
            return
        after = batch[-1]["place"]
        batch_size = min(2 * batch_size, LARGEST_BATCH)


def first(tx: Transaction, issues: IssueList, most: int) -> list[Record]:
    sql = f"""SELECT state, changed_at, waits_for
        FROM (SELECT key, {issues.place} AS place {issues.source} ORDER BY {issues.place} LIMIT ?) shown
        JOIN issue ON issue.key = shown.key ORDER BY place"""
    return tx.rows(sql, *issues.columns.values(), most)


def keys(tx: Transaction, issues: IssueList) -> list[str]:
    return tx.column(f"SELECT key {issues.source}", *issues.columns.values())


def count(tx: Transaction, issues: IssueList, *, before: int, most: int) -> int:
    """How many have a place below `before`, counted no further than `most`."""
    found = f"SELECT 1 {issues.source} AND {issues.place} < ? ORDER BY {issues.place} LIMIT ?"
    return int(tx.value(f"SELECT COUNT(*) FROM ({found}) found", *issues.columns.values(), before, most))


def queued_routes(tx: Transaction, phase: str) -> Iterator[str]:
    """The routes of the queue's issues in this phase. It steps from each to the next, where DISTINCT would read all."""
    sql = "SELECT route FROM issue WHERE phase = ? AND route > ? AND queue_place IS NOT NULL ORDER BY route LIMIT 1"
    route = ""
    while route := tx.value(sql, phase, route):
        yield route


def highest_number(tx: Transaction, prefix: str) -> int:
    sql = "SELECT number FROM issue WHERE number_prefix = ? AND number IS NOT NULL ORDER BY number DESC LIMIT 1"
    return int(tx.value(sql, prefix) or 0)


def replace_rows(tx: Transaction, table: str, key: str, rows: Sequence[Record]) -> None:
    """Replace an issue's rows in one of the `TABLES`."""
    tx.delete(table, "key", key)
    if rows:
        columns = ["key", *rows[0]]
        all_marks = ", ".join([f"({placeholders(columns)})"] * len(rows))
        values = [value for row in rows for value in (key, *row.values())]
        tx.run(f"INSERT INTO {table} ({', '.join(columns)}) VALUES {all_marks}", *values)
