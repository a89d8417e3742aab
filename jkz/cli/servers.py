"""`jkz servers`: the MCP servers that `.mcp.json` declares. For people only, since these start programs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from jkz.config.discovery import Project
from jkz.jobs.signals import orderly_end
from jkz.limits import invalid
from jkz.views.servers import format_added, format_answer, format_checks, format_overview, format_removed
from runa import CommandError, Context, Param, command

if TYPE_CHECKING:
    from jkz.servers import command_results
    from runa.clients import Listing


@command("servers list", scope="read", mcp=False, view=format_overview)
def list_servers(project: Project) -> command_results.Overview:
    """Show the declared servers and the catalogue, with the keys and programs that each lacks."""
    from jkz.servers import catalogue_servers, command_results, declared_servers
    from jkz.servers.catalogue import catalogue

    declared = declared_servers(project.root)
    return command_results.Overview(
        servers=[
            command_results.Declaration(
                name=name,
                group=catalogue().get(name, {}).get("group"),
                description=catalogue().get(name, {}).get("description"),
                declared=name in declared,
                missing=server.missing(),
            )
            for name, server in (catalogue_servers(project.root) | declared).items()
        ]
    )


@command("servers add", mcp=False, view=format_added)
def add_servers(project: Project, *names: str, force: bool = False, dry_run: bool = False) -> command_results.Added:
    """Declare servers from the catalogue in .mcp.json. Keys are written as ${NAME}, never as values.

    Args:
        names: Servers, the groups finance and code, or all.
        force: Replace entries that you have changed.
        dry_run: Show the change and write nothing.
    """
    from jkz.servers import command_results, editing

    selected, edit = editing.add(project.root, _at_least_one(names), force=force, dry_run=dry_run)
    return command_results.Added(
        added=edit.changed,
        unchanged=[name for name in selected if name not in edit.changed + edit.kept],
        kept=edit.kept,
        notes=editing.notes(project.root, [name for name in selected if name not in edit.kept]),
        diff=edit.diff,
        dry_run=dry_run,
    )


@command("servers remove", mcp=False, view=format_removed)
def remove_servers(project: Project, *names: str, dry_run: bool = False) -> command_results.Removed:
    """Take servers out of .mcp.json.

    Removing a group, or all, keeps jkz-pipeline, your own servers and the entries that you have changed.

    Args:
        names: Servers, the groups finance and code, or all.
        dry_run: Show the change and write nothing.
    """
    from jkz.servers import command_results, editing

    edit = editing.remove(project.root, _at_least_one(names), dry_run=dry_run)
    return command_results.Removed(removed=edit.changed, kept=edit.kept, diff=edit.diff, dry_run=dry_run)


@command("servers check", mcp=False, view=format_checks, exit_code=lambda result: 0 if result["ok"] else 1)
async def check_servers(project: Project, ctx: Context, *names: str, timeout: float = 60) -> command_results.Checks:
    """Start or connect to declared servers, and list their tools.

    This runs the programs that .mcp.json declares, with your environment. Read that file first in a repository that
    you do not trust. Exits with 1 if any server fails.

    Args:
        names: Servers or groups. Default: all that are declared.
        timeout: Seconds that each may take. They start side by side.
    """
    from jkz.servers import command_results, probing, select_declared

    outcomes = await probing.probe_all(select_declared(project.root, names or ["all"]), _positive(timeout), ctx)
    rows = [_checked(name, outcome) for name, outcome in outcomes.items()]
    return command_results.Checks(ok=all(row["ok"] for row in rows), servers=rows)


@command("servers call", mcp=False, view=format_answer)
async def call_server(
    project: Project,
    server: str,
    tool: str,
    arguments: Annotated[dict[str, Any] | None, Param(positional=True)] = None,
    *,
    timeout: float = 60,
) -> command_results.Answer:
    """Call one tool of a declared server. This runs the program that .mcp.json declares.

    Args:
        server: The server's name in .mcp.json.
        tool: The tool's name.
        arguments: The tool's arguments, as one object.
        timeout: Seconds for the start and the call together.
    """
    from jkz.servers import command_results, find_declared

    with orderly_end():
        result = await find_declared(project.root, server).call(tool, arguments or {}, timeout=_positive(timeout))
    answer = command_results.Answer(content=result["content"], structured=result.get("structuredContent"))
    if result.get("isError"):
        raise CommandError(f"{tool} failed: {format_answer(answer)}", code="tool_error")
    return answer


def _checked(name: str, outcome: Listing | CommandError) -> command_results.Checked:
    from jkz.servers import command_results

    if isinstance(outcome, CommandError):
        return command_results.Checked(
            name=name, ok=False, tools=[], seconds=None, cause=outcome.message, fix=outcome.hint
        )
    tools = [tool["name"] for tool in outcome.tools]
    return command_results.Checked(
        name=name, ok=True, tools=tools, seconds=round(outcome.seconds, 2), cause=None, fix=None
    )


def _at_least_one(names: tuple[str, ...]) -> list[str]:
    if not names:
        raise invalid("Name a server, a group or all.", "`jkz servers list` shows the names.")
    return list(names)


def _positive(timeout: float) -> float:
    if timeout <= 0:
        raise invalid("--timeout must be more than 0 seconds.")
    return timeout
