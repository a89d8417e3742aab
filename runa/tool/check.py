"""`runa check`: start an app's server, and report what would trouble a client."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from typing_extensions import TypedDict

from runa import CommandError, DefinitionError, command
from runa.clients import Listing, Server
from runa.clients.known import CLIENTS, Client, ClientName
from runa.core.definition import Definition
from runa.core.describe import entry
from runa.core.errors import invalid
from runa.core.schemas import Schema, is_path
from runa.core.words import counted
from runa.tool.target import blame_target, load

LARGE_LIST = 100_000
"""Bytes. At some four to a token, that is an eighth of a context of 200,000 tokens before any work is done."""

Tool = dict[str, Any]


class Finding(TypedDict):
    """One fault, with its fix."""

    level: Literal["error", "warning"]
    code: str
    subject: str
    problem: str
    fix: str


class Report(TypedDict):
    """The result of `runa check`."""

    ok: bool
    tools: int
    bytes: int
    seconds: float | None
    findings: list[Finding]


def _show(report: Report) -> str:
    lines = ["{level} ({code}): {subject}: {problem}\n  {fix}".format_map(each) for each in report["findings"]]
    if report["seconds"] is None:
        start = ""
    else:
        start = f", listed {report['seconds']:.1f} s after the start"
    size = f"{_count(report['tools'], 'tool')} in {report['bytes']:,} bytes{start}."
    return "\n".join([*lines, f"{size} {_count(len(lines), 'finding')}."])


def _count(number: int, noun: str) -> str:
    return counted(number, noun) if number else f"No {noun}s"


@command(mcp=False, view=_show, exit_code=lambda report: int(not report["ok"]))
async def check(
    target: str, *arguments: str, client: list[ClientName] | None = None, strict: bool = False, timeout: float = 30
) -> Report:
    """Start an app's MCP server and report what would trouble a client. It calls no tool, and exits 1 on an error.

    Args:
        target: The app, as file.py or module:app. It is imported, and then run.
        arguments: Flags for the app itself, after `--`.
        client: Hold it to this client's limits only. Default: those of every known client.
        strict: Exit 1 on a warning too.
        timeout: Seconds to wait for the list of tools.
    """
    if timeout <= 0:
        raise invalid("--timeout: expected a number of seconds above 0")
    found = load(target)
    with blame_target(target):
        app = found.app._definition
        tools, findings = _declared(app)
    startable = all(each["code"] != "bad_definition" for each in findings)
    if startable:
        listing = await _listed(app, [*found.argv, *arguments, "--mcp"], timeout, findings)
    else:
        listing = None
    if listing:
        tools = listing.tools
    size = len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False).encode())
    findings += [finding for tool in tools for finding in _tool_findings(tool)]
    findings += _server_findings(app, size)
    for name in dict.fromkeys(client or CLIENTS):
        findings += _client_findings(CLIENTS[name], app, tools, listing)
    ok = not any(strict or each["level"] == "error" for each in findings)
    seconds = round(listing.seconds, 2) if listing else None
    return Report(ok=ok, tools=len(tools), bytes=size, seconds=seconds, findings=findings)


def _error(code: str, subject: str, problem: str, fix: str) -> Finding:
    return Finding(level="error", code=code, subject=subject, problem=problem, fix=fix)


def _warning(code: str, subject: str, problem: str, fix: str) -> Finding:
    return Finding(level="warning", code=code, subject=subject, problem=problem, fix=fix)


def _declared(app: Definition) -> tuple[list[Tool], list[Finding]]:
    """What only the source shows. Its tools stand in for the server's, if that does not answer."""
    tools = []
    findings = []
    for each in app.commands.values():
        try:
            listed = entry(app, each)
        except DefinitionError as error:
            findings.append(_error("bad_definition", each.tool, str(error), "Until then the server does not start."))
            continue
        if not each.mcp:
            continue
        if each.kind == "tool":
            tools.append(listed)
        elif not listed.get("description"):
            problem = f"The {each.kind} has no description."
            findings.append(_warning("no_description", each.tool, problem, "Write a docstring."))
        paths = [parameter.name for parameter in app.signature(each).parameters_with(is_path)]
        if paths and not app.roots:
            problem = f"Over HTTP a path is refused unless it lies in a root, and the app has none: {', '.join(paths)}."
            fix = "Take a File for the caller's own file. For the server's, set App(roots=) or serve with --root DIR."
            findings.append(_warning("path_argument", each.tool, problem, fix))
        if each.options.scope is None:
            problem = "It names no scope, so only admin tokens can call it."
            findings.append(_error("no_scope", each.tool, problem, 'Give it one: "read", "write" or "admin".'))
    return tools, findings


async def _listed(app: Definition, argv: list[str], timeout: float, findings: list[Finding]) -> Listing | None:
    # Unbuffered, as in many containers: a buffer would hold stray output back until runa can divert it.
    launch = {"command": argv[0], "args": argv[1:], "env": {"PYTHONUNBUFFERED": "1"}}
    print_later = "Print nothing before app.run(), or print to stderr."
    try:
        listing = await Server(app.mcp_name, launch, Path.cwd()).probe(timeout=timeout)
    except CommandError as error:
        if "not MCP on stdout" in error.message.partition("\n")[0]:
            findings.append(_error("stray_output", app.mcp_name, error.message, print_later))
        else:
            fix = "Run it with --mcp by hand to see more, or give a slow start a longer --timeout."
            findings.append(_error("no_answer", app.mcp_name, error.message, fix))
        return None
    if listing.blank_lines:
        findings.append(_error("stray_output", app.mcp_name, "It printed an empty line on stdout.", print_later))
    return listing


def _tool_findings(tool: Tool) -> Iterator[Finding]:
    name = tool["name"]
    arguments = tool["inputSchema"].get("properties", {})
    if not tool.get("description"):
        yield _error("no_description", name, "It has no description for agents to choose by.", "Write a docstring.")
    if bare := [key for key, schema in arguments.items() if not schema.get("description")]:
        problem = f"No description for: {', '.join(bare)}."
        yield _warning("no_argument_description", name, problem, "Describe each under Args: in the docstring.")
    for word in (name, *arguments):
        if not re.fullmatch(r"[\w-]{1,64}", word, re.ASCII):
            problem = f"Models' APIs refuse the name {word!r}."
            yield _error("bad_name", name, problem, "Use up to 64 ASCII letters, digits, _ and -.")
    if loose := [key for key, schema in arguments.items() if _takes_anything(schema)]:
        problem = f"No single type for: {', '.join(loose)}. Some clients drop or refuse such a tool."
        yield _warning(
            "untyped_argument", name, problem, "Annotate it, and a list's items, with a type other than Any."
        )


def _takes_anything(schema: Schema) -> bool:
    kinds = {each.get("type") for each in schema.get("anyOf", ()) if isinstance(each.get("type"), str)}
    inner = [*schema.get("anyOf", ()), *schema.get("properties", {}).values(), schema.get("items")]
    anything = isinstance(schema.get("type"), list) or kinds >= {"string", "number", "boolean", "object", "null"}
    return anything or any(_takes_anything(each) for each in inner if isinstance(each, dict))


def _server_findings(app: Definition, size: int) -> Iterator[Finding]:
    if not any(each.mcp for each in app.commands.values()):
        yield _error("no_tools", app.mcp_name, "It has no tools.", "Name the commands' modules in commands=.")
    if size > LARGE_LIST:
        problem = f"Its tool list has {size:,} bytes, which take up an agent's context in every conversation."
        yield _warning("large_list", app.mcp_name, problem, "Keep some commands for people with mcp=False.")


def _client_findings(client: Client, app: Definition, tools: list[Tool], listing: Listing | None) -> Iterator[Finding]:
    limits = client.limits
    server = app.mcp_name
    for tool in tools:
        yield from _client_tool_findings(client, server, tool)
    yield from _long_text_findings(client, server, "instructions", app.instructions)
    if limits.tools and len(tools) > limits.tools:
        problem = f"It has {len(tools)} tools, and {client.title} takes {limits.tools} from all servers together."
        yield _error("too_many_tools", server, problem, "Keep some commands for people with mcp=False.")
    if not limits.underscores and "_" in server:
        problem = f"{client.title} misreads a server's name that holds _."
        yield _warning("bad_server_name", server, problem, f'Set mcp_name="{server.replace("_", "-")}".')
    if listing and limits.start_seconds and listing.seconds > limits.start_seconds:
        problem = f"It took {listing.seconds:.1f} s to list its tools, and {client.title} waits {limits.start_seconds}."
        yield _error("slow_start", server, problem, "Move slow imports and set-up into the commands that need them.")


def _client_tool_findings(client: Client, server: str, tool: Tool) -> Iterator[Finding]:
    name = tool["name"]
    limits = client.limits
    yield from _long_text_findings(client, name, "description", tool.get("description"))
    if limits.tool_name:
        full = limits.tool_name[0].format(server=server, tool=name)
        most = limits.tool_name[1]
        if len(full) > most:
            problem = f"With the server's name it has {len(full)} characters, and {client.title} takes {most}."
            yield _error("long_name", name, problem, "Shorten the command's name, or mcp_name.")
    if not limits.references and "$defs" in tool["inputSchema"]:
        problem = f"An argument's type is recursive, which needs $ref, and {client.title} refuses that."
        yield _error("recursive_schema", name, problem, "Take a flat list, or JSON as text.")


def _long_text_findings(client: Client, subject: str, what: str, text: str | None) -> Iterator[Finding]:
    size = len((text or "").encode())
    most = client.limits.description_bytes
    if most and size > most:
        problem = f"{client.title} reads {most:,} of the {size:,} bytes in its {what}."
        yield _error("long_text", subject, problem, "Shorten the text.")
