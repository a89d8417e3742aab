"""Throughput, times, verdicts and the SLOs."""

from collections.abc import Iterator
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from jkz import clock, limits
from jkz.config.settings import SLO_TARGETS
from jkz.config.workspace import Workspace
from jkz.issues import records
from jkz.operations import cost
from jkz.pipeline.table import OPEN
from jkz.store import Transaction, statistics
from runa import CommandError

DAY = 86_400
DEFAULT_DAYS = 30
MOST_PERIODS = MOST_MODELS = 30
MOST_COSTS = 10


class Slo(TypedDict):
    """A service level objective's measured value and its target."""

    actual: float | None
    threshold: float
    status: Literal["ok", "violation", "no_data"]


class Period(TypedDict):
    """How many issues were registered, approved and completed in one period."""

    start: str
    registered: int
    approved: int
    completed: int


class Throughput(TypedDict):
    """How many issues reached each outcome in the window."""

    registered: int
    approved: int
    completed: int
    blocked: int
    cancelled: int
    periods: list[Period]


class PhaseTime(TypedDict):
    """How often issues were in a phase, and for how long."""

    visits: int
    mean_hours: float
    max_hours: float


Tally = TypedDict("Tally", {"pass": int, "fail": int, "reports": int, "tokens": int})


class Metrics(TypedDict):
    """The pipeline's measurements over a number of days."""

    days: int
    throughput: Throughput
    phases: dict[str, PhaseTime]
    by_role: dict[str, Tally]
    by_model: dict[str, Tally]
    slos: dict[str, Slo]
    cost: NotRequired[cost.Cost]


def report(workspace: Workspace, days: int = DEFAULT_DAYS) -> Metrics:
    limits.between("days", days, 1, 36_500)
    since = max(clock.now() - days * DAY, 0)
    with workspace.store.read() as tx:
        spent = cost.measure(tx, since=since, most=MOST_COSTS)
        metrics = Metrics(
            days=days,
            throughput=_throughput(tx, since, days),
            phases=_phase_times(tx, since),
            by_role=_tallies(tx, since, "role"),
            by_model=_tallies(tx, since, "model"),
            slos=slos(workspace, tx, days),
        )
    if spent["total"]["jobs"]:
        metrics["cost"] = spent
    return metrics


def slos(workspace: Workspace, tx: Transaction, days: int = DEFAULT_DAYS) -> dict[str, Slo]:
    found = statistics.outcomes(tx, clock.now() - days * DAY)
    actual = {
        "pipeline_completion_rate": _ratio(found["finished"], found["ended"]),
        "review_first_pass_rate": _ratio(found["first_passes"], found["reviewed"]),
        "avg_fix_iterations": _ratio(found["fixes"], found["started"]),
        "max_pipeline_duration_hours": _ratio(found["longest"], 3600),
    }
    targets = SLO_TARGETS | (workspace.settings.slos or {})
    return {name: _slo(value, targets[name], at_least=name.endswith("_rate")) for name, value in actual.items()}


def families(workspace: Workspace) -> Iterator[Any]:
    """For Prometheus. Every label is a phase or an SLO's name, so no text from a caller is exposed."""
    from prometheus_client.core import GaugeMetricFamily

    try:
        workspace.store.probe(verify_seconds=0.5)  # A scrape cannot wait for a large file to be read.
        with workspace.store.read() as tx:
            counts = records.counts(tx)
            measured = slos(workspace, tx)
    except CommandError:
        counts = {}
        measured = {}
    yield GaugeMetricFamily("jkz_store_up", "Whether the store is undamaged and takes a write.", value=bool(counts))
    gauges: list[tuple[str, str, str, dict[str, Any]]] = [
        ("jkz_issues", "Issues by phase.", "phase", counts),
        ("jkz_slo", "Each SLO over 30 days.", "slo", {name: slo["actual"] for name, slo in measured.items()}),
        ("jkz_slo_target", "Each SLO's target.", "slo", {name: slo["threshold"] for name, slo in measured.items()}),
    ]
    for name, text, label, values in gauges:
        family = GaugeMetricFamily(name, text, labels=[label])
        for key, value in values.items():
            if value is not None:
                family.add_metric([key], value)
        yield family


def _ratio(part: Any, whole: Any) -> float | None:
    return int(part) / int(whole) if whole and part is not None else None


def _slo(actual: float | None, target: float, *, at_least: bool) -> Slo:
    if actual is None:
        return Slo(actual=None, threshold=target, status="no_data")
    met = actual >= target if at_least else actual <= target
    status: Literal["ok", "violation"] = "ok" if met else "violation"
    return Slo(actual=round(actual, 4), threshold=target, status=status)


def period_days(days: int) -> int:
    """How long a period of the throughput is."""
    return -(-days // MOST_PERIODS)


def _throughput(tx: Transaction, since: int, days: int) -> Throughput:
    """How many issues entered each phase. Periods are whole UTC days, several to one in a long window."""
    width = period_days(days) * DAY
    first = since - since % DAY
    counted = statistics.entries_by_period(tx, since, first, width)
    periods = [
        Period(
            start=clock.stamp(first + period * width)[:10],
            registered=counted.get((period, "registered"), 0),
            approved=counted.get((period, "approved"), 0),
            completed=counted.get((period, "completed"), 0),
        )
        for period in range((clock.now() - first) // width + 1)
    ]
    entered = statistics.entries(tx, since)
    return Throughput(
        registered=sum(period["registered"] for period in periods),
        approved=entered.get("approved", 0),
        completed=entered.get("completed", 0),
        blocked=entered.get("blocked", 0),
        cancelled=entered.get("cancelled", 0),
        periods=periods,
    )


def _phase_times(tx: Transaction, since: int) -> dict[str, PhaseTime]:
    """The time spent in each phase, for the visits that ended in the window."""
    rows = statistics.visits(tx, since)
    return {
        phase: PhaseTime(
            visits=row["visits"],
            mean_hours=round(int(row["total"]) / row["visits"] / 3600, 4),
            max_hours=round(row["longest"] / 3600, 4),
        )
        for phase in OPEN
        if (row := rows.get(phase))
    }


def _tallies(tx: Transaction, since: int, by: Literal["role", "model"]) -> dict[str, Tally]:
    return {
        row["name"]: {
            "pass": row["passes"],
            "fail": row["fails"],
            "reports": row["reports"],
            "tokens": int(row["tokens"]),
        }
        for row in statistics.tallies(tx, since, by, MOST_MODELS)
    }
