"""Finding damage in a SQLite file."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Literal

from jkz.store.tables import TABLES

# A long row's last page holds between these many of its bytes, with SQLite's default page size.
LAST_PAGE_BYTES = 3000, 4200
RECHECK_SECONDS = 600


class Verifier:
    """Runs a check of the whole file for probes, which can be frequent and in a hurry.

    One check runs at a time. A file that has not changed is read again only after a while, and a long check is not
    repeated until twenty times its duration has passed.
    """

    def __init__(self, check: Callable[[], None]) -> None:
        self._check = check
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._passed: tuple[object, float, float] = None, float("-inf"), 0.0
        self._error: Exception | None = None

    def verify(self, stamp: object, wait: float | None) -> None:
        """Raise what the latest finished check raised. `stamp` changes when the file does."""
        with self._lock:
            if self._thread is None or (not self._thread.is_alive() and self._is_due(stamp)):
                self._thread = threading.Thread(target=self._run, args=[stamp], daemon=True)
                self._thread.start()
        self._thread.join(wait)
        if error := self._error:
            raise error

    def _is_due(self, stamp: object) -> bool:
        passed, at, took = self._passed
        pause: float = 0
        if stamp == passed:
            pause = RECHECK_SECONDS
        elif took > 0.1:
            pause = 20 * took
        return time.monotonic() - at >= pause

    def _run(self, stamp: object) -> None:
        start = time.monotonic()
        try:
            self._check()
        except Exception as error:
            self._passed = (None, float("-inf"), 0.0)
            self._error = error
        else:
            self._passed = (stamp, start, time.monotonic() - start)
            self._error = None


def check(connection: sqlite3.Connection, pragma: Literal["quick_check", "integrity_check"]) -> None:
    """Raise `sqlite3.DatabaseError` if the file is damaged."""
    if (verdict := connection.execute(f"PRAGMA {pragma}(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(f"the file is damaged ({verdict.splitlines()[-1]})")
    for table in TABLES:
        if _has_zeroed_last_page(connection, table):
            raise sqlite3.DatabaseError(f"the file is damaged (a row of {table} ends in a page of zeros)")
        if _has_garbled_text(connection, table):
            raise sqlite3.DatabaseError(f"the file is damaged (a row of {table} holds garbled text)")


def _has_garbled_text(connection: sqlite3.Connection, table: str) -> bool:
    """SQLite does not look inside a value. jkz writes only UTF-8, and in some columns only JSON."""
    structured = {name for name, column in TABLES[table].items() if column.holds}
    connection.text_factory = bytes.decode  # Unlike the default, it raises an error that tells this fault from others.
    try:
        for row in (cursor := connection.execute(f"SELECT * FROM {table}")):
            for (name, *_), value in zip(cursor.description, row, strict=True):
                if name in structured and value is not None:
                    json.loads(str(value))
    except ValueError:
        return True
    return False


def _has_zeroed_last_page(connection: sqlite3.Connection, table: str) -> bool:
    """SQLite's checks miss this, since the last page of a long row holds no structure but a zero."""
    texts = connection.execute("SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT' ORDER BY cid", [table])
    joined = " || ".join(f"coalesce(\"{name}\", '')" for (name,) in texts)
    least, most = (f"substr(CAST({joined} AS BLOB), -{size}) = zeroblob({size})" for size in LAST_PAGE_BYTES)
    return bool(connection.execute(f"SELECT 1 FROM {table} WHERE {least} AND NOT {most} LIMIT 1").fetchone())
