"""What a server does to a process that is its own: it runs the protocol's loop, takes the streams, and ends it."""

import asyncio
import gc
import logging
import os
import threading
from collections.abc import Coroutine
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

from runa.core import redirection, stderr
from runa.core.log import logger

T = TypeVar("T")


def run(main: Coroutine[Any, Any, T]) -> T:
    if logger.level == logging.NOTSET:  # An app's handler then gets all that stderr would have got.
        logger.setLevel(logging.INFO)
    gc.set_threshold(20_000)  # A call makes hundreds of objects, and the default would look for cycles in each.
    factory = import_module("uvloop").new_event_loop if find_spec("uvloop") else None
    with stderr.relay_output(), redirection.stdout, asyncio.Runner(loop_factory=factory) as runner:
        return runner.run(main)


def exit_after(seconds: float, status: int) -> None:
    """End the process then, if a stuck command, resource or thread has kept it from ending by itself."""
    timer = threading.Timer(seconds, os._exit, [status])
    timer.daemon = True
    with suppress(RuntimeError):  # With no thread to spare, the orderly stop must do.
        timer.start()
