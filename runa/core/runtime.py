"""One run of an app, and the path that every call takes: authorise, validate, middleware, function, result."""

import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from runa.core.command import Command
from runa.core.context import Context, Question, declined
from runa.core.definition import Definition
from runa.core.errors import CommandError, DefinitionError, InternalError, InvalidArguments, invalid
from runa.core.extensions import Call
from runa.core.output import log
from runa.core.resources import Resources
from runa.core.results import Result
from runa.core.scopes import allows, insufficient
from runa.core.settings import Settings
from runa.core.signature import Signature
from runa.core.tokens import TokenStore

_SHORTEST_SECRET = 4  # Masking anything shorter would garble messages, and show what the secret is.


class Runtime:
    def __init__(
        self,
        app: Definition,
        *,
        flags: Mapping[str, Any] | None = None,
        yes: bool = False,
        debug: bool = False,
        replaced: Mapping[Any, Any] | None = None,
    ) -> None:
        self.app = app
        self.yes = yes
        self.debug = debug
        self.loop: Any = None
        """A server's event loop, on which async commands then run."""
        self.settings = Settings(app.fields, app.sources, flags or {})
        tokens = app.tokens if inspect.isroutine(app.tokens) or inspect.isclass(app.tokens) else self._tokens
        factories = {app.settings: self.settings.load, TokenStore: tokens, **app.resources}
        self.resources = Resources(factories, replaced or {})

    def _tokens(self) -> Any:
        from runa.core.token_file import TokenFile

        return TokenFile(self.app.name) if self.app.tokens is None else self.app.tokens

    def prepare(self, *commands: Command) -> None:
        """Raise what is wrong with the flags, the variables or these commands' types, before anything runs."""
        _ = self.settings.given
        for command in commands:
            self.app.check(command)

    def close(self) -> None:
        try:
            self.resources.close()
        except Exception as error:
            self.report("A resource failed to close", error)

    def call(self, command: Command, given: Mapping[str, Any], context: Context) -> Result:
        """Run a command on this thread. Whatever goes wrong is raised as a `CommandError` that holds no secret."""
        signature = self.app.signature(command)
        returns = signature.returns
        context._yes, context.origins = self.yes, self.settings.origins
        secrets: list[str] = []
        try:
            if not allows(context.scope, command.scope):
                raise insufficient(command.tool, context.scope, command.scope)
            call = Call(command.tool, command.scope, signature.validate(given, secrets), context)
            proceed = partial(self._invoke, signature, call)
            for middleware in () if command.built_in else reversed(self.app.middleware):
                proceed = partial(middleware, call, proceed)
            return returns.result(proceed())
        except BaseException as error:
            if isinstance(error, (KeyboardInterrupt, DefinitionError) if context.surface == "cli" else Question):
                raise
            failure = self.failure(error, secrets)
        # A clean exit is a success, unless a schema has promised a result.
        if failure.exit_code == 0 and failure.code == "exited" and not returns.typed:
            return Result("none")
        raise failure

    def _invoke(self, signature: Signature, call: Call) -> Any:
        if question := signature.command.options.confirm:
            call.context.confirm(question.format_map(call.arguments))
        value = signature.call(call.arguments, lambda kind: self.resources.get(kind, call.context))
        return self._wait(value, call.context) if inspect.isawaitable(value) else value

    def _wait(self, awaitable: Awaitable[Any], context: Context) -> Any:
        import asyncio

        async def run() -> Any:
            task: Any = asyncio.current_task()
            context._interrupt = partial(task.get_loop().call_soon_threadsafe, task.cancel)
            if context.cancelled:
                task.cancel()
            try:
                return await awaitable
            except SystemExit as error:  # It would stop the loop, and with it a server.
                raise _exited(error.code) from None
            except BaseExceptionGroup as group:  # A task group wraps even a single failure.
                raise group.exceptions[0] if len(group.exceptions) == 1 else group from None

        return asyncio.run_coroutine_threadsafe(run(), self.loop).result() if self.loop else asyncio.run(run())

    def inject(self, function: Callable[..., Any], context: Context, extra: Mapping[Any, Any] | None = None) -> Any:
        """Call one of the app's functions that is not a command."""
        context.origins = self.settings.origins
        return function(**self.resources.arguments(function, context, extra))

    def report(self, what: str, error: BaseException) -> None:
        """Log a failure that no caller is told about."""
        failure = self.failure(error)
        log(f"{what}: {failure.traceback if isinstance(failure, InternalError) else failure.message}")

    def failure(self, error: BaseException, secrets: list[str] | None = None) -> CommandError:
        redact = partial(_redacted, [*(secrets or ()), *self.settings.secrets])
        typer = sys.modules.get("typer")  # Authors who know Typer raise these.
        if typer and isinstance(error, typer.Exit):
            error = _exited(error.exit_code)
        elif typer and isinstance(error, typer.Abort):
            error = declined()
        elif typer and isinstance(error, typer.BadParameter):
            error = invalid(error.format_message())
        elif isinstance(error, SystemExit):
            error = _exited(error.code)
        if not isinstance(error, CommandError):
            return InternalError(error, redact)
        error.message, error.hint = redact(str(error.message)), error.hint and redact(error.hint)
        for problem in error.problems if isinstance(error, InvalidArguments) else ():
            problem.text = redact(problem.text)
        return error


def _exited(status: object) -> CommandError:
    if isinstance(status, int | None):
        return CommandError(f"The command exited with status {status or 0}.", code="exited", exit_code=status or 0)
    return CommandError(str(status))


def _redacted(secrets: list[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***").replace(repr(secret)[1:-1], "***")
    return text
