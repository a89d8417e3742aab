"""Everything that an app declares, gathered and checked."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import Any

from runa.core.command import BUILT_IN, Command, label, options_of
from runa.core.context import Context
from runa.core.errors import DefinitionError, suggestion
from runa.core.extensions import Middleware, Source
from runa.core.parameters import Param, Parameter
from runa.core.routes import Route, check_routes
from runa.core.settings import SettingsFields
from runa.core.signature import Signature
from runa.core.tokens import TokenStore

Folder = str | os.PathLike[str]
SWITCHES = ("--json", "--debug", "--yes")
_YIELDING_OPTIONS = ("root", "oidc_issuer", "oidc_audience", "oidc_grants", "oidc_scope_prefix", "public_url")
ANYWHERE = ("--help", *SWITCHES)
_BEFORE_THE_COMMAND = ("--version", "--mcp", "--remote", "--install-completion", "--show-completion")


@dataclass(eq=False, repr=False)
class Definition:
    """An app as it was declared: the arguments of `App`, and the commands that they lead to."""

    name: str
    version: str | None
    description: str | None
    holders: Sequence[Callable[..., Any] | ModuleType | dict[str, Any]]
    """Functions, modules, or the namespace of the module that made the app."""
    groups: Mapping[str, str]
    sections: Mapping[str, Sequence[str]]
    mcp_name: str
    mcp_version: str
    instructions: str | None
    settings: type | None
    sources: Sequence[Source]
    middleware: Sequence[Middleware]
    resources: Mapping[Any, Callable[..., Any]]
    per_call: Mapping[Any, Callable[..., Any]]
    setup_mcp: Callable[..., object] | None
    auth: Callable[..., Any] | None
    tokens: TokenStore | Callable[..., TokenStore] | None
    background: Mapping[Callable[..., Any], float]
    routes: Sequence[Route]
    metrics: Callable[..., Iterable[Any]] | None
    roots: Sequence[Folder] | Callable[..., Iterable[Folder]]
    max_calls: int
    nullable_inputs: bool
    _signatures: dict[Command, Signature] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.prefix = re.sub(r"\W", "_", self.name).upper()
        self.fields = SettingsFields(self.settings, self.prefix)
        taken = dict.fromkeys((*ANYWHERE, *_BEFORE_THE_COMMAND), "a built-in option")
        _claim_flags("the settings", [each for each in self.fields.parameters.values() if each.param.flag], taken)
        self._taken = {flag: owner for flag, owner in taken.items() if flag not in _BEFORE_THE_COMMAND}
        for kind in self.per_call:
            if kind in self.resources:
                raise DefinitionError(f"{kind!r} is a key of both resources= and per_call=. Keep one.")
        if isinstance(self.roots, str | os.PathLike):
            raise DefinitionError("roots= must be a list of folders, and not one.")
        check_routes(self.routes)
        self._collect()  # To fail early. More may be defined further down the module, so `commands` looks again.

    @cached_property
    def commands(self) -> dict[str, Command]:
        commands = self._collect()
        _check_sections(self.sections, commands)
        return commands

    def signature(self, command: Command) -> Signature:
        if command not in self._signatures:
            signature = self._checked(self._read(command))
            if any(each.param.flatten for each in signature.parameters.values()):
                self._checked(signature, signature.fields)
            self._signatures[command] = signature
        return self._signatures[command]

    def check(self, command: Command) -> None:
        """Raise `DefinitionError` if one of its types has no schema."""
        signature = self.signature(command)
        _ = signature.returns, [each.shape for each in signature.parameters.values()]

    def _read(self, command: Command) -> Signature:
        injectable = {Context, TokenStore, self.settings, *self.resources, *self.per_call}
        signature = Signature(command, injectable)
        if not command.built_in:
            return signature
        for name in _YIELDING_OPTIONS:
            if name in signature.parameters and signature.parameters[name].flag in self._taken:
                del signature.parameters[name]  # An app's own setting keeps its flag.
        return signature

    def _checked(self, signature: Signature, fields: Sequence[Parameter] = ()) -> Signature:
        options = [each for each in signature.parameters.values() if not each.positional]
        taken = {} if signature.command.built_in else dict(self._taken)
        _claim_flags(signature.label, [*options, *fields], taken)
        if signature.command.kind == "resource":
            _check_uri(signature)
        return signature

    def _collect(self) -> dict[str, Command]:
        tools: dict[str, Command] = {}
        for command in self._declared():
            if command.built_in:
                raise DefinitionError(f"{label(command.function)}: 'serve' and 'token' are built in. Use another name.")
            other = tools.setdefault(command.tool, command)
            if other.function != command.function:
                raise _clash(command, other, f"both have the tool name {command.tool!r}")
            if self._may_clash(command.function):
                signature = None
                with suppress(DefinitionError):  # Its types may not be defined yet. First use looks again.
                    signature = self._read(command)
                if signature:
                    self._checked(signature)
        uris: dict[str, Command] = {}
        for command in tools.values():
            if (uri := command.options.uri) and uris.setdefault(uri, command) is not command:
                raise _clash(command, uris[uri], f"both have the uri {uri!r}")
        commands = {command.name: command for command in tools.values()}
        for name, command in commands.items():
            while name := name.rpartition(" ")[0]:
                if name in commands:
                    raise _clash(command, commands[name], f"make {name!r} both a group and a command")
        _check_aliases(commands)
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
        if code:
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        else:
            names = ()
        if any("--" + name.strip("_").replace("_", "-") in self._taken for name in names):
            return True
        return any(map(_renames, getattr(function, "__annotations__", {}).values()))


def _check_uri(signature: Signature) -> None:
    variables = signature.command.uri_variables
    for name in variables:
        if name not in signature.parameters:
            raise DefinitionError(f"{signature.label}: uri names {{{name}}}, which is not one of its parameters.")
    for name, parameter in signature.parameters.items():
        if parameter.required and name not in variables:
            raise DefinitionError(f"{signature.label}: put {{{name}}} in its uri, or give {name!r} a default.")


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
                if "." in parameter.name:
                    way = "leave out flatten=True"
                else:
                    way = "give it another flag with Param(name=...)"
                raise DefinitionError(
                    f"{owner}: {parameter.name!r} would be {flag}, which is {taken[flag]}. Rename it, or {way}."
                )
            taken[flag] = f"the flag of {parameter.name!r} in {owner}"


def _check_aliases(commands: Mapping[str, Command]) -> None:
    names = dict(commands)
    for command in commands.values():
        for alias in command.aliases:
            name = f"{command.name.rpartition(' ')[0]} {alias}".strip()
            if len(alias.split()) != 1 or alias.startswith("-") or name in BUILT_IN:
                raise DefinitionError(f"{label(command.function)}: the alias {alias!r} must be one word, and be free.")
            for taken, other in names.items():
                if taken == name or taken.startswith(f"{name} "):
                    raise _clash(command, other, f"are both called {name!r}")
            names[name] = command


def _check_sections(sections: Mapping[str, Sequence[str]], commands: Mapping[str, Command]) -> None:
    for title, names in sections.items():
        known = dict.fromkeys(name.partition(" ")[0] for name in (*commands, *BUILT_IN))
        if isinstance(names, str):
            raise DefinitionError(f"sections[{title!r}] must be a list of names, and not one text.")
        for name in names:
            if name.replace("_", "-") not in known:
                raise DefinitionError(f"sections[{title!r}]: no command or group {name!r}; {suggestion(name, known)}")


def _clash(one: Command, other: Command, why: str) -> DefinitionError:
    return DefinitionError(f"{label(other.function)} and {label(one.function)} {why}. Give one another name.")
