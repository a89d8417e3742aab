"""From an argument list to an exit status."""

import gc
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from itertools import takewhile
from typing import Any

import typer

from runa.cli import builtins, render
from runa.cli.inputs import ArgumentReader
from runa.cli.terminal import Terminal
from runa.cli.tree import FIELD, FORMATS, GLOBAL, OWN, SETTING, Group, ParsedLine, deprecation
from runa.core import redirection, sdk_models
from runa.core.command import Command
from runa.core.definition import Definition
from runa.core.errors import CommandError, DefinitionError, InternalError, InvalidArguments, invalid
from runa.core.output import is_completing, printable, stdout_to_stderr
from runa.core.pipes import use_utf8_on_pipes
from runa.core.results import InvalidResult, Result
from runa.core.runtime import Runtime

CLOSED_PIPE = 141
SERVE = builtins.COMMANDS["serve"]


def main(
    app: Definition,
    argv: list[str],
    replaced: dict[Any, Any] | None = None,
    terminal: Callable[[Runtime], Terminal] = Terminal,
    data: Mapping[str, Any] | None = None,
) -> int:
    """Tests replace resources and the person at the terminal, and give as `data` the arguments that no word spells."""
    use_utf8_on_pipes()
    words = list(takewhile(lambda word: word != "--", argv))
    try:
        try:
            line = _parse(app, argv)
            if line.values(GLOBAL).get("format") in ("json", "jsonl"):
                words.append("--json")
            return _run(app, line, replaced, terminal, data or {})
        finally:
            sys.stdout.flush()
    except (CommandError, DefinitionError) as error:
        return render.failed(error, words)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python's last flush then has nothing to complain of.
        return CLOSED_PIPE


def _parse(app: Definition, argv: list[str]) -> ParsedLine:
    if is_completing():
        from typer.completion import completion_init  # type: ignore[attr-defined]

        completion_init()
    root = Group(app, "", app.commands | builtins.COMMANDS)
    program = app.name if redirection.stdout.target.get() else None  # Inside a test, Typer would take pytest's name.
    try:
        line = root.main(argv, program, standalone_mode=False, max_content_width=110)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        flag = getattr(error, "option_name", None)
        if flag in ("--remote", "--mcp") and "No such" in error.message:
            raise invalid(f"{flag} goes before the command's name.") from None
        raise invalid(error.format_message(), _see_help(context) if context else None) from None
    if not isinstance(line, ParsedLine):
        sys.exit(line)
    return line


def _see_help(context: Any) -> str:
    return f"See `{context.command_path} --help`."


def _run(
    app: Definition,
    line: ParsedLine,
    replaced: dict[Any, Any] | None,
    terminal: Callable[[Runtime], Terminal],
    data: Mapping[str, Any],
) -> int:
    options = line.values(GLOBAL)
    command = line.command
    if command is None and "mcp" in options:
        command = SERVE
    if command is None or options.keys() & {"help", "version"}:
        return _show_information(app, line, options)
    reader = ArgumentReader(sys.stdin if terminal is Terminal else None)  # A test's arguments are all data.
    flags = {name: reader.value_of(app.fields.parameters[name], words) for name, words in line.values(SETTING).items()}
    runtime = Runtime(app, flags=flags, yes="yes" in options, debug="debug" in options, replaced=replaced)
    signature = app.signature(command)
    form = "table" if command is SERVE else _format(options)
    if notice := deprecation(command):
        print(f"Warning: {notice}", file=sys.stderr)
    given, names = reader.gather(signature, line.values(OWN), line.values(FIELD))
    given |= data
    context = terminal(runtime)
    exit_code = command.options.exit_code
    with ExitStack() as stack:
        show: Callable[[Result], None] = render.show_json
        if form == "table":
            show = partial(render.show, view=command.options.view, wrapped=signature.returns.wrapped)
        elif form != "json":
            from runa.cli.formats import RowWriter

            rows = stack.enter_context(closing(RowWriter(form, signature.returns, keep=exit_code is not None)))
            show = rows.write_result
            context._take_item = rows.write_item
        try:
            result = _call(context, command, given, options.get("remote"), for_programs=form != "table")
        except InvalidArguments as error:
            raise InvalidArguments(error.problems, names, _see_help(line.context)) from None
        try:
            show(result)
            return int(exit_code(result.value)) if exit_code else 0
        except BrokenPipeError:
            raise
        except Exception as error:
            raise runtime.failure(error) from None


def _format(options: dict[str, Any]) -> str:
    default = "json" if "json" in options else "table"
    form: str = options.get("format", default)
    if form not in FORMATS:
        raise invalid(f"--format: expected one of {', '.join(FORMATS)}")
    if "json" in options and form != "json":
        raise invalid(f"--json and --format {form} ask for different things. Leave one out.")
    return form


def _call(context: Terminal, command: Command, given: dict[str, Any], url: str | None, *, for_programs: bool) -> Result:
    runtime = context._runtime
    with ExitStack() as stack:
        if for_programs:
            stack.enter_context(stdout_to_stderr())
        stack.callback(runtime.close)
        stack.callback(context.clear)
        if url is None:
            url = os.environ.get(f"{runtime.app.prefix}_REMOTE")
        if url:
            sdk_models.build_at_first_use()
            from runa.cli.remote import call_remote

            return call_remote(runtime, url, command, given, context)
        runtime.prepare(command)
        inside_a_test = redirection.stdout.target.get()
        if not gc.isenabled() and not inside_a_test:  # `App.run` switched it off for the imports, which are now done.
            gc.freeze()
            gc.enable()
        call = partial(runtime.call, command, given, context)
        try:
            if command.options.timeout:
                return context.run_with_timeout(command.options.timeout, call)
            return call()
        except InternalError as error:
            if error.broken_pipe and not for_programs and _stdout_is_closed():
                raise BrokenPipeError from None
            raise
        except InvalidResult as error:
            if for_programs or error.written is None:
                raise
            # The work is done, and a person can read a result that would break a program.
            print(printable(f"Warning: {error.message}"), file=sys.stderr)
            return error.written


def _stdout_is_closed() -> bool:
    """Tells a reader that has gone from a broken connection of the command's own."""
    import select

    if not hasattr(select, "poll"):
        return not sys.stdout.isatty()
    poller = select.poll()
    poller.register(1, 0)
    return bool(poller.poll(0))


def _show_information(app: Definition, line: ParsedLine, options: dict[str, Any]) -> int:
    if "version" in options:
        print(f"{app.name} {app.version or '(no version)'}")
    elif options.keys() & {"install", "show"}:
        from typer import completion

        if "install" in options:
            callback = completion.install_callback
        else:
            callback = completion.show_callback
        callback(line.context, line.context.command.own[0], True)
    elif "help" in options:
        render.write(line.context.get_help())
    elif "json" in options or "format" in options:
        raise invalid("A command is missing.", _see_help(line.context))
    else:
        print(line.context.get_help(), file=sys.stderr)
        return 2
    return 0
