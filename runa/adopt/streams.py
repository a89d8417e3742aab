"""Stand in for the terminal that a Typer program expects, for as long as a server runs any of its commands."""

import getpass
import inspect
import io
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

import typer
from rich.prompt import Confirm
from typer._click import termui
from typer._click._compat import strip_ansi

from runa.core.context import Context
from runa.core.errors import CommandError

MAX_COMPLAINT = 2000


@dataclass
class Caller:
    """`confirm` returns only on a yes. `stderr` ends with what the call wrote there last, often why it failed."""

    confirm: Callable[[str], object]
    stderr: str = ""


_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


@contextmanager
def _heard(caller: Caller) -> Iterator[None]:
    """An exit with a status becomes an error that says what the call wrote to stderr."""
    token = _caller.set(caller)
    try:
        yield
    except (typer.Exit, SystemExit) as error:
        status = error.code if isinstance(error, SystemExit) else error.exit_code
        complaint = re.sub(r"(?i)^error: ", "", caller.stderr.strip())
        if status and isinstance(status, int) and complaint:
            raise CommandError(complaint, exit_code=status) from None
        raise
    finally:
        _caller.reset(token)


@contextmanager
def overheard() -> Iterator[None]:
    """For a person's run, which keeps its terminal, and fails as it would on a server."""
    stderr: Any = _Output(sys.stderr, noted=True)
    with redirect_stderr(stderr), _heard(Caller(Context().confirm)):
        yield


class _Stdin(io.TextIOWrapper):
    """Empty, but for a yes to a confirmation that the person has agreed to."""

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        caller, question = _caller.get(), _question()
        if not (caller and question):
            return ""
        caller.confirm(question[0])
        print(question[1])
        return question[1] + "\n"


def _question() -> tuple[str, str] | None:
    """The confirmation that is reading, and its word for yes. A patch would miss what was imported by name."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is termui.confirm.__code__:
            return strip_ansi(str(frame.f_locals["text"])), "y"
        if frame.f_code is Confirm.__call__.__code__ and isinstance(asking := frame.f_locals["self"], Confirm):
            return asking.prompt.plain, asking.choices[0]
    return None


class _Output:
    """Drops a call's colours, which some programs print wherever they run, and can note what it writes."""

    def __init__(self, stream: Any, *, noted: bool) -> None:
        self._stream, self._noted = stream, noted

    def write(self, text: str) -> int:
        caller = _caller.get() if isinstance(text, str) else None
        plain = strip_ansi(text) if caller else text
        self._stream.write(plain)
        if caller and self._noted:
            caller.stderr = (caller.stderr + plain)[-MAX_COMPLAINT:]
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _no_terminal(*_: object, **__: object) -> NoReturn:
    raise EOFError


class _StandIn:
    """Overlapping calls share one replacement of the process's streams, and the last to end undoes it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._undo = ExitStack()

    @contextmanager
    def __call__(self, caller: Caller) -> Iterator[None]:
        with self._lock:
            self._calls += 1
            if self._calls == 1:
                self._replace()
        try:
            with _heard(caller):
                yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._undo.close()

    def _replace(self) -> None:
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


standing_in = _StandIn()
