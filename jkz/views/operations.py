"""Set-up, metrics, health, settings and automations."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from jkz.views.layout import columns, facts, line, more, paragraphs, quoted, table, when
from jkz.views.runner import format_cost

if TYPE_CHECKING:
    from jkz.operations.automations.runs import Run
    from jkz.operations.automations.schedule import Automations, Listed, Runs
    from jkz.operations.environment import Environment, Setting
    from jkz.operations.health import Health
    from jkz.operations.metrics import Metrics, Tally
    from jkz.operations.setup import Initialized
    from jkz.operations.transfer import TransferSummary


def format_initialized(result: Initialized) -> str:
    details = {"created": ", ".join(result["created"]), "already there": ", ".join(result["existing"])}
    start = None
    if "store" in result["created"]:
        start = 'Add an issue: jkz add "Its title"'
    heading = f"Project {line(result['name'])} in {result['root']}\n{facts(details)}"
    return paragraphs(heading, *(f"Warning: {warning}" for warning in result["warnings"]), start)


def format_exported(result: TransferSummary) -> str:
    return f"Exported to {result['file']}\n{facts(result['rows'])}"


def format_imported(result: TransferSummary) -> str:
    return f"Imported {result['file']}\n{facts(result['rows'])}"


def format_metrics(result: Metrics) -> str:
    totals = ", ".join(f"{count} {name}" for name, count in result["throughput"].items() if name != "periods")
    slos = [
        (name, slo["actual"], _target(name, slo["threshold"]), slo["status"]) for name, slo in result["slos"].items()
    ]
    times = [
        (name, t["visits"], format_duration(t["mean_hours"]), format_duration(t["max_hours"]))
        for name, t in result["phases"].items()
    ]
    return paragraphs(
        f"The last {result['days']} days: {totals}",
        table("slo, actual, target, status", slos),
        table("phase, visits, mean, longest", times),
        _tallies("role", result["by_role"]),
        _tallies("model", result["by_model"]),
        f"What the agents of `jkz run` reported\n\n{format_cost(result['cost'])}" if "cost" in result else None,
    )


def _target(slo: str, threshold: float) -> str:
    higher_is_better = slo.endswith("_rate")
    if higher_is_better:
        return f"at least {threshold:g}"
    return f"at most {threshold:g}"


def format_duration(hours: float) -> str:
    seconds = round(hours * 3600)
    if seconds < 60:
        return f"{seconds} s" if seconds else "under 1 s"
    if seconds < 59.5 * 60:  # From there on it would be rounded to 60 min.
        return f"{seconds / 60:.0f} min"
    return f"{hours:.1f} h"


def _tallies(name: str, tallies: Mapping[str, Tally]) -> str:
    rows = [
        (key, t["reports"], t["pass"], t["fail"], f"{t['tokens']:,}" if t["tokens"] else None)
        for key, t in tallies.items()
    ]
    return table(f"{name}, reports, pass, fail, tokens", rows)


def format_health(result: Health) -> str:
    rows: list[tuple[str, str, str]] = []
    for check in result["checks"]:
        rows.append((check["status"], check["name"], check["detail"]))
        if check["fix"]:
            rows.append(("", "", check["fix"]))
    return paragraphs(columns(rows), f"Status: {result['status']}")


def format_environment(result: Environment) -> str:
    settings = [(each["name"], each["source"], _value(each)) for each in result["settings"]]
    variables = [
        (v["name"], "yes" if v["set"] else "no", ", ".join(v["needed_by"]) or None) for v in result["variables"]
    ]
    return paragraphs(
        table("setting, from, value", settings),
        table("variable, set, needed by", variables),
        result.get("warning"),
    )


def _value(setting: Setting) -> str | None:
    value = setting["value"]
    if isinstance(value, dict):  # The only such setting is `slos`.
        return ", ".join(f"{name} = {target:g}" for name, target in value.items())
    if setting["secret"] and setting["set"]:
        return "(set, and secret)"
    if isinstance(value, bool):
        return str(value).lower()
    return value or None


def format_automations(result: Automations) -> str:
    listed = result["automations"]
    rows = [(a["name"], a["trigger"], _state(a), a["queued"], a["run_count"], _last(a)) for a in listed]
    notes = "\n".join(f"{a['name']}: {a['note']}" for a in listed if "note" in a)
    failures = (format_run(last) for a in listed if (last := a["last_result"]) and last["status"] != "ok")
    return paragraphs(
        table("name, trigger, state, queued, runs, last run", rows), notes, *failures, more(result["next_cursor"])
    )


def _state(automation: Listed) -> str:
    if automation["running"]:
        return "running"
    return "enabled" if automation["enabled"] else "disabled"


def _last(automation: Listed) -> str | None:
    return automation["last_result"] and f"{when(automation['last_run'])} {automation['last_result']['status']}"


def format_run(result: Run) -> str:
    code = f", exit status {result['exit_code']}" if result["exit_code"] else ""
    heading = f"{result['name']}: {result['status']} after {result['duration_seconds']:.1f} s{code}"
    if result["output"].strip():
        return f"{heading}\n{quoted(result['output'])}"
    return heading


def format_runs(result: Runs) -> str:
    return paragraphs(*map(format_run, result["runs"])) or "Nothing is due."
