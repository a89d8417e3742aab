"""The pages about one issue: its story, an earlier round, and a job's output."""

from jkz.config import events
from jkz.config.workspace import Workspace
from jkz.dashboard import merges
from jkz.dashboard.fields import number
from jkz.dashboard.pages import Query, Values, files, lists, reviews
from jkz.dashboard.pages.files import Span
from jkz.forge import reverts
from jkz.issues import changes, deliberations, jobs, listing, notes, people, records, status
from jkz.issues.inspection import Inspection
from jkz.issues.people import Story
from jkz.operations import cost
from jkz.pipeline import guards, proofs
from jkz.pipeline.issue import Issue, Warning
from jkz.pipeline.table import CLOSED
from jkz.store import pages
from jkz.text.digests import digest
from runa import CommandError

EVENTS = 50
JOBS = 20
SAID_IN_A_ROUND = 20


def issue(workspace: Workspace, query: Query) -> Values:
    """One read, so that `seen`, which each form sends back, is the digest of what the page shows."""
    key = records.key_of(query["issue"])
    with workspace.store.read() as tx:
        at_gate = records.fetch(tx, key)["waits_for"] == "approve"
    inspection = Inspection(workspace, fetch=at_gate and "polling" not in query)

    def read() -> Values:
        row, found = inspection.load(key)
        tx = inspection.tx
        story = people.story(inspection, found, row["description"])
        entry = status.after_write(inspection, key)
        reviewed = reviews.last_reviewed(tx, found)
        answered = reviewed.by_a_person or reviewed.by_anyone
        return {
            "card": lists.cards(tx, [row | {"waits_for": guards.waits_for(found)}])[0],
            "issue": found,
            "entry": entry,
            "offered": [*entry["actions"], *_further_actions(inspection, found)],
            "story": story,
            "seen": digest(story),
            "cautions": _cautions(story, query.get("commit")),
            "to_accept": proofs.to_be_read(story["warnings"]),
            "base_fails": proofs.waits_on_failing_base(found),
            "protected": inspection.facts(found).protected,
            "texts": _texts(story),
            "unresolved": deliberations.unresolved(tx, found),
            "needs": lists.cards(tx, [records.fetch(tx, each) for each in found.depends_on]),
            "needed_by": lists.cards(tx, pages.first_listed(tx, listing.of_dependency(key), lists.ROWS)),
            "log": events.page(tx, key, EVENTS, query.get("cursor")),
            "spent": cost.measure(tx, issue=key, most=1)["total"],
            "reviewed": reviewed,
            "answered": answered,
            "answered_version": answered and changes.version_in(tx, key, answered),
            "untrusted": inspection.rules.untrusted,
            "revert": reverts.pending(tx).get(key),
            "receipt": _receipt(found, query),
        }

    values = inspection.run(read)
    started = jobs.page(workspace, key, JOBS)["jobs"]
    values["jobs"] = [jobs.one(workspace, job["id"]) if job["status"] == "running" else job for job in started]
    values["answers"] = []
    if change := values["issue"].change:
        values["files"] = files.of_span(inspection.repository, Span.of(change))
    if change and values["answered"]:
        fix = Span.of(change, values["answered_version"])
        failed = values["story"]["failed_rounds"]
        values["answers"] = reviews.answers(inspection.repository, fix, failed, values["answered"])
    return values


def _further_actions(inspection: Inspection, issue: Issue) -> list[str]:
    """Those that are no row of the state machine."""
    found = []
    if issue.phase not in CLOSED:
        found.append("tell")
    if guards.waits_for(issue) == "check" and proofs.waits_on_failing_base(issue):
        found.append("accept_base")
    if not (issue.change and merges.are_allowed(inspection.workspace)):
        return found
    merges_on_forge = inspection.policy.forge and inspection.policy.remote
    if issue.phase == "approved" and not (issue.taken_by or merges_on_forge):
        found.append("merge")
    if issue.phase == "completed" and issue.key not in reverts.pending(inspection.tx):
        found.append("revert")
    return found


def _receipt(issue: Issue, query: Query) -> str | None:
    """After a form, `done` is the round that it led to."""
    if number(query, "done") != issue.round:
        return None
    if "told" in query:
        return f"Done. {notes.who_will_hear(issue, list(issue.active))}"
    return "Done."


def _cautions(story: Story, diff_read: str | None) -> list[Warning]:
    """The warnings, and what else an approver should know. `diff_read` is the commit whose diff they come from."""
    found = list(story["warnings"])
    if story["commit_is_old"]:
        text = "The commit was given before the latest report, and may not hold its work."
        found.append(Warning(code="old_commit", text=text))
    if diff_read not in (None, story["commit"]):
        found.append(Warning(code="new_commit", text="The diff that you came from is of an earlier commit."))
    return found


def _texts(story: Story) -> dict[str, str]:
    """A digest of each text that a person reads in order to decide, so that the page can tell when one is replaced."""
    texts: dict[str, object] = {
        "title": story["title"],
        "description": story["description"],
        "plan": story["plan"],
        "commit": story["change"] and story["change"]["commit"],
    }
    fixes = [each["fix"] for each in story["failed_rounds"]]
    for said in (story["build"], *fixes, *story["work"]):
        if said and not said["verdict"] and said != story["plan"]:
            texts[f"report of round {said['round']}"] = said
    return {name: digest(text) for name, text in texts.items() if text}


def one_round(workspace: Workspace, query: Query) -> Values:
    """All that was said in a round, with the reports that were replaced."""
    key = records.key_of(query["issue"])
    wanted = number(query, "round") or 0
    with workspace.store.read() as tx:
        found = records.load(tx, key)
        rows = pages.said_in_round(tx, key, wanted, SAID_IN_A_ROUND)
    if not 1 <= wanted <= found.round:
        raise CommandError(f"Issue {key} has no round {wanted}.", code="not_found")
    return {"issue": found, "round": wanted, "said": [(deliberations.show(row), row["replaced"]) for row in rows]}


def job(workspace: Workspace, query: Query) -> Values:
    return {"job": jobs.one(workspace, number(query, "job") or 0)}
