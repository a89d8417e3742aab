"""A project's `.mcp.json`: the one place that says which MCP servers exist and how they start."""

from collections.abc import Iterable
from pathlib import Path

from jkz.servers.catalogue import PIPELINE, catalogue, select, unknown
from runa import CommandError, clients
from runa.clients import Server, ServerFile

HIDDEN_FROM_SERVERS = ("JKZ_FORGE_TOKEN",)  # Whoever has it can approve a commit on the forge.


def server_file(root: Path) -> ServerFile:
    return ServerFile(root / ".mcp.json")


def declared_servers(root: Path) -> dict[str, Server]:
    return {name: Server(name, entry, root, HIDDEN_FROM_SERVERS) for name, entry in server_file(root).entries().items()}


def catalogue_servers(root: Path) -> dict[str, Server]:
    return {name: Server(name, offer["entry"], root) for name, offer in catalogue().items()}


def select_declared(root: Path, selectors: Iterable[str]) -> list[Server]:
    """Each selector is a name, a group or `all`. It raises if no declared server matches."""
    servers = declared_servers(root)
    if not (names := select(selectors, servers)):
        hint = "`jkz servers list` shows what `jkz servers add` can declare."
        raise CommandError(".mcp.json is missing, or declares none of these servers.", code="not_found", hint=hint)
    return [servers[name] for name in names]


def find_declared(root: Path, name: str) -> Server:
    if name not in (servers := declared_servers(root)):
        raise unknown(name, servers)
    return servers[name]


def declare_pipeline(root: Path) -> bool:
    """Write jkz's own entry unless there is one, and say whether it did. A broken file is a `CommandError`."""
    return bool(server_file(root).add({PIPELINE: catalogue()[PIPELINE]["entry"]}).changed)


def path_warning() -> str | None:
    """Why a client may not find the `jkz` that `.mcp.json` names."""
    return clients.path_warning("jkz")


def needed_variables(root: Path) -> dict[str, list[str]]:
    """Each variable that the file names, with the servers that name it. A broken file is a `CommandError`."""
    needed: dict[str, list[str]] = {}
    for server in declared_servers(root).values():
        for variable in server.variables():
            needed.setdefault(variable, []).append(server.name)
    return needed


def problems(root: Path) -> list[tuple[str, str]]:
    """Each cause, with its fix, that would keep a declared server from starting. Starts nothing, and never raises."""
    try:
        servers = declared_servers(root)
    except CommandError as error:
        return [(error.message, error.hint or "")]
    found = [(f"{name}: {cause}", fix) for name, server in servers.items() for cause, fix in server.problems()]
    if PIPELINE not in servers:
        found.insert(0, (f"{PIPELINE} is not in .mcp.json.", f"Run `jkz servers add {PIPELINE}`."))
    return found
