"""One entry of `.mcp.json`: what it needs, and how it starts."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runa import CommandError
from runa.clients.masking import mask, pasted_secrets
from runa.clients.programs import how_to_get

if TYPE_CHECKING:
    from runa.clients.connection import Connection

_REFERENCE = re.compile(r"\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")
_OTHER_CLIENTS_REFERENCE = re.compile(r"\$?\{(?:env|input):(?P<name>[^}]*)\}|\$\{(?:workspaceFolder|userHome)\}")
_SHELL_REFERENCE = re.compile(r"(?:Bearer )?(?P<whole>\$(?P<unix>[A-Z_][A-Z0-9_]*)|%(?P<windows>[A-Z_][A-Z0-9_]*)%)")
_REMOTE_TYPES = ("http", "streamable-http", "sse")
_FIELD_TYPES = {"type": str, "command": str, "url": str, "args": list, "env": dict, "headers": dict}
_TYPE_ADVICE = {
    str: ("a string", "Put its value in quotes."),
    list: ("a list of strings", 'Write a list, as in ["--port", "8000"].'),
    dict: ("an object of strings", 'Put each value in quotes, as in {"PORT": "8000"}.'),
}


@dataclass(frozen=True)
class Listing:
    """What a server answered when it was asked for its tools.

    Attributes:
        tools: Each tool, as MCP's JSON.
        instructions: The server's instructions, if it has any.
        seconds: The time from its start until it listed the tools.
        blank_lines: How many empty lines it printed on stdout. Some clients report them as errors.
    """

    tools: list[dict[str, Any]]
    instructions: str | None
    seconds: float
    blank_lines: int = 0


@dataclass(frozen=True)
class Server:
    """A server as `.mcp.json` declares it, with `${NAME}` and `${NAME:-default}` for variables.

    Attributes:
        name: Its key in the file.
        entry: Its value there, unexpanded.
        root: The folder in which it starts.
        withheld: Variables that its program does not inherit. Its entry can still name them.
    """

    name: str
    entry: Any = field(repr=False)
    root: Path
    withheld: tuple[str, ...] = ()

    def variables(self) -> list[str]:
        """The variables that the entry names, with a default or without."""
        return list(dict.fromkeys(found["name"] for found in self._references()))

    def missing(self) -> list[str]:
        """The variables that it needs and that are unset or empty, then its program if that cannot be found.

        It is empty for a malformed entry, which `problems` reports.
        """
        if any(self._format_errors()):
            return []
        return self._unset_variables() + self._missing_programs()

    def problems(self) -> list[tuple[str, str]]:
        """Each reason why it cannot start, as a cause and a fix. Nothing is started to find them."""
        if errors := list(self._format_errors()):
            return errors
        problems = []
        for name in self._unset_variables():
            problems.append((f"{name} is not set.", f"Set {name} where the client starts."))
        for name in self._missing_programs():
            problems.append((f"The program `{name}` was not found.", how_to_get(name)))
        return problems

    async def probe(self, *, timeout: float) -> Listing:
        """Start or reach the server, list its tools and stop it. A failure is a `CommandError` with the fix."""
        connection = self._connection()
        started = time.monotonic()
        tools, instructions, listed_at = await connection.list_tools(timeout)
        blank_lines = connection.process.blank_lines if connection.process else 0
        return Listing(self._masked(tools), self._masked(instructions), listed_at - started, blank_lines)

    async def call(self, tool: str, arguments: dict[str, Any], *, timeout: float) -> dict[str, Any]:
        """Start or reach the server and call one tool. The result is MCP's JSON, with variables' values masked."""
        result = await self._connection().call_tool(tool, arguments, timeout)
        return {key: self._masked(value) for key, value in result.items()}

    def _connection(self) -> "Connection":
        if problems := self.problems():
            causes, fixes = zip(*problems, strict=True)
            raise CommandError(" ".join(causes), code="server_failed", hint=" ".join(fixes))
        from runa.clients.connection import Connection, HttpAddress  # These load FastMCP.
        from runa.clients.transport import ServerProcess

        if self._remote:
            headers = {name: _expand(value) for name, value in self.entry.get("headers", {}).items()}
            address = HttpAddress(_expand(self.entry["url"]), headers, sse=self.entry["type"] == "sse")
            return Connection(self.name, address, self._masked)
        argv = [str(self._program()), *map(_expand, self.entry.get("args", []))]
        return Connection(self.name, ServerProcess(argv, self._environment(), self.root), self._masked)

    def _format_errors(self) -> Iterator[tuple[str, str]]:
        if not isinstance(self.entry, dict):
            yield "The entry is not an object.", 'Write {"command": ...} or {"type": "http", "url": ...}.'
        elif wrong := list(_type_errors(self.entry)):
            yield from wrong
        else:
            yield from _transport_errors(self.entry)
            yield from _syntax_errors(self._strings(*_FIELD_TYPES), self._strings("env", "headers"))

    def _strings(self, *keys: str) -> list[str]:
        if isinstance(self.entry, dict):
            values = [self.entry.get(key) for key in keys]
        else:
            values = []
        return [text for value in values for text in _items(value) if isinstance(text, str)]

    def _references(self) -> list[re.Match[str]]:
        return [found for text in self._strings(*_FIELD_TYPES) for found in _REFERENCE.finditer(text)]

    def _unset_variables(self) -> list[str]:
        needed = dict.fromkeys(found["name"] for found in self._references() if found["default"] is None)
        return [name for name in needed if not os.environ.get(name)]

    def _missing_programs(self) -> list[str]:
        if self._remote:
            return []
        command = self.entry["command"]
        has_unset_variable = any(_reference(name) in command for name in self._unset_variables())
        if has_unset_variable or self._program():
            return []
        return [command]

    @property
    def _remote(self) -> bool:
        return self.entry.get("type") in _REMOTE_TYPES

    def _program(self) -> str | None:
        command = _expand(self.entry["command"])
        if "/" in command or os.sep in command:
            command = str(self.root.absolute() / command)
        return shutil.which(command, path=self._environment().get("PATH"))

    def _environment(self) -> dict[str, str]:
        """As Claude Code would give it: this process's variables, then the project's folder, then the entry's `env`."""
        declared = {name: _expand(value) for name, value in self.entry.get("env", {}).items()}
        inherited = {name: value for name, value in os.environ.items() if name not in self.withheld}
        return {**inherited, "CLAUDE_PROJECT_DIR": str(self.root.absolute()), **declared}

    def _masked(self, value: Any) -> Any:
        hidden = dict.fromkeys(pasted_secrets(self.entry), "***")
        hidden |= {os.environ[name]: _reference(name) for name in self.variables() if name in os.environ}

        def walk(item: Any) -> Any:
            if isinstance(item, dict):
                return {walk(key): walk(inner) for key, inner in item.items()}
            if isinstance(item, list):
                return [walk(inner) for inner in item]
            if isinstance(item, str):
                return mask(item, hidden)
            return item

        return walk(value)


def _reference(variable: str) -> str:
    return "${" + variable + "}"


def _expand(text: str) -> str:
    """Only for launching a server: the result may hold a secret. As in Claude Code, an empty value gets no default."""
    return _REFERENCE.sub(lambda found: os.environ.get(found["name"], found["default"] or ""), text)


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else [value]


def _has_type(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and all(isinstance(item, str) for item in _items(value))


def _type_errors(entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, kind in _FIELD_TYPES.items():
        if key in entry and not _has_type(entry[key], kind):
            noun, fix = _TYPE_ADVICE[kind]
            yield f'"{key}" is not {noun}.', fix


def _transport_errors(entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    kind = entry.get("type", "stdio")
    needed = "command" if kind == "stdio" else "url"
    if "type" not in entry and "url" in entry:
        yield 'The entry has a "url" but no "type".', 'Add "type": "http".'
    elif kind not in ("stdio", *_REMOTE_TYPES):
        yield f'The type "{kind}" is not one that can be checked.', 'Use "stdio", "http" or "sse".'
    elif not entry.get(needed):
        yield f'The entry has no "{needed}".', 'Give it a "command", or "type": "http" and a "url".'


def _syntax_errors(all_values: list[str], env_and_header_values: list[str]) -> Iterator[tuple[str, str]]:
    references = [found for text in all_values for found in _OTHER_CLIENTS_REFERENCE.finditer(text)]
    for found in references:
        if "env:" in found[0]:
            name = found["name"]
        else:
            name = (found["name"] or "").upper().replace("-", "_")
        fix = f"Write {_reference(name)}." if name else "Write a relative path."
        yield f"{found[0]} is another client's syntax, and is not expanded here.", fix
    # In arguments `$NAME` may be meant for a shell, so only a whole variable or header counts.
    for found in filter(None, map(_SHELL_REFERENCE.fullmatch, env_and_header_values)):
        name = found["unix"] or found["windows"]
        yield f"{found['whole']} is not expanded here.", f"Write {_reference(name)}."
