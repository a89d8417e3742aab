"""A server's life: where async code runs, the app's background work, and closing its dependencies at the end."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import fastmcp

from runa.core.context import Context, Surface
from runa.core.loop import CLOSE_SECONDS
from runa.core.runtime import Runtime
from runa.mcp.executor import Executor
from runa.mcp.workers import Busy, Workers

_GRACE_SECONDS = 1


@asynccontextmanager
async def lifespan(executor: Executor, server: fastmcp.FastMCP[None], *, standalone: bool) -> AsyncIterator[None]:
    """Inside a host, async commands share its loop. A standalone server keeps them off the protocol's."""
    runtime = executor.runtime
    if not standalone:
        runtime.loop().borrow(asyncio.get_running_loop())
    surface: Surface = "stdio" if fastmcp.Context(server).transport == "stdio" else "http"
    background = _Background(runtime, surface)
    executor.started = True
    executor.stopping = False
    try:
        yield
    finally:
        executor.cancel_calls()
        await executor.wait_for_workers()
        # On a thread, because async dependencies close on a loop that may be this one.
        with suppress(TimeoutError, Busy):
            await asyncio.wait_for(Workers(1).run(partial(_close, runtime, background)), CLOSE_SECONDS + 2)


class _Background:
    """The app's recurring work, each on a thread of its own until `stop`."""

    def __init__(self, runtime: Runtime, surface: Surface) -> None:
        self._runtime = runtime
        self._context = Context(surface)
        self._stopped = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=each, daemon=True) for each in runtime.app.background.items()
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._context._cancel()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _repeat(self, work: Callable[..., Any], seconds: float) -> None:
        last = None
        while not self._stopped.is_set():
            try:
                self._runtime.inject(work, self._context)
                last = None
            except BaseException as error:
                if repr(error) != last and not self._stopped.is_set():  # One entry for an outage, not one a try.
                    self._runtime.report(f"Background work {work.__name__} failed", error)
                last = repr(error)
            self._stopped.wait(seconds)


def _close(runtime: Runtime, background: _Background) -> None:
    background.stop()
    runtime.close()
