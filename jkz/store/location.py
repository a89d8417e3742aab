"""The files that belong to a project's store."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from jkz.clock import SKEW_SECONDS

DATABASE = "jkz.db"
MARKER = "postgresql"
BACKUPS = "backups"
MARKER_TEXT = "This project's store is in PostgreSQL. While this file is here, jkz starts no local one.\n"


class Location:
    """The folder that holds a store's file, its backups, and the marker that says it is in PostgreSQL.

    Attributes:
        outside_git: The project's `.jkz`. A store that is there moves once the project is in git.
        check_own: Raises if that store may have come with a clone.
    """

    def __init__(
        self,
        outside_git: Path,
        in_git: Callable[[], Path | None] = lambda: None,
        check_own: Callable[[], None] = lambda: None,
        *,
        postgres: bool = False,
    ) -> None:
        self.outside_git = outside_git
        self.check_own = check_own
        self._in_git = in_git
        self._postgres = postgres

    @property
    def folder(self) -> Path:
        return self._in_git() or self.outside_git

    def make_folder(self) -> None:
        """Only its owner can enter it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.folder.stat().st_mode & 0o077:
            with suppress(PermissionError):  # It is someone else's.
                self.folder.chmod(0o700)

    def markers(self) -> list[Path]:
        """The files that say that this project's store is in PostgreSQL."""
        return [folder / MARKER for folder in self._folders() if (folder / MARKER).is_file()]

    def mark_postgres(self) -> None:
        """Leave the marker where that is possible. A replica's checkout may well be read-only."""
        with suppress(OSError):
            if not (self.folder / MARKER).exists():
                if self.folder != self.outside_git:
                    self.make_folder()
                (self.folder / MARKER).write_text(MARKER_TEXT, encoding="utf-8")

    def latest_backup(self) -> Path | None:
        def recency(path: Path) -> tuple[bool, int]:
            written = path.stat().st_mtime_ns  # One that is dated in the future counts as the oldest.
            return written / 1e9 <= time.time() + SKEW_SECONDS, written

        pattern = "jkz-*.jsonl" if self._postgres else "jkz-*.db"
        found = [path for folder in self._folders() for path in (folder / BACKUPS).glob(pattern)]
        return max(found, key=recency, default=None)

    def restore_hint(self) -> str | None:
        if (backup := self.latest_backup()) is None:
            return None
        if self._postgres:
            how = f"To restore it, run `jkz import {backup}`."
        else:
            how = self.how_to_restore_database()
        return f"The latest backup is {backup}. {how}"

    def how_to_restore_database(self) -> str:
        first = "" if self.folder.is_dir() else "run `jkz init-project`, "
        return (
            f"To restore it, {first}stop jkz's servers, "
            f"move any {DATABASE}* files out of {self.folder}, and copy it to {self.folder / DATABASE}."
        )

    def _folders(self) -> list[Path]:
        return list(dict.fromkeys([self.folder, self.outside_git]))
