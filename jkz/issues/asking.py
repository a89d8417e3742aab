"""An agent's transition, with the person asked at a gate.

jkz asks only on stdio, where the client's user is the operator. Over HTTP, whoever holds the token would answer.
"""

from collections.abc import Callable
from contextlib import suppress

from jkz.config.workspace import Workspace, actor
from jkz.issues import agent_writes, people, status
from jkz.issues.inputs import Move, Write
from jkz.issues.status import Entry
from jkz.pipeline.guards import AtGate
from runa import CommandError, Context


def transition(
    workspace: Workspace, write: Write, move: Move, ctx: Context, dialog: Callable[[people.Story], str]
) -> Entry:
    if ctx.confirmed:  # The call runs again from the top, and may now do only what was agreed to.
        return _ask(workspace, write, move, ctx, dialog)
    try:
        return agent_writes.transition(workspace, write, move, actor(ctx))
    except CommandError as refused:
        if ctx.surface != "stdio" or not isinstance(refused.__cause__, AtGate):
            raise
        try:
            return _ask(workspace, write, move, ctx, dialog)
        except CommandError as error:
            if error.code == "confirmation_required":
                raise refused from None
            raise error from None


def _ask(workspace: Workspace, write: Write, move: Move, ctx: Context, dialog: Callable[[people.Story], str]) -> Entry:
    """The question names the round, so an answer about an earlier one does not count."""
    try:
        gate = people.gate(workspace, write.issue, actor(ctx), round=write.round)
    except CommandError as error:
        if error.__cause__ is None or error.code in ("unproven", "disabled"):  # The issue itself has not changed.
            raise
        gate = None
    if gate is None and status.one(workspace, write.issue)["issues"][0]["phase"] == move.to:
        with suppress(CommandError):  # The answer may have been sent twice, or the person have approved elsewhere.
            return agent_writes.transition(workspace, write, move, actor(ctx))
    if gate is None or gate["to"] != move.to:
        message = "The issue changed while the person was being asked, so nothing was approved."
        raise CommandError(message, code="conflict", hint="get_status shows where it stands.")
    ctx.confirm(dialog(gate), person=True)
    return agent_writes.transition(workspace, write, move, actor(ctx), approved_round=gate["round"])
