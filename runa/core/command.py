"""`@command`, and what it records. Declaring is cheap: no type is looked at until a command is used."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar, overload

from runa.core.errors import DefinitionError, suggestion
from runa.core.scopes import SCOPES, Scope

F = TypeVar("F", bound=Callable[..., Any])
Kind = Literal["tool", "prompt", "resource"]

MAX_TOOL_NAME = 64
BUILT_IN = ("serve", "token")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*( [A-Za-z0-9][\w.-]*)*", re.ASCII)


class Options(NamedTuple):
    """The arguments that `@command` was given."""

    name: str
    scope: Scope | None = None
    mcp: bool = True
    destructive: bool | None = None
    idempotent: bool | None = None
    confirm: str | None = None
    timeout: float | None = None
    view: Callable[[Any], object] | None = None
    exit_code: Callable[[Any], int] | None = None
    title: str | None = None
    description: str | None = None
    tags: Collection[str] = ()
    meta: Mapping[str, Any] | None = None
    open_world: bool | None = None
    aliases: Sequence[str] = ()
    hidden: bool = False
    deprecated: bool | str = False
    requires: Sequence[str] = ()
    prompt: bool = False
    uri: str | None = None
    mime_type: str | None = None
    task: bool = False


_KEYWORDS = Options._fields[1:]


class Command:
    """A function as an app exposes it. `name` is what people type, and `tool` what agents call."""

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        self.function = function
        self.options = options
        self.name = options.name.replace("_", "-")
        self.aliases = [alias.replace("_", "-") for alias in options.aliases]
        self.tool = self.name.replace("-", "_").replace(" ", "_")
        self.scope: Scope = options.scope or "admin"
        self.mcp = options.mcp
        self.kind: Kind = "tool"
        if options.prompt:
            self.kind = "prompt"
        elif options.uri:
            self.kind = "resource"
        self.built_in = self.name.partition(" ")[0] in BUILT_IN

    @cached_property
    def uri_variables(self) -> list[str]:
        """The parameters that a resource's URI template names."""
        expressions = re.findall(r"\{[?&]?([^}]*)\}", self.options.uri or "")
        return [name.strip(" *").replace("-", "_") for expression in expressions for name in expression.split(",")]

    @cached_property
    def summary(self) -> str:
        """The docstring's first paragraph, without the cost of parsing the rest."""
        text = self.options.description or self.function.__doc__ or ""
        return " ".join(re.split(r"\n\s*\n|\n\s*Args:", text.strip())[0].split())


@overload
def command(name: F, /) -> F: ...
@overload
def command(
    name: str | None = None,
    *,
    scope: Scope = ...,
    mcp: bool = True,
    destructive: bool | None = None,
    idempotent: bool | None = None,
    confirm: str | None = None,
    timeout: float | None = None,
    view: Callable[[Any], object] | None = None,
    exit_code: Callable[[Any], int] | None = None,
    title: str | None = None,
    description: str | None = None,
    tags: Collection[str] = (),
    meta: Mapping[str, Any] | None = None,
    open_world: bool | None = None,
    aliases: Sequence[str] = (),
    hidden: bool = False,
    deprecated: bool | str = False,
    requires: Sequence[str] = (),
    prompt: bool = False,
    uri: str | None = None,
    mime_type: str | None = None,
    task: bool = False,
) -> Callable[[F], F]: ...
def command(name: Any = None, **options: Any) -> Any:
    """Declare a function as a command and an MCP tool. The function itself is returned.

    Args:
        name: The command's name, by default the function's. Spaces nest it: "config get".
        scope: The least scope that a token needs to call it over HTTP. The default is "admin".
        mcp: False keeps it for people: it is neither listed nor callable over MCP.
        destructive: The tool's `destructiveHint`.
        idempotent: The tool's `idempotentHint`.
        confirm: A question to ask first, such as "Delete {name}?".
        timeout: Seconds after which the caller gets the error `timeout`.
        view: Turns the result into text or a rich renderable, for people.
        exit_code: Turns the result into the command line's exit status.
        title: A name for people, which MCP clients show.
        description: Text to use in place of the docstring's description.
        tags: FastMCP's tags, by which a server or its middleware can filter.
        meta: JSON data for the tool's `_meta`.
        open_world: The tool's `openWorldHint`.
        aliases: More names for the last word of the command, on the command line.
        hidden: Leave it out of the command line's help.
        deprecated: True, or what to use instead. Help, a warning and the tool's description say so.
        requires: Further scopes that a signed-in caller must hold. Of stored tokens, only "admin" meets them.
        prompt: Over MCP it is a prompt, and not a tool.
        uri: Over MCP it is a resource, and not a tool. With variables, as in "notes://{name}", it is a template.
        mime_type: The resource's media type.
        task: Over MCP a client may start it as a task, and fetch the result later. It needs the extra "tasks".
    """

    def declare(function: F) -> F:
        given = name if isinstance(name, str) else function.__name__.strip("_")
        for key in options:
            if key not in Options._fields:
                raise DefinitionError(f"{label(function)}: unknown keyword {key!r}; {suggestion(key, _KEYWORDS)}")
        declared = Options(" ".join(given.split()), **options)
        if fault := _fault(declared):
            raise DefinitionError(f"{label(function)}: {fault}")
        inner = getattr(function, "__func__", function)  # Of a static or class method.
        # A decorator copies the mark to its wrapper, which may then be declared anew.
        if options_of(inner) not in (None, declared, options_of(getattr(inner, "__wrapped__", None))):
            raise DefinitionError(f"{label(inner)} is a command already. For a second name, write a second function.")
        inner.__dict__["__runa__"] = declared
        return function

    if isinstance(name, str | None):
        return declare
    return declare(name)


def _fault(options: Options) -> str | None:
    if options.scope is not None and options.scope not in SCOPES:
        return f"unknown scope {options.scope!r}. Use 'read', 'write' or 'admin'."
    if not _NAME.fullmatch(options.name):
        return f"{options.name!r} is no name for a tool. Give @command one of ASCII letters, digits, '_' and '-'."
    if len(options.name) > MAX_TOOL_NAME:
        return f"its tool name has {len(options.name)} characters. Give @command one of at most {MAX_TOOL_NAME}."
    if options.timeout is not None and not options.timeout > 0:
        return "timeout must be a number of seconds above 0."
    if not isinstance(options.confirm, str | None):
        return 'confirm must be the question to ask, such as "Delete {name}?".'
    for keyword in ("tags", "aliases", "requires"):
        if isinstance(getattr(options, keyword), str):
            return f"{keyword} must be a list of words, and not one text."
    if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in options.requires):
        return "each of requires must be one OAuth scope: ASCII, with no space or quote."
    if options.uri is not None and (options.prompt or not re.match(r"[A-Za-z][A-Za-z\d+.-]*:\S+$", options.uri)):
        return 'uri must be such as "notes://{name}", and cannot go with prompt=True.'
    if options.task and (options.prompt or options.uri):
        return "task=True is for a tool, and cannot go with prompt=True or a uri."
    if options.mime_type and not options.uri:
        return "mime_type is for a resource. Give it a uri too."
    return None


def options_of(value: object) -> Options | None:
    options = None
    if callable(value):
        options = getattr(value, "__dict__", {}).get("__runa__")
    return options if isinstance(options, Options) else None


def label(function: Callable[..., Any]) -> str:
    return f"{getattr(function, '__qualname__', function)}()"
