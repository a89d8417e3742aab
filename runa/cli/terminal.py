"""The context of a call from the command line: prompts, a progress bar, a time limit, and starting servers."""

import gc
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from runa.core.context import Context, declined, unconfirmed
from runa.core.errors import timed_out
from runa.core.extensions import Route
from runa.core.output import claim_pipes, printable
from runa.core.results import Result
from runa.core.runtime import Runtime


class Terminal(Context):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__("cli")
        self._runtime = runtime
        self._yes = runtime.yes
        self._bar: Any = None
        self._since = time.monotonic()

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        if self.cancelled or not sys.stderr.isatty():
            return
        if self._bar is None:
            from runa.cli.render import progress_bar

            self._bar = progress_bar()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, description=printable(message or ""))

    def clear(self) -> None:
        bar, self._bar = self._bar, None
        if bar:
            bar.stop()

    def _ask(self, text: str, person: bool) -> None:
        if not (sys.stdin and sys.stdin.isatty()):
            raise unconfirmed(text, "Run it on a terminal." if person else "Run it on a terminal, or add --yes.")
        self.clear()
        self._since = math.inf  # The time that a person takes is not the command's.
        print(f"{printable(text)} [y/N] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        self._since = time.monotonic()
        if answer.strip().lower() not in ("y", "yes"):
            raise declined()

    def within(self, seconds: float, call: Callable[[], Result]) -> Result:
        """Make the call on another thread, and give up on it when the time is over."""
        from concurrent.futures import Future

        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=work, daemon=True)
        self._since = time.monotonic()
        thread.start()
        try:
            while thread.is_alive():
                if time.monotonic() - self._since >= seconds:
                    raise timed_out(seconds)
                thread.join(0.02)
        finally:
            if thread.is_alive():
                self._cancel()
                thread.join(0.25)  # A moment to tidy up, for work that notices.
        return outcome.result()

    def serve(
        self,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        allow_hosts: Iterable[str] = (),
        routes: Iterable[Route] = (),
        ready: Callable[[str], object] | None = None,
    ) -> None:
        with _uncollected():
            from runa.http.gate import Gate
            from runa.http.serve import serve

            gate = Gate(self._runtime, [*allow_hosts, host], routes)
        serve(gate, host, port, ready)

    def serve_stdio(self) -> None:
        pipes = claim_pipes()
        with _uncollected():
            from runa.mcp.server import Server
            from runa.mcp.stdio import serve

            server = Server(self._runtime, "stdio")
        serve(server, *pipes)


@contextmanager
def _uncollected() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
