"""The form that adds or edits an issue.

Beside each field goes `was_NAME`, the digest of the value that it was opened with. So only what the person changed is
saved, and it clashes only with another's change of the same field.
"""

import re
import secrets
from typing import NamedTuple, get_args

from jkz.config import policy
from jkz.config.workspace import Actor, Workspace
from jkz.dashboard.fields import Form, choice, number, seen_in
from jkz.dashboard.pages import Query, Values
from jkz.issues import backlog, records
from jkz.issues.inputs import Fields
from jkz.issues.status import Entry
from jkz.pipeline.issue import DEFAULT_PRIORITY
from jkz.pipeline.routes import Route
from jkz.pipeline.table import IssueType
from jkz.store import pages
from jkz.text.digests import digest
from runa import CommandError


class Clash(NamedTuple):
    """Someone else's value for a field that the person has changed too."""

    value: str
    author: str


def edit(workspace: Workspace, query: Query, refused: Form | None = None) -> Values:
    """The page. A `refused` form comes back with what the person changed, and the rest as it is now."""
    form = refused or {}
    with workspace.store.read() as tx:
        rules = policy.in_force(workspace, tx).rules
        routes = {route.name: _described(route) for route in rules.routes if not rules.closes(route)}
        issue = None
        clashes = {}
        stored = _as_texts(Fields("", "", "feature", rules.default_route, DEFAULT_PRIORITY, [], []))
        if "issue" in query:
            row = records.fetch(tx, records.key_of(query["issue"]))
            issue = records.issue_in(row)
            routes.setdefault(issue.route, issue.route)
            stored = _as_texts(backlog.fields_in(row))
            for name in _clashing(form, stored):
                clashes[name] = Clash(stored[name], pages.last_editor(tx, issue.key, name) or "Someone")
    return {
        "issue": issue,
        "routes": routes,
        "fields": stored | _changed(form),
        "changed": list(_changed(form)),
        "was": {name: digest(text) for name, text in stored.items()},
        "clashes": clashes,
        "seen": form.get("seen") or secrets.token_hex(16),  # so that one form adds one issue
    }


def save(workspace: Workspace, form: Form, actor: Actor) -> Entry:
    """Edit an issue, or with none, add one."""
    if "issue" not in form:
        fields = _as_fields(form)
        return backlog.add(workspace, fields, actor, request_id=digest([seen_in(form), fields]))
    with workspace.store.read() as tx:
        stored = backlog.fields_in(records.fetch(tx, records.key_of(form["issue"])))
    changed = _as_fields(_changed(form))
    if _clashing(form, _as_texts(stored)):
        raise CommandError("Someone else has changed the same. Save again to replace their value.", code="conflict")
    return backlog.edit(workspace, form["issue"], changed, actor, seen=digest(stored))


def _changed(form: Form) -> dict[str, str]:
    return {name: form[name] for name in Fields._fields if name in form and digest(form[name]) != _was(form, name)}


def _clashing(form: Form, stored: Form) -> list[str]:
    return [
        name
        for name, text in _changed(form).items()
        if digest(stored[name]) != _was(form, name) and _tidied(name, text) != _tidied(name, stored[name])
    ]


def _was(form: Form, name: str) -> str | None:
    return form.get(f"was_{name}")


def _tidied(name: str, text: str) -> list[str]:
    """The second click of a double click meets its own value, as the store has tidied it."""
    if name == "labels":
        return [label.strip() for label in text.split(",") if label.strip()]
    if name == "depends_on":
        return [key.removeprefix("#").upper() for key in _keys(text)]
    return [text.strip()]


def _keys(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _as_fields(form: Form) -> Fields:
    return Fields(
        title=form.get("title"),
        description=form.get("description"),
        issue_type=choice(form, "issue_type", get_args(IssueType)),
        route=form.get("route"),
        priority=number(form, "priority"),
        depends_on=_keys(form["depends_on"]) if "depends_on" in form else None,
        labels=form["labels"].split(",") if "labels" in form else None,
    )


def _as_texts(fields: Fields) -> dict[str, str]:
    """Each field as a browser sends it back if nobody touches it. Only the description keeps its line breaks."""
    texts = {}
    for name, value in fields._asdict().items():
        text = ", ".join(value) if isinstance(value, list) else str(value)
        line_break = "\n" if name == "description" else ""
        texts[name] = re.sub(r"\r\n?|\n", line_break, text)
    return texts


def _described(route: Route) -> str:
    return f"{route.name}: {', '.join(route.shortest_way('feature'))}"
