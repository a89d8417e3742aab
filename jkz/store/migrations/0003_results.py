"""What a check has shown of a change, and a cache of each test's result."""

import json
from typing import Any

from peewee import SqliteDatabase

from jkz.text import words

SCRIPT = """
ALTER TABLE job ADD COLUMN proof TEXT;
CREATE TABLE check_run (id BIGINT PRIMARY KEY, key TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX check_run_by_key ON check_run (key, id)
"""


def up(migrator: Any, db: Any) -> None:
    script = SCRIPT.replace("BIGINT", "INTEGER") if isinstance(db, SqliteDatabase) else SCRIPT
    for statement in script.split(";"):
        db.execute_sql(statement)
    _list_words_again(db)


def _list_words_again(db: Any) -> None:
    """The words of titles have new stems: "logging" was listed as "logg", and is now "log"."""
    is_word = "SUBSTR(name, 1, 5) = 'word:'"
    places = dict(db.execute_sql(f"SELECT issue, MIN(place) FROM listing WHERE {is_word} GROUP BY issue").fetchall())
    rows = []
    for key, state in db.execute_sql("SELECT key, state FROM issue").fetchall():
        if key in places:
            stems = set(words.indexed(f"{key} {json.loads(state)['title']}"))
            rows += [(key, f"word:{stem}", places[key]) for stem in stems]
    db.execute_sql(f"DELETE FROM listing WHERE {is_word}")
    db.cursor().executemany(f"INSERT INTO listing VALUES ({db.param}, {db.param}, {db.param})", rows)
