"""What the `jkz servers` commands return."""

from typing import Any

from typing_extensions import TypedDict


class Declaration(TypedDict):
    """A server of the catalogue or of .mcp.json, and what it lacks on this machine."""

    name: str
    group: str | None
    description: str | None
    declared: bool
    missing: list[str]


class Overview(TypedDict):
    """The declared servers and the catalogue."""

    servers: list[Declaration]


class Added(TypedDict):
    """What adding servers changed in .mcp.json."""

    added: list[str]
    unchanged: list[str]
    kept: list[str]
    notes: list[str]
    diff: str
    dry_run: bool


class Removed(TypedDict):
    """What removing servers changed in .mcp.json."""

    removed: list[str]
    kept: list[str]
    diff: str
    dry_run: bool


class Checked(TypedDict):
    """Whether one server started, with its tools or the cause of its failure."""

    name: str
    ok: bool
    tools: list[str]
    seconds: float | None
    cause: str | None
    fix: str | None


class Checks(TypedDict):
    """The results of checking servers."""

    ok: bool
    servers: list[Checked]


class Answer(TypedDict):
    """The result of a tool call to a declared server."""

    content: list[dict[str, Any]]
    structured: Any
