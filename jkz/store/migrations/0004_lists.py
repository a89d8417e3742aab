"""The lists of issues become indexed columns, and tables of labels, words and dependencies.

Words have new stems too, so the librarian must index everything afresh.
"""

import json
from collections import defaultdict
from typing import Any

from peewee import SqliteDatabase

from jkz.text import words

SPAN = 2**44
TABLES = """
ALTER TABLE issue ADD COLUMN serial BIGINT;
ALTER TABLE issue ADD COLUMN number_prefix TEXT;
ALTER TABLE issue ADD COLUMN number BIGINT;
ALTER TABLE issue ADD COLUMN route TEXT;
ALTER TABLE issue ADD COLUMN due_roles TEXT;
ALTER TABLE issue ADD COLUMN queue_place BIGINT;
ALTER TABLE issue ADD COLUMN board_place BIGINT;
CREATE TABLE issue_label (
    key TEXT NOT NULL, label TEXT NOT NULL, phase TEXT NOT NULL, closed BIGINT NOT NULL,
    queue_place BIGINT, board_place BIGINT NOT NULL, change_place BIGINT NOT NULL, PRIMARY KEY (key, label)
);
CREATE TABLE title_word (key TEXT NOT NULL, word TEXT NOT NULL, search_place BIGINT NOT NULL, PRIMARY KEY (key, word));
CREATE TABLE dependency (key TEXT NOT NULL, needed TEXT NOT NULL, serial BIGINT NOT NULL, PRIMARY KEY (key, needed));
DELETE FROM passage_words;
DELETE FROM passage;
DELETE FROM document;
DELETE FROM shelf
"""
INDEXES = """
DROP TABLE listing;
CREATE INDEX issue_by_number ON issue (number_prefix, number) WHERE number IS NOT NULL;
CREATE INDEX issue_in_queue ON issue (queue_place) WHERE queue_place IS NOT NULL;
CREATE INDEX issue_in_queue_of_route ON issue (phase, route, queue_place) WHERE queue_place IS NOT NULL;
CREATE INDEX issue_on_board ON issue (phase, board_place);
CREATE INDEX label_in_queue ON issue_label (label, queue_place) WHERE queue_place IS NOT NULL;
CREATE INDEX label_on_board ON issue_label (label, phase, board_place);
CREATE INDEX label_by_change ON issue_label (label, closed, change_place);
CREATE INDEX label_by_phase ON issue_label (label, phase, change_place);
CREATE INDEX word_in_order ON title_word (word, search_place, key);
CREATE INDEX dependents ON dependency (needed, serial, key)
"""


def up(migrator: Any, db: Any) -> None:
    _run(db, TABLES)
    lists_of: dict[str, dict[str, int]] = defaultdict(dict)
    for key, name, place in db.execute_sql("SELECT issue, name, place FROM listing").fetchall():
        lists_of[key][name] = place
    rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for issue in db.execute_sql("SELECT key, phase, closed, version, state FROM issue").fetchall():
        _convert(rows, lists_of[issue[0]], *issue)
    for sql, values in rows.items():
        db.cursor().executemany(sql.replace("?", db.param), values)
    _run(db, INDEXES)


def _run(db: Any, script: str) -> None:
    if isinstance(db, SqliteDatabase):
        script = script.replace("BIGINT", "INTEGER")
    for statement in script.split(";"):
        db.execute_sql(statement)


def _convert(
    rows: dict[str, list[tuple[Any, ...]]],
    places: dict[str, int],
    key: str,
    phase: str,
    closed: int,
    version: int,
    state: str,
) -> None:
    """Add one issue's values to `rows`, under the statement that stores them. `places` are those on its old lists."""

    def lists(kind: str) -> list[str]:
        return [name.removeprefix(kind) for name in places if name.startswith(kind)]

    issue = json.loads(state)
    serial = places["all"]
    queue_place = places.get("free")
    board_place = places[f"column:{phase}:"]
    prefix = next(iter(lists("number:")), None)
    number = places.get(f"number:{prefix}")
    update = """UPDATE issue SET serial = ?, number_prefix = ?, number = ?, route = ?, due_roles = ?,
        queue_place = ?, board_place = ? WHERE key = ?"""
    due_roles = " ".join(lists("role:"))
    rows[update].append((serial, prefix, number, issue["route"], due_roles, queue_place, board_place, key))
    for label in {label.casefold() for label in issue.get("labels", ())}:
        row = (key, label, phase, closed, queue_place, board_place, SPAN - version)
        rows["INSERT INTO issue_label VALUES (?, ?, ?, ?, ?, ?, ?)"].append(row)
    for word in set(words.indexed(f"{key} {issue['title']}")):
        rows["INSERT INTO title_word VALUES (?, ?, ?)"].append((key, word, (1 + closed) * SPAN - serial))
    for needed in issue.get("depends_on", ()):
        rows["INSERT INTO dependency VALUES (?, ?, ?)"].append((key, needed, serial))
