"""The context of a call over MCP: progress and log notifications, and questions for the person."""

import asyncio
import inspect
import math
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import fastmcp
import fastmcp.server.context

from runa.core.context import LOG_LEVELS, Context, LogLevel, Question, Surface
from runa.core.output import escape_surrogates
from runa.core.scopes import Caller
from runa.core.wire import COMMAND_LINE, OUTCOME
from runa.mcp.questions import Dialogue, asks_by_retry

_BURST = 100
_INTERVAL = 0.05
_MAX_WAITING = 10_000


class McpContext(Context):
    """One run of a command for an MCP request. Its methods may be called from any thread."""

    def __init__(
        self, surface: Surface, caller: Caller, request: fastmcp.Context, dialogue: Dialogue, level: LogLevel | None
    ) -> None:
        super().__init__(surface)
        self._identify(caller)
        self.confirmed = bool(dialogue.answers)
        meta = request.request_context.meta if request.request_context else None
        self._from_command_line = bool(meta and meta.get(COMMAND_LINE))
        self._sends_files_as_text = bool(meta and OUTCOME in meta and COMMAND_LINE not in meta)  # 0.1's `--remote`
        self._request = request
        self._session = request.session if request.request_context else None
        self._dialogue = dialogue
        self._asked = 0
        self._level = level
        self._loop = asyncio.get_running_loop()
        self._reports = 0
        self._done = -math.inf
        self._reported = 0.0
        self._lock = threading.Lock()
        self._waiting: deque[Callable[[], Awaitable[None]]] = deque()
        self._sending: Future[None] | None = None

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        # The protocol wants progress to grow, and a tight loop must not flood the client.
        now = time.monotonic()
        too_soon = self._reports >= _BURST and now - self._reported < _INTERVAL and done != total
        if done > self._done and not too_soon:
            self._reports += 1
            self._done = done
            self._reported = now
            self._notify(partial(self._request.report_progress, done, total, message and escape_surrogates(message)))

    def _log(self, text: str, level: LogLevel) -> None:
        if self._session is None:
            return
        # In 2026-07-28 a request names its level, and the SDK applies it.
        least: LogLevel | None = "debug"
        if not asks_by_retry(self._request):
            least = _level_of(self._session) or self._level
        if least and LOG_LEVELS.index(level) >= LOG_LEVELS.index(least):
            # Logging is deprecated since 2026-07-28, but still served. The SDK's warning would reach the app's stderr.
            send = partial(inspect.unwrap(type(self._session).send_log_message), self._session)
            self._notify(partial(send, level, escape_surrogates(text), related_request_id=self._request.request_id))

    def _ask(self, question: Question) -> Any:
        self._asked += 1
        return self._dialogue.answer(self._asked - 1, question)

    def _notify(self, send: Callable[[], Awaitable[None]]) -> None:
        """Notifications go out in order, and the command never waits for them."""
        with self._lock:
            if not self.cancelled and len(self._waiting) < _MAX_WAITING:
                self._waiting.append(send)
                self._sending = self._sending or asyncio.run_coroutine_threadsafe(self._send_all(), self._loop)

    async def _send_all(self) -> None:
        while True:
            with self._lock:
                if self.cancelled or not self._waiting:
                    self._sending = None
                    return
                send = self._waiting.popleft()
            with suppress(Exception):  # The client has gone, or the value is none that JSON can carry.
                await send()

    async def flush(self) -> None:
        """A notification must not arrive after the result."""
        if sending := self._sending:
            await asyncio.wait([asyncio.wrap_future(sending)])


def _level_of(session: Any) -> LogLevel | None:
    """What the client has asked for, which only FastMCP knows if this app is mounted. The hook is private."""
    hook = getattr(fastmcp.server.context, "_get_client_log_level", None)
    return hook(session) if hook else None
