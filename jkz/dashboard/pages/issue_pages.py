"""The pages about one issue: its story, an earlier round, and a job's output."""

from jkz.config import events
from jkz.config.workspace import Workspace
from jkz.dashboard import merge_forms
from jkz.dashboard.fields import number
from jkz.dashboard.pages import Query, Values, diff_files, lists, reviews
from jkz.dashboard.pages.diff_files import Span
from jkz.forge import reverts
from jkz.issues import changes, deliberations, jobs, notes, people, records, status
from jkz.issues.inspection import Inspection
from jkz.issues.people import Story
from jkz.operations import cost
from jkz.pipeline import guards, proofs
from jkz.pipeline.issue import Issue, Warning
from jkz.pipeline.table import CLOSED
from jkz.store import issue_lists, pages
from jkz.text.digests import digest
from runa import CommandError

EVENTS = 50
JOBS = 20
SAID_IN_A_ROUND = 20


def issue(workspace: Workspace, query: Query) -> Values:
    """An issue's page. `story` and its digest `seen` come from one transaction, so a form sends back what was shown."""
    key = records.key_of(query["issue"])
    with workspace.store.read() as tx:
        at_gate = records.fetch(tx, key)["waits_for"] == "approve"
    inspection = Inspection(workspace, fetch=at_gate and "polling" not in query)

    def read() -> Values:
        row, shown_issue = inspection.load(key)
        tx = inspection.tx
        story = people.story(inspection, shown_issue, row["description"])
        entry = status.with_latest_events(inspection, key)
        reviewed = reviews.last_reviewed(tx, shown_issue)
        answered_round = reviewed.by_a_person or reviewed.by_anyone
        return {
            "card": lists.cards(tx, [row | {"waits_for": guards.waits_for(shown_issue)}])[0],
            "issue": shown_issue,
            "entry": entry,
            "offered": [*entry["actions"], *_further_actions(inspection, shown_issue)],
            "story": story,
            "seen": digest(story),
            "cautions": _cautions(story, query.get("commit")),
            "to_accept": proofs.to_be_read(story["warnings"]),
            "base_fails": proofs.waits_on_failing_base(shown_issue),
            "protected": inspection.facts(shown_issue).protected,
            "texts": _text_digests(story),
            "unresolved": deliberations.unresolved(tx, shown_issue),
            "needs": lists.cards(tx, [records.fetch(tx, each) for each in shown_issue.depends_on]),
            "needed_by": lists.cards(tx, issue_lists.first(tx, issue_lists.dependents_of(key), lists.ROWS)),
            "log": events.page(tx, key, EVENTS, query.get("cursor")),
            "spent": cost.measure(tx, issue=key, most=1)["total"],
            "reviewed": reviewed,
            "answered": answered_round,
            "answered_version": answered_round and changes.version_in(tx, key, answered_round),
            "untrusted": inspection.rules.untrusted,
            "revert": reverts.pending(tx).get(key),
            "receipt": _receipt(shown_issue, query),
        }

    values = inspection.run(read)
    started = jobs.page(workspace, key, JOBS)["jobs"]
    values["jobs"] = [_with_output_if_running(workspace, job) for job in started]
    values["answers"] = []
    if change := values["issue"].change:
        values["files"] = diff_files.of_span(inspection.repository, Span.of(change))
    if change and values["answered"]:
        fix = Span.of(change, values["answered_version"])
        failed = values["story"]["failed_rounds"]
        values["answers"] = reviews.answers(inspection.repository, fix, failed, values["answered"])
    return values


def _with_output_if_running(workspace: Workspace, job: jobs.Job) -> object:
    if job["status"] == "running":
        return jobs.one(workspace, job["id"])
    return job


def _further_actions(inspection: Inspection, issue: Issue) -> list[str]:
    """The actions that are no change of phase."""
    actions = []
    if issue.phase not in CLOSED:
        actions.append("tell")
    if guards.waits_for(issue) == "check" and proofs.waits_on_failing_base(issue):
        actions.append("accept_base")
    if not (issue.change and merge_forms.are_allowed(inspection.workspace)):
        return actions
    merges_on_forge = inspection.policy.forge and inspection.policy.remote
    if issue.phase == "approved" and not (issue.taken_by or merges_on_forge):
        actions.append("merge")
    if issue.phase == "completed" and issue.key not in reverts.pending(inspection.tx):
        actions.append("revert")
    return actions


def _receipt(issue: Issue, query: Query) -> str | None:
    """What confirms a form. It is shown only while the issue is still in the round that the query has as `done`."""
    if number(query, "done") != issue.round:
        return None
    if "told" in query:
        return f"Done. {notes.who_will_hear(issue, list(issue.active))}"
    return "Done."


def _cautions(story: Story, viewed_commit: str | None) -> list[Warning]:
    """The warnings, and what else an approver should know. `viewed_commit` is that of the diff just read."""
    cautions = list(story["warnings"])
    if story["commit_is_old"]:
        text = "The commit was given before the latest report, and may not hold its work."
        cautions.append(Warning(code="old_commit", text=text))
    if viewed_commit not in (None, story["commit"]):
        cautions.append(Warning(code="new_commit", text="The diff that you came from is of an earlier commit."))
    return cautions


def _text_digests(story: Story) -> dict[str, str]:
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
        issue = records.load(tx, key)
        rows = pages.said_in_round(tx, key, wanted, SAID_IN_A_ROUND)
    if not 1 <= wanted <= issue.round:
        raise CommandError(f"Issue {key} has no round {wanted}.", code="not_found")
    return {"issue": issue, "round": wanted, "said": [(deliberations.show(row), row["replaced"]) for row in rows]}


def job(workspace: Workspace, query: Query) -> Values:
    return {"job": jobs.one(workspace, number(query, "job") or 0)}
