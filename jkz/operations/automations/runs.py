"""One run of an automation: a job whose lease lasts as long as the run may."""

import time
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from jkz import clock
from jkz.config.schema import Automation
from jkz.config.workspace import Actor, Workspace
from jkz.jobs import leases, processes
from jkz.jobs.processes import Outcome
from jkz.operations.automations import built_in
from jkz.store import Record, Transaction, automation_rows, job_rows, to_json
from runa import CommandError, Context

KIND = "automation"
KEPT_CHARACTERS = 2000
GRACE_SECONDS = 10  # for the program's start, and for clocks that differ a little


class Run(TypedDict):
    """The result of one run of an automation."""

    name: str
    status: Literal["ok", "failed", "timeout"]
    exit_code: int | None
    duration_seconds: float
    output: str


class Claim(NamedTuple):
    """A run that this process has taken, with the queued event that it is for."""

    automation: Automation
    lease: leases.Lease
    started: int
    event: Record | None


def why_disabled(workspace: Workspace, automation: Automation) -> str | None:
    if not automation.enabled:
        return "jkz.toml has enabled = false."
    if automation.run and not workspace.settings.automations_enabled:
        return "It runs a program, which needs the operator's JKZ_AUTOMATIONS_ENABLED=true."
    return None


def trigger(workspace: Workspace, name: str, actor: Actor, ctx: Context) -> Run:
    workspace.store.require()
    if not (automation := workspace.automations.get(name.strip())):
        hint = f"There are: {', '.join(workspace.automations)}. A server reads jkz.toml only when it starts."
        raise CommandError(f"There is no automation {name[:80]!r}.", code="not_found", hint=hint)
    if reason := why_disabled(workspace, automation):
        raise CommandError(f"The automation {automation.name} is disabled.", code="disabled", hint=reason)
    with workspace.store.write() as tx:
        if is_running(tx, automation):
            hint = "list_automations shows its result when it ends."
            raise CommandError(f"The automation {automation.name} is already running.", code="conflict", hint=hint)
        claim = take(tx, automation, None)
    return run(workspace, claim, actor, ctx)


def is_running(tx: Transaction, automation: Automation) -> bool:
    return any(map(leases.is_leased, job_rows.latest(tx, KIND, automation.name)))


def take(tx: Transaction, automation: Automation, event: Record | None) -> Claim:
    abandoned = job_rows.latest(tx, KIND, automation.name)
    if abandoned:
        job = abandoned[0]["id"]
    else:
        job = leases.add(tx, KIND, automation.name, automation.name)
    return Claim(automation, leases.take(tx, job, automation.timeout + GRACE_SECONDS), clock.now(), event)


def run(workspace: Workspace, claim: Claim, actor: Actor, ctx: Context) -> Run:
    """An event leaves the queue only once its run has ended, so a crash has it run again."""
    start = time.monotonic()
    name = claim.automation.name
    try:
        outcome = _outcome(workspace, claim, actor, ctx)
    except KeyboardInterrupt:
        with workspace.store.write() as tx:
            leases.remove(tx, claim.lease)
        raise
    cancelled = ctx.cancelled and outcome.status != "ok"
    output = outcome.output
    if cancelled:
        output += "\nThe run was cancelled."
    result = Run(
        name=name,
        status="failed" if outcome.status == "not_started" else outcome.status,
        exit_code=outcome.exit_code,
        duration_seconds=round(time.monotonic() - start, 3),
        output=output[-KEPT_CHARACTERS:],
    )
    with workspace.store.write() as tx:
        automation_rows.add_run(tx, name, claim.started, to_json(result))
        if leases.remove(tx, claim.lease) and claim.event and not cancelled:
            tx.delete("queued_event", "id", claim.event["id"])
    return result


def _outcome(workspace: Workspace, claim: Claim, actor: Actor, ctx: Context) -> Outcome:
    automation = claim.automation
    start = time.monotonic()

    def should_continue() -> bool:
        ctx.progress(round(time.monotonic() - start, 3), automation.timeout, f"Running {automation.name}")
        return not ctx.cancelled

    try:
        if not automation.run:
            return Outcome("ok", None, built_in.BY_NAME[automation.name](workspace, actor, ctx))
        return processes.run(
            automation.run,
            cwd=workspace.project.root,
            env=processes.environment(),
            timeout=automation.timeout,
            should_continue=should_continue,
            stdin=(claim.event["payload"] if claim.event else "{}") + "\n",
        )
    except (CommandError, OSError) as error:
        return Outcome("failed", None, str(error))
