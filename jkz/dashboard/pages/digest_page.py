"""The page of what has happened since a given time."""

from datetime import UTC, datetime

from jkz import clock, limits
from jkz.config import readers
from jkz.config.workspace import Workspace
from jkz.dashboard.pages import Query, Values
from jkz.operations.digest import MOST_ROWS, report_since

PERIODS = {"1h": "1 hour", "12h": "12 hours", "1d": "1 day", "7d": "7 days"}


def digest(workspace: Workspace, query: Query) -> Values:
    since = query.get("since", "").strip() or "12h"
    report = report_since(workspace, max(0, _moment(since)))
    return {"report": report, "since": since, "periods": PERIODS, "most": MOST_ROWS}


def _moment(since: str) -> int:
    """`since` is a period back from now, or a date and time. One that names no zone is in UTC."""
    if seconds := readers.in_seconds(since):
        return clock.now() - seconds
    try:
        moment = datetime.fromisoformat(since)
    except ValueError:
        raise limits.invalid("`since` must be a period such as 12h, or a time such as 2026-12-29 18:00.") from None
    return min(clock.now(), int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))
