"""Starting a project, and moving it between stores."""

from pathlib import Path

from jkz.limits import invalid
from jkz.results import Initialized, Moved
from jkz.views import view
from jkz.workspace import Workspace
from runa import Context, command


@command(scope="write", destructive=False, idempotent=True, view=view("operations.initialized"))
def init_project(workspace: Workspace, name: str | None = None) -> Initialized:
    """Set the project up: jkz.toml, the store, and jkz's entry in .mcp.json. It overwrites nothing.

    Args:
        name: The project's name. Default: its folder's.
    """
    from jkz import initial

    return initial.initialize(workspace, name)


@command(mcp=False, view=view("operations.exported"))
def export(workspace: Workspace, ctx: Context, file: Path) -> Moved:
    """Write the whole project to a file, as JSON Lines.

    Args:
        file: Where to write.
    """
    from jkz import transfer

    if str(file) == "-" or (
        file.resolve().parent == workspace.project.state.resolve() and ".db" in file.resolve().name
    ):
        raise invalid(f"An export cannot go to {file}.", "Name a file of its own, such as project.jsonl.")
    if file.exists():
        if not file.is_file():
            raise invalid(f"{file} is not a regular file.", "Name a file, such as project.jsonl.")
        ctx.confirm(f"Replace {file}?")
    return transfer.export(workspace.store, file, ctx.progress)


@command("import", mcp=False, view=view("operations.imported"))
def import_(workspace: Workspace, ctx: Context, file: Path) -> Moved:
    """Read an export into a store that has no data: all of it, or nothing.

    Args:
        file: A file that export wrote.
    """
    from jkz import transfer

    if workspace.settings.database_url:
        workspace.store.create()  # A new database needs no init-project of its own.
    return transfer.load(workspace.store, file, ctx.progress)
