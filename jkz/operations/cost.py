"""What the agents that `jkz run` started have used, as their own programs reported it."""

from typing_extensions import TypedDict

from jkz.config.workspace import Workspace
from jkz.issues import records
from jkz.store import Record, Transaction, statistics

MOST_ROWS = 100


class Spent(TypedDict):
    """Sums over the jobs that gave a figure, or null if none did, and how many jobs gave none."""

    jobs: int
    tokens: int | None
    dollars: float | None
    jobs_without_tokens: int
    jobs_without_dollars: int


class Cost(TypedDict):
    """The total, and the issues, roles and models that used most."""

    total: Spent
    by_issue: dict[str, Spent]
    by_role: dict[str, Spent]
    by_model: dict[str, Spent]


def report(workspace: Workspace, issue: str | None = None) -> Cost:
    key = records.key_of(issue) if issue else None
    with workspace.store.read() as tx:
        if key:
            records.fetch(tx, key)
        return measure(tx, issue=key)


def measure(tx: Transaction, *, issue: str | None = None, since: int = 0, most: int = MOST_ROWS) -> Cost:
    """Of one issue, or else of the jobs that started from `since` on."""

    def by(column: str) -> dict[str, Spent]:
        return {label: _spent(row) for label, row in statistics.usage_by(tx, column, issue, since, most).items()}

    total = _spent(statistics.usage(tx, issue, since))
    return Cost(total=total, by_issue=by("issue"), by_role=by("role"), by_model=by("model"))


def _spent(row: Record) -> Spent:
    return Spent(
        jobs=row["jobs"],
        tokens=None if row["tokens"] is None else int(row["tokens"]),
        dollars=None if row["dollars"] is None else round(row["dollars"], 6),
        jobs_without_tokens=row["no_tokens"],
        jobs_without_dollars=row["no_dollars"],
    )
