"""The first schema. A migration that has been released never changes. Times are Unix seconds."""

from typing import Any

from peewee import SqliteDatabase

TABLES = """
CREATE TABLE issue (
    key TEXT PRIMARY KEY, phase TEXT NOT NULL, closed BIGINT NOT NULL,
    version BIGINT NOT NULL, changed_at BIGINT NOT NULL, registered_at BIGINT NOT NULL,
    waits_for TEXT, held_by TEXT, active_since BIGINT,
    left_ready BIGINT NOT NULL, past_review BIGINT NOT NULL,
    review_fixes BIGINT NOT NULL, qa_fixes BIGINT NOT NULL, duration BIGINT,
    state TEXT NOT NULL, description TEXT
);
CREATE INDEX issue_by_change ON issue (closed, version);
CREATE INDEX issue_by_phase ON issue (phase, version);
CREATE INDEX issue_by_age ON issue (registered_at);
CREATE INDEX issue_waiting ON issue (waits_for, version) WHERE waits_for IS NOT NULL;
CREATE INDEX issue_held ON issue (held_by, version) WHERE held_by IS NOT NULL;
CREATE INDEX issue_active ON issue (active_since) WHERE active_since IS NOT NULL;

CREATE TABLE phase_count (phase TEXT PRIMARY KEY, issues BIGINT NOT NULL);

CREATE TABLE event (
    id BIGINT PRIMARY KEY, at BIGINT NOT NULL, issue TEXT, caller TEXT NOT NULL, surface TEXT NOT NULL,
    kind TEXT NOT NULL, round BIGINT, source TEXT, target TEXT, seconds BIGINT, approval TEXT,
    role TEXT, verdict TEXT, model TEXT, tokens BIGINT, note TEXT
);
CREATE INDEX event_by_issue ON event (issue, id);
CREATE INDEX event_by_time ON event (at);

CREATE TABLE deliberation (
    id BIGINT PRIMARY KEY, at BIGINT NOT NULL, issue TEXT NOT NULL, round BIGINT NOT NULL, phase TEXT NOT NULL,
    role TEXT NOT NULL, replaced BIGINT NOT NULL, caller TEXT NOT NULL, verdict TEXT, model TEXT, tokens BIGINT,
    false_positives TEXT NOT NULL, findings TEXT NOT NULL, evidence TEXT, report TEXT
);
CREATE INDEX deliberation_by_issue ON deliberation (issue, round);

CREATE TABLE request (id TEXT PRIMARY KEY, at BIGINT NOT NULL, digest TEXT NOT NULL, result TEXT NOT NULL);

CREATE TABLE snapshot (
    id BIGINT PRIMARY KEY, at BIGINT NOT NULL, session TEXT NOT NULL, latest BIGINT NOT NULL,
    version BIGINT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX snapshot_by_session ON snapshot (session, latest);
CREATE INDEX snapshot_latest ON snapshot (latest, id);

CREATE TABLE idea (
    id BIGINT PRIMARY KEY, at BIGINT NOT NULL, slug TEXT NOT NULL UNIQUE, title_key TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL, issue TEXT, title TEXT NOT NULL, tags TEXT NOT NULL, body TEXT NOT NULL, folded TEXT NOT NULL
);
CREATE INDEX idea_by_status ON idea (status, id);

CREATE TABLE pattern (
    id BIGINT PRIMARY KEY, role TEXT NOT NULL, text_key TEXT NOT NULL, state TEXT NOT NULL,
    seen BIGINT NOT NULL, successes BIGINT NOT NULL, rejections DOUBLE PRECISION NOT NULL,
    last_seen BIGINT NOT NULL, fades_at BIGINT NOT NULL, issues TEXT NOT NULL, text TEXT NOT NULL, folded TEXT NOT NULL,
    UNIQUE (text_key, role)
);
CREATE INDEX pattern_by_fading ON pattern (fades_at);
CREATE INDEX pattern_by_state ON pattern (state);

CREATE TABLE automation (
    name TEXT PRIMARY KEY, busy_until BIGINT NOT NULL DEFAULT 0, run_count BIGINT NOT NULL, last_run BIGINT, result TEXT
);
CREATE TABLE queued_event (id BIGINT PRIMARY KEY, automation TEXT NOT NULL, payload TEXT NOT NULL);
CREATE INDEX queued_event_by_automation ON queued_event (automation, id);

CREATE TABLE token (
    name TEXT PRIMARY KEY, scope TEXT NOT NULL, digest TEXT NOT NULL UNIQUE, created TEXT NOT NULL, expires TEXT
);
CREATE TABLE sign_in (digest TEXT PRIMARY KEY, token TEXT NOT NULL, until BIGINT NOT NULL);

CREATE TABLE shelf (name TEXT PRIMARY KEY, mark BIGINT NOT NULL);
CREATE TABLE document (key TEXT PRIMARY KEY, shelf TEXT NOT NULL, name TEXT NOT NULL, stamp TEXT NOT NULL);
CREATE INDEX document_by_shelf ON document (shelf);
CREATE TABLE passage (
    id BIGINT PRIMARY KEY, document TEXT NOT NULL, line BIGINT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX passage_by_document ON passage (document);
"""
# Words arrive split and folded. FTS5's ascii tokenizer parts them at the spaces and leaves other scripts alone.
FTS5 = "CREATE VIRTUAL TABLE passage_words USING fts5(words, tokenize = 'ascii')"
TSVECTOR = """
CREATE TABLE passage_words (id BIGINT PRIMARY KEY, words tsvector NOT NULL);
CREATE INDEX passage_by_words ON passage_words USING gin (words)
"""


def up(migrator: Any, db: Any) -> None:
    # Only a key that is spelled INTEGER becomes SQLite's row id.
    script = TABLES.replace("BIGINT", "INTEGER") + FTS5 if isinstance(db, SqliteDatabase) else TABLES + TSVECTOR
    for statement in script.split(";"):
        db.execute_sql(statement)
