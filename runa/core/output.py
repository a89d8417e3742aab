"""Text on its way to a terminal or a log, and keeping standard output clear."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from runa.core import redirection

_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def printable(text: str) -> str:
    """Without the characters that would move a terminal's cursor or reorder what it shows."""
    if text.isprintable():
        return text
    return re.sub(_CONTROLS, "", text)


def is_completing() -> bool:
    """Whether a shell has started the program to complete a word."""
    return any(name.startswith("_") and name.endswith("_COMPLETE") for name in os.environ)


def escape_surrogates(text: str) -> str:
    """UTF-8 cannot carry a lone surrogate, and trying to send one would take a connection down."""
    return text.encode(errors="backslashreplace").decode()


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Divert prints, child processes' output, and whatever is still buffered from before."""
    if redirection.stdout.target.get():  # A call in a test has streams of its own, and must leave the process's alone.
        with redirection.stdout.to(redirection.stderr.target.get() or sys.stderr):
            yield
        return
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        sys.stdout.flush()
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)


def claim_pipes() -> tuple[int, int]:
    """Keep standard input and output for the protocol. Point stdin at the null device and stdout at stderr.

    They are never given back: the process ends with the server, and what it prints as it exits must not leak either.
    """
    pipes = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    sys.stdout.flush()
    return pipes
