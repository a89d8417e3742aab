"""The context of a call from the command line: prompts, messages, a progress bar and a time limit."""

import contextvars
import math
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from runa.cli.serving import serve_http
from runa.core.context import Context, LogLevel, Question, confirmation_required, declined
from runa.core.errors import timed_out
from runa.core.output import printable
from runa.core.results import Result
from runa.core.runtime import Runtime


class Terminal(Context):
    """A call from the command line."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__("cli")
        self._runtime = runtime
        self.assume_yes = runtime.yes
        self._bar: Any = None
        self._since = time.monotonic()

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        if self.cancelled:
            return
        if self._bar is None:
            if not sys.stderr.isatty():  # Ask only now: a bar replaces stderr, and before rich 15 that is no terminal.
                return
            from runa.cli.render import progress_bar

            self._bar = progress_bar()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, description=printable(message or ""))

    def clear(self) -> None:
        bar = self._bar
        self._bar = None
        if bar:
            bar.stop()

    def _log(self, text: str, level: LogLevel) -> None:
        if level != "debug" or self._runtime.debug:
            if level not in ("info", "notice"):
                text = f"{level.capitalize()}: {text}"
            print(printable(text), file=sys.stderr)

    def _ask(self, question: Question) -> Any:
        if not (sys.stdin and sys.stdin.isatty()):
            hint = "Run it on a terminal, or add --yes."
            if question.person:
                hint = "Run it on a terminal."
            raise confirmation_required(question, hint)
        self.clear()
        self._since = math.inf  # The time that a person takes is not the command's.
        try:
            if question.form:
                from runa.cli.form_filling import fill

                return fill(question.text, question.form)
            print(f"{printable(question.text)} [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise declined()
            return None
        finally:
            self._since = time.monotonic()

    def run_with_timeout(self, seconds: float, call: Callable[[], Result]) -> Result:
        """Make the call on another thread, and give up on it when the time is over."""
        from concurrent.futures import Future, wait

        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)

        self._since = time.monotonic()
        threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
        try:
            while not outcome.done():
                if time.monotonic() - self._since >= seconds:
                    raise timed_out(seconds)
                wait([outcome], 0.02)  # Ctrl-C in `Thread.join` would make the thread look ended.
        finally:
            if not outcome.done():
                self._cancel()
                wait([outcome], 0.25)  # A moment to tidy up, for work that notices.
        return outcome.result()

    def _serve(self, **options: Any) -> None:
        serve_http(self._runtime, **options)
