"""One entry of `.mcp.json`: what it needs, and how it starts."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runa import CommandError
from runa.clients.masking import literals, mask
from runa.clients.programs import how_to_get

_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_FOREIGN = re.compile(r"\$?\{(?:env|input):(?P<name>[^}]*)\}|\$\{(?:workspaceFolder|userHome)\}")
_BARE = re.compile(r"(?:Bearer )?(?P<whole>\$(?P<unix>[A-Z_][A-Z0-9_]*)|%(?P<windows>[A-Z_][A-Z0-9_]*)%)")
_REMOTE = ("http", "streamable-http", "sse")
_SHAPES = {"type": str, "command": str, "url": str, "args": list, "env": dict, "headers": dict}
_WORDS = {
    str: ("a string", "Put its value in quotes."),
    list: ("a list of strings", 'Write a list, as in ["--port", "8000"].'),
    dict: ("an object of strings", 'Put each value in quotes, as in {"PORT": "8000"}.'),
}


@dataclass(frozen=True)
class Listing:
    """A server's `tools` as MCP's JSON, its `instructions`, and the `seconds` from its start until it listed them.

    `blank_lines` counts the empty lines on its stdout, which some clients report as errors.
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
    """

    name: str
    entry: Any = field(repr=False)
    root: Path

    def variables(self) -> list[str]:
        """The variables that the entry names, with a default or without."""
        return list(dict.fromkeys(found[1] for found in self._references()))

    def missing(self) -> list[str]:
        """The variables that it needs and that are unset or empty, then its program if that cannot be found."""
        return [] if any(self._mistakes()) else self._unset() + self._absent()

    def problems(self) -> list[tuple[str, str]]:
        """Each reason why it cannot start, as a cause and a fix. Nothing is started to find them."""
        return list(self._mistakes()) or [
            *((f"{name} is not set.", f"Set {name} where the client starts.") for name in self._unset()),
            *((f"The program `{name}` was not found.", how_to_get(name)) for name in self._absent()),
        ]

    async def probe(self, *, timeout: float) -> Listing:
        """Start or reach the server, list its tools and stop it. A failure is a `CommandError` with the fix."""
        self._require_ready()
        from runa.clients.connection import probe

        return await probe(self, timeout)

    async def call(self, tool: str, arguments: dict[str, Any], *, timeout: float) -> dict[str, Any]:
        """Start or reach the server and call one tool. The result is MCP's JSON, with variables' values masked."""
        self._require_ready()
        from runa.clients.connection import call_tool

        result = await call_tool(self, tool, arguments, timeout)
        return {key: self._masked(value) for key, value in result.items()}

    def _require_ready(self) -> None:
        if problems := self.problems():
            causes, fixes = zip(*problems, strict=True)
            raise CommandError(" ".join(causes), code="server_failed", hint=" ".join(fixes))

    def _mistakes(self) -> Iterator[tuple[str, str]]:
        if not isinstance(self.entry, dict):
            yield "The entry is not an object.", 'Write {"command": ...} or {"type": "http", "url": ...}.'
        elif wrong := [(key, kind) for key, kind in _SHAPES.items() if not _fits(self.entry.get(key, kind()), kind)]:
            yield from ((f'"{key}" is not {_WORDS[kind][0]}.', _WORDS[kind][1]) for key, kind in wrong)
        else:
            yield from _transport_mistakes(self.entry)
            yield from _syntax_mistakes(self._texts(*_SHAPES), self._texts("env", "headers"))

    def _texts(self, *keys: str) -> list[str]:
        values = [self.entry.get(key) for key in keys] if isinstance(self.entry, dict) else []
        return [text for value in values for text in _items(value) if isinstance(text, str)]

    def _references(self) -> list[re.Match[str]]:
        return [found for text in self._texts(*_SHAPES) for found in _REFERENCE.finditer(text)]

    def _unset(self) -> list[str]:
        needed = dict.fromkeys(found[1] for found in self._references() if found[2] is None)
        return [name for name in needed if not os.environ.get(name)]

    def _absent(self) -> list[str]:
        if self._remote or any(f"${{{name}}}" in self.entry["command"] for name in self._unset()):
            return []
        return [] if self._program() else [self.entry["command"]]

    @property
    def _remote(self) -> bool:
        return self.entry.get("type") in _REMOTE

    def _program(self) -> str | None:
        command = expand(self.entry["command"])
        if "/" in command or os.sep in command:
            command = str(self.root.absolute() / command)
        return shutil.which(command, path=self._environment().get("PATH"))

    def _environment(self) -> dict[str, str]:
        """What Claude Code gives a server: its own variables, the project's folder, then the entry's."""
        declared = {name: expand(value) for name, value in self.entry.get("env", {}).items()}
        return {**os.environ, "CLAUDE_PROJECT_DIR": str(self.root.absolute()), **declared}

    def _masked(self, value: Any) -> Any:
        hidden = dict.fromkeys(literals(self.entry), "***")
        hidden |= {os.environ[name]: f"${{{name}}}" for name in self.variables() if name in os.environ}

        def walk(item: Any) -> Any:
            if isinstance(item, dict):
                return {walk(key): walk(inner) for key, inner in item.items()}
            if isinstance(item, list):
                return [walk(inner) for inner in item]
            return mask(item, hidden) if isinstance(item, str) else item

        return walk(value)


def expand(text: str) -> str:
    """Only for launching a server: the result may hold a secret."""
    return _REFERENCE.sub(lambda found: os.environ.get(found[1], found[2] or ""), text)


def _items(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]


def _fits(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and all(isinstance(item, str) for item in _items(value))


def _transport_mistakes(entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    kind = entry.get("type", "stdio")
    if "type" not in entry and "url" in entry:
        yield 'The entry has a "url" but no "type".', 'Add "type": "http".'
    elif kind not in ("stdio", *_REMOTE):
        yield f'The type "{kind}" is not one that can be checked.', 'Use "stdio", "http" or "sse".'
    elif not entry.get(needed := "command" if kind == "stdio" else "url"):
        yield f'The entry has no "{needed}".', 'Give it a "command", or "type": "http" and a "url".'


def _syntax_mistakes(texts: list[str], settings: list[str]) -> Iterator[tuple[str, str]]:
    for found in (found for text in texts for found in _FOREIGN.finditer(text)):
        name = found["name"] if "env:" in found[0] else (found["name"] or "").upper().replace("-", "_")
        fix = f"Write ${{{name}}}." if name else "Write a relative path."
        yield f"{found[0]} is another client's syntax, and is not expanded here.", fix
    # In arguments `$NAME` may be meant for a shell, so only a whole variable or header counts.
    for found in filter(None, map(_BARE.fullmatch, settings)):
        yield f"{found['whole']} is not expanded here.", f"Write ${{{found['unix'] or found['windows']}}}."
