"""Running agents, and looking at their jobs and their cost."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from jkz.cli import forge
from jkz.config.workspace import Workspace
from jkz.limits import invalid
from jkz.views.runner import format_cost, format_jobs, format_run_report, live_table, say
from runa import App, Param, command

if TYPE_CHECKING:
    from jkz.issues import jobs as job_records
    from jkz.operations import cost as costs
    from jkz.runner import report


@command(mcp=False, view=format_run_report, exit_code=lambda ended: int(any(i["failed"] for i in ended["issues"])))
def run(
    workspace: Workspace, app: App, *issues: str, jobs: int = 1, watch: bool = False, budget: float | None = None
) -> report.RunReport:
    """Have agents work until each issue needs you. They plan, build, review and test. Exits 1 if an issue ends blocked.

    Args:
        issues: The issues to take. Default: all that are free, by priority and then by age.
        jobs: How many issues to work on at once.
        watch: Keep running, and go on with each issue as soon as it is free.
        budget: Start no job once this run's agents have used this many dollars. It stops at one with no known cost.
    """
    from jkz.runner import run as runs

    with forge.syncing_meanwhile(workspace, say):
        current = runs.Run(workspace, app, issues, jobs, budget, say)
        with live_table(current.report) as show:
            return current.until_done(watch=watch, show=show)


@command(scope="read", mcp=False, view=format_jobs)
def jobs(
    workspace: Workspace,
    job: Annotated[int | None, Param(positional=True)] = None,
    issue: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> job_records.Jobs:
    """List the agents' jobs, or show one's output. The latest come first.

    Args:
        job: A job's number.
        issue: Only this issue's jobs.
        limit: Most jobs to show.
        cursor: Go on to earlier jobs.
    """
    from jkz.issues import jobs as job_records

    if job is None:
        return job_records.page(workspace, issue, limit, cursor)
    if issue:
        raise invalid("`issue` filters the list, and `job` names one job.", "Give only one of them.")
    return {"jobs": [job_records.one(workspace, job)], "next_cursor": None}


@command(scope="read", mcp=False, view=format_cost)
def cost(workspace: Workspace, issue: Annotated[str | None, Param(positional=True)] = None) -> costs.Cost:
    """Show the tokens and dollars that agents used. They are as reported, by issue, role and model.

    Args:
        issue: Only this issue's.
    """
    from jkz.operations import cost as costs

    return costs.report(workspace, issue)
