"""Give each call what it prints, though all calls share one `sys.stdout`."""

import io
import os
from contextlib import AbstractContextManager, redirect_stdout
from contextvars import ContextVar
from typing import Any

MAX_PRINTED = 2**20


class Printed:
    """One call's output. Once it has been taken, more goes to stderr."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.taken = False

    def take(self) -> str:
        self.taken = True
        cut = "\n[output cut at 1 MiB]" if len(self.data) > MAX_PRINTED else ""
        return self.data[:MAX_PRINTED].decode(errors="replace") + cut


printed: ContextVar[Printed | None] = ContextVar("printed", default=None)


class _Router(io.RawIOBase):
    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        target = printed.get()
        if target is None or target.taken:
            return os.write(2, data)
        target.data += data[: MAX_PRINTED + 1 - len(target.data)]
        return len(data)


def routed() -> AbstractContextManager[object]:
    router: Any = _Router()
    return redirect_stdout(io.TextIOWrapper(router, "utf-8", "backslashreplace", "\n", write_through=True))
