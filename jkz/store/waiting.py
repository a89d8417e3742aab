"""Bounded waits for a turn at the store, which also end when the caller leaves."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from jkz.store.errors import unavailable
from runa import CommandError

WAIT_SECONDS = 25.0
SLICE_SECONDS = 0.25  # between two looks at whether the caller has left
MOST_QUEUED_WRITES = 256

_caller_left: ContextVar[Callable[[], bool] | None] = ContextVar("caller_left", default=None)


@contextmanager
def cancellable(caller_left: Callable[[], bool]) -> Iterator[None]:
    """In this block, transactions are dropped once the caller has left, until one write has been committed.

    After that the call may have something to clean up, such as a lease, so its later transactions always run.
    """
    token = _caller_left.set(caller_left)
    try:
        yield
    finally:
        _caller_left.reset(token)


def raise_if_cancelled() -> None:
    if (caller_left := _caller_left.get()) and caller_left():
        raise CommandError("The call was cancelled, and nothing was changed.", code="cancelled")


def mark_committed() -> None:
    _caller_left.set(None)


class Deadline:
    """The time that one transaction may spend waiting, in all of its queues together."""

    def __init__(self, where: str, seconds: float | None = None) -> None:
        self._where = where
        self._seconds = seconds or WAIT_SECONDS
        self._end = time.monotonic() + self._seconds

    def check(self) -> None:
        raise_if_cancelled()
        if time.monotonic() >= self._end:
            message = f"Another program has kept the store {self._where} busy for {self._seconds:g} s."
            raise unavailable(message, "Nothing was changed. Let it finish, or close it, and call again.")


class Queue:
    """Lets a fixed number of threads in at a time, and refuses more than `most_waiting` others."""

    def __init__(self, places: int, most_waiting: int | None = None) -> None:
        self._places = threading.Semaphore(places)
        self._waiting = None if most_waiting is None else threading.Semaphore(most_waiting)

    @contextmanager
    def turn(self, deadline: Deadline) -> Iterator[None]:
        self._wait(deadline)
        try:
            yield
        finally:
            self._places.release()

    def _wait(self, deadline: Deadline) -> None:
        if self._waiting and not self._waiting.acquire(blocking=False):
            message = "Too many writes are waiting for the store. This one did not start."
            raise CommandError(message, code="busy", hint="Call again in a few seconds.")
        try:
            while not self._places.acquire(timeout=SLICE_SECONDS):
                deadline.check()
        finally:
            if self._waiting:
                self._waiting.release()
