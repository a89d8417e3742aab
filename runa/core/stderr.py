"""Standard error for a server, which must go on when nobody reads it."""

import atexit
import faulthandler
import io
import logging
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any

MAX_BACKLOG = 2**20
STALL_SECONDS = 0.5
_LOOK_SECONDS = 0.05
_IDLE_LOOKS = 20


class _Relay(io.RawIOBase):
    """A stream whose bytes a thread passes on to stderr. While the reader stalls, they are kept up to a limit."""

    name = "<stderr>"

    def __init__(self) -> None:
        self.descriptor = 2
        """Where the real stderr is."""
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._backlog = bytearray()
        self._dropped = 0
        self._running = False
        self._stalled = False

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def isatty(self) -> bool:
        return os.isatty(2)

    def write(self, data: Any) -> int:
        self.post(data)
        self.drain()
        return len(data)

    def post(self, data: bytes) -> None:
        with self._changed:
            if len(self._backlog) < MAX_BACKLOG:
                self._backlog += data
            else:
                self._dropped += len(data)
            if not self._running:
                with suppress(RuntimeError):  # No thread can start just now. The next write tries again.
                    threading.Thread(target=self._pass_on, name="runa stderr", daemon=True).start()
                    self._running = True

    def drain(self) -> None:
        """Wait until all is written, which keeps it in order with children's output. A stall is waited for once."""
        with self._changed:
            self._changed.notify_all()
            if self._running and not self._stalled:
                self._stalled = not self._changed.wait_for(lambda: not self._backlog, STALL_SECONDS)

    def _pass_on(self) -> None:
        while chunk := self._next_chunk():
            try:
                written = os.write(self.descriptor, chunk)
            except BlockingIOError:
                written = 0
                time.sleep(0.05)
            except OSError:  # A server outlives whoever read its log.
                written = len(chunk)
            with self._changed:
                del self._backlog[:written]
                if not self._backlog and self._dropped:
                    self._backlog += f"[{self._dropped} bytes of this log were dropped, unread]\n".encode()
                    self._dropped = 0
                if not self._backlog:
                    self._stalled = False
                self._changed.notify_all()

    def _next_chunk(self) -> bytes:
        """Only `drain` wakes the thread. Other lines wait for its next look, and so go out in batches."""
        with self._changed:
            for _ in range(_IDLE_LOOKS):
                if not self._backlog:
                    self._changed.wait(_LOOK_SECONDS)
            self._running = bool(self._backlog)
            return bytes(self._backlog[:65536])


_relay: Any = _Relay()
_stream = io.TextIOWrapper(_relay, "utf-8", "backslashreplace", line_buffering=True)
vars(_stream)["mode"] = "w"
atexit.register(_relay.drain)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_relay.reset)


def write(text: str, *, wait: bool = True) -> None:
    """Write to stderr without blocking. Without `wait`, the text may come out a moment later."""
    if sys.stderr in (sys.__stderr__, _stream):
        _relay.post(text.encode(errors="backslashreplace"))
        if wait:
            _relay.drain()
    else:  # The host has a stream of its own there.
        with suppress(OSError):
            sys.stderr.write(text)


@contextmanager
def relay_output() -> Iterator[None]:
    """For a process that is runa's own: send `sys.stdout`, `sys.stderr` and the handlers on them through the relay."""
    streams = (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = [handler for logger in loggers for handler in getattr(logger, "handlers", ())]
    with ExitStack() as stack:
        for handler in handlers:
            if isinstance(handler, logging.StreamHandler) and vars(handler).get("stream", False) in streams:
                stack.callback(handler.setStream, handler.setStream(_stream))
        stack.enter_context(redirect_stdout(_stream))
        stack.enter_context(redirect_stderr(_stream))
        stack.callback(_relay.drain)
        stack.enter_context(_relay_descriptors())
        stack.callback(_stream.flush)
        yield


@contextmanager
def _relay_descriptors() -> Iterator[None]:
    """Children write to the descriptors 1 and 2. If stderr can fill up, point both at a pipe that is always read."""
    mode = os.fstat(2).st_mode
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        yield
        return
    _relay.descriptor = original = os.dup(2)  # Never closed: the relay may write until the process ends.
    if faulthandler.is_enabled():
        faulthandler.enable(original)
    source, sink = os.pipe()
    reader = threading.Thread(target=_copy_to_relay, args=(source,), name="runa children", daemon=True)
    reader.start()
    os.dup2(sink, 1)
    os.dup2(sink, 2)
    os.close(sink)
    try:
        yield
    finally:
        os.dup2(original, 1)
        os.dup2(original, 2)
        reader.join(0.1)  # It ends at once, unless a child still holds the pipe.


def _copy_to_relay(source: int) -> None:
    while data := os.read(source, 65536):
        _relay.write(data)
    os.close(source)
