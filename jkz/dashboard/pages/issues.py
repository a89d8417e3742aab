"""The pages about one issue: its story, an earlier round, a job's output, and the forms that add and edit one."""

import re
import secrets
from collections.abc import Sequence

from jkz.config import events, policy
from jkz.config.workspace import Workspace
from jkz.dashboard.pages import Query, Values, diffs, lists, number
from jkz.issues import backlog, deliberations, jobs, listing, people, records, status
from jkz.issues.inputs import Fields
from jkz.issues.inspection import Inspection
from jkz.issues.people import Story
from jkz.operations import cost
from jkz.pipeline import guards
from jkz.pipeline.issue import DEFAULT_PRIORITY, Warning
from jkz.store import Record, Transaction
from jkz.text.digests import digest
from runa import CommandError

EVENTS = 50
JOBS = 20


def issue(workspace: Workspace, query: Query) -> Values:
    """One read, so that `seen`, which each form sends back, is the digest of what the page shows."""
    key = records.key_of(query["issue"])
    with workspace.store.read() as tx:
        at_gate = records.fetch(tx, key)["waits_for"] == "approve"
    inspection = Inspection(workspace, fetch=at_gate and "polling" not in query)

    def read() -> Values:
        (row, found), tx = inspection.load(key), inspection.tx
        story = people.story(inspection, found, row["description"])
        dependents = tx.rows(
            "SELECT issue FROM listing WHERE name = ? ORDER BY place LIMIT ?", listing.of_dependency(key), lists.ROWS
        )
        return {
            "card": lists.cards(tx, [row | {"waits_for": guards.waits_for(found)}])[0],
            "entry": status.after_write(inspection, key),
            "story": story,
            "seen": digest(story),
            "cautions": _cautions(story, query.get("commit")),
            "texts": _texts(story),
            "unresolved": deliberations.unresolved(tx, found),
            "needs": _titled(tx, found.depends_on),
            "needed_by": _titled(tx, [each["issue"] for each in dependents]),
            "log": events.page(tx, key, EVENTS, query.get("cursor")),
            "spent": cost.measure(tx, issue=key, most=1)["total"],
            "reviewed": diffs.last_reviewed(tx, found),
            "untrusted": inspection.rules.untrusted,
            "done": number(query, "done") == found.round,
        }

    values = inspection.run(read)
    change, started = values["story"]["change"], jobs.page(workspace, key, JOBS)["jobs"]
    return values | {
        "jobs": [jobs.one(workspace, job["id"]) if job["status"] == "running" else job for job in started],
        "files": change and diffs.files(inspection.repository, change["merge_base"], change["commit"]),
    }


def _cautions(story: Story, diff_read: str | None) -> list[Warning]:
    """The warnings, and what else an approver should know. `diff_read` is the commit whose diff they come from."""
    others = {
        "old_commit": story["commit_is_old"]
        and "The commit was given before the latest report, and may not hold its work.",
        "new_commit": diff_read not in (None, story["commit"])
        and "The diff that you came from is of an earlier commit.",
    }
    return [
        *story["warnings"],
        *(Warning(code=code, text=text) for code, text in others.items() if isinstance(text, str)),
    ]


def _texts(story: Story) -> list[str]:
    """A digest of each text that a person reads in order to decide. An open page keeps these until it is reloaded."""
    commit = story["change"] and story["change"]["commit"]
    fixes = (each["fix"] for each in story["failed_rounds"])
    reports = (each for each in (story["plan"], story["build"], *fixes, *story["work"]) if each and not each["verdict"])
    return sorted({digest(text) for text in (story["title"], story["description"], commit, *reports) if text})


def _titled(tx: Transaction, keys: Sequence[str]) -> list[lists.Card]:
    rows: list[Record | None] = [records.find(tx, key) for key in keys]
    return lists.cards(tx, filter(None, rows))


def one_round(workspace: Workspace, query: Query) -> Values:
    """All that was said in a round, with the reports that were replaced."""
    key, wanted = records.key_of(query["issue"]), number(query, "round") or 0
    with workspace.store.read() as tx:
        found = records.load(tx, key)
        rows = tx.rows(
            "SELECT * FROM deliberation WHERE issue = ? AND round = ? ORDER BY id DESC LIMIT 20", key, wanted
        )
    if not 1 <= wanted <= found.round:
        raise CommandError(f"Issue {key} has no round {wanted}.", code="not_found")
    return {"issue": found, "round": wanted, "said": [(deliberations.show(row), row["replaced"]) for row in rows[::-1]]}


def job(workspace: Workspace, query: Query) -> Values:
    return {"job": jobs.one(workspace, number(query, "job") or 0)}


def edit(workspace: Workspace, query: Query) -> Values:
    """With no issue, the form for a new one. Its `seen` is random, so that each such form adds one issue."""
    with workspace.store.read() as tx:
        rules = policy.in_force(workspace, tx).rules
    routes = {route.name: route.name.capitalize() for route in rules.routes if not rules.closes(route)}
    if "issue" not in query:
        blank = Fields("", "", "feature", rules.default_route, DEFAULT_PRIORITY, [], [])
        return {"issue": None, "routes": routes, "fields": as_texts(blank), "seen": secrets.token_hex(16)}
    with workspace.store.read() as tx:
        row = records.fetch(tx, records.key_of(query["issue"]))
    fields = backlog.fields_in(row)
    issue = records.issue_in(row)
    routes.setdefault(issue.route, issue.route.capitalize())
    return {"issue": issue, "routes": routes, "fields": as_texts(fields), "seen": digest(fields)}


def as_texts(fields: Fields) -> dict[str, str]:
    """Each field as a browser sends it back if nobody touches it."""
    texts = {name: ", ".join(each) if isinstance(each, list) else str(each) for name, each in fields._asdict().items()}
    return {name: re.sub(r"\r\n?|\n", "\n" * (name == "description"), text) for name, text in texts.items()}
