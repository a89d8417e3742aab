"""`--json` and `--remote` on a line that the program's own parser has read."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import typer

from runa.adopt.arguments import Argument
from runa.adopt.click_errors import click_as_typer
from runa.adopt.fake_io import capturing_stderr
from runa.adopt.line import Level, Line, variables_of
from runa.adopt.program import Program, name_of
from runa.adopt.running import Step, failure, run
from runa.adopt.tool import EXTRA, Tool
from runa.cli import render
from runa.cli.terminal import Terminal
from runa.core import sdk_models
from runa.core.definition import Definition
from runa.core.errors import CommandError, InvalidArguments, invalid, local_only_error
from runa.core.output import stdout_to_stderr
from runa.core.results import Result, Returns
from runa.core.runtime import Runtime


def report(line: Line, call: Callable[[], Result]) -> int:
    """Without `--json` the result is not shown, since Typer would not show it."""
    json_format = "--json" in line.flags
    try:
        line.check()
        with stdout_to_stderr() if json_format else nullcontext():
            result = call()
    except CommandError as error:
        return render.failed(error, line.flags)
    if json_format:
        render.show_json(result)
    return 0


def run_locally(app: Definition, line: Line) -> Result:
    """A person runs it, so it keeps its prompts, variables and files."""
    if "--yes" in line.flags:
        raise invalid("--yes goes with --remote. Here the program asks in its own way.")
    steps = [
        Step(name, context.command, context.command.params, values, extra)
        for name, context, values, extra in line.levels
    ]
    capture = capturing_stderr() if "--json" in line.flags else nullcontext()
    try:
        with capture, click_as_typer():
            return Returns(Any).result(run(steps))
    except (typer.TyperException, typer.Abort) as error:
        raise failure(error) from None
    except (Exception, SystemExit) as error:
        found = Runtime(app).failure(error)
    if found.exit_code:
        raise found
    return Result("none")


def run_remotely(app: Definition, program: Program, line: Line, url: str) -> Result:
    sdk_models.build_at_first_use()
    from runa.cli.remote import call_remote

    name = name_of([(level.name, level.context.command) for level in line.levels])
    tool = program.tools.get(name)
    if tool is None:
        reason = program.left_out.get(name, "it is no tool")
        raise local_only_error(f"{name} cannot run on a server: {reason}.", app.prefix)
    given: dict[str, Any] = {EXTRA: line.levels[-1].extra} if tool.takes_extra else {}
    for depth, level in enumerate(line.levels):
        given |= _given(app, tool, depth, level)
    arguments = [(each, level) for level, own in zip(line.levels, tool.arguments, strict=True) for each in own]
    agreed = any(_agrees(each, level.values.get(each.param.name)) for each, level in arguments)
    runtime = Runtime(app, yes=agreed or "--yes" in line.flags)
    terminal = Terminal(runtime)
    try:
        return call_remote(runtime, url, app.commands[name], given, terminal)
    except InvalidArguments as error:
        raise InvalidArguments(error.problems, {each.key: each.param.opts[0] for each in tool.exposed}) from None
    finally:
        terminal.clear()


def _given(app: Definition, tool: Tool, depth: int, level: Level) -> dict[str, Any]:
    arguments = {each.param.name: each for each in tool.arguments[depth]}
    given = {}
    for param in level.context.command.params:
        argument = arguments.get(param.name)
        value = level.values.get(param.name)
        if argument and argument.exposed:
            if value in (None, ()):
                value = param.value_from_envvar(level.context)
            given[argument.key] = _sendable(argument, value, level.context)
        elif value not in (None, ()) and not (argument and argument.question and value):
            raise local_only_error(f"{param.opts[0]} cannot be sent to a server.", app.prefix)
        elif variable := next(filter(os.environ.get, variables_of(param)), None):
            raise local_only_error(f"{variable} is set, and cannot be sent to a server. Unset it.", app.prefix)
    return {key: value for key, value in given.items() if value is not None}


def _sendable(argument: Argument, value: Any, context: Any) -> Any:
    """Files are read here, and a choice gets the spelling that the schema has."""
    param = argument.param
    if argument.reads_file and value is None:
        value = param.get_default(context)
    if value is None or not (argument.reads_file or param.type_descriptor.is_choice):
        return value
    try:
        with context:
            return _as_text(param.get_runtime_param().coerce(value, param=param, ctx=context), argument)
    except typer.TyperException as error:
        raise failure(error) from None
    except UnicodeDecodeError as error:
        raise invalid(f"{param.opts[0]}: the file is not {error.encoding} text.") from None


def _as_text(value: Any, argument: Argument) -> Any:
    if isinstance(value, list | tuple):
        return [_as_text(each, argument) for each in value]
    if argument.reads_file:
        return value.read()
    return str(getattr(value, "value", value))


def _agrees(argument: Argument, value: object) -> bool:
    """Whether the value answers the argument's question with yes, or is one that skips a question."""
    if argument.question:
        return bool(value)
    return value in argument.consent_values
