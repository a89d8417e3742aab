"""What is derived from an issue's state so that lists can be read in order: columns, labels, words and dependencies.

No export holds any of it, and an import derives it again.
"""

import json
import re

from jkz.pipeline import claims, guards, rounds
from jkz.pipeline.issue import LOWEST_PRIORITY, Issue
from jkz.pipeline.table import CLOSED
from jkz.store import Record, Transaction, event_log, issue_lists, issue_rows

# A place is one number that sorts by several things, so that it can be a page's cursor.
SPAN = 2**44  # beyond every event's id
TIER = (LOWEST_PRIORITY + 1) * SPAN  # beyond every urgency
_NUMBERED = re.compile(r"(?P<prefix>L-|)(?P<number>[1-9][0-9]{0,14})")


def fixed_columns(key: str, serial: int) -> Record:
    """The columns that never change. `serial` is the id of the issue's first event."""
    columns: Record = {"serial": serial}
    if numbered := _NUMBERED.fullmatch(key):
        columns["number_prefix"] = numbered["prefix"]
        columns["number"] = int(numbered["number"])
    return columns


def changing_columns(issue: Issue, serial: int, version: int) -> Record:
    urgency = issue.priority * SPAN + serial
    if issue.phase in CLOSED:
        board_place = TIER + _latest_first(version)
    else:
        board_place = _tier(issue) * TIER + urgency
    return {
        "route": issue.route,
        "due_roles": " ".join(rounds.due(issue)),
        "queue_place": urgency if claims.is_workable(issue) else None,
        "board_place": board_place,
    }


def _tier(issue: Issue) -> int:
    """A column of the board has what waits for a person, then what an agent is at, and then the rest."""
    if guards.waits_for(issue):
        return 0
    if issue.active:
        return 1
    return 2


def _latest_first(event_id: int) -> int:
    return SPAN - event_id


def update_rows(tx: Transaction, before: Issue | None, issue: Issue, serial: int, version: int) -> None:
    """Bring the issue's rows of labels, words and dependencies up to date. A new issue has no `before`."""
    if issue.labels or (before and before.labels):
        issue_lists.replace_rows(tx, "issue_label", issue.key, _label_rows(issue, serial, version))
    if not before or before.title != issue.title or (before.phase in CLOSED) != (issue.phase in CLOSED):
        issue_lists.replace_rows(tx, "title_word", issue.key, _word_rows(issue, serial))
    if issue.depends_on != (before.depends_on if before else []):
        rows = [{"needed": key, "serial": serial} for key in issue.depends_on]
        issue_lists.replace_rows(tx, "dependency", issue.key, rows)


def _label_rows(issue: Issue, serial: int, version: int) -> list[Record]:
    """Each row repeats the issue's places, so that a label's part of a list is as quick to read as the whole."""
    columns = changing_columns(issue, serial, version)
    shared = {
        "phase": issue.phase,
        "closed": int(issue.phase in CLOSED),
        "queue_place": columns["queue_place"],
        "board_place": columns["board_place"],
        "change_place": _latest_first(version),
    }
    return [{"label": label, **shared} for label in {label.casefold() for label in issue.labels}]


def _word_rows(issue: Issue, serial: int) -> list[Record]:
    from jkz.text import words

    place = _latest_first(serial)
    if issue.phase in CLOSED:  # A search has them last.
        place += SPAN
    return [{"word": word, "search_place": place} for word in set(words.indexed(f"{issue.key} {issue.title}"))]


def rebuild(tx: Transaction) -> None:
    serials = event_log.first_ids(tx)
    last_key = ""
    while rows := issue_rows.after_key(tx, last_key):
        for row in rows:
            issue = Issue(**json.loads(row["state"]))
            version = row["version"]
            serial = serials.get(issue.key) or version
            columns = fixed_columns(issue.key, serial) | changing_columns(issue, serial, version)
            tx.update("issue", "key", issue.key, columns)
            update_rows(tx, None, issue, serial, version)
        last_key = rows[-1]["key"]
    for table in ("issue", *issue_lists.TABLES):
        tx.dialect.update_statistics(table)
