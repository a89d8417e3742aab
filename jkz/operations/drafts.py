"""Writing a file so that it appears whole or not at all, and leaves no draft behind."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from jkz import limits
from jkz.git import scratch
from jkz.jobs.signals import ending_signals


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that only its owner can read, which takes the path's place once it is on disk."""
    try:
        # A folder, so that SQLite's side files go with the draft.
        with scratch.folder(path.parent) as folder, _finally(lambda: shutil.rmtree(folder.parent, ignore_errors=True)):
            draft = folder / "draft"
            draft.touch(0o600)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
    except OSError as error:
        raise limits.invalid(
            f"{path} cannot be written: {error.strerror}.", "Check the folder and its free space."
        ) from None


@contextmanager
def _finally(clean_up: Callable[[], None]) -> Iterator[None]:
    """Like `finally`, and also when SIGTERM or a closed terminal is about to end the process."""

    def end(number: int, frame: object) -> None:
        clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    numbers = [number for number in ending_signals() if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, end)
    try:
        yield
    finally:
        clean_up()
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
