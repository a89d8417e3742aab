"""The commands with which a person looks at work in progress, and steps into it."""

from __future__ import annotations

from jkz.cli.lazy import lazy_imports
from jkz.config.workspace import Workspace
from runa import command

with lazy_imports():
    from jkz.operations import digest as digests
    from jkz.runner import trying
    from jkz.views.runner import say
    from jkz.views.steering import format_digest, format_tried


@command(scope="read", mcp=False, view=format_digest)
def digest(workspace: Workspace, since: str = "12h") -> digests.Digest:
    """Show what was merged, what waits, and what failed.

    It also gives the reason for each wait, and what the agents cost.

    Args:
        since: How far back to look, such as 90m, 12h or 7d.
    """
    return digests.report(workspace, since)


@command("try", mcp=False, view=format_tried, exit_code=lambda tried: tried["exit_code"])
def try_(workspace: Workspace, issue: str, *command: str) -> trying.Tried:
    """Open a shell in a sandbox of an issue's commit.

    The sandbox is prepared as for a check, and thrown away afterwards.

    Args:
        issue: The tracker's key.
        command: After --, a program to run in place of the shell. jkz exits with its status.
    """
    return trying.run(workspace, issue, command, say)
