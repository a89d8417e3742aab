"""One run of an app, and the path that every call takes: authorise, validate, middleware, function, result."""

import inspect
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from runa.core.command import Command
from runa.core.content import content_of
from runa.core.context import Context, Question, declined
from runa.core.definition import Definition
from runa.core.dependencies import Dependencies
from runa.core.errors import CommandError, DefinitionError, InternalError, InvalidArguments, invalid
from runa.core.extensions import Call, Middleware
from runa.core.generators import collect, collect_async, exhaust_nested
from runa.core.results import InvalidResult, Result
from runa.core.settings import Settings
from runa.core.signature import Signature
from runa.core.tokens import TokenStore

if TYPE_CHECKING:
    from runa.core.loop import CommandLoop
    from runa.core.roots import Roots


class Runtime:
    """One run of an app: its settings, its open dependencies, and the call path that every surface uses."""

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
        self.settings = Settings(app.fields, app.sources, flags or {})
        is_factory = inspect.isroutine(app.tokens) or inspect.isclass(app.tokens)
        tokens: Any = app.tokens if is_factory else self._tokens
        factories = {app.settings: self.settings.load, TokenStore: tokens, **app.resources}
        self.dependencies = Dependencies(factories, replaced or {}, self.loop)
        self._middleware = [(each, _is_async(each)) for each in reversed(app.middleware)]
        self._loop: CommandLoop | None = None
        self._lock = threading.Lock()

    def loop(self) -> "CommandLoop":
        from runa.core.loop import CommandLoop  # A sync command never pays for importing asyncio.

        with self._lock:
            self._loop = self._loop or CommandLoop()
            return self._loop

    @cached_property
    def roots(self) -> "Roots":
        """The app's folders for callers over HTTP. A server that is given others sets this."""
        from runa.core.roots import Roots

        folders = self.app.roots
        if callable(folders):
            return Roots(self.inject(folders, Context("http")))
        return Roots(folders)

    def _tokens(self) -> Any:
        from runa.core.token_file import TokenFile

        if self.app.tokens is None:
            return TokenFile(self.app.name)
        return self.app.tokens

    def prepare(self, *commands: Command) -> None:
        """Raise what is wrong with the flags, the variables or these commands' types, before anything runs."""
        _ = self.settings.given
        for command in commands:
            self.app.check(command)

    def close(self) -> None:
        try:
            self.dependencies.close()
        except Exception as error:
            self.report("A resource failed to close", error)
        if self._loop:
            self._loop.close()

    def call(self, command: Command, given: Mapping[str, Any], context: Context) -> Result:
        """Run a command on this thread. Whatever goes wrong is raised as a `CommandError` that holds no secret."""
        signature = self.app.signature(command)
        returns = signature.returns
        context.assume_yes = self.yes
        context.origins = self.settings.origins
        secrets: list[str] = []
        context._redact = partial(self._redacted, secrets)
        try:
            if refusal := context._identity.refusal(command.tool, command.scope, command.options.requires):
                raise refusal
            context._roots = self.roots if context.surface == "http" else None
            empty_omits = command.scope == "read" and not context._from_command_line
            arguments = signature.validate(given, secrets, empty_omits=empty_omits, roots=context._roots)
            call = Call(command.tool, command.scope, arguments, context)
            middlewares = [] if command.built_in else self._middleware
            proceed: Callable[[], Any] = partial(self._invoke, signature, call, is_last=not middlewares)
            for middleware, is_async in middlewares:
                if is_async:
                    proceed = partial(self._around, middleware, call, proceed)
                else:
                    proceed = partial(middleware, call, proceed)
            value = proceed()
            if isinstance(value, Result):
                return value
            return _result(signature, value)
        except BaseException as error:
            if _is_for_the_surface(error, context):
                raise
            if _is_clean_exit(error) and not returns.typed:  # A success, unless a schema has promised a result.
                return Result("none")
            failure = self.failure(error, secrets)
        raise failure

    def _around(self, middleware: Middleware, call: Call, proceed: Callable[[], Any]) -> Any:
        return self.loop().around(partial(middleware, call), proceed, call.context)

    def _invoke(self, signature: Signature, call: Call, *, is_last: bool) -> Any:
        """The function's value. With `is_last` no middleware waits for that, so it may be the `Result` already."""
        context = call.context
        if question := signature.command.options.confirm:
            context.confirm(question.format_map(call.arguments))
        with self._dependencies(context, exit_succeeds=not signature.returns.typed) as dependencies:
            value = self._run(signature, call, dependencies)
            if dependencies is self.dependencies or not dependencies.opened:
                return value
            try:  # Before a transaction commits.
                whole = value if is_last else exhaust_nested(value)
                result = _result(signature, whole)
            except InvalidResult as error:
                error.written = None  # The work is undone, so nobody may be shown its result.
                raise
            return result if is_last else value

    def _run(self, signature: Signature, call: Call, dependencies: Dependencies) -> Any:
        context = call.context
        value = signature.call(call.arguments, partial(dependencies.get, context=context))
        if inspect.isawaitable(value):
            value = self._wait(value, signature, dependencies, context)
        if isinstance(value, AsyncIterator):
            return self._wait(collect_async(value, context), signature, dependencies, context)
        if isinstance(value, Iterator):
            return collect(value, context)
        return signature.returns.from_foreign(value)

    def _wait(self, awaitable: Any, signature: Signature, dependencies: Dependencies, context: Context) -> Any:
        """Async code runs on the shared loop, unless it has a SQLite connection that keeps to this thread."""
        from runa.core.thread_affinity import refuse_this_thread, sqlite_connections

        loop = self.loop()
        if dependencies is not self.dependencies and not any(map(dependencies.needs_loop, signature.injected.values())):
            connections = sqlite_connections(dependencies.opened)
            if connections and loop.wait(refuse_this_thread(connections), Context(context.surface)):
                return loop.wait_here(awaitable, context)
        return loop.wait(awaitable, context)

    @contextmanager
    def _dependencies(self, context: Context, *, exit_succeeds: bool = False) -> Iterator[Dependencies]:
        """The process's dependencies and one call's own. Those are closed with the call's failure, if it has one."""
        if not self.app.per_call:
            yield self.dependencies
            return
        own = self.dependencies.for_call(self.app.per_call)
        try:
            yield own
            if context.cancelled:  # A command that notices may return early, and half of its work must not commit.
                raise CommandError("The call was cancelled.", code="cancelled")
        except BaseException as error:
            if exit_succeeds and _is_clean_exit(error):
                own.close()
            else:
                own.close(error)
            raise
        own.close()

    def inject(
        self,
        function: Callable[..., Any],
        context: Context,
        extra: Mapping[Any, Any] | None = None,
        *,
        may_defer: bool = False,
    ) -> Any:
        """Call one of the app's functions that is not a command, and run it to its end.

        With `may_defer`, a coroutine that can use no async or per-call dependency is left for the caller to await.
        """
        context.origins = self.settings.origins
        with self._dependencies(context) as dependencies:
            value = function(**dependencies.arguments(function, context, extra))
            if inspect.isgenerator(value):
                return list(value)
            deferred = may_defer and not (self.app.per_call or self.dependencies.bound_to_loop)
            if inspect.isawaitable(value) and not deferred:
                return self.loop().wait(value, context)
            return value

    def report(self, what: str, error: BaseException) -> None:
        """Log a failure that no caller is told about."""
        from runa.core.log import log_failure

        log_failure(what, self.failure(error))

    def failure(self, error: BaseException, secrets: list[str] | None = None) -> CommandError:
        """Any exception as a `CommandError`, with the secrets masked."""
        redact = partial(self._redacted, secrets or [])
        error = _as_command_error(error)
        if not isinstance(error, CommandError):
            from runa.core.redaction import without_url_secrets

            return InternalError(error, lambda text: without_url_secrets(redact(text)))
        error.message = redact(str(error.message))
        error.hint = error.hint and redact(error.hint)
        if isinstance(error, InvalidArguments):
            for problem in error.problems:
                problem.text = redact(problem.text)
        return error

    def _redacted(self, secrets: list[str], text: str) -> str:
        if not (secrets or self.settings.secrets):
            return text
        from runa.core.redaction import redacted

        return redacted([*secrets, *self.settings.secrets], text)


def _result(signature: Signature, value: Any) -> Result:
    if signature.command.kind == "tool":
        return signature.returns.result(value)
    return content_of(signature.command, signature.returns, value)


def _is_for_the_surface(error: BaseException, context: Context) -> bool:
    """Whether it is no failure of the call, and the surface deals with it."""
    if context.surface == "cli":
        return isinstance(error, KeyboardInterrupt | DefinitionError)
    return isinstance(error, Question)


def _is_async(function: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function), type(function).__call__)))


def _as_command_error(error: BaseException) -> BaseException:
    """The expected failures that authors know from Typer and FastMCP, as runa's own."""
    for library in ("typer", "click.exceptions"):  # Typer has its own copy of Click's classes.
        if module := sys.modules.get(library):
            if isinstance(error, module.Exit):
                return _exited(error.exit_code)
            if isinstance(error, module.Abort):
                return declined()
            if isinstance(error, module.BadParameter):
                return invalid(error.format_message())
    fastmcp = sys.modules.get("fastmcp.exceptions")
    if fastmcp and isinstance(error, fastmcp.ToolError | fastmcp.ResourceError | fastmcp.PromptError):
        return CommandError(str(error))
    if isinstance(error, SystemExit):
        return _exited(error.code)
    return error


def _is_clean_exit(error: BaseException) -> bool:
    error = _as_command_error(error)
    return isinstance(error, CommandError) and (error.code, error.exit_code) == ("exited", 0)


def _exited(status: object) -> CommandError:
    if isinstance(status, int | None):
        return CommandError(f"The command exited with status {status or 0}.", code="exited", exit_code=status or 0)
    return CommandError(str(status))
