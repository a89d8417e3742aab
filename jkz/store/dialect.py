"""What the store needs from a database."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from runa import CommandError

CONNECTIONS = 10  # for each process: one writer's, and the readers'


class Dialect(ABC):
    """Everything that differs between SQLite and PostgreSQL.

    Attributes:
        db: peewee's pool of connections.
        where: The store's path or URL, without a password.
        errors: What the driver raises.
        duplicate: What it raises for a key that is taken.
        match_sql: SQL for the `id` and `cost` of the passages that match an `any_of` query.
        words_key: The key column of `passage_words`.
    """

    db: Any
    where: str
    errors: tuple[type[Exception], ...]
    duplicate: type[Exception]
    match_sql: str
    words_key: str

    def has_moved(self) -> bool:
        """Whether the project's store now belongs in another folder, as after `git init`."""
        return False

    def address_without_password(self) -> str | None:
        """Where a server's store is, in a transaction. A file has no address."""
        return None

    @abstractmethod
    def was_replaced(self) -> bool:
        """Whether the open connections lead to a store that is no longer the project's."""

    @abstractmethod
    def connect(self) -> None:
        """Take a connection from the pool, for this thread."""

    def release(self) -> None:
        """Roll back what this thread has left open, and return its connection, if it has one."""
        if not self.db.is_closed():
            with suppress(*self.errors):  # The pool would do this too, but with every other thread locked out.
                self.db.connection().rollback()
            self.db.close()

    @abstractmethod
    def is_busy(self, error: BaseException) -> bool:
        """Whether the error only means that another program holds a lock."""

    @abstractmethod
    def lost_connection(self) -> bool:
        """Whether this thread's connection has broken, so that a new one might work."""

    @abstractmethod
    def begin(self, write: bool) -> None:
        """Start a transaction. A writer holds the store's one write lock."""

    @abstractmethod
    def execute(self, sql: str, values: Sequence[object]) -> Any:
        """Run a statement with `?` for each value, and return its cursor."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """Run a statement once for each row."""

    @abstractmethod
    def stream(self, sql: str) -> Generator[Sequence[Any]]:
        """A query's rows, never all in memory."""

    @abstractmethod
    def head(self, column: str, characters: int) -> str:
        """SQL for the start of a long text: all of it, or at least this many characters."""

    @abstractmethod
    def decode(self, row: Sequence[Any]) -> Sequence[Any]:
        """A fetched row with its values as they were written."""

    @abstractmethod
    def has_schema(self) -> bool:
        """Whether the database holds jkz's tables."""

    @abstractmethod
    def no_schema(self) -> CommandError:
        """The error for a database that does not."""

    @abstractmethod
    def prepare(self) -> None:
        """Do what is needed once, when a process first opens the store."""

    @abstractmethod
    def migrating(self) -> AbstractContextManager[object]:
        """A transaction for migrations, under the write lock."""

    @abstractmethod
    def create(self) -> bool:
        """Create the store unless there is one. Returns whether it did."""

    def needs_checkpoint(self) -> bool:
        """Whether there are committed changes that a copy of the database's file alone would miss."""
        return False

    def checkpoint(self) -> bool:
        """In a write transaction, move those changes into the file. Returns whether it moved all of them."""
        return True

    @abstractmethod
    def verify(self, wait: float | None) -> None:
        """Raise if the stored data is damaged, or has no room to grow. After `wait` seconds, the last answer stands."""

    @abstractmethod
    def allow_slow_statements(self) -> None:
        """For the rest of this transaction, give each statement minutes and not seconds."""

    def update_statistics(self, table: str) -> None:  # noqa: B027 (SQLite plans well without)
        """Tell the query planner of a table that has just been filled."""

    @abstractmethod
    def explain(self, error: BaseException) -> CommandError:
        """One of `errors` as a message with a fix, and with no password."""

    @abstractmethod
    def indexed(self, words: Sequence[str]) -> str:
        """A passage's words as the full-text index takes them."""

    @abstractmethod
    def any_of(self, words: Sequence[str]) -> str:
        """A full-text query that matches any of the words."""
