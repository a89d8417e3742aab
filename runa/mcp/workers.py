"""Threads for sync work. Unlike the standard pools', one that is stuck can be left behind, and holds up no exit."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from runa.core.loop import for_future

T = TypeVar("T")
_IDLE_SECONDS = 3


class Busy(Exception):
    """The work did not start. The message says why."""


class Workers:
    """A pool of up to `limit` threads, which start when they are needed and end when they are idle."""

    def __init__(self, limit: int) -> None:
        self.running = 0
        self._limit = limit
        self._lock = threading.Lock()
        self._idle: list[SimpleQueue[Any]] = []

    def run(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        """Start the work at once. It counts against the limit until it ends, even if nobody waits for it."""
        future = asyncio.get_running_loop().create_future()
        with self._lock:
            if self.running >= self._limit:
                raise Busy(f"The server is running its limit of {self._limit} calls.")
            self.running += 1
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = SimpleQueue()
            try:
                threading.Thread(target=self._serve, args=(inbox,), name="runa worker", daemon=True).start()
            except (RuntimeError, MemoryError):
                with self._lock:
                    self.running -= 1
                raise Busy("The system gives the server no more threads just now.") from None
        inbox.put((contextvars.copy_context(), work, future))
        return future

    def _serve(self, inbox: SimpleQueue[Any]) -> None:
        while True:
            try:
                self._do(inbox, *inbox.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._lock:
                    if inbox in self._idle:  # If not, work is on its way.
                        self._idle.remove(inbox)
                        return

    def _do(self, inbox: SimpleQueue[Any], context: contextvars.Context, work: Any, future: Any) -> None:
        try:
            settle = future.set_result
            outcome = context.run(work)
        except BaseException as error:
            settle = future.set_exception
            outcome = for_future(error)
        with self._lock:
            self.running -= 1
            self._idle.append(inbox)
        with suppress(RuntimeError):  # The loop has closed.
            future.get_loop().call_soon_threadsafe(lambda: future.done() or settle(outcome))
