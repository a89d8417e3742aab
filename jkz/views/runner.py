"""A run while it lasts and at its end, its jobs, and what they cost."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jkz.issues.jobs import Job, Jobs
from jkz.operations.cost import Cost, Spent
from jkz.runner.report import RunReport, Standing
from jkz.views.layout import facts, line, more, paragraphs, quoted, table, when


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
    rest = f" {len(rows) - most} more issues are not shown." * (len(rows) > most)
    shown = table("issue, title, phase, now", rows[:most], "No issue is free. `jkz add TITLE` makes one.")
    return f"\n{shown}\n{format_total(report['spent'])}{rest} Ctrl-C stops."


def format_run_report(report: RunReport) -> str:
    def standing(each: Standing) -> str:
        first, _, rest = each["state"].partition("\n")
        end = "" if first.endswith(("?", "!")) else ":" if rest else "."
        head = f"Issue {each['issue']} ({line(each['title'], 60)}) {line(first).rstrip('.:')}{end}"
        return "\n".join(filter(None, [head, rest and quoted(rest), each["command"] and f"  {each['command']}"]))

    nothing = "No issue was taken." if report["notes"] else "No issue is free. `jkz add TITLE` makes one."
    issues = "\n".join(map(standing, report["issues"])) or nothing
    return paragraphs(
        issues, *map(line, report["notes"]), format_total(report["spent"]) if report["spent"]["jobs"] else None
    )


def format_jobs(result: Jobs) -> str:
    if len(result["jobs"]) == 1 and "output" in (job := result["jobs"][0]):
        names = ("issue", "round", "role", "agent", "model", "status", "started", "time", "tokens", "dollars")
        values = (job["issue"], job["round"], job["role"], job["agent"], job["model"], *_figures(job))
        about = facts(dict(zip(names, values, strict=True)))
        return paragraphs(f"Job {job['id']}\n{about}", quoted(job["output"]) if job["output"] else "It has no output.")
    rows = [(job["id"], job["issue"], job["role"], job["agent"], *_figures(job)) for job in result["jobs"]]
    header = "job, issue, role, agent, status, started, time, tokens, dollars"
    return paragraphs(
        table(header, rows, "No agent has been started. `jkz run` does that."), more(result["next_cursor"])
    )


def _figures(job: Job) -> tuple[object, ...]:
    seconds = None if job["seconds"] is None else f"{int(job['seconds']) // 60}:{int(job['seconds']) % 60:02}"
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
    tokens, dollars = _sums(spent)
    return f"Jobs: {spent['jobs']}." + f" Tokens: {tokens}. Dollars: {dollars}." * bool(spent["jobs"])


def _sums(spent: Spent) -> tuple[str, str]:
    """A sum that lacks some jobs' figures is a lower bound."""
    return (
        "at least " * bool(spent["jobs_without_tokens"] and spent["tokens"] is not None) + _tokens(spent["tokens"]),
        "at least " * bool(spent["jobs_without_dollars"] and spent["dollars"] is not None) + _dollars(spent["dollars"]),
    )


def _tokens(tokens: int | None) -> str:
    return "unknown" if tokens is None else f"{tokens:,}"


def _dollars(dollars: float | None) -> str:
    return "unknown" if dollars is None else f"{dollars:.4f}" if 0 < dollars < 0.1 else f"{dollars:.2f}"
