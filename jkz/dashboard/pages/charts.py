"""The page of metrics. Bars are drawn in per cent, since a browser cuts off coordinates past 33 million."""

from collections.abc import Mapping
from typing import NamedTuple

from jkz import clock
from jkz.config.workspace import Workspace
from jkz.dashboard import figures
from jkz.dashboard.fields import number
from jkz.dashboard.pages import Query, Values
from jkz.operations import cost, metrics
from jkz.operations.cost import Spent
from jkz.operations.metrics import Tally
from jkz.views.operations import format_duration

WINDOWS = (7, 30, 90, 365)
COSTLIEST = 10


class Bar(NamedTuple):
    """A row of a chart. `parts` has the amount for each colour."""

    name: str
    figure: str
    parts: dict[str, float]

    @property
    def total(self) -> float:
        return sum(self.parts.values())


def charts(workspace: Workspace, query: Query) -> Values:
    report = metrics.report(workspace, number(query, "days") or metrics.DEFAULT_DAYS)
    with workspace.store.read() as tx:
        spent = cost.measure(tx, since=max(clock.now() - report["days"] * metrics.DAY, 0), most=COSTLIEST)
    stays = report["phases"].items()
    return {
        "report": report,
        "windows": WINDOWS,
        "period_days": metrics.period_days(report["days"]),
        "slos": {name: figures.slo(name, slo) for name, slo in report["slos"].items()},
        "spent": spent["total"],
        "stays": [Bar(name, format_duration(each["mean_hours"]), {name: each["mean_hours"]}) for name, each in stays],
        "costs": {
            "issue": _costs(spent["by_issue"]),
            "role": _costs(spent["by_role"]),
            "model": _costs(spent["by_model"]),
        },
        "verdicts": {"role": _verdicts(report["by_role"]), "model": _verdicts(report["by_model"])},
        "tokens": {"role": _tokens(report["by_role"]), "model": _tokens(report["by_model"])},
    }


def _costs(spent: Mapping[str, Spent]) -> list[Bar]:
    return [Bar(name, figures.spent(each), {"amount": each["dollars"] or 0}) for name, each in spent.items()]


def _verdicts(tallies: Mapping[str, Tally]) -> list[Bar]:
    return [
        Bar(name, f"{each['pass']:,} pass, {each['fail']:,} fail", {"pass": each["pass"], "fail": each["fail"]})
        for name, each in tallies.items()
        if each["pass"] or each["fail"]
    ]


def _tokens(tallies: Mapping[str, Tally]) -> list[Bar]:
    most_first = sorted(tallies.items(), key=lambda item: -item[1]["tokens"])
    return [Bar(name, f"{each['tokens']:,}", {"amount": each["tokens"]}) for name, each in most_first if each["tokens"]]
