"""`jkz servers`: the MCP servers that `.mcp.json` declares. For people only, since these start programs."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typing_extensions import TypedDict

from jkz.limits import invalid
from jkz.project import Project
from runa import CommandError, Context, Param, command

if TYPE_CHECKING:
    from rich.console import RenderableType

    from runa.clients import Listing


class Listed(TypedDict):
    name: str
    group: str | None
    description: str | None
    declared: bool
    missing: list[str]


class Overview(TypedDict):
    servers: list[Listed]


class Added(TypedDict):
    added: list[str]
    unchanged: list[str]
    kept: list[str]
    notes: list[str]
    diff: str
    dry_run: bool


class Removed(TypedDict):
    removed: list[str]
    kept: list[str]
    diff: str
    dry_run: bool


class Checked(TypedDict):
    name: str
    ok: bool
    tools: list[str]
    seconds: float | None
    cause: str | None
    fix: str | None


class Checks(TypedDict):
    ok: bool
    servers: list[Checked]


class Answer(TypedDict):
    content: list[dict[str, Any]]
    structured: Any


def _show_overview(result: Overview) -> "RenderableType":
    from rich.table import Table
    from rich.text import Text

    table = Table("Name", "Group", "Declared", "Missing", "Gives", box=None, pad_edge=False)
    for column in table.columns[:4]:
        column.no_wrap = True
    for row in result["servers"]:
        declared = "yes" if row["declared"] else "no"
        cells = row["name"], row["group"] or "", declared, "\n".join(row["missing"]), row["description"] or ""
        table.add_row(*map(Text, cells))
    return table


def _show_edit(result: Added | Removed, lines: dict[str, list[str]]) -> list[str]:
    summary = [text.format(", ".join(names)) for text, names in lines.items() if names] or ["Nothing to change."]
    return [result["diff"], *summary] if result["dry_run"] and result["diff"] else summary


def _show_added(result: Added) -> str:
    lines = {
        "Would add {}." if result["dry_run"] else "Added {}.": result["added"],
        "Already there: {}.": result["unchanged"],
        "Kept your own entry for {}; --force replaces it.": result["kept"],
    }
    return "\n".join([*_show_edit(result, lines), *(f"Note: {note}" for note in result["notes"])])


def _show_removed(result: Removed) -> str:
    lines = {
        "Would remove {}." if result["dry_run"] else "Removed {}.": result["removed"],
        "Kept (remove these by name): {}.": result["kept"],
    }
    return "\n".join(_show_edit(result, lines))


def _show_checks(result: Checks) -> str:
    width = max(len(row["name"]) for row in result["servers"])
    lines = []
    for row in result["servers"]:
        if row["ok"]:
            count = f"{len(row['tools'])} tool{'s' * (len(row['tools']) != 1)}"
            lines.append(f"ok      {row['name']:{width}}  {count} in {row['seconds']:.1f} s")
        else:
            lines += [f"failed  {row['name']}", *(f"  {line}" for line in f"{row['cause']}\n{row['fix']}".split("\n"))]
    return "\n".join(lines)


def _show_answer(result: Answer) -> str:
    blocks = [block.get("text", f"({block['type']}: --json shows it)") for block in result["content"]]
    return "\n".join(blocks) if blocks else json.dumps(result["structured"], indent=2, ensure_ascii=False)


@command("servers list", scope="read", mcp=False, view=_show_overview)
def list_servers(project: Project) -> Overview:
    """Show the declared servers and the catalogue, with the keys and programs that each lacks."""
    from jkz.servers import declared, offered
    from jkz.servers.catalogue import catalogue

    found = declared(project.root)
    return Overview(
        servers=[
            Listed(
                name=name,
                group=catalogue().get(name, {}).get("group"),
                description=catalogue().get(name, {}).get("description"),
                declared=name in found,
                missing=server.missing(),
            )
            for name, server in (offered(project.root) | found).items()
        ]
    )


@command("servers add", mcp=False, view=_show_added)
def add_servers(project: Project, *names: str, force: bool = False, dry_run: bool = False) -> Added:
    """Declare servers from the catalogue in .mcp.json. Keys are written as ${NAME}, never as values.

    Args:
        names: Servers, the groups finance and code, or all.
        force: Replace entries that you have changed.
        dry_run: Show the change and write nothing.
    """
    from jkz.servers import editing

    selected, edit = editing.add(project.root, _at_least_one(names), force=force, dry_run=dry_run)
    return Added(
        added=edit.changed,
        unchanged=[name for name in selected if name not in edit.changed + edit.kept],
        kept=edit.kept,
        notes=editing.notes(project.root, [name for name in selected if name not in edit.kept]),
        diff=edit.diff,
        dry_run=dry_run,
    )


@command("servers remove", mcp=False, view=_show_removed)
def remove_servers(project: Project, *names: str, dry_run: bool = False) -> Removed:
    """Take servers out of .mcp.json.

    A group or all leaves jkz-pipeline, your own servers and the entries that you have changed.

    Args:
        names: Servers, the groups finance and code, or all.
        dry_run: Show the change and write nothing.
    """
    from jkz.servers import editing

    edit = editing.remove(project.root, _at_least_one(names), dry_run=dry_run)
    return Removed(removed=edit.changed, kept=edit.kept, diff=edit.diff, dry_run=dry_run)


@command("servers check", mcp=False, view=_show_checks, exit_code=lambda result: 0 if result["ok"] else 1)
async def check_servers(project: Project, ctx: Context, *names: str, timeout: float = 60) -> Checks:
    """Start or connect to declared servers, and list their tools.

    This runs the programs that .mcp.json declares, with your environment. Read that file first in a repository that
    you do not trust. Exits with 1 if any server fails.

    Args:
        names: Servers or groups. Default: all that are declared.
        timeout: Seconds that each may take. They start side by side.
    """
    from jkz.servers import chosen, running

    outcomes = await running.probe_all(chosen(project.root, names or ["all"]), _positive(timeout), ctx)
    rows = [_checked(name, outcome) for name, outcome in outcomes.items()]
    return Checks(ok=all(row["ok"] for row in rows), servers=rows)


@command("servers call", mcp=False, view=_show_answer)
async def call_server(
    project: Project,
    server: str,
    tool: str,
    arguments: Annotated[dict[str, Any] | None, Param(positional=True)] = None,
    *,
    timeout: float = 60,
) -> Answer:
    """Call one tool of a declared server. This runs the program that .mcp.json declares.

    Args:
        server: The server's name in .mcp.json.
        tool: The tool's name.
        arguments: The tool's arguments, as one object.
        timeout: Seconds for the start and the call together.
    """
    from jkz.servers import named, running

    with running.orderly_end():
        result = await named(project.root, server).call(tool, arguments or {}, timeout=_positive(timeout))
    answer = Answer(content=result["content"], structured=result.get("structuredContent"))
    if result.get("isError"):
        raise CommandError(f"{tool} failed: {_show_answer(answer)}", code="tool_error")
    return answer


def _checked(name: str, outcome: "Listing | CommandError") -> Checked:
    if isinstance(outcome, CommandError):
        return Checked(name=name, ok=False, tools=[], seconds=None, cause=outcome.message, fix=outcome.hint)
    tools = [tool["name"] for tool in outcome.tools]
    return Checked(name=name, ok=True, tools=tools, seconds=round(outcome.seconds, 2), cause=None, fix=None)


def _at_least_one(names: tuple[str, ...]) -> list[str]:
    if not names:
        raise invalid("Name a server, a group or all.", "`jkz servers list` shows the names.")
    return list(names)


def _positive(timeout: float) -> float:
    if timeout <= 0:
        raise invalid("--timeout must be more than 0 seconds.")
    return timeout
