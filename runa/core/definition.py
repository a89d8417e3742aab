"""Everything that an app declares, gathered and checked."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import Any

from runa.core.command import Command, label, options_of
from runa.core.context import Context
from runa.core.errors import DefinitionError
from runa.core.extensions import Middleware, Route, Source
from runa.core.parameters import Param, Parameter
from runa.core.scopes import SCOPES
from runa.core.settings import Fields
from runa.core.signature import Signature
from runa.core.tokens import TokenStore

SWITCHES = ("--json", "--debug", "--yes")
ANYWHERE = ("--help", *SWITCHES)
_BEFORE_THE_COMMAND = ("--version", "--mcp", "--remote", "--install-completion", "--show-completion")


@dataclass(eq=False, repr=False)
class Definition:
    name: str
    version: str | None
    description: str | None
    holders: Sequence[Callable[..., Any] | ModuleType | dict[str, Any]]
    """Functions, modules, or the namespace of the module that made the app."""
    groups: Mapping[str, str]
    mcp_name: str
    mcp_version: str
    instructions: str | None
    settings: type | None
    sources: Sequence[Source]
    middleware: Sequence[Middleware]
    resources: Mapping[Any, Callable[..., Any]]
    tokens: TokenStore | Callable[..., TokenStore] | None
    background: Mapping[Callable[..., Any], float]
    routes: Sequence[Route]
    metrics: Callable[..., Iterable[Any]] | None
    max_calls: int
    _signatures: dict[Command, Signature] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.prefix = re.sub(r"\W", "_", self.name).upper()
        self.fields = Fields(self.settings, self.prefix)
        taken = dict.fromkeys((*ANYWHERE, *_BEFORE_THE_COMMAND), "a built-in option")
        _claim_flags("the settings", [each for each in self.fields.parameters.values() if each.param.flag], taken)
        self._taken = {flag: owner for flag, owner in taken.items() if flag not in _BEFORE_THE_COMMAND}
        for function in (*self.middleware, *self.resources.values(), *self.background):
            if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
                raise DefinitionError(f"{label(function)} runs on a thread. Write it with def, not async def.")
        check_routes(self.routes)
        self._collect()  # To fail early. More may be defined further down the module, so `commands` looks again.

    @cached_property
    def commands(self) -> dict[str, Command]:
        return self._collect()

    def signature(self, command: Command) -> Signature:
        if command not in self._signatures:
            self._signatures[command] = self._checked(self._read(command))
        return self._signatures[command]

    def check(self, command: Command) -> None:
        """Raise `DefinitionError` if one of its types has no schema."""
        signature = self.signature(command)
        _ = signature.returns, [each.shape for each in signature.parameters.values()]

    def _read(self, command: Command) -> Signature:
        return Signature(command, {Context, TokenStore, self.settings, *self.resources})

    def _checked(self, signature: Signature) -> Signature:
        options = [each for each in signature.parameters.values() if not each.positional]
        _claim_flags(signature.label, options, {} if signature.command.built_in else dict(self._taken))
        return signature

    def _collect(self) -> dict[str, Command]:
        tools: dict[str, Command] = {}
        for command in self._declared():
            if command.built_in:
                raise DefinitionError(f"{label(command.function)}: 'serve' and 'token' are built in. Use another name.")
            if (other := tools.setdefault(command.tool, command)).function != command.function:
                raise _clash(command, other, f"both have the tool name {command.tool!r}")
            if self._may_clash(command.function):
                signature = None
                with suppress(DefinitionError):  # Its types may not be defined yet. First use looks again.
                    signature = self._read(command)
                if signature:
                    self._checked(signature)
        commands = {command.name: command for command in tools.values()}
        for name, command in commands.items():
            while name := name.rpartition(" ")[0]:
                if name in commands:
                    raise _clash(command, commands[name], f"make {name!r} both a group and a command")
        return commands

    def _declared(self) -> Iterator[Command]:
        for holder in self.holders:
            if isinstance(holder, ModuleType | dict):
                namespace = holder if isinstance(holder, dict) else vars(holder)
                for value in list(namespace.values()):
                    if (options := options_of(value)) and value.__module__ == namespace.get("__name__"):
                        yield Command(value, options)
            elif options := options_of(holder):
                yield Command(holder, options)
            else:
                raise DefinitionError(f"{label(holder)} is not a command. Decorate it with @command.")

    def _may_clash(self, function: Callable[..., Any]) -> bool:
        """A quick look at names alone, so that a start with hundreds of commands reads next to no signature."""
        function = inspect.unwrap(function)
        code = getattr(function, "__code__", None)
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
        if any("--" + name.strip("_").replace("_", "-") in self._taken for name in names):
            return True
        return any(map(_renames, getattr(function, "__annotations__", {}).values()))


def _renames(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return "name=" in annotation or "short=" in annotation
    return any(
        isinstance(each, Param) and (each.name or each.short) for each in getattr(annotation, "__metadata__", ())
    )


def _claim_flags(owner: str, parameters: Iterable[Parameter], taken: dict[str, str]) -> None:
    for parameter in parameters:
        if parameter.param.short and not re.fullmatch("-[A-Za-z]", parameter.param.short):
            raise DefinitionError(f"{owner}: the short flag of {parameter.name!r} must be '-' and one letter.")
        for flag in filter(None, (parameter.flag, parameter.param.short)):
            if flag in taken:
                raise DefinitionError(
                    f"{owner}: {parameter.name!r} would be {flag}, which is {taken[flag]}. "
                    "Rename it, or give it another flag with Param(name=...)."
                )
            taken[flag] = f"the flag of {parameter.name!r} in {owner}"


def _clash(one: Command, other: Command, why: str) -> DefinitionError:
    return DefinitionError(f"{label(other.function)} and {label(one.function)} {why}. Give one another name.")


def check_routes(routes: Iterable[Route]) -> None:
    for route in routes:
        if route.scope not in (*SCOPES, "self"):
            raise DefinitionError(f"{label(route.handler)}: a route's scope is 'read', 'write', 'admin' or 'self'.")
        if not route.path.startswith("/") or route.path.rstrip("/") in ("/mcp", "/health", "/metrics"):
            raise DefinitionError(f"{label(route.handler)}: give it a path that starts with / and is not built in.")
