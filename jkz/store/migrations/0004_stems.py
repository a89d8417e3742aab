"""Words have new stems, so list the words of titles again, and have the librarian index everything afresh."""

import json
from typing import Any

from jkz.text import words

IS_WORD = "SUBSTR(name, 1, 5) = 'word:'"


def up(migrator: Any, db: Any) -> None:
    for table in ("passage_words", "passage", "document", "shelf"):
        db.execute_sql(f"DELETE FROM {table}")
    places = dict(db.execute_sql(f"SELECT issue, MIN(place) FROM listing WHERE {IS_WORD} GROUP BY issue").fetchall())
    rows = []
    for key, state in db.execute_sql("SELECT key, state FROM issue").fetchall():
        if key in places:
            stems = set(words.indexed(f"{key} {json.loads(state)['title']}"))
            rows += [(key, f"word:{stem}", places[key]) for stem in stems]
    db.execute_sql(f"DELETE FROM listing WHERE {IS_WORD}")
    db.cursor().executemany(f"INSERT INTO listing VALUES ({db.param}, {db.param}, {db.param})", rows)
