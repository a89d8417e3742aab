"""Starting a project, and moving it between stores."""

from __future__ import annotations

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from jkz.config.workspace import Workspace, actor
from jkz.limits import invalid
from jkz.views.onboarding import format_plan, format_set_up
from jkz.views.operations import format_exported, format_imported, format_initialized
from runa import Context, command

if TYPE_CHECKING:
    from jkz.operations import onboarding, setup, transfer


@command("setup", mcp=False, view=format_set_up, exit_code=lambda result: int(not result["ready"]))
def set_up(workspace: Workspace, ctx: Context) -> onboarding.SetUp:
    """Get a project ready for its first run.

    It finds the tests and the agent programs, shows a plan and asks. It then runs the tests on the base, in the
    sandbox, and trusts the policy. Exits 1 if it finds no command that runs them.
    """
    from jkz.operations import onboarding

    started = time.monotonic()

    def agree(plan: onboarding.Plan) -> None:
        print(format_plan(plan), end="\n\n")
        sys.stdout.flush()  # The question goes to stderr, and must not overtake it.
        ctx.confirm("Go ahead, and trust this policy? jkz will run its checks and agent programs.")

    def should_continue(doing: str) -> bool:
        ctx.progress(round(time.monotonic() - started, 1), None, doing)
        return not ctx.cancelled

    return onboarding.run(workspace, actor(ctx), agree, asked=not ctx.assume_yes, should_continue=should_continue)


@command(scope="write", destructive=False, open_world=False, idempotent=True, view=format_initialized)
def init_project(workspace: Workspace, ctx: Context, name: str | None = None) -> setup.Initialized:
    """Make jkz.toml, the store and the .mcp.json entry. It overwrites nothing.

    Args:
        name: The project's name. Default: its folder's.
    """
    from jkz.operations import setup

    return setup.initialize(workspace, name, server=ctx.surface != "cli")


@command(mcp=False, view=format_exported)
def export(workspace: Workspace, ctx: Context, file: Path) -> transfer.TransferSummary:
    """Write the whole project to a file, as JSON Lines.

    Args:
        file: Where to write.
    """
    from jkz.operations import transfer

    if str(file) == "-" or (
        file.resolve().parent == workspace.project.store_folder.resolve() and ".db" in file.resolve().name
    ):
        raise invalid(f"An export cannot go to {file}.", "Name a file of its own, such as project.jsonl.")
    if file.exists():
        if not file.is_file():
            raise invalid(f"{file} is not a regular file.", "Name a file, such as project.jsonl.")
        ctx.confirm(f"Replace {file}?")
    return transfer.export(workspace.store, file, ctx.progress)


@command("import", mcp=False, view=format_imported)
def import_(workspace: Workspace, ctx: Context, file: Path) -> transfer.TransferSummary:
    """Read an export into an empty store. It reads all of it, or nothing.

    Args:
        file: A file that export wrote.
    """
    from jkz.operations import transfer

    if workspace.settings.database_url:
        workspace.store.create()  # A new database needs no init-project of its own.
    return transfer.load(workspace.store, file, ctx.progress)
