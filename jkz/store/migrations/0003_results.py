"""What a check has shown of a change, and a cache of each test's result."""

from typing import Any

from peewee import SqliteDatabase

SCRIPT = """
ALTER TABLE job ADD COLUMN proof TEXT;
CREATE TABLE check_run (id BIGINT PRIMARY KEY, key TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX check_run_by_key ON check_run (key, id)
"""


def up(migrator: Any, db: Any) -> None:
    script = SCRIPT.replace("BIGINT", "INTEGER") if isinstance(db, SqliteDatabase) else SCRIPT
    for statement in script.split(";"):
        db.execute_sql(statement)
