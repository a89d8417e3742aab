"""The commands for people that concern the code itself: the policy, checks, diffs and approved commits."""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal

from jkz.cli import forge
from jkz.config.workspace import Workspace, actor
from jkz.views.code import format_check_report, format_diff, format_proposal, format_trusted, format_verification
from jkz.views.merges import format_fault, format_merges, format_revert, format_reverted, revert_question
from runa import CommandError, Context, command

if TYPE_CHECKING:
    from jkz.issues import check_runner, commits, merging, reverting
    from jkz.issues import trust as trusting


@command(mcp=False, view=format_trusted)
def trust(workspace: Workspace, ctx: Context) -> trusting.Trusted:
    """Put the policy in jkz.toml in force. It first shows what differs from the one in force, and asks."""
    from jkz.issues import trust as trusting

    proposal = trusting.propose(workspace)
    if proposal.shown["changed"]:
        print(format_proposal(proposal.shown), end="\n\n")
        sys.stdout.flush()  # The question goes to stderr, and must not overtake it.
        ctx.confirm("Trust this policy? jkz runs its setup and checks on agents' commits.")
        trusting.accept(workspace, proposal, actor(ctx), asked=not ctx.assume_yes)
    return proposal.shown


@command(mcp=False, view=format_check_report, exit_code=lambda report: int(not report["passed"]))
def check(
    workspace: Workspace, ctx: Context, issue: str, again: bool = False, accept: Literal["base_failing"] | None = None
) -> check_runner.CheckReport:
    """Run an issue's checks, and wait for them. They run on a clean checkout of its commit. Exits 1 unless all passed.

    Args:
        issue: The tracker's key.
        again: Repeat the checks that failed, or all of them if none did. Every run stays on record.
        accept: Let the issue go on to its review, if it fails only what the base fails too.
    """
    from jkz.issues import check_runner

    with forge.syncing_meanwhile(workspace, lambda text: ctx.log(text, "warning"), for_checks=True):
        return check_runner.run_for(workspace, issue, actor(ctx), ctx, again=again, accept_failing_base=bool(accept))


@command(scope="read", mcp=False, view=format_diff)
def diff(workspace: Workspace, issue: str, since: int | None = None) -> commits.Diff:
    """Show an issue's change against the base.

    Args:
        issue: The tracker's key.
        since: Show only what came after the commit that this round was about.
    """
    from jkz.issues import commits

    return commits.diff(workspace, issue, since)


@command(scope="read", mcp=False, view=format_verification, exit_code=lambda found: int(not found["approved"]))
def verify(workspace: Workspace, commit: str) -> commits.Verification:
    """Say whether a commit is approved. Exits 0 only for an approved commit, or jkz's own merge of one.

    An approval ends when its issue is rejected, cancelled, reopened or reverted.

    Args:
        commit: A hash, or a name such as HEAD.
    """
    from jkz.issues import commits

    return commits.verify(workspace, commit, local=True)


@command(
    mcp=False, view=format_merges, exit_code=lambda done: int(any(i["status"] != "merged" for i in done["issues"]))
)
def merge(workspace: Workspace, ctx: Context, *issues: str) -> merging.Merges:
    """Merge approved issues, and complete them. It never pushes. Exits 1 unless all merged.

    If the base has moved, the checks run on the merged result first. On a conflict or a failed check nothing changes,
    and you are asked whether to send the issue back to be fixed.

    Args:
        issues: The approved issues, in the order to merge them.
    """
    from jkz.issues import merging

    def send_back(fault: merging.Merged) -> bool:
        print(format_fault(fault), flush=True)
        with suppress(CommandError):
            return ctx.confirm(f"Send issue {fault['issue']} back to be fixed?")
        return False

    return merging.merge_all(workspace, issues, actor(ctx), ctx, send_back)


@command(mcp=False, view=format_reverted)
def revert(workspace: Workspace, ctx: Context, issue: str, *, reason: str) -> reverting.Reverted:
    """Undo a merged issue, and return it to ready.

    It shows the change, asks, runs the checks on the result, and commits that to the base. With a forge it opens a
    pull request instead.

    Args:
        issue: The tracker's key.
        reason: What is wrong with it. It goes into the commit's message, and the next agents' briefs.
    """
    from jkz.issues import reverting

    def agree(proposal: reverting.Proposal) -> None:
        print(format_revert(proposal), end="\n\n", flush=True)
        ctx.confirm(revert_question(proposal))

    return reverting.revert(workspace, issue, reason, actor(ctx), ctx, agree, partial(forge.propose_revert, workspace))


def run_checks(workspace: Workspace, ctx: Context) -> None:
    from jkz.issues import check_runner

    with suppress(CommandError):  # Every call reports a store that is missing or down, so this need not.
        check_runner.serve(workspace, ctx)
