"""Ending in good order, whichever signal asks for it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def ending_signals() -> list[int]:
    """SIGTERM and SIGHUP, where the system has them. Only the main thread can handle any."""
    if threading.current_thread() is not threading.main_thread():
        return []
    return [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def orderly_end() -> Iterator[None]:
    """Treat SIGTERM and a closed terminal as Ctrl-C, so that children are ended and leases given back."""
    numbers = [number for number in ending_signals() if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    interrupt = signal.getsignal(signal.SIGINT)  # A background job ignores it, and so has no handler.
    handler: Any = interrupt if callable(interrupt) else signal.default_int_handler
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
