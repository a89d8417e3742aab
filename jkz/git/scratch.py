"""Temporary folders. Those that a killed process leaves are removed when the next one is made beside them."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".jkz-draft-"


@contextmanager
def folder(parent: Path) -> Iterator[Path]:
    """An empty folder that only its owner can reach. The one above it also holds its lock."""
    from filelock import FileLock

    clear_abandoned(parent)
    top = Path(tempfile.mkdtemp(dir=parent, prefix=PREFIX))
    try:
        with FileLock(top / "lock"):
            (top / "draft").mkdir()  # Only now can another process find it.
            yield top / "draft"
    finally:
        shutil.rmtree(top, ignore_errors=True)


def clear_abandoned(parent: Path) -> None:
    """Remove the folders whose locks nobody holds."""
    from filelock import FileLock

    for draft in list(parent.glob(f"{PREFIX}*/draft")):
        with suppress(OSError):
            with FileLock(draft.with_name("lock"), blocking=False):
                pass
            shutil.rmtree(draft.parent)
