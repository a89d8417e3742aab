"""Run a command for an MCP request: on a thread, within its time limit, again after each question, and on record."""

import asyncio
import os
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import fastmcp
from fastmcp.server.dependencies import get_context
from mcp_types import InputRequiredResult

from runa.core.command import Command
from runa.core.context import LogLevel, Question, Surface
from runa.core.errors import CommandError, InternalError, PrivateError, timed_out
from runa.core.log import log, log_call
from runa.core.results import Result
from runa.core.runtime import Runtime
from runa.core.schemas import is_file
from runa.core.scopes import ANONYMOUS, LOCAL, Caller
from runa.mcp import prints
from runa.mcp.auth import current_caller
from runa.mcp.call_context import McpContext
from runa.mcp.questions import Dialogue
from runa.mcp.workers import Busy, Workers


class Observer(Protocol):
    """Something that counts calls."""

    def started(self) -> None: ...

    def finished(self, name: str, outcome: str, seconds: float) -> None: ...


class Outcome(NamedTuple):
    """How a call ended, as its caller may see it. `crash` is the unexpected error behind a masked one."""

    value: Result | CommandError | InputRequiredResult
    printed: str
    request: fastmcp.Context
    crash: InternalError | None = None


class Executor:
    """The calls of one server."""

    def __init__(self, runtime: Runtime, observer: Observer | None = None) -> None:
        self.runtime = runtime
        self.started = self.stopping = False
        self.over_http = False
        self.workers = Workers(runtime.app.max_calls)
        self.log_levels: dict[str | None, LogLevel] = {}
        """What each caller has asked for with `logging/setLevel`. Over HTTP there is no session to keep it."""
        self._observer = observer
        self._limits: set[asyncio.Timeout] = set()

    async def run(self, command: Command, arguments: Mapping[str, Any]) -> Outcome:
        request = get_context()
        caller = current_caller()
        printed = prints.Printed()
        if self.over_http and caller is LOCAL and request.is_background_task:  # Its record of the caller is lost.
            caller = ANONYMOUS
        surface: Surface = "stdio" if caller is LOCAL else "http"
        began = time.perf_counter()
        code = "cancelled"
        crash = None
        if self._observer:
            self._observer.started()
        try:
            value: Any = await self._run_with_questions(command, arguments, surface, caller, request, printed)
            code = "ok" if isinstance(value, Result) else "input_required"
        except InternalError as error:
            value = self._error_for_caller(error, surface)
            code = error.code
            crash = error
        except PrivateError as error:
            value = _log_and_mask(error, command) if surface == "http" else error
            code = error.code
        except CommandError as error:
            value = error
            code = error.code
        finally:
            seconds = time.perf_counter() - began
            if self._observer:
                self._observer.finished(command.tool, code, seconds)
            log_call(surface, caller.name, command.tool, code, seconds, crash)
        return Outcome(value, printed.take(), request, crash)

    def cancel_calls(self) -> None:
        """Give up on the running calls, and tell their callers."""
        self.stopping = True
        for limit in self._limits:
            if not limit.expired():
                limit.reschedule(0)

    async def wait_for_workers(self) -> None:
        """Give cancelled work a moment to tidy up, before its dependencies close."""
        for _ in range(25):
            if self.workers.running:
                await asyncio.sleep(0.02)

    async def _run_with_questions(
        self,
        command: Command,
        arguments: Mapping[str, Any],
        surface: Surface,
        caller: Caller,
        request: fastmcp.Context,
        printed: prints.Printed,
    ) -> Result | InputRequiredResult:
        dialogue = Dialogue(request, f"{self.runtime.app.name} {command.name}")
        while True:
            printed.data.clear()
            context = McpContext(surface, caller, request, dialogue, self.log_levels.get(caller.name))
            if context._sends_files_as_text and self.runtime.app.signature(command).parameters_with(is_file):
                message = "This client is too old to send a file: its text would be read as base64."
                raise CommandError(message, code="version_mismatch", hint="Upgrade it.")
            try:
                return await self._attempt(command, arguments, context, printed)
            except Question as question:
                if pending := await dialogue.ask(question):
                    return pending

    async def _attempt(
        self, command: Command, arguments: Mapping[str, Any], context: McpContext, printed: prints.Printed
    ) -> Result:
        def work() -> Result:
            with prints.capture_stdout(printed):
                return self.runtime.call(command, arguments, context)

        limit = asyncio.timeout(command.options.timeout)
        try:
            async with limit:
                self._limits.add(limit)
                return await self.workers.run(work)
        except Busy as busy:
            raise CommandError(f"{busy} This one did not start.", code="busy", hint="Try again shortly.") from None
        except TimeoutError:
            context._cancel()
            raise timed_out(None if self.stopping else command.options.timeout) from None
        except asyncio.CancelledError:
            context._cancel()
            raise
        finally:
            self._limits.discard(limit)
            if not context.cancelled:
                await context.flush()

    def _error_for_caller(self, error: InternalError, surface: Surface) -> CommandError:
        if surface == "http":
            return error.masked()
        if self.runtime.debug:
            return CommandError(error.traceback, code=error.code)
        return error


def _log_and_mask(error: PrivateError, command: Command) -> CommandError:
    error_id = os.urandom(6).hex()
    log(f"{command.tool}: error id {error_id}: {error.message}", "warning")
    return error.masked(error_id)
