"""The commands with which a person looks at work in progress, and steps into it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jkz.cli import forge
from jkz.config.workspace import Workspace, actor
from jkz.issues.status import Entry
from jkz.views.issues import format_changed
from jkz.views.runner import say
from jkz.views.steering import format_digest, format_taken, format_tried
from runa import Context, command

if TYPE_CHECKING:
    from jkz.operations import digest as digests
    from jkz.runner import by_hand, trying


@command(scope="read", mcp=False, view=format_digest)
def digest(workspace: Workspace, since: str = "12h") -> digests.Digest:
    """Show what was merged, what waits, and what failed.

    It also gives the reason for each wait, and what the agents cost.

    Args:
        since: How far back to look, such as 90m, 12h or 7d.
    """
    from jkz.operations import digest as digests

    return digests.report(workspace, since)


@command("try", mcp=False, view=format_tried, exit_code=lambda tried: tried["exit_code"])
def try_(workspace: Workspace, issue: str, *command: str) -> trying.Tried:
    """Open a shell in a sandbox of an issue's commit.

    The sandbox is prepared as for a check, and thrown away afterwards.

    Args:
        issue: The tracker's key.
        command: After --, a program to run in place of the shell. jkz exits with its status.
    """
    from jkz.runner import trying

    return trying.run(workspace, issue, command, say)


@command(mcp=False, view=format_taken)
def take(workspace: Workspace, ctx: Context, issue: str) -> by_hand.Taken:
    """Stop an issue's agents, and work on it yourself.

    You get a git worktree with the work so far. No agent works on the issue until you hand it back.

    Args:
        issue: The tracker's key.
    """
    from jkz.runner import by_hand

    return by_hand.take(workspace, issue, actor(ctx), say)


@command(mcp=False, view=format_changed)
def hand_back(workspace: Workspace, ctx: Context, issue: str, *, report: str) -> Entry:
    """Hand in your work on an issue that you took.

    It is checked and reviewed like any other. With no new work, the issue goes on from where it was.

    Args:
        issue: The tracker's key.
        report: What you did, for the reviewers. Its first line is the subject of the commit.
    """
    from jkz.runner import by_hand

    entry = by_hand.hand_back(workspace, issue, report, actor(ctx))
    if notice := forge.tell(workspace, entry["issue"]):
        entry["notice"] = f"{entry.get('notice', '')} {notice}".strip()
    return entry
