"""Adding issues, and editing what they ask for."""

from collections import deque
from itertools import count

from jkz import limits
from jkz.config.workspace import Actor, Workspace
from jkz.issues import inputs, records, requests, status
from jkz.issues.inputs import Fields
from jkz.issues.inspection import Inspection
from jkz.issues.status import Entry
from jkz.issues.wording import explained
from jkz.knowledge import vault
from jkz.pipeline import casts, guards, holds, moves, steering
from jkz.pipeline.issue import Event, Issue, Refusal
from jkz.pipeline.roles import CREATORS
from jkz.pipeline.routes import Route
from jkz.store import Record, Transaction, issue_lists, issue_rows
from jkz.text.digests import digest
from jkz.text.names import choices
from jkz.text.quoting import quoted
from runa import CommandError

LOCAL_PREFIX = "L-"  # With a forge, plain numbers are the forge's.
CYCLE_ENDS_SHOWN = 9


def add(workspace: Workspace, fields: Fields, actor: Actor, *, request_id: str | None = None) -> Entry:
    """Register an issue under the next free number."""
    inspection = Inspection(workspace)
    limits.required("title", inputs.fields(fields).title or None)

    def write() -> Entry:
        key = next_key(inspection)
        register(inspection, key, fields, actor)
        return status.for_a_person(inspection, key)

    return inspection.run(lambda: requests.once(inspection.tx, request_id, fields, write), write=True)


def add_idea(workspace: Workspace, slug: str, fields: Fields, actor: Actor) -> Entry:
    """Make an issue of an idea in the vault. The `fields` that are given replace its title, body and tags."""
    inspection = Inspection(workspace)

    def write() -> Entry:
        key = next_key(inspection)
        idea = vault.use(inspection.tx, slug, key, actor)
        filled = fields._replace(
            title=(fields.title or "").strip() or idea["title"],
            description=idea["body"] if fields.description is None else fields.description,
            labels=idea["tags"] if fields.labels is None else fields.labels,
        )
        register(inspection, key, filled, actor, note=f"from the idea {idea['slug']}")
        return status.for_a_person(inspection, key)

    return inspection.run(write, write=True)


def next_key(inspection: Inspection) -> str:
    prefix = LOCAL_PREFIX if inspection.policy.forge else ""
    keys = (f"{prefix}{number}" for number in count(issue_lists.highest_number(inspection.tx, prefix) + 1))
    return next(key for key in keys if not issue_rows.find(inspection.tx, key))


def fields_in(row: Record) -> Fields:
    issue = records.issue_in(row)
    description = row["description"] or ""
    return Fields(
        issue.title, description, issue.issue_type, issue.route, issue.priority, issue.depends_on, issue.labels
    )


def edit(workspace: Workspace, issue: str, fields: Fields, actor: Actor, *, seen: str | None = None) -> Entry:
    """`seen` is the digest of the fields that the person was shown. With it, no later edit is overwritten."""
    if fields == Fields() and not seen:
        raise limits.invalid("There is nothing to change.", "Give a new value, such as --title or --priority.")
    key = records.key_of(issue)
    inspection = Inspection(workspace)

    def write() -> Entry:
        is_stale = seen and seen != digest(fields_in(records.fetch(inspection.tx, key)))
        changed = apply_edits(inspection, key, fields, actor)
        if changed and is_stale:  # Raising undoes the write. A stale form that changes nothing is fine.
            raise CommandError(f"Issue {key} has been edited since it was shown.", code="conflict")
        notice = "Nothing changed: it has those values already."
        if changed:
            notice = f"Changed: {', '.join(changed)}."
        entry = status.for_a_person(inspection, key)
        if "depends_on" in changed and entry["phase"] != "ready":
            notice += " Dependencies only keep an issue from starting, and this one has started."
        return entry | {"notice": notice}

    return inspection.run(write, write=True)


def register(
    inspection: Inspection,
    key: str,
    fields: Fields,
    actor: Actor,
    *,
    note: str | None = None,
    hold: bool = False,
    part_of: str | None = None,
    route: Route | None = None,
) -> Issue:
    """Register a key that no issue has, in the inspection's transaction. With `hold`, the actor's session holds it.

    A part of a split takes its epic's `route`.
    """
    tx = inspection.tx
    now = inspection.now
    fields = inputs.fields(fields)
    with explained(actor.surface):
        kind = fields.issue_type or "feature"
        route = route or _available_route(inspection, fields.route or inspection.rules.default_route)
        issue, event = moves.register(key, fields.title or f"Issue {key}", kind, route, inspection.rules, now)
    if fields.priority is not None:
        issue.priority = fields.priority
    issue.labels = fields.labels or []
    issue.part_of = part_of
    _depend(tx, issue, fields.depends_on or [])
    if hold:
        holds.hold(issue, actor.session, now, part_is_done=True)
    records.save(inspection.workspace, tx, issue, [event._replace(note=note)], actor, now)
    if fields.description:
        tx.update("issue", "key", key, {"description": fields.description})
    return issue


def apply_edits(inspection: Inspection, key: str, fields: Fields, actor: Actor) -> list[str]:
    """Set the fields that are not None, in the inspection's transaction. Returns the names of those that differed."""
    tx = inspection.tx
    fields = inputs.fields(fields)
    row, issue = inspection.load(key)
    old = {**vars(issue), "description": row["description"] or ""}
    new = {name: value for name, value in fields._asdict().items() if value not in (None, old[name])}
    with explained(actor.surface):
        _check_change(issue, Fields(**new))
        if "route" in new:
            casts.set_route(issue, _available_route(inspection, new["route"]))
    for name, value in new.items():
        if name in ("title", "description"):
            steering.interrupt(issue, _news_of_edit(name, value))
        if name == "description":
            tx.update("issue", "key", key, {"description": value or None})
            creator_is_active = bool(CREATORS & issue.active.keys())
            if creator_is_active:
                issue.edited_at_work = issue.round
            issue.edited_since_plan = bool(issue.plan_round or issue.report_round or creator_is_active)
        elif name == "depends_on":
            _depend(tx, issue, value)
        else:
            setattr(issue, name, value)
    if happened := [Event("edit", issue.round, note=f"{name} was {_worded(old[name])}") for name in new]:
        records.save(inspection.workspace, tx, issue, happened, actor, inspection.now)
    return list(new)


def _check_change(issue: Issue, new: Fields) -> None:
    if new.title == "":
        raise Refusal("invalid_arguments", "`title` is empty.", "Give it some text.")
    if (new.issue_type or new.route) and issue.phase != "ready":
        message = f"Issue {issue.key} is in {issue.phase}, and its type and route can change only in ready."
        raise Refusal("wrong_phase", message, "To start it again, `jkz cancel` and `jkz reopen` it.")


def _available_route(inspection: Inspection, name: str) -> Route:
    rules = inspection.rules
    guards.check_trusted(rules)
    if not (route := rules.route(name)):
        known = [each.name for each in rules.routes]
        raise Refusal(
            "invalid_arguments", f"`route` is {name!r}, and the trusted policy has no such route.", choices(name, known)
        )
    if rules.closes(route):
        raise casts.route_is_closed(name)
    return route


def _news_of_edit(name: str, value: str) -> str:
    news = f"The issue's {name} was edited. It now reads:\n{quoted(value[: limits.NOTE], indent='')}"
    if len(value) > limits.NOTE:
        news += "\nget_deliberation_state has the rest."
    return news


def _worded(value: object) -> str:
    if isinstance(value, list):
        value = ", ".join(value)
    return str(value) or "empty"


def _depend(tx: Transaction, issue: Issue, keys: list[str]) -> None:
    if issue.key in keys:
        raise limits.invalid(f"Issue {issue.key} cannot depend on itself.", "Leave it out of `depends_on`.")
    phases = {key: issue_rows.phase_of(tx, key) for key in keys}
    if unknown := [key for key, phase in phases.items() if not phase]:
        message = f"There is no issue {unknown[0]} for issue {issue.key} to depend on."
        raise CommandError(message, code="not_found", hint="Add that one first, or correct the key.")
    if cycle := _cycle(tx, issue.key, keys):
        shown = cycle
        if len(cycle) > 2 * CYCLE_ENDS_SHOWN + 1:
            shown = [*cycle[:CYCLE_ENDS_SHOWN], "…", *cycle[-CYCLE_ENDS_SHOWN:]]
        message = f"That would be a cycle of dependencies, in which no issue can start: {' -> '.join(shown)}."
        raise limits.invalid(message, f"Remove one of them first, with `jkz edit {cycle[-2]} --depends-on ...`.")
    issue.depends_on = keys
    issue.unmet = [key for key in keys if phases[key] != "completed"]


def _cycle(tx: Transaction, key: str, wanted: list[str]) -> list[str] | None:
    """A chain of dependencies from `key` back to itself. It searches from `key` through what depends on it."""
    if not wanted:
        return None
    next_toward_key: dict[str, str] = {}
    queue = deque([key])
    while queue:
        needed = queue.popleft()
        for dependent in issue_lists.keys(tx, issue_lists.dependents_of(needed)):
            if dependent not in next_toward_key:
                next_toward_key[dependent] = needed
                queue.append(dependent)
    if not (closing := next((each for each in wanted if each in next_toward_key), None)):
        return None
    chain = [key, closing]
    while chain[-1] != key:
        chain.append(next_toward_key[chain[-1]])
    return chain
