"""Running SQL. Queries are written once, as text with `?`: building one with peewee costs more than running it."""

import json
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import closing, contextmanager
from typing import Any

from jkz.store.dialect import Dialect

Record = dict[str, Any]
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)


def to_json(value: object) -> str:
    return _ENCODER.encode(value)


def placeholders(values: Sized) -> str:
    return ", ".join("?" * len(values))


class Where:
    """A WHERE clause whose conditions must all hold, and their values."""

    def __init__(self) -> None:
        self._conditions: list[str] = []
        self.values: list[object] = []

    def add(self, condition: str, *values: object) -> None:
        self._conditions.append(condition)
        self.values += values

    def add_contains(self, column: str, words: Sequence[str]) -> None:
        for word in words:
            self.add(f"{column} LIKE ?", f"%{word}%")

    def __str__(self) -> str:
        return f"WHERE {' AND '.join(self._conditions)}"


class Transaction:
    """An open transaction. Names of tables and columns come from jkz's own code; every value is a parameter."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def run(self, sql: str, *values: object) -> int:
        """Returns how many rows it changed."""
        return int(self.dialect.execute(sql, values).rowcount)

    def rows(self, sql: str, *values: object) -> list[Record]:
        cursor = self.dialect.execute(sql, values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, self.dialect.decode(row), strict=True)) for row in cursor.fetchall()]

    def row(self, sql: str, *values: object) -> Record | None:
        rows = self.rows(sql, *values)
        return rows[0] if rows else None

    def value(self, sql: str, *values: object) -> Any:
        rows = self.dialect.execute(sql, values).fetchall()
        return self.dialect.decode(rows[0])[0] if rows else None

    def column(self, sql: str, *values: object) -> list[Any]:
        """The first value of each row."""
        return [self.dialect.decode(row)[0] for row in self.dialect.execute(sql, values).fetchall()]

    def count(self, table: str) -> int:
        return int(self.value(f"SELECT COUNT(*) FROM {table}"))

    def is_empty(self, table: str) -> bool:
        return self.value(f"SELECT 1 FROM {table} LIMIT 1") is None

    @contextmanager
    def stream(self, table: str, columns: Sequence[str]) -> Iterator[Iterator[Record]]:
        """A whole table in the order of its first column, one row at a time. Run no other query in the block."""
        with closing(self.dialect.stream(f"SELECT {', '.join(columns)} FROM {table} ORDER BY 1")) as rows:
            yield (dict(zip(columns, self.dialect.decode(row), strict=True)) for row in rows)

    def by_id(self, table: str, number: int, columns: str = "*") -> Record:
        """A row that is known to exist. Rows that can be large are listed by id, and then fetched one by one."""
        return self.rows(f"SELECT {columns} FROM {table} WHERE id = ?", number)[0]

    def insert(self, table: str, row: Mapping[str, object]) -> None:
        self.run(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({placeholders(row)})", *row.values())

    def insert_many(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        self.dialect.execute_many(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({placeholders(columns)})", rows)

    def append(self, table: str, row: Mapping[str, object]) -> int:
        """Insert a row under the next id. Writers take turns, so ids are in the order of their commits."""
        values = f"(SELECT COALESCE(MAX(id), 0) + 1 FROM {table}), {placeholders(row)}"
        return int(
            self.value(f"INSERT INTO {table} (id, {', '.join(row)}) VALUES ({values}) RETURNING id", *row.values())
        )

    def update(self, table: str, column: str, key: object, changes: Mapping[str, object]) -> None:
        self.run(f"UPDATE {table} SET {' = ?, '.join(changes)} = ? WHERE {column} = ?", *changes.values(), key)

    def delete(self, table: str, column: str, key: object) -> None:
        self.run(f"DELETE FROM {table} WHERE {column} = ?", key)
