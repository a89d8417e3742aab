"""A server's event loop, and its end."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

T = TypeVar("T")


def run(main: Coroutine[Any, Any, T]) -> T:
    factory = import_module("uvloop").new_event_loop if find_spec("uvloop") else None
    with asyncio.Runner(loop_factory=factory) as runner:
        return runner.run(main)


def exit_after(seconds: float, status: int) -> None:
    """End the process then, if a stuck command, resource or thread has kept it from ending by itself."""
    timer = threading.Timer(seconds, os._exit, [status])
    timer.daemon = True
    timer.start()
