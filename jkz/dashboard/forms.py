"""What an approver's forms do. Each sends back `seen`, and counts only if what it was shown with still stands."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

from jkz import limits
from jkz.config.workspace import Actor, Workspace
from jkz.dashboard.pages import issues, number
from jkz.forge import afresh
from jkz.issues import backlog, commits, people, records
from jkz.issues.inputs import Fields
from jkz.issues.status import Entry
from jkz.pipeline.table import Action, IssueType
from jkz.text.digests import digest
from runa import CommandError

Form = Mapping[str, str]
Handler = Callable[[Workspace, Form, Actor], Entry]


def act(workspace: Workspace, form: Form, actor: Actor) -> Entry:
    action = _choice(form, "action", Action)
    if action is None:
        raise limits.invalid("The form names no action.")
    seen = _seen(form)
    if action == "complete" and not form.get("anyway") and (unmerged := commits.unmerged(workspace, form["issue"])):
        raise CommandError(unmerged, code="confirmation_required")
    if action == "approve":
        afresh.before_approval(workspace, form["issue"])
    return people.act(
        workspace,
        action,
        form["issue"],
        actor,
        round=None,
        reason=form.get("reason"),
        to="ready" if form.get("to") == "ready" else None,
        seen=seen,
    )


def save(workspace: Workspace, form: Form, actor: Actor) -> Entry:
    """Edit an issue, or with none, add one."""
    if "issue" not in form:
        fields = _fields(form)
        return backlog.add(workspace, fields, actor, request_id=digest([_seen(form), fields]))
    with workspace.store.read() as tx:
        shown = issues.as_texts(backlog.fields_in(records.fetch(tx, records.key_of(form["issue"]))))
    touched = {name: form[name] for name, text in shown.items() if form.get(name, text) != text}
    return backlog.edit(workspace, form["issue"], _fields(touched), actor, seen=_seen(form))


def _fields(form: Form) -> Fields:
    return Fields(
        title=form.get("title"),
        description=form.get("description"),
        issue_type=_choice(form, "issue_type", IssueType),
        route=form.get("route"),
        priority=number(form, "priority"),
        depends_on=form["depends_on"].replace(",", " ").split() if "depends_on" in form else None,
        labels=form["labels"].split(",") if "labels" in form else None,
    )


def _seen(form: Form) -> str:
    if not form.get("seen"):
        raise limits.invalid("The form does not say what it was shown with.")
    return form["seen"]


def _choice(form: Form, name: str, kind: Any) -> Any:
    if form.get(name) not in (None, *get_args(kind)):
        raise limits.invalid(f"`{name}` must be one of: {', '.join(get_args(kind))}.")
    return form.get(name)
