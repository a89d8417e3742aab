"""PostgreSQL: pooled connections, an advisory lock for writers, and tsvector for the librarian."""

import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from peewee import PeeweeException, Psycopg3Adapter
from playhouse.pool import PooledPostgresqlDatabase  # type: ignore[import-untyped]
from psycopg.conninfo import conninfo_to_dict

from jkz.store import schema_version
from jkz.store.dialect import Dialect
from jkz.store.errors import not_initialized, unavailable
from jkz.store.location import Location
from jkz.text.masking import mask
from runa import CommandError

# A server that has vanished is noticed within seconds. The URL can override each of these.
TIMEOUTS = {"connect_timeout": 3, "tcp_user_timeout": 5000, "keepalives_idle": 3, "keepalives_interval": 1}
# A frozen server still acknowledges packets, so jkz also limits how many seconds it waits for each answer.
BEGIN_SECONDS = 4
STATEMENT_SECONDS = 10
SLOW_STATEMENT_SECONDS = 600
WRITE_LOCK_KEY = int.from_bytes(b"jkz")
TAKE_WRITE_LOCK = "; ".join(
    [
        "SET LOCAL lock_timeout = '1s'",  # One attempt. The store repeats it until its deadline.
        "SET LOCAL idle_in_transaction_session_timeout = '20s'",  # This frees the lock if a replica stops in mid-write.
        f"SELECT pg_advisory_xact_lock({WRITE_LOCK_KEY})",
        "SET LOCAL lock_timeout = '8s'",  # for other programs' locks on tables
    ]
)
FAIL_FAST_SECONDS = 1  # after a connection has timed out
# PostgreSQL's text cannot hold NUL, so it is stored as a pair that starts with this noncharacter.
ESCAPE = "\ufdd0"


class _Connection(psycopg.Connection[Any]):
    """A connection that closes itself when the server does not answer in time."""

    reply_timeout: float = BEGIN_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is None:
            timeout = self.reply_timeout
        try:
            return super().wait(gen, interval, timeout)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError(f"the server did not answer within {timeout} s") from None


class _Adapter(Psycopg3Adapter):
    """How peewee's pool opens and tests connections."""

    _last_timeout_at = float("-inf")

    def connect(self, db: Any, **params: Any) -> _Connection:
        # Threads connect one at a time, so without this each in the queue would wait out its own timeout.
        if time.monotonic() - self._last_timeout_at < FAIL_FAST_SECONDS:
            raise psycopg.OperationalError("connection timeout expired")
        try:
            # PgBouncer in transaction mode hands each transaction to another session, which lacks what was prepared.
            return _Connection.connect(db.database, client_encoding="utf8", prepare_threshold=None, **params)
        except psycopg.errors.ConnectionTimeout:
            self._last_timeout_at = time.monotonic()
            raise

    def is_connection_closed(self, conn: _Connection) -> bool:
        """Skip peewee's test query, which runs with the whole pool locked. A broken connection fails at BEGIN."""
        return conn.closed


class _Pool(PooledPostgresqlDatabase):  # type: ignore[misc]
    """peewee's pool, with jkz's connections."""

    psycopg3_adapter = _Adapter


class Postgres(Dialect):
    """A store in a PostgreSQL database."""

    errors = (PeeweeException, psycopg.Error)
    duplicate = psycopg.IntegrityError
    match_sql = "SELECT id, -ts_rank(words, q, 1) AS cost FROM passage_words, CAST(? AS tsquery) q WHERE words @@ q"
    words_key = "id"

    def __init__(self, url: str, location: Location) -> None:
        given = _parse(url)
        self._location = location
        self._password = str(given.get("password") or "")
        self.where = _without_credentials(url)
        self.db: Any = _Pool(
            "postgresql://" + url.partition("://")[2],
            max_connections=None,  # The store's queues are the limit.
            prefer_psycopg3=True,
            **{name: value for name, value in TIMEOUTS.items() if name not in given},
        )

    def address_without_password(self) -> str:
        return str(self.db.connection().info.dsn)  # It has what the PG variables gave too, and never the password.

    def was_replaced(self) -> bool:
        return False

    def connect(self) -> None:
        self.db.connect()
        self.db.connection().reply_timeout = BEGIN_SECONDS

    def allow_slow_statements(self) -> None:
        self.db.connection().reply_timeout = SLOW_STATEMENT_SECONDS

    def update_statistics(self, table: str) -> None:
        self.execute(f"ANALYZE (SKIP_LOCKED) {table}", ())

    def is_busy(self, error: BaseException) -> bool:
        return isinstance(getattr(error, "orig", error), psycopg.errors.LockNotAvailable)

    def lost_connection(self) -> bool:
        return not self.db.is_closed() and bool(self.db.connection().closed)

    def begin(self, write: bool) -> None:
        if write:  # It must see what was committed while it waited for the lock, whatever the server's default level.
            self.db.execute_sql(f"BEGIN ISOLATION LEVEL READ COMMITTED; {TAKE_WRITE_LOCK}")
        else:
            self.db.execute_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self.db.connection().reply_timeout = STATEMENT_SECONDS

    def execute(self, sql: str, values: Sequence[object]) -> Any:
        return self.db.execute_sql(sql.replace("?", "%s"), _encode(values))

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self.db.cursor().executemany(sql.replace("?", "%s"), map(_encode, rows))

    def stream(self, sql: str) -> Generator[Sequence[Any]]:
        with closing(self.db.cursor()) as cursor:
            yield from cursor.stream(sql)

    def head(self, column: str, characters: int) -> str:
        return f"substr({column}, 1, {2 * characters})"  # An escaped character takes two.

    def decode(self, row: Sequence[Any]) -> Sequence[Any]:
        return [_unescaped(value) for value in row]

    def has_schema(self) -> bool:
        return bool(self.db.execute_sql("SELECT to_regclass('schema_migration')").fetchone()[0])

    def no_schema(self) -> CommandError:
        return not_initialized(f"The database {self.where} holds no jkz project.", self._location.restore_hint())

    def prepare(self) -> None:
        self._location.mark_postgres()

    @contextmanager
    def migrating(self) -> Iterator[None]:
        with self.db.atomic("READ COMMITTED"):
            self.db.execute_sql(TAKE_WRITE_LOCK)
            self.allow_slow_statements()
            yield
        self.db.connection().reply_timeout = BEGIN_SECONDS

    def create(self) -> bool:
        self.connect()
        return not self.has_schema() and schema_version.migrate(self)

    def verify(self, wait: float | None) -> None:
        """Nothing to do: the server reports damage or a full disk when a statement runs into it."""

    def explain(self, error: BaseException) -> CommandError:
        message = str(error.args[0] if error.args else error)
        first_line = message.strip().partition("\n")[0]
        cause = mask(first_line)
        if self._password:
            cause = cause.replace(self._password, "***")
        hint = "Check the database and JKZ_DATABASE_URL, then call again. With a request_id, a repeated write is safe."
        if "permission denied for schema" in cause:
            hint = "Since PostgreSQL 15 the role must own the database: ALTER DATABASE name OWNER TO role."
        return unavailable(f"The store {self.where} cannot be used: {cause}.", hint)

    def indexed(self, words: Sequence[str]) -> str:
        """A tsvector literal, so that PostgreSQL does not split the words again."""
        return " ".join(f"'{word}':{place}" for place, word in enumerate(words, 1))

    def any_of(self, words: Sequence[str]) -> str:
        return " | ".join(f"'{word}'" for word in words)


def _encode(values: Sequence[object]) -> list[object]:
    return [_escaped(value) for value in values]


def _escaped(value: object) -> object:
    if isinstance(value, str):
        return value.replace(ESCAPE, ESCAPE + "1").replace("\0", ESCAPE + "0")
    return value


def _unescaped(value: object) -> object:
    if isinstance(value, str):
        return value.replace(ESCAPE + "0", "\0").replace(ESCAPE + "1", ESCAPE)
    return value


def _without_credentials(url: str) -> str:
    address = url.partition("://")[2]
    address = address.partition("?")[0]  # A parameter can hold a password too.
    return "postgresql://" + address.rpartition("@")[2]


def _parse(url: str) -> dict[str, Any]:
    """Check the URL first: libpq's own errors would quote the password, or take part of it for the host."""
    if re.fullmatch(r"postgres(ql)?://([^@/?]*@)?[^@]*", url):  # At most one @, with no / or ? before it.
        try:
            return dict(conninfo_to_dict(url))
        except (psycopg.Error, UnicodeError):
            pass
    hint = "Write it as postgresql://user:password@host:port/database, and percent-encode any @ / ? or % in a password."
    raise unavailable("JKZ_DATABASE_URL is not a PostgreSQL URL, or has a parameter that libpq does not know.", hint)
