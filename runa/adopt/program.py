"""Find the commands of a Typer program, and declare those that can be tools."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import typer

from runa.adopt.arguments import Argument, Unadoptable, without_prompt
from runa.adopt.fake_io import CallIO, fake_terminal
from runa.adopt.line import context_of, is_group, variables_of
from runa.adopt.running import Step, convert, failure
from runa.adopt.tool import CommandPath, Tool, plain_help
from runa.core.command import BUILT_IN, command
from runa.core.context import Context
from runa.core.definition import Definition
from runa.core.errors import DefinitionError, invalid, suggestion
from runa.core.output import stdout_to_stderr
from runa.core.scopes import Scope


class Program:
    """A Typer program's commands: `tools` by runa's name for each, and in `left_out` why the others are no tools."""

    def __init__(
        self, root: Any, app: Definition, scopes: Mapping[str, Scope | None], operator: Mapping[str, Any]
    ) -> None:
        self.description = plain_help(root.help, root) or None
        self.tools: dict[str, Tool] = {}
        self.functions: list[Callable[..., Any]] = []
        self.left_out: dict[str, str] = {}
        self._app = app
        self._root = root
        self._operator = operator
        self._scopes = {_spelled(name): scope for name, scope in scopes.items()}
        self.paths = list(self._paths([(app.name, root)]))
        grouped = any(len(path) > 1 for path in self.paths)
        self.options = [param for param in root.params if grouped and param.param_type_name == "option"]
        """Those of the top callback, which are the operator's."""
        for path in self.paths:
            try:
                self._adopt(path)
            except (Unadoptable, DefinitionError, TypeError, ValueError) as reason:
                self.left_out.setdefault(name_of(path), str(reason).removeprefix(f"{name_of(path)}(): ").rstrip("."))
        known = [*self.tools, *self.left_out]
        for name in self._scopes.keys() - known:
            raise DefinitionError(f"scopes names {name!r}, which is no command; {suggestion(name, known)}")

    def check_options(self) -> None:
        """A server with a missing or bad one would start, and then fail every call."""
        params = [without_prompt(param, keep_envvar=True) for param in self.options]
        try:
            with stdout_to_stderr(), fake_terminal(CallIO(Context().confirm)):
                convert(Step(self._app.name, self._root, params, self._operator))
        except typer.TyperException as error:
            if not (param := getattr(error, "param", None)):
                raise failure(error) from None
            names = " or ".join([max(param.opts, key=len), *variables_of(param)])
            fault = Argument(param, param.name, describe_only=True).error_message(error)
            raise invalid(f"{names}: {fault}", "The program's own options go before --mcp or serve.") from None
        except (Exception, SystemExit):
            return  # Whatever else a parameter's callback does, such as asking, is for each call to meet.

    def _paths(self, path: CommandPath) -> Iterator[CommandPath]:
        node = path[-1][1]
        context = context_of(node)
        names = node.list_commands(context) if is_group(node) else []
        if not names and (not is_group(node) or node.invoke_without_command):
            yield path
        elif node.invoke_without_command and len(path) > 1:
            self.left_out[name_of(path)] = "it is a group, and only the commands below it are tools"
        for name in names:
            if below := node.get_command(context, name):
                yield from self._paths([*path, (name, below)])

    def _adopt(self, path: CommandPath) -> None:
        name = name_of(path)
        scope = self._scopes.get(name, "admin")
        if scope is None:
            raise Unadoptable("scopes keeps it for people")
        if any(node.hidden for _, node in path) and name not in self._scopes:
            raise Unadoptable("it is hidden. Name it in scopes to serve it")
        if name.partition(" ")[0] in BUILT_IN:
            raise Unadoptable("'serve' and 'token' are runa's own names")
        for other in (*self._app.commands, *self.tools):
            if other.replace(" ", "-") == name.replace(" ", "-") or f"{other} ".startswith(f"{name} "):
                raise Unadoptable(f"its name is taken by {other!r}")
        if inspect.iscoroutinefunction(getattr(path[-1][1].callback, "__wrapped__", None)):
            raise Unadoptable("it is async, and Typer would never await it")
        tool = Tool(name, path, self._operator)
        function = tool.function(self._app.fields.parameters)
        options: Any = {"scope": scope} if name in self._scopes else {}
        self.functions.append(command(name, **options)(function))
        self.tools[name] = tool


def name_of(path: CommandPath) -> str:
    """A program that is one command goes by that command's name. Some name a command with its aliases: "list | ls"."""
    words = [node.name or name for name, node in path[1:] or path]
    return " ".join(_spelled(re.split(r"[\s|,]", word)[0]) for word in words)


def _spelled(name: str) -> str:
    return re.sub(r"[_:/]", "-", name)
