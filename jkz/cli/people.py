"""The commands that only people have. None of them is a tool."""

from __future__ import annotations

import sys
from typing import Annotated

from jkz import limits
from jkz.cli import forge
from jkz.config.events import Log
from jkz.config.workspace import Workspace, actor
from jkz.issues import status
from jkz.issues.status import Entry
from jkz.pipeline import proofs
from jkz.pipeline.table import Action, Phase
from jkz.text.names import choices
from jkz.views import deliberations
from jkz.views.code import format_gate_diff
from jkz.views.issues import format_changed, format_log
from runa import Context, Param, command


def _act(
    workspace: Workspace,
    ctx: Context,
    action: Action,
    issue: str,
    reason: str | None = None,
    round: int | None = None,
    to: Phase | None = None,
) -> Entry:
    from jkz.issues import people

    return _sent(workspace, people.act(workspace, action, issue, actor(ctx), round=round, reason=reason, to=to))


def _codes(given: list[str]) -> list[str]:
    codes = [code.strip().lower() for each in given for code in each.split(",")]
    for code in codes:
        if code not in proofs.CODES:
            raise limits.invalid(
                f"--accept takes the code of a warning, not {code[:64]!r}.", choices(code, proofs.CODES)
            )
    return codes


def _sent(workspace: Workspace, entry: Entry) -> Entry:
    notice = forge.tell(workspace, entry["issue"])
    return entry | {"notice": notice} if notice else entry


@command(mcp=False, view=format_changed)
def approve(
    workspace: Workspace,
    ctx: Context,
    issue: str,
    round: int | None = None,
    commit: str | None = None,
    note: str | None = None,
    accept: list[str] | None = None,
) -> Entry:
    """Read what waits at a gate, and approve it.

    Args:
        issue: The tracker's key.
        round: Approve only if the issue is still in this round. Useful with --yes.
        commit: Approve only if this is the issue's commit.
        note: A change to the plan. It is in every later brief, and costs no further round.
        accept: With --yes, a warning that you have read: tests_changed, tests_skipped or test_config_changed.
    """
    from jkz.issues import commits, people
    from jkz.jobs import sandbox

    accepted = _codes(accept or [])
    note = limits.short("note", note, limits.NOTE)
    doubt = forge.reread_checks(workspace, issue)
    gate = people.gate(workspace, issue, actor(ctx), round=round, commit=commit)
    diff = format_gate_diff(commits.at_gate(workspace, gate["issue"], gate["change"]), gate["warnings"])
    print(
        *filter(None, [deliberations.format_gate(gate), diff, sandbox.at_the_gate(workspace), doubt]),
        sep="\n\n",
        end="\n\n",
    )
    sys.stdout.flush()  # The question goes to stderr, and must not overtake it.
    ctx.confirm(deliberations.question(gate))
    if not (doubt or ctx.assume_yes):  # The question may have been open for long.
        forge.reread_checks(workspace, issue)
    if not ctx.assume_yes:
        accepted = proofs.to_be_read(gate["warnings"])
    shown = gate["change"]["commit"] if gate["change"] else None
    entry = people.act(
        workspace,
        "approve",
        issue,
        actor(ctx),
        round=gate["round"],
        commit=shown,
        asked=not ctx.assume_yes,
        reason=note,
        accept=accepted,
    )
    return _sent(workspace, entry)


@command(mcp=False, view=format_changed)
def reject(
    workspace: Workspace,
    ctx: Context,
    issue: str,
    *,
    reason: str | None = None,
    round: int | None = None,
    from_pr: bool = False,
) -> Entry:
    """Send work back, from a gate or once approved.

    Args:
        issue: The tracker's key.
        reason: What is wrong. The agents get it as a finding.
        round: Reject only if the issue is still in this round.
        from_pr: Make the pull request's review comments findings. Then no reason is needed.
    """
    from jkz.forge import refresh
    from jkz.issues import people

    if from_pr:
        refresh.comments(workspace, issue)
    elif reason is None:
        raise limits.invalid("A rejection needs --reason.", "Say what is wrong, or take that from --from-pr.")
    entry = people.act(workspace, "reject", issue, actor(ctx), round=round, reason=reason, from_pr=from_pr)
    return _sent(workspace, entry)


@command(mcp=False, view=format_changed)
def tell(workspace: Workspace, ctx: Context, issue: str, text: str) -> Entry:
    """Say something to an issue's agents, at any time.

    It is in every later brief, as part of the plan. An agent that is at work cannot finish without reading it.

    Args:
        issue: The tracker's key.
        text: What they must know or do.
    """
    from jkz.issues import notes

    return notes.tell(workspace, issue, text, actor(ctx))


@command(mcp=False, view=format_changed)
def unblock(
    workspace: Workspace, ctx: Context, issue: str, to: Phase | None = None, reason: str | None = None
) -> Entry:
    """Let a blocked issue go on. It returns to the phase it left, with fresh attempts.

    Args:
        issue: The tracker's key.
        to: ready, to start again. No other phase than the one it left is allowed.
        reason: Your answer to what blocked it. It goes into the timeline, and the next agents' briefs.
    """
    return _act(workspace, ctx, "unblock", issue, reason, to=to)


@command(mcp=False, view=format_changed)
def complete(workspace: Workspace, ctx: Context, issue: str) -> Entry:
    """Close an issue that you have merged yourself. It also closes an epic whose parts are done.

    Args:
        issue: The tracker's key.
    """
    from jkz.issues import commits

    if unmerged := commits.unmerged(workspace, issue):
        ctx.confirm(f"{unmerged} Complete the issue anyway?")
    return _act(workspace, ctx, "complete", issue)


@command(mcp=False, view=format_changed)
def cancel(workspace: Workspace, ctx: Context, issue: str, reason: str | None = None) -> Entry:
    """Close an open issue without finishing it.

    Args:
        issue: The tracker's key.
        reason: A note for the timeline.
    """
    return _act(workspace, ctx, "cancel", issue, reason)


@command(mcp=False, view=format_changed)
def reopen(workspace: Workspace, ctx: Context, issue: str, reason: str | None = None) -> Entry:
    """Return a completed or cancelled issue to ready.

    Args:
        issue: The tracker's key.
        reason: A note for the timeline.
    """
    return _act(workspace, ctx, "reopen", issue, reason)


@command(scope="read", mcp=False, view=format_log)
def log(
    workspace: Workspace,
    issue: Annotated[str | None, Param(positional=True)] = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Log:
    """Show what happened, when, and who did it.

    Args:
        issue: Only this issue's.
        limit: Most events to show.
        cursor: Go on to earlier events.
    """
    return status.log(workspace, issue, limit=limit, cursor=cursor)
