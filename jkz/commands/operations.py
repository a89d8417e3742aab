"""Metrics, health, settings and automations, and what a server needs of them."""

from collections.abc import Iterable
from typing import Any

from jkz.results import Automations, Environment, Health, Metrics, Run, Runs
from jkz.views import view
from jkz.workspace import Workspace, actor
from runa import Context, TokenStore, command


@command(scope="read", view=view("operations.metrics"))
def get_metrics(workspace: Workspace, days: int = 30) -> Metrics:
    """Measure throughput, time per phase, verdicts and tokens by role and model, and the SLOs.

    Args:
        days: How far back to look.
    """
    from jkz import metrics

    return metrics.report(workspace, days)


@command(scope="read", view=view("operations.health"), exit_code=lambda health: int(health["status"] == "error"))
def health_report(workspace: Workspace) -> Health:
    """Check the store, git, idle agents, waiting issues, automations, SLOs and .mcp.json, and say what to do."""
    from jkz import health

    return health.report(workspace)


@command(scope="read", view=view("operations.environment"))
def query_env(workspace: Workspace, ctx: Context, name: str | None = None) -> Environment:
    """Show jkz's settings and where each came from, and whether the declared servers' variables are set.

    Args:
        name: Only this setting or variable.
    """
    from jkz import environment

    return environment.report(workspace, ctx.origins, name)


@command(scope="read", view=view("operations.automations"))
def list_automations(workspace: Workspace, limit: int | None = None, cursor: str | None = None) -> Automations:
    """List the automations, with their triggers and last runs.

    Args:
        limit: Most items to return.
        cursor: The last result's next_cursor.
    """
    from jkz.automations import schedule

    return schedule.page(workspace, limit, cursor)


@command(scope="write", view=view("operations.run"), exit_code=lambda run: int(run["status"] != "ok"))
def trigger_automation(workspace: Workspace, ctx: Context, name: str) -> Run:
    """Run an automation now, and wait for its result.

    Args:
        name: stale-scan, backup, or one from list_automations.
    """
    from jkz.automations import runs

    return runs.trigger(workspace, name, actor(ctx), ctx)


@command(
    "automation tick",
    mcp=False,
    view=view("operations.runs"),
    exit_code=lambda result: int(any(run["status"] != "ok" for run in result["runs"])),
)
def tick(workspace: Workspace, ctx: Context) -> Runs:
    """Run the queued events and the schedules that are due. A running server does this by itself."""
    from jkz.automations import schedule

    return schedule.tick(workspace, actor(ctx), ctx)


def run_automations(workspace: Workspace, ctx: Context) -> None:
    if any(automation.on or automation.every for automation in workspace.automations.values()):
        from jkz.automations import schedule

        schedule.serve(workspace, ctx)


def metric_families(workspace: Workspace) -> Iterable[Any]:
    from jkz import metrics

    return metrics.families(workspace)


def token_store(workspace: Workspace) -> TokenStore:
    from jkz.store.tokens import StoredTokens

    return StoredTokens(workspace.store)
