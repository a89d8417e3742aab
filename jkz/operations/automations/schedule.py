"""What is due, and running it: queued events in their order, and schedules whose time has come."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NotRequired

from typing_extensions import TypedDict

from jkz import clock, paging
from jkz.config.schema import NOTIFY, Automation
from jkz.config.workspace import Actor, Workspace
from jkz.operations.automations import notices, runs
from jkz.operations.automations.runs import Claim, Run
from jkz.store import Transaction, automation_rows
from runa import CommandError, Context

POLL_SECONDS = 0.5


class Runs(TypedDict):
    """The runs that were due."""

    runs: list[Run]


class Listed(TypedDict):
    """An automation with its state and its last run."""

    name: str
    trigger: str
    enabled: bool
    running: bool
    queued: int
    last_run: str | None
    run_count: int
    last_result: Run | None
    note: NotRequired[str]


class Automations(TypedDict):
    """A page of automations."""

    automations: list[Listed]
    next_cursor: str | None


def tick(workspace: Workspace, actor: Actor, ctx: Context) -> Runs:
    """Run all that is due, one after another. What another process is running is left to it."""
    workspace.store.require()
    return Runs(runs=[run for automation in _due(workspace) for run in _drain(workspace, automation, actor, ctx)])


def serve(
    workspace: Workspace,
    ctx: Context,
    enough: threading.Event | None = None,
    ran: Callable[[Run], None] = lambda _: None,
) -> None:
    """Run what falls due until the server stops. Each automation has a thread, so a slow one holds up no other.

    Once `enough` is set, it returns as soon as those that are running have ended. `ran` is told of each run.
    """
    enough = enough or threading.Event()

    def drain(automation: Automation) -> None:
        with suppress(CommandError):  # The store went away. The lease runs out, and a later pass goes on.
            for run in _drain(workspace, automation, Actor(automation.name, ctx.surface), ctx):
                ran(run)

    threads: dict[str, threading.Thread] = {}
    while not (ctx.cancelled or enough.is_set()):
        with suppress(CommandError):  # Every call reports a store that is missing or down, so this need not.
            for automation in _due(workspace):
                threads[automation.name] = threading.Thread(target=drain, args=[automation], daemon=True)
                threads[automation.name].start()
        enough.wait(POLL_SECONDS)
    for thread in threads.values():  # so that each gives its lease back
        thread.join()


def page(workspace: Workspace, limit: int | None, cursor: str | None) -> Automations:
    start = paging.position(cursor, 0)
    declared = list(workspace.automations.values())[start:][: paging.fetch(limit)]
    with workspace.store.read() as tx:
        listed = paging.take(declared, lambda automation: _listed(workspace, tx, automation), limit)
    if len(declared) > len(listed):
        next_cursor = str(start + len(listed))
    else:
        next_cursor = None
    return Automations(automations=listed, next_cursor=next_cursor)


def _listed(workspace: Workspace, tx: Transaction, automation: Automation) -> Listed:
    record = automation_rows.record_of(tx, automation.name)
    disabled = runs.why_disabled(workspace, automation)
    result = record["result"] and json.loads(record["result"])
    listed = Listed(
        name=automation.name,
        trigger=automation.trigger,
        enabled=not disabled,
        running=runs.is_running(tx, automation),
        queued=_queued(tx, automation),
        last_run=record["last_run"] and clock.stamp(record["last_run"]),
        run_count=record["run_count"],
        last_result=result and result | {"output": result["output"][-500:]},
    )
    if disabled:
        listed["note"] = disabled
    return listed


def _queued(tx: Transaction, automation: Automation) -> int:
    if automation is NOTIFY:
        return automation_rows.count_due_notices(tx)
    return automation_rows.count_queued(tx, automation.name)


def _due(workspace: Workspace) -> list[Automation]:
    """A read, so that an idle server takes no write lock. With nothing to run by itself, it asks nothing at all."""
    declared = workspace.automations.values()
    active = [each for each in declared if (each.on or each.every) and not runs.why_disabled(workspace, each)]
    if not active:
        return []
    with workspace.store.read() as tx:
        return [automation for automation in active if _is_due(tx, automation)]


def _is_due(tx: Transaction, automation: Automation) -> bool:
    if runs.is_running(tx, automation):
        return False
    if automation.every:
        last_run = automation_rows.record_of(tx, automation.name)["last_run"]
        return last_run is None or clock.has_passed(last_run, automation.every)
    if automation is NOTIFY and automation_rows.count_due_notices(tx):
        last = automation_rows.record_of(tx, automation.name)
        failed = last["result"] and json.loads(last["result"])["status"] != "ok"
        return not failed or clock.has_passed(last["last_run"], notices.RETRY_SECONDS)
    return automation_rows.next_queued(tx, automation.name) is not None


def _claim(workspace: Workspace, automation: Automation) -> Claim | None:
    with workspace.store.write() as tx:
        if not _is_due(tx, automation):
            return None
        event = None
        if automation.on:
            event = automation_rows.next_queued(tx, automation.name)
        return runs.take(tx, automation, event)


def _drain(workspace: Workspace, automation: Automation, actor: Actor, ctx: Context) -> Iterator[Run]:
    while not ctx.cancelled and (claim := _claim(workspace, automation)):
        yield runs.run(workspace, claim, actor, ctx)
        if automation.every:  # A run that takes longer than its period would be due for ever.
            return
