"""Stand in for the terminal that a Typer program expects, for as long as a server runs any of its commands."""

import getpass
import inspect
import io
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

import typer
from rich.prompt import Confirm
from typer._click import termui
from typer._click._compat import strip_ansi

from runa.adopt.click_errors import click_as_typer
from runa.core import redirection
from runa.core.context import Context
from runa.core.errors import PrivateError

MAX_STDERR = 2000


@dataclass
class CallIO:
    """One call's terminal. `confirm` returns only on a yes, and `stderr` is the end of what the call wrote there."""

    confirm: Callable[[str], object]
    stderr: str = ""


_call_io: ContextVar[CallIO | None] = ContextVar("call_io", default=None)


def status_of(error: typer.Exit | SystemExit) -> object:
    if isinstance(error, SystemExit):
        return error.code
    return error.exit_code


@contextmanager
def _capturing(call_io: CallIO) -> Iterator[None]:
    """An exit with a status becomes an error that says what the call wrote to stderr."""
    token = _call_io.set(call_io)
    try:
        with click_as_typer():
            yield
    except (typer.Exit, SystemExit) as error:
        status = status_of(error)
        if isinstance(status, str):  # Python would write it to stderr.
            raise PrivateError(status) from None
        message = re.sub(r"(?i)^error: ", "", call_io.stderr.strip())
        if status and isinstance(status, int) and message:
            raise PrivateError(message, exit_code=status) from None
        raise
    finally:
        _call_io.reset(token)


@contextmanager
def capturing_stderr() -> Iterator[None]:
    """For a person's run, which keeps its terminal, and fails as it would on a server."""
    stderr = _Output(redirection.stderr.target.get() or sys.stderr, noted=True)
    with redirection.stderr.to(stderr), _capturing(CallIO(Context().confirm)):
        yield


class _Stdin(io.TextIOWrapper):
    """A standard input that is empty, but for a yes to a confirmation that the person has agreed to."""

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        call_io = _call_io.get()
        question = _question()
        if not (call_io and question):
            return ""
        call_io.confirm(question[0])
        print(question[1])
        return question[1] + "\n"


def _question() -> tuple[str, str] | None:
    """The confirmation that is reading, and its word for yes. A patch would miss what was imported by name."""
    libraries = filter(None, [termui, sys.modules.get("click.termui")])
    confirms = [library.confirm.__code__ for library in libraries]
    frame = inspect.currentframe()
    while frame and frame.f_back:
        frame = frame.f_back
        if frame.f_code in confirms:
            return strip_ansi(str(frame.f_locals["text"])), "y"
        if frame.f_code is Confirm.__call__.__code__ and isinstance(asking := frame.f_locals["self"], Confirm):
            return asking.prompt.plain, asking.choices[0]
    return None


class _Output:
    """A stream that drops a call's colours, which some programs always print, and can note what the call writes."""

    def __init__(self, stream: Any, *, noted: bool) -> None:
        self._stream = stream
        self._noted = noted

    def write(self, text: str) -> int:
        call_io = _call_io.get() if isinstance(text, str) else None
        plain = strip_ansi(text) if call_io else text
        self._stream.write(plain)
        if call_io and self._noted:
            call_io.stderr = (call_io.stderr + plain)[-MAX_STDERR:]
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _no_terminal(*_: object, **__: object) -> NoReturn:
    raise EOFError


class _FakeTerminal:
    """A replacement of the process's streams. Overlapping calls share it, and the last to end undoes it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._undo = ExitStack()

    @contextmanager
    def __call__(self, call_io: CallIO) -> Iterator[None]:
        with self._lock:
            self._calls += 1
            if self._calls == 1:
                self._replace()
        try:
            with _capturing(call_io):
                yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._undo.close()

    def _replace(self) -> None:
        # These come first, so that none is put back out of turn.
        for redirector in (redirection.stdin, redirection.stdout, redirection.stderr):
            self._undo.enter_context(redirector)
        for owner, name, value in (
            (sys, "stdin", _Stdin(io.BytesIO(), "utf-8")),
            (sys, "stdout", _Output(sys.stdout, noted=False)),
            (sys, "stderr", _Output(sys.stderr, noted=True)),
            # These go past stdin to the terminal itself. The second serves those who imported `getpass` by name.
            (getpass, "getpass", _no_terminal),
            (getpass, "_raw_input", _no_terminal),
            (termui, "_getchar", _no_terminal),
        ):
            self._undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)


fake_terminal = _FakeTerminal()
