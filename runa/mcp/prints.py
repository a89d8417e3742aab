"""Give each call what it prints."""

import io
import sys
from contextlib import AbstractContextManager
from typing import Any

from runa.core import redirection

MAX_PRINTED = 2**20


class Printed:
    """One call's output. Once it has been taken, more goes to stderr."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.taken = False

    def add(self, data: bytes) -> None:
        if self.taken:
            sys.stderr.write(bytes(data).decode(errors="replace"))
        else:
            self.data += data[: MAX_PRINTED + 1 - len(self.data)]

    def take(self) -> str:
        self.taken = True
        cut = "\n[output cut at 1 MiB]" if len(self.data) > MAX_PRINTED else ""
        return self.data[:MAX_PRINTED].decode(errors="replace") + cut


class _Collector(io.RawIOBase):
    """Adds what is written to one call's output."""

    def __init__(self, target: Printed) -> None:
        self._target = target

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def close(self) -> None:
        """A task that the call has started may go on printing."""

    def write(self, data: Any) -> int:
        self._target.add(data)
        return len(data)


def capture_stdout(target: Printed) -> AbstractContextManager[None]:
    collector: Any = _Collector(target)
    return redirection.stdout.to(io.TextIOWrapper(collector, "utf-8", "backslashreplace", "\n", write_through=True))
