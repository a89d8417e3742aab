"""The one description of what a confined program can reach. Each kind of sandbox is an adapter over it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")


class Access(NamedTuple):
    """All else is out of reach. Where two paths hold a file, the longer one decides.

    Attributes:
        read: What it can read. These may lead through links.
        write: What it can also write.
        hidden: What stays closed, though a folder above it is open. These are real paths.
        own: The job's own folders, which it can write: each real path, with the path that the job sees.
    """

    read: tuple[Path, ...]
    write: tuple[Path, ...]
    hidden: tuple[Path, ...]
    own: tuple[tuple[Path, Path], ...]

    def allow_lists(self) -> dict[str, list[str]]:
        """Real paths with nothing hidden in them, for a sandbox that can allow but cannot deny."""
        write = [*self.write, *(real for real, _ in self.own), *map(Path, DEVICES)]
        return {"read": self._without_hidden(self.read), "write": self._without_hidden(write)}

    def _without_hidden(self, paths: Iterable[Path]) -> list[str]:
        return [str(part) for path in real_paths(paths) for part in self._open_parts(path)]

    def _open_parts(self, path: Path) -> Iterator[Path]:
        if not any(path in hidden.parents for hidden in self.hidden):
            yield path
            return
        with suppress(OSError):
            for child in path.iterdir():
                if child not in self.hidden and not child.is_symlink():
                    yield from self._open_parts(child)


def real_paths(paths: Iterable[Path]) -> list[Path]:
    """The paths that exist, with their links resolved, each once, and parents first."""
    return sorted({Path(os.path.realpath(path)) for path in paths if os.path.exists(path)})  # noqa: PTH110 (pathlib would raise PermissionError)
