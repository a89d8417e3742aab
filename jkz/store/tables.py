"""The tables that make up a project, as an export holds them. The rest are caches, counts, sign-ins and trust."""

from types import NoneType
from typing import NamedTuple


class Column(NamedTuple):
    """The JSON types that a column's value may have. `holds` is the type of a text that is itself JSON."""

    kinds: tuple[type, ...]
    holds: type | None = None


TEXT = Column((str,))
INTEGER = Column((int,))
NUMBER = Column((int, float))
TEXT_OR_NULL = Column((str, NoneType))
INTEGER_OR_NULL = Column((int, NoneType))
OBJECT = Column((str,), dict)
ARRAY = Column((str,), list)


def _each(column: Column, names: str) -> dict[str, Column]:
    return dict.fromkeys(names.split(), column)


# What version 2 added to the tables of version 1, whose exports lack them.
ADDED_IN_2 = {
    "event": _each(TEXT_OR_NULL, "session commit_hash") | _each(INTEGER_OR_NULL, "job asked"),
    "deliberation": _each(TEXT_OR_NULL, "surface session commit_hash") | {"job": INTEGER_OR_NULL},
}
# What version 3 added, likewise.
ADDED_IN_3 = {"job": {"proof": Column((str, NoneType), dict)}}
# The columns that an import derives again.
DERIVED = ("serial", "number_prefix", "number", "route", "due_roles", "queue_place", "board_place")
# Each table's first column is its key.
TABLES: dict[str, dict[str, Column]] = {
    "issue": _each(TEXT, "key phase")
    | _each(INTEGER, "closed version changed_at registered_at left_ready past_review review_fixes qa_fixes")
    | _each(TEXT_OR_NULL, "waits_for held_by description")
    | _each(INTEGER_OR_NULL, "active_since duration")
    | {"state": OBJECT},
    "event": _each(INTEGER, "id at")
    | _each(TEXT, "caller surface kind")
    | _each(TEXT_OR_NULL, "issue source target approval role verdict model note")
    | _each(INTEGER_OR_NULL, "round seconds tokens")
    | ADDED_IN_2["event"],
    "deliberation": _each(INTEGER, "id at round replaced")
    | _each(TEXT, "issue phase role caller")
    | _each(TEXT_OR_NULL, "verdict model evidence report")
    | {"tokens": INTEGER_OR_NULL, "findings": ARRAY, "false_positives": ARRAY}
    | ADDED_IN_2["deliberation"],
    "change": _each(INTEGER, "id round")
    | _each(TEXT, "issue commit_hash tree")
    | {"failed_round": INTEGER_OR_NULL, "approval": TEXT_OR_NULL, "summary": OBJECT},
    "job": _each(INTEGER, "id queued_at renewed_at lease")
    | _each(TEXT, "kind key name status")
    | _each(TEXT_OR_NULL, "issue commit_hash tree owner output role model secret")
    | _each(INTEGER_OR_NULL, "exit_code round tokens")
    | _each(Column((int, float, NoneType)), "seconds dollars")
    | ADDED_IN_3["job"],
    "forge_link": {"issue": TEXT, "state": OBJECT}
    | _each(INTEGER, "sent tried retry_at")
    | _each(INTEGER_OR_NULL, "number pull alarm_at"),
    "forge_note": {"name": TEXT, "body": OBJECT},
    "request": {"id": TEXT, "at": INTEGER, "digest": TEXT, "result": OBJECT},
    "snapshot": _each(INTEGER, "id at latest version") | {"session": TEXT, "body": OBJECT},
    "idea": _each(INTEGER, "id at")
    | _each(TEXT, "slug title_key status title body folded")
    | {"issue": TEXT_OR_NULL, "tags": ARRAY},
    "pattern": _each(INTEGER, "id seen successes last_seen fades_at")
    | _each(TEXT, "role text_key state text folded")
    | {"rejections": NUMBER, "issues": ARRAY},
    "automation": {
        "name": TEXT,
        "run_count": INTEGER,
        "last_run": INTEGER_OR_NULL,
        "result": Column((str, NoneType), dict),
    },
    "queued_event": {"id": INTEGER, "automation": TEXT, "payload": OBJECT},
    "token": _each(TEXT, "name scope digest created") | {"expires": TEXT_OR_NULL},
}
