"""One store over two dialects. Writers take turns on both, so a write's checks still hold when it commits."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from jkz.limits import invalid
from jkz.store import schema_version, waiting
from jkz.store.dialect import CONNECTIONS, Dialect
from jkz.store.errors import unavailable, url_missing
from jkz.store.location import DATABASE, Location
from jkz.store.transaction import Transaction

PROBE_SECONDS = 5
T = TypeVar("T")


class Store:
    """A project's database, which threads share. Its transactions do not nest.

    It opens on first use, and again after a failure, so a server outlives a store that is missing or down.
    """

    def __init__(self, location: Location, url: str | None, *, require_url: bool = False) -> None:
        self.location = location
        self._url = url
        self._require_url = require_url
        self._dialect: Dialect | None = None
        self._choosing = threading.Lock()
        self._checked = False
        # Writers queue apart from readers and without a connection, so that readers always find one.
        self._writers = waiting.Queue(1, waiting.MOST_QUEUED_WRITES)
        self._readers = waiting.Queue(CONNECTIONS - 1)

    @property
    def dialect(self) -> Dialect:
        with self._choosing:
            self._dialect = self._dialect or self._choose()
            return self._dialect

    def read(self) -> AbstractContextManager[Transaction]:
        """A consistent view, which waits for no writer."""
        return self._transaction(write=False)

    def write(self, *, wait: float | None = None) -> AbstractContextManager[Transaction]:
        """On disk when the block ends, or undone if it raises. `wait` shortens the wait for its turn."""
        return self._transaction(write=True, wait=wait)

    def require(self) -> None:
        """Raise unless the project has a store that answers."""
        with self.read():
            pass

    def probe(self, verify_seconds: float | None = None) -> None:
        """Raise unless the store is undamaged, and a write reaches its disk within a few seconds."""
        with self.read() as tx:
            tx.dialect.verify(verify_seconds)
        with self.write(wait=PROBE_SECONDS) as tx:
            # The value changes, or SQLite would write nothing. The table is a cache, so no project data does.
            tx.run("INSERT INTO shelf VALUES ('probe', 0) ON CONFLICT (name) DO UPDATE SET mark = 1 - shelf.mark")

    def create(self) -> bool:
        """Create the store unless there is one, however damaged. Returns whether it did."""
        if self.dialect.has_moved():
            self._start_again()
        dialect = self.dialect
        with self._connected(dialect):
            created = self._retry(dialect, waiting.Deadline(dialect.where), dialect.create)
        self.require()
        return created

    def checkpoint(self) -> None:
        """Bring the database file up to date with its log, if this process holds the log open."""
        if self._checked and self.dialect.needs_checkpoint():
            with self.write(wait=1) as tx:
                tx.dialect.checkpoint()

    def close(self) -> None:
        # Only idle connections: closing one under a call that is still running can crash the driver.
        if self._dialect:
            self._dialect.db.close_idle()

    def _start_again(self) -> None:
        self.close()
        self._dialect = None
        self._checked = False

    def _choose(self) -> Dialect:
        if not self._url and self._require_url:
            raise url_missing("turn `require_database_url` off")
        if not self._url:
            from jkz.store.sqlite import Sqlite

            if self.location.folder != self.location.outside_git and (self.location.outside_git / DATABASE).exists():
                from jkz.store.moving import move_into_git

                move_into_git(self.location)
            return Sqlite(self.location)
        try:
            from jkz.store.postgres import Postgres
        except ImportError as error:
            raise unavailable(f"PostgreSQL needs psycopg: {error}.", "Install jkz with its extra `postgres`.") from None
        return Postgres(self._url, self.location)

    @contextmanager
    def _transaction(self, *, write: bool, wait: float | None = None) -> Iterator[Transaction]:
        while self.dialect.was_replaced():
            self._start_again()
        dialect = self.dialect
        deadline = waiting.Deadline(dialect.where, wait)
        queue = self._writers if write else self._readers
        with queue.turn(deadline), self._connected(dialect):
            self._retry(dialect, deadline, lambda: self._begin(dialect, write))
            yield Transaction(dialect)
            if write:
                waiting.raise_if_cancelled()
            dialect.db.commit()
            if write:
                waiting.mark_committed()

    def _retry(self, dialect: Dialect, deadline: waiting.Deadline, attempt: Callable[[], T]) -> T:
        """Wait for the database's lock in short attempts, and replace a broken connection once."""
        replaced = False
        while True:
            try:
                return attempt()
            except dialect.errors as error:
                if not dialect.is_busy(error):
                    if replaced or not dialect.lost_connection():
                        raise
                    replaced = True
                    dialect.db.close_idle()  # After a restart of the server, they are all broken.
                dialect.release()
            deadline.check()

    def _begin(self, dialect: Dialect, write: bool) -> None:
        dialect.connect()
        if not self._checked:
            if not dialect.has_schema():
                raise dialect.no_schema()
            version = schema_version.check(dialect)
            dialect.prepare()
            if version < schema_version.VERSION:
                schema_version.migrate(dialect)
            self._checked = True
        dialect.begin(write)
        schema_version.check(dialect)  # A newer jkz may have migrated the store under this process.

    @contextmanager
    def _connected(self, dialect: Dialect) -> Iterator[None]:
        """Explain the driver's errors, and release the connection."""
        try:
            yield
        except UnicodeEncodeError:
            raise invalid("Some text is not valid Unicode.", "Send it as UTF-8.") from None
        except dialect.errors as error:
            self._checked = False
            # No chain: a driver's own message can quote the URL.
            raise dialect.explain(error) from None
        finally:
            dialect.release()
