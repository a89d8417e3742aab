"""Give each call standard streams of its own, though all threads share those of `sys`."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class _StandIn:
    """Stands for the running call's own stream, and for the stream that it replaced in all other code."""

    def __init__(self, target: ContextVar[Any]) -> None:
        self._target = target
        self._replaced: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target.get() or self._replaced, name)

    def __iter__(self) -> Any:
        return iter(self._target.get() or self._replaced)


class Redirector:
    """A context in which one standard stream is a stand-in. Overlapping users share it, and the last undoes it."""

    def __init__(self, name: str) -> None:
        self.target: ContextVar[Any] = ContextVar(name, default=None)
        self._name = name
        self._lock = threading.Lock()
        self._users = 0
        self._stand_in = _StandIn(self.target)  # Never freed: `print` on another thread may use it with no reference.

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1 and getattr(sys, self._name) is not self._stand_in:
                self._stand_in._replaced = getattr(sys, self._name)
                setattr(sys, self._name, self._stand_in)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and getattr(sys, self._name) is self._stand_in:
                setattr(sys, self._name, self._stand_in._replaced)

    @contextmanager
    def to(self, stream: Any) -> Iterator[None]:
        """Use `stream` in this thread or task, and in those that inherit its context."""
        token = self.target.set(stream)
        try:
            with self:
                yield
        finally:
            self.target.reset(token)


stdin = Redirector("stdin")
stdout = Redirector("stdout")
stderr = Redirector("stderr")
