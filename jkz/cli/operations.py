"""Metrics, health, settings and automations, and what a server needs of them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from jkz.cli.middleware import job_channel
from jkz.config.workspace import Workspace, actor
from jkz.views.operations import (
    format_automations,
    format_environment,
    format_health,
    format_metrics,
    format_run,
    format_runs,
)
from runa import CommandError, Context, TokenStore, command

if TYPE_CHECKING:
    from jkz.operations import environment, health, metrics
    from jkz.operations.automations import runs, schedule


@command(scope="read", view=format_metrics)
def get_metrics(workspace: Workspace, days: int = 30) -> metrics.Metrics:
    """Measure throughput, time per phase and the SLOs. Also verdicts and tokens, by role and model.

    Args:
        days: How far back to look.
    """
    from jkz.operations import metrics

    return metrics.report(workspace, days)


@command(scope="read", view=format_health, exit_code=lambda health: int(health["status"] == "error"))
def health_report(workspace: Workspace) -> health.Health:
    """Check the project's health, and say what to do.

    That is the store, git, agents, waits, automations, SLOs and .mcp.json.
    """
    from jkz.operations import health

    return health.report(workspace)


@command(scope="read", view=format_environment)
def query_env(workspace: Workspace, ctx: Context, name: str | None = None) -> environment.Environment:
    """Show jkz's settings, and where each came from. Also whether the declared servers' variables are set.

    Args:
        name: Only this setting or variable.
    """
    from jkz.operations import environment

    return environment.report(workspace, ctx.origins, name)


@command(scope="read", view=format_automations)
def list_automations(workspace: Workspace, limit: int | None = None, cursor: str | None = None) -> schedule.Automations:
    """List the automations, with triggers and last runs.

    Args:
        limit: Most items to return.
        cursor: The last result's next_cursor.
    """
    from jkz.operations.automations import schedule

    return schedule.page(workspace, limit, cursor)


@command(scope="write", view=format_run, exit_code=lambda run: int(run["status"] != "ok"))
def trigger_automation(workspace: Workspace, ctx: Context, name: str) -> runs.Run:
    """Run an automation now, and wait for its result.

    Args:
        name: stale-scan, backup, or one from list_automations.
    """
    from jkz.operations.automations import runs

    return runs.trigger(workspace, name, actor(ctx), ctx)


@command(
    "automation tick",
    mcp=False,
    view=format_runs,
    exit_code=lambda result: int(any(run["status"] != "ok" for run in result["runs"])),
)
def tick(workspace: Workspace, ctx: Context) -> schedule.Runs:
    """Run the queued events and the schedules that are due. A running server does this by itself."""
    from jkz.operations.automations import schedule

    return schedule.tick(workspace, actor(ctx), ctx)


def run_automations(workspace: Workspace, ctx: Context) -> None:
    scheduled = any(automation.on or automation.every for automation in workspace.automations.values())
    if scheduled:
        from jkz.operations.automations import schedule

        schedule.serve(workspace, ctx)


def checkpoint_store(workspace: Workspace) -> None:
    with suppress(CommandError):  # Every call reports a store that is missing or down, so this need not.
        workspace.store.checkpoint()


def metric_families(workspace: Workspace) -> Iterable[Any]:
    from jkz.operations import metrics

    return metrics.families(workspace)


def token_store(workspace: Workspace) -> TokenStore:
    from jkz.store.tokens import StoredTokens

    if job_channel():
        raise CommandError("An agent that `jkz run` started cannot use `token`.", code="forbidden")
    return StoredTokens(workspace.store)
