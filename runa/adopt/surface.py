"""What the public surface of an adopted app has beyond its tools."""

from contextlib import suppress
from typing import Any

from runa.adopt.arguments import Argument
from runa.adopt.line import variables_of
from runa.adopt.program import Program, name_of
from runa.adopt.tool import Tool, plain_help
from runa.core.command import Command, Options
from runa.core.defaults import HIDDEN_DEFAULT
from runa.core.definition import Definition
from runa.core.describe import as_input, describe, describe_command
from runa.core.errors import DefinitionError
from runa.core.schemas import Schema


def surface(app: Definition, program: Program) -> dict[str, Any]:
    found = describe(app)
    commands = found["commands"]
    for name, tool in program.tools.items():
        _use_own_flags(commands[name], tool)
    for path in program.paths:
        name = name_of(path)
        if name not in commands and not any(node.hidden for _, node in path):
            with suppress(DefinitionError, TypeError, ValueError):  # The server's log says what is wrong with it.
                tool = Tool(name, path, {}, describe_only=True)
                command = Command(tool.function(app.fields.parameters), Options(name, mcp=False))
                commands[name] = _use_own_flags(describe_command(app, command), tool)
    for param in program.options:
        if (option := Argument(param, param.name, describe_only=True)).exposed:
            schema = as_input(option.parameter(plain_help(param.help, program.paths[0][0][1])).schema(None))
            setting = {**_spelling(option), "required": option.required, "schema": schema | _marks(option)}
            found["settings"].setdefault(param.name, setting)
    return found


def _use_own_flags(command: dict[str, Any], tool: Tool) -> dict[str, Any]:
    """The flags and variables are the program's own, where runa would have made them up from the names."""
    command["words"] = " ".join(word for word, _ in tool.path[1:])
    command["cli"] = {key: {"flags": [], "variable": None, "file": False} for key in command["cli"]}
    for each in tool.exposed:
        command["cli"][each.key] |= _spelling(each)
        command["tool"]["inputSchema"]["properties"][each.key] |= _marks(each)
    return command


def _spelling(argument: Argument) -> dict[str, Any]:
    param = argument.param
    flags = [*sorted(param.opts, key=len, reverse=True), *param.secondary_opts]
    return {
        "flags": flags if param.param_type_name == "option" else [],
        "variable": next(iter(variables_of(param)), None),
    }


def _marks(argument: Argument) -> Schema:
    if argument.shows_default:
        return {}
    return {HIDDEN_DEFAULT: True}
