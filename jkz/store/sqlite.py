"""SQLite: a file in WAL mode, with FTS5 for the librarian."""

import math
import sqlite3
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from peewee import PeeweeException
from playhouse.pool import PooledSqliteDatabase  # type: ignore[import-untyped]

from jkz.store import integrity, schema_version, waiting
from jkz.store.dialect import Dialect
from jkz.store.errors import not_initialized, unavailable, url_missing
from jkz.store.location import DATABASE, Location
from runa import CommandError

LOG_BYTES = 4 * 1024 * 1024  # A longer write-ahead log is checkpointed before the next write.
LEAST_FREE_BYTES = 1024 * 1024
PRAGMAS = {
    "busy_timeout": int(waiting.SLICE_SECONDS * 1000),
    "synchronous": "FULL",
    "fullfsync": "ON",
    "wal_autocheckpoint": 0,  # see `Sqlite.checkpoint`
    "journal_size_limit": LOG_BYTES,
}


def uri(path: PurePath, mode: str) -> str:
    """The mode "rw", unlike "rwc", fails on a missing file, and puts no empty one in its place."""
    rest = path.as_uri().removeprefix("file://")
    # SQLite refuses a host in a URI, so the server of a Windows UNC path has to be part of the URI's path.
    if not rest.startswith("/"):
        rest = f"//{rest}"
    return f"file://{rest}?mode={mode}"


class Sqlite(Dialect):
    """A store in a SQLite file."""

    errors = (PeeweeException, sqlite3.Error)
    duplicate = sqlite3.IntegrityError
    match_sql = "SELECT rowid AS id, rank AS cost FROM passage_words WHERE passage_words MATCH ?"
    words_key = "rowid"

    def __init__(self, location: Location, name: str = DATABASE, mode: str = "rw") -> None:
        self._location = location
        self.path = location.folder / name
        self.where = str(self.path)
        self._log = location.folder / f"{name}-wal"
        self._inode: int | None = None
        self._checkpointed = _Stamp()
        self._verifier = integrity.Verifier(self._read_every_page)
        self.db: Any = PooledSqliteDatabase(
            uri(self.path, mode), uri=True, max_connections=None, check_same_thread=False, pragmas=PRAGMAS
        )
        self.db.register_function(math.exp, "exp", 1)

    def has_moved(self) -> bool:
        return self._location.folder != self.path.parent

    def was_replaced(self) -> bool:
        """Whether the file has moved or been swapped under the open connections. It raises if it is gone."""
        try:
            inode = self.path.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            if self.has_moved() or (self._location.outside_git / DATABASE).exists():
                return True
            self._refuse_if_on_postgres()
            what = f"There is no jkz project in {self._location.outside_git.parent}."
            raise not_initialized(what, self._location.restore_hint()) from None
        except OSError as error:
            raise self.explain(error) from None
        self._inode = self._inode or inode
        return inode != self._inode

    def _refuse_if_on_postgres(self) -> None:
        if markers := self._location.markers():
            raise url_missing(f"delete {' and '.join(map(str, markers))}")

    def connect(self) -> None:
        self.db.connect()

    def allow_slow_statements(self) -> None:
        """Nothing to do: SQLite's statements have no time limit."""

    def is_busy(self, error: BaseException) -> bool:
        return "database is locked" in str(error)

    def lost_connection(self) -> bool:
        return False

    def begin(self, write: bool) -> None:
        # A transaction that reads first and then writes would fail at once if another had written meanwhile.
        self.db.begin("IMMEDIATE" if write else None)
        if not write or _stamp(self._log).size <= LOG_BYTES:
            return
        if self.checkpoint():
            self.db.rollback()  # Only a transaction that starts after the checkpoint can start the log again.
            self.db.begin("IMMEDIATE")

    def needs_checkpoint(self) -> bool:
        return _stamp(self._log) != self._checkpointed

    def checkpoint(self) -> bool:
        """Checkpoint through a second connection, while this one holds the write lock.

        SQLite before 3.51.3, 3.50.7 and 3.44.6 can corrupt a file if one connection commits while another starts a
        checkpoint (the "WAL-reset bug" in sqlite.org/wal.html). Its automatic checkpoints run without the write lock.
        """
        with self._side_connection() as other:
            other.execute("PRAGMA checkpoint_fullfsync = ON")
            busy, frames, copied = other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        if done := not busy and frames == copied:
            self._checkpointed = _stamp(self._log)
        return bool(done)

    def _side_connection(self) -> "closing[sqlite3.Connection]":
        return closing(sqlite3.connect(uri(self.path, "rw"), uri=True))

    def execute(self, sql: str, values: Sequence[object]) -> Any:
        return self.db.execute_sql(sql, values)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self.db.cursor().executemany(sql, rows)

    def stream(self, sql: str) -> Generator[Sequence[Any]]:
        with closing(self.db.execute_sql(sql)) as cursor:
            yield from cursor

    def head(self, column: str, characters: int) -> str:
        start = f"substr({column}, 1, {characters})"  # It stops at a NUL, so a short one may be cut too early.
        return f"CASE WHEN length({start}) = {characters} THEN {start} ELSE {column} END"

    def decode(self, row: Sequence[Any]) -> Sequence[Any]:
        return row

    def has_schema(self) -> bool:
        return bool(self.db.table_exists("schema_migration"))

    def no_schema(self) -> CommandError:
        return unavailable(f"The store {self.path} is empty, or is not jkz's.", self._restore_hint())

    def prepare(self) -> None:
        if self.db.journal_mode != "wal":
            with self._file_lock():  # two processes that switch at once fail, whatever the busy timeout
                self.db.journal_mode = "wal"

    def migrating(self) -> AbstractContextManager[object]:
        transaction: AbstractContextManager[object] = self.db.atomic("IMMEDIATE")
        return transaction

    def create(self) -> bool:
        """Build the file under another name, so that one under the real name is never half made."""
        with self._file_lock():
            if self.path.exists():
                return False
            self._refuse_if_on_postgres()
            if self._log.exists():
                hint = f"Put it back, or delete {self._log}. {self._location.restore_hint() or ''}"
                raise unavailable(f"{self.path} is gone, but its log is there.", hint.strip())
            draft = Sqlite(self._location, "jkz.new", mode="rwc")
            with draft.db.connection_context():
                schema_version.migrate(draft)
                draft.db.journal_mode = "wal"
            draft.db.close_idle()
            draft.path.replace(self.path)
            return True

    def _file_lock(self) -> AbstractContextManager[object]:
        from filelock import FileLock, Timeout

        try:
            return FileLock(self.path.with_suffix(".lock")).acquire(waiting.WAIT_SECONDS)
        except Timeout as error:
            raise unavailable(f"Another jkz holds {error.lock_file}.", "Let it finish, or end it.") from None

    def verify(self, wait: float | None) -> None:
        import shutil

        if shutil.disk_usage(self.path.parent).free < LEAST_FREE_BYTES:
            raise unavailable(f"The disk that holds {self.path} is full.", "Free some space on it.")
        self._verifier.verify(_stamp(self.path), wait)

    def _read_every_page(self) -> None:
        with self._side_connection() as connection:  # A new connection's cache hides nothing.
            integrity.check(connection, "quick_check")

    def copy_to(self, path: Path) -> None:
        """Copy the current transaction's view to a new file, and raise unless the copy is sound."""
        with closing(sqlite3.connect(path)) as copy:
            self.db.connection().backup(copy)
            copy.execute("PRAGMA journal_mode = OFF")  # so that it is one file, now and when someone looks into it
            integrity.check(copy, "integrity_check")
            # This backup is an automation's job, and would look unfinished after a restore.
            copy.executescript("DELETE FROM job WHERE kind = 'automation'")

    def explain(self, error: BaseException) -> CommandError:
        cause = str(error).partition(" with text '")[0]  # Python's driver quotes a value that it cannot decode.
        hint = f"Check the disk's free space and the file's permissions. {self._restore_hint()}"
        return unavailable(f"The store {self.path} cannot be used: {cause}.", hint)

    def _restore_hint(self) -> str:
        return f"jkz has replaced nothing. {self._location.restore_hint() or 'It knows of no backup.'}"

    def indexed(self, words: Sequence[str]) -> str:
        return " ".join(words)

    def any_of(self, words: Sequence[str]) -> str:
        return " OR ".join(f'"{word}"' for word in words)


class _Stamp(NamedTuple):
    """What changes when a file does."""

    size: int = 0
    modified: int = 0


def _stamp(path: Path) -> _Stamp:
    with suppress(OSError):
        info = path.stat()
        return _Stamp(info.st_size, info.st_mtime_ns)
    return _Stamp()
