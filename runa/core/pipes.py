"""The encoding of the standard streams."""

import io
import os
import sys
from contextlib import suppress
from typing import Any


def escape_what_stdout_lacks() -> None:
    """Under a code page such as cp1252, a print at import would end the program at its first other character."""
    stream = sys.stdout
    if isinstance(stream, io.TextIOWrapper) and stream.errors in ("strict", "surrogateescape"):
        has_every_character = stream.encoding.lower().startswith("utf")
        if not has_every_character:
            _recode(stream, stream.encoding, "backslashreplace")


def use_utf8_on_pipes() -> None:
    """On Windows, Python gives a pipe or a file the ANSI code page, while agents and JSON expect UTF-8.

    A console needs no change, and a user who has set `PYTHONIOENCODING` keeps that choice.
    """
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
                with suppress(io.UnsupportedOperation):  # The program has begun to read its input.
                    _recode(stream, "utf-8", stream.errors)


def _recode(stream: io.TextIOWrapper, encoding: str, errors: str | None) -> None:
    """`reconfigure` flushes. What was printed at import must stay in the buffer, since stdout may be for a protocol."""
    before = stream.encoding
    held = bytearray()
    buffer: Any = stream.buffer
    buffer.write = held.extend
    buffer.flush = lambda: None
    try:
        stream.reconfigure(encoding=encoding, errors=errors)
    finally:
        del buffer.write, buffer.flush
    if held:
        buffer.write(held.decode(before, "replace").encode(encoding, "replace"))
