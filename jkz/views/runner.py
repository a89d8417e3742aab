"""A run while it lasts and at its end, its jobs, and what they cost."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jkz.views.layout import facts, line, more, paragraphs, quoted, table, when

if TYPE_CHECKING:
    from jkz.issues.jobs import Job, Jobs
    from jkz.operations.cost import Cost, Spent
    from jkz.runner.report import RunReport, Standing

NONE_FREE = "No issue is free. `jkz add TITLE` makes one."


def say(text: str) -> None:
    sys.stderr.write(f"{line(text, 400)}\n")
    sys.stderr.flush()


@contextmanager
def live_table(report: Callable[[], RunReport]) -> Iterator[Callable[[], None]]:
    """Gives a function that draws the table again, below what is written to stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    drawn = ""

    def draw() -> None:
        nonlocal drawn
        if (text := _board(report(), live.console.height - 4)) != drawn:
            live.update(Text(drawn := text, no_wrap=True, overflow="ellipsis"), refresh=True)

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield draw


def _board(report: RunReport, most: int) -> str:
    rows = [
        (each["issue"], line(each["title"], 30), each["phase"], line(each["command"] or each["state"], 100))
        for each in report["issues"]
        if each["phase"] not in ("completed", "cancelled")
    ]
    footer = format_total(report["spent"])
    if len(rows) > most:
        footer += f" {len(rows) - most} more issues are not shown."
    shown = table("issue, title, phase, now", rows[:most], NONE_FREE)
    return f"\n{shown}\n{footer} Ctrl-C stops."


def format_run_report(report: RunReport) -> str:
    nothing = "No issue was taken." if report["notes"] else NONE_FREE
    parts = ["\n".join(map(_standing, report["issues"])) or nothing, *map(line, report["notes"])]
    if report["spent"]["jobs"]:
        parts.append(format_total(report["spent"]))
    return paragraphs(*parts)


def _standing(standing: Standing) -> str:
    first, _, rest = standing["state"].partition("\n")
    sentence = f"Issue {standing['issue']} ({line(standing['title'], 60)}) {line(first).rstrip('.:')}"
    if not first.endswith(("?", "!")):
        sentence += ":" if rest else "."
    lines = [sentence]
    if rest:
        lines.append(quoted(rest))
    if standing["command"]:
        lines.append(f"  {standing['command']}")
    return "\n".join(lines)


def format_jobs(result: Jobs) -> str:
    if len(result["jobs"]) == 1 and "output" in (job := result["jobs"][0]):
        names = ("issue", "round", "role", "agent", "model", "status", "started", "time", "tokens", "dollars")
        values = (job["issue"], job["round"], job["role"], job["agent"], job["model"], *_figures(job))
        about = facts(dict(zip(names, values, strict=True)))
        if job["output"]:
            output = quoted(job["output"])
        else:
            output = "It has no output."
        return paragraphs(f"Job {job['id']}\n{about}", output)
    rows = [(job["id"], job["issue"], job["role"], job["agent"], *_figures(job)) for job in result["jobs"]]
    header = "job, issue, role, agent, status, started, time, tokens, dollars"
    return paragraphs(
        table(header, rows, "No agent has been started. `jkz run` does that."), more(result["next_cursor"])
    )


def _figures(job: Job) -> tuple[object, ...]:
    if job["seconds"] is None:
        seconds = None
    else:
        seconds = f"{int(job['seconds']) // 60}:{int(job['seconds']) % 60:02}"
    return job["status"], when(job["started_at"]), seconds, _tokens(job["tokens"]), _dollars(job["dollars"])


def format_cost(cost: Cost) -> str:
    if not cost["total"]["jobs"]:
        return "No agent has been started. `jkz run` does that."
    groups = {"issue": cost["by_issue"], "role": cost["by_role"], "model": cost["by_model"]}
    tables = (
        table(f"{name}, jobs, tokens, dollars", [(key, each["jobs"], *_sums(each)) for key, each in rows.items()], "")
        for name, rows in groups.items()
    )
    return paragraphs(*tables, format_total(cost["total"]))


def format_total(spent: Spent) -> str:
    if not spent["jobs"]:
        return "Jobs: 0."
    tokens, dollars = _sums(spent)
    return f"Jobs: {spent['jobs']}. Tokens: {tokens}. Dollars: {dollars}."


def _sums(spent: Spent) -> tuple[str, str]:
    """A sum that lacks some jobs' figures is a lower bound."""
    tokens = _tokens(spent["tokens"])
    if spent["jobs_without_tokens"] and spent["tokens"] is not None:
        tokens = f"at least {tokens}"
    dollars = _dollars(spent["dollars"])
    if spent["jobs_without_dollars"] and spent["dollars"] is not None:
        dollars = f"at least {dollars}"
    return tokens, dollars


def _tokens(tokens: int | None) -> str:
    return "unknown" if tokens is None else f"{tokens:,}"


def _dollars(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    decimals = 4 if 0 < dollars < 0.1 else 2
    return f"{dollars:.{decimals}f}"
