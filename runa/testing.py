"""Call an app's commands from its tests, through any surface or as a command line, in the test's own process."""

import io
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from subprocess import CompletedProcess
from tempfile import TemporaryFile
from types import SimpleNamespace
from typing import Any, NamedTuple

from runa.app import App
from runa.cli import render
from runa.cli.main import main
from runa.cli.options import repeats, takes_files
from runa.cli.terminal import Terminal
from runa.core import redirection
from runa.core.command import Command
from runa.core.context import Question, Surface, confirmation_required, declined
from runa.core.errors import CommandError, Problem, suggestion
from runa.core.forms import invalid_answer
from runa.core.parameters import Parameter
from runa.core.results import Result
from runa.core.runtime import Runtime
from runa.core.scopes import Scope
from runa.core.tokens import Token, TokenStore
from runa.core.writing import as_argument

__all__ = ["Outcome", "call", "run"]


class _Fields(NamedTuple):
    """The members of an `Outcome` as a tuple."""

    data: Any = None
    printed: str = ""
    code: str | None = None
    message: str | None = None
    hint: str | None = None


class Outcome(_Fields):
    """What a call gave. `data` is what `--json` prints, and `code` is None unless the call failed."""

    exit_code = 0
    """The status with which the command line exits. It is no member of the tuple."""

    @property
    def ok(self) -> bool:
        return self.code is None


def call(
    app: App,
    name: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    surface: Surface = "cli",
    scope: Scope = "admin",
    confirm: bool | None = None,
    answers: Sequence[Mapping[str, Any]] = (),
    resources: Mapping[Any, Any] | None = None,
) -> Outcome:
    """Call one command as a real caller would, with resources that are opened and closed for this call.

    Args:
        app: The app.
        name: The command's name, or its tool's.
        arguments: JSON data, or values such as models, dates and enums, by parameter.
        surface: "cli" parses a command line, "stdio" speaks MCP, and "http" passes the HTTP server's checks too.
        scope: Over HTTP, the scope of the caller's token, whose name is "test".
        confirm: How the person answers a confirmation. With None there is nobody to ask.
        answers: What the person enters in each form of `ctx.ask`, in order.
        resources: Values to inject in place of the app's own, by type. The settings' class can be one.
    """
    tools = {command.tool: command for command in app.commands.values()}
    tool = name.replace("-", "_").replace(" ", "_")
    if tool not in tools:
        raise LookupError(f"{app.name} has no command {name!r}; {suggestion(name, app.commands)}")
    app._definition.check(tools[tool])
    arguments = {name: as_argument(value) for name, value in (arguments or {}).items()}
    terminal = partial(_Person, confirm, iter(answers))
    if surface == "cli":
        return _on_command_line(app, tools[tool], arguments, dict(resources or {}), terminal)
    token = Token("test", scope, Token.digest_of("test"), datetime.now(UTC))
    runtime = Runtime(
        app._definition, replaced={TokenStore: SimpleNamespace(find=lambda _: token), **(resources or {})}
    )
    printed = io.StringIO()
    try:
        result = _over_mcp(runtime, surface, tools[tool], arguments, terminal(runtime), printed)
    except CommandError as error:
        return _outcome(error.exit_code, None, printed.getvalue(), error.code, error.message, error.hint)
    exit_code = tools[tool].options.exit_code
    status = int(exit_code(result.value)) if exit_code else 0
    return _outcome(status, json.loads(render.as_json(result)), printed.getvalue())


def _outcome(exit_code: int, *members: Any, **named: Any) -> Outcome:
    outcome = Outcome(*members, **named)
    outcome.exit_code = exit_code
    return outcome


class _Person(Terminal):
    """A terminal at which the test answers."""

    def __init__(self, agrees: bool | None, answers: Iterator[Mapping[str, Any]], runtime: Runtime) -> None:
        super().__init__(runtime)
        self._agrees = agrees
        self._answers = answers

    def _ask(self, question: Question) -> Any:
        if question.form:
            if (values := next(self._answers, None)) is None:
                raise confirmation_required(question, "Pass answers=[{...}].")
            try:
                return question.form.read(values)
            except Problem as problem:
                raise invalid_answer(problem) from None
        if not self._agrees:
            if self._agrees is None:
                raise confirmation_required(question, "Pass confirm=True.")
            raise declined()
        return None


def run(
    app: App, line: str | Sequence[str], *, stdin: str | bytes = "", resources: Mapping[Any, Any] | None = None
) -> CompletedProcess[str]:
    """Run a command line as a shell with no terminal would, and give its `returncode`, `stdout` and `stderr`.

    Args:
        app: The app.
        line: The words after the program's name: a list, or one text that is split as a shell splits it.
        stdin: What is piped in.
        resources: As for `call`.
    """
    if isinstance(line, str):
        words = shlex.split(line)
    else:
        words = [os.fspath(word) for word in line]
    return _captured(partial(app._line, words, dict(resources or {})), [app.name, *words], stdin)


def _captured(program: Callable[[], object], words: list[str], stdin: str | bytes = "") -> CompletedProcess[str]:
    """Run a program with files as its standard streams. Other threads keep theirs."""
    with ExitStack() as stack:
        streams: list[Any] = []
        for redirector in (redirection.stdin, redirection.stdout, redirection.stderr):
            streams.append(stack.enter_context(TemporaryFile("w+", encoding="utf-8", errors="backslashreplace")))
            stack.enter_context(redirector.to(streams[-1]))
        streams[0].buffer.write(stdin.encode() if isinstance(stdin, str) else stdin)
        streams[0].seek(0)
        try:
            status = program()
        except SystemExit as error:
            status = error.code or 0
        if not isinstance(status, int):
            print(status, file=streams[2])
            status = 1
        return CompletedProcess(words, status, _written(streams[1]), _written(streams[2]))


def _written(stream: Any) -> str:
    stream.seek(0)
    data: bytes = stream.buffer.read()
    return data.decode(errors="surrogateescape").replace(os.linesep, "\n")


def _on_command_line(
    app: App, command: Command, arguments: Mapping[str, Any], resources: dict[Any, Any], terminal: Any
) -> Outcome:
    parameters = app._definition.signature(command).parameters
    data = _without_words(parameters, arguments)
    spelled = {name: value for name, value in arguments.items() if name not in data}
    words = ["--remote=", "--json", *command.name.split(), *_words(parameters, spelled)]
    done = _captured(partial(main, app._definition, words, resources, terminal, data), words)
    if done.stdout:
        return _outcome(done.returncode, json.loads(done.stdout), done.stderr)
    printed, start, rest = done.stderr.rpartition('{"error": {"code"')
    return _outcome(done.returncode, None, printed, **json.loads(start + rest)["error"])


def _without_words(parameters: Mapping[str, Parameter], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that no word spells, such as None or a file's content, and the positional ones after them."""
    data = {}
    follows = False
    for name, parameter in parameters.items():
        if name not in arguments:
            follows = follows or parameter.positional
            continue
        value = arguments[name]
        is_content = takes_files(parameter) and not isinstance(value, str)
        if is_content or value in (None, [], [""]) or (follows and parameter.positional):
            data[name] = value
            follows = follows or parameter.positional
    return data


def _words(parameters: Mapping[str, Parameter], arguments: Mapping[str, Any]) -> Iterator[str]:
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        parameter = parameters.get(name)
        if parameter is None:
            yield f"--{name}"
        elif not parameter.positional and parameter.kinds == {"boolean"} and isinstance(value, bool):
            yield parameter.flag if value else parameter.opposite
        elif not parameter.positional:
            for word in _spelled(parameter, value, many=repeats(parameter)):
                yield f"{parameter.flag}={word}"
    yield "--"
    positional = [each for each in parameters.values() if each.positional]
    for parameter in positional:
        if parameter.name not in given:
            return  # A later one would take its place.
        last_list = parameter is next(filter(repeats, reversed(positional)), None)
        yield from _spelled(parameter, given[parameter.name], many=last_list)


def _spelled(parameter: Parameter, value: Any, *, many: bool) -> Sequence[str]:
    items = value if many and isinstance(value, list | tuple) else [value]
    words = [item if isinstance(item, str) else json.dumps(item) for item in items]
    if parameter.param.file:  # There a leading `@` is written twice.
        return [re.sub("^@", "@@", word) for word in words]
    return words


def _over_mcp(
    runtime: Runtime, surface: Surface, command: Command, arguments: Mapping[str, Any], person: Terminal, output: Any
) -> Result:
    from anyio.from_thread import start_blocking_portal

    from runa.cli.exchange import exchange

    if not command.mcp:
        raise CommandError(f"{command.name} is for people only, and is no tool.", code="not_found")
    lifespan, connect = _in_memory_server(runtime, surface)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(lifespan):
        try:
            return exchange(portal, connect, runtime.app.signature(command), arguments, person, output)
        except CommandError as error:
            failure = error  # Raised through the lifespan, it would come out inside an exception group.
    raise failure


def _in_memory_server(runtime: Runtime, surface: Surface) -> tuple[Any, Callable[[], Any]]:
    """The server's lifespan, and a function that connects to it."""
    import httpx2

    from runa.cli.remote import over_http
    from runa.http.asgi import HttpApp
    from runa.mcp.builder import build_server

    if surface == "http":
        http = HttpApp(runtime)
        url = httpx2.URL("http://localhost/mcp")
        return http.lifespan(), partial(over_http, url, "test", httpx2.ASGITransport(http))
    server = build_server(runtime)
    return server.running(), lambda: server.low_level
