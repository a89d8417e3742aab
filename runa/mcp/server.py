"""An app as a FastMCP server."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from secrets import token_hex
from typing import Any

import fastmcp
import mcp_types
from fastmcp.tools import Tool
from mcp import MCPError
from mcp.server.lowlevel.server import NotificationOptions
from mcp.server.request_state import RequestStateSecurity

from runa.core.command import Command
from runa.core.context import Question, Surface
from runa.core.describe import tool
from runa.core.errors import CommandError, InternalError, invalid, suggestion, timed_out
from runa.core.output import log
from runa.core.results import OUTCOME, Result
from runa.core.runtime import Runtime
from runa.core.scopes import allows
from runa.core.tokens import Token
from runa.mcp import background, prints
from runa.mcp.context import ANSWER_SECONDS, McpContext, agreed_so_far, ask
from runa.mcp.replies import reply
from runa.mcp.workers import Busy, Workers

TOKEN = "runa.token"
"""Where the HTTP gate puts the caller's token, in the request's ASGI scope."""

Observer = Callable[[Command, Token], AbstractContextManager[list[str]]]


class _Listed(Tool):
    """A tool only to be listed. `Server.call_tool` does the calling."""

    entry: Any

    def to_mcp_tool(self, **overrides: Any) -> Any:
        return self.entry


class Server(fastmcp.FastMCP[None]):
    def __init__(self, runtime: Runtime, surface: Surface, observer: Observer | None = None) -> None:
        app = runtime.app
        runtime.prepare(*app.commands.values())
        self.runtime = runtime
        self.commands = {command.tool: command for command in app.commands.values() if command.mcp}
        self._surface = surface
        self._observer = observer
        self._workers = Workers(app.max_calls)
        self._limits: set[asyncio.Timeout] = set()
        self._stopping = False
        entries = [mcp_types.Tool.model_validate(tool(app, command)) for command in self.commands.values()]
        self._listed = [_Listed(name=each.name, parameters=each.input_schema, entry=each) for each in entries]
        super().__init__(
            app.mcp_name,
            app.instructions,
            version=app.mcp_version,
            description=app.description,
            lifespan=Server._running,
            dereference_schemas=False,
            request_state_security=self._state_security(),
        )
        # The tools never change, so no client should hold a stream open to hear of it.
        self._mcp_server.notification_options = NotificationOptions()
        del self._mcp_server._request_handlers["subscriptions/listen"]

    def _warm_request_imports(self) -> None:
        """FastMCP would load its store of session state here. runa has no such state, and starts a fifth sooner."""

    def _state_security(self) -> RequestStateSecurity:
        variable = f"{self.runtime.app.prefix}_STATE_KEY"
        key = os.environ.get(variable) or token_hex(32)
        if len(key) < 32:
            raise invalid(f"{variable}: expected at least 32 characters", "Make one with `openssl rand -hex 32`.")
        return RequestStateSecurity(keys=[key], ttl=ANSWER_SECONDS, bind_principal=_principal)

    @asynccontextmanager
    async def _running(self: Any) -> AsyncIterator[None]:
        own_loop, self._stopping = self.runtime.loop, False
        self.runtime.loop = own_loop or asyncio.get_running_loop()  # A mounted app's commands share the host's.
        try:
            with prints.routed(), background.running(self.runtime, self._surface):
                try:
                    yield
                finally:
                    self.abandon()
                    await self._settle()
        finally:
            self.runtime.loop = own_loop
            self.runtime.close()

    def abandon(self) -> None:
        """Give up on the running calls, and tell their callers."""
        self._stopping = True
        for limit in self._limits:
            if not limit.expired():
                limit.reschedule(0)

    async def _settle(self) -> None:
        """A moment for cancelled work to tidy up, before its resources close."""
        for _ in range(25):
            if self._workers.running:
                await asyncio.sleep(0.02)

    def _token(self, request: fastmcp.Context) -> Token | None:
        context: Any = request.request_context
        token: Token | None = context.request.scope[TOKEN] if self._surface == "http" else None
        return token

    async def list_tools(self, *, run_middleware: bool = True) -> Sequence[Tool]:
        request = fastmcp.Context(self)
        token = self._token(request) if request.request_context else None
        return [each for each in self._listed if not token or allows(token.scope, self.commands[each.name].scope)]

    async def call_tool(self, name: str, arguments: dict[str, Any] | None = None, **_: Any) -> Any:
        request = fastmcp.Context(self)
        token = self._token(request)
        if (command := self.commands.get(name)) is None:
            advice = suggestion(name, [each.name for each in await self.list_tools()])
            raise MCPError(mcp_types.INVALID_PARAMS, f"Unknown tool: {name[:80]!r}; {advice}")
        printed = prints.Printed()
        with self._observer(command, token) if self._observer and token else nullcontext([]) as noted:
            try:
                outcome = await self._confirmed(command, arguments or {}, request, token, printed)
            except CommandError as error:
                outcome = self.disclosed(command.tool, error)
            noted.append(
                outcome.code
                if isinstance(outcome, CommandError)
                else "ok"
                if isinstance(outcome, Result)
                else "input_required"
            )
        if isinstance(outcome, mcp_types.InputRequiredResult):
            return outcome
        context: Any = request.request_context
        return reply(outcome, printed.take(), detailed=OUTCOME in (context.meta or ()))

    async def _confirmed(
        self, command: Command, arguments: Any, request: fastmcp.Context, token: Token | None, printed: prints.Printed
    ) -> Any:
        agreed = agreed_so_far(request)
        while True:
            printed.data.clear()
            try:
                return await self._attempt(
                    command, arguments, McpContext(self._surface, token, request, agreed), printed
                )
            except Question as question:
                if pending := await ask(question, request, agreed):
                    return pending

    async def _attempt(self, command: Command, arguments: Any, context: McpContext, printed: prints.Printed) -> Result:
        def work() -> Result:
            prints.printed.set(printed)
            return self.runtime.call(command, arguments, context)

        limit = asyncio.timeout(command.options.timeout)
        try:
            async with limit:
                self._limits.add(limit)
                return await self._workers.run(work)
        except Busy:
            message = f"The server is running its limit of {self.runtime.app.max_calls} calls. This one did not start."
            raise CommandError(message, code="busy", hint="Try again shortly.") from None
        except TimeoutError:
            context._cancel()
            raise timed_out(None if self._stopping else command.options.timeout) from None
        except asyncio.CancelledError:
            context._cancel()
            raise
        finally:
            self._limits.discard(limit)
            if not context.cancelled:
                await context.flush()

    def disclosed(self, name: str, error: CommandError) -> CommandError:
        """The error as this surface's callers may see it."""
        if not isinstance(error, InternalError):
            return error
        if self._surface == "stdio":
            log(f"{name}: {error.traceback}")
            return CommandError(error.traceback, code=error.code) if self.runtime.debug else error
        incident = token_hex(6)
        log(f"{name}: error id {incident}: {error.traceback}")
        hint = "The server's log has the details under this id."
        return CommandError(f"The command failed unexpectedly (error id {incident}).", code=error.code, hint=hint)


def _principal(context: Any) -> str | None:
    """An answer holds only for the token that was asked."""
    return context.request.scope[TOKEN].digest if context.request else None
