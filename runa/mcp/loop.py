"""A server's event loops, and its end."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

T = TypeVar("T")


def run(main: Coroutine[Any, Any, T]) -> T:
    factory = import_module("uvloop").new_event_loop if find_spec("uvloop") else None
    with asyncio.Runner(loop_factory=factory) as runner:
        return runner.run(main)


def loop_for_commands() -> asyncio.AbstractEventLoop:
    """A second loop, so that an async command which blocks or exits does not take the protocol's loop with it."""
    loop = asyncio.new_event_loop()

    def keep_running() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # The task that raised it still hands it to its caller.
                loop.run_forever()

    threading.Thread(target=keep_running, name="runa commands", daemon=True).start()
    return loop


def exit_after(seconds: float, status: int) -> None:
    """End the process then, if a stuck command, resource or thread has kept it from ending by itself."""
    timer = threading.Timer(seconds, os._exit, [status])
    timer.daemon = True
    timer.start()
