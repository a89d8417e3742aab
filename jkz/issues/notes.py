"""What a person says to an issue's agents: `jkz tell`, and seeing to it that an agent at work hears it."""

from typing_extensions import TypedDict

from jkz import limits
from jkz.config.workspace import Actor, Workspace
from jkz.issues import records, requests, status
from jkz.issues.inspection import Inspection
from jkz.issues.status import Entry
from jkz.issues.wording import explained
from jkz.pipeline import guards, steering
from jkz.pipeline.issue import Event, Issue
from jkz.pipeline.table import Role
from jkz.store import Transaction, note_rows
from jkz.text.quoting import quoted
from runa import CommandError

MOST_NOTES = 50  # Each is in every later brief.


class Note(TypedDict):
    """What a person said with an approval (`kind` is "approve"), or with `jkz tell`."""

    kind: str
    round: int
    text: str


def of_issue(tx: Transaction, key: str) -> list[Note]:
    return [Note(kind=row["kind"], round=row["round"], text=row["note"]) for row in note_rows.instructions(tx, key)]


def tell(workspace: Workspace, issue: str, text: str, actor: Actor, *, request_id: str | None = None) -> Entry:
    key = records.key_of(issue)
    note = limits.required("text", limits.short("text", text, limits.NOTE))
    inspection = Inspection(workspace)

    def write() -> Entry:
        _, found = inspection.load(key)
        with explained(actor.surface):
            steering.check_open(found)
        if len(of_issue(inspection.tx, key)) >= MOST_NOTES:
            hint = f"Put the rest into its description, with `jkz edit {key} --description`."
            raise limits.invalid(f"Issue {key} has {MOST_NOTES} notes, which is the limit.", hint)
        at_work = steering.interrupt(found, f"A person says:\n{quoted(note, indent='')}")
        records.save(workspace, inspection.tx, found, [Event("tell", found.round, note=note)], actor, inspection.now)
        return status.for_a_person(inspection, key) | {"notice": who_will_hear(found, at_work)}

    return inspection.run(lambda: requests.once(inspection.tx, request_id, key, write), write=True)


def who_will_hear(issue: Issue, at_work: list[Role]) -> str:
    if at_work:
        return f"The {' and the '.join(at_work)} cannot finish without reading it, and it is in every later brief."
    if issue.phase == "approved" or guards.gate_target(issue) == "approved":
        return (
            "The agents' work is done, so none will read it unless the issue goes back. "
            f"To have it acted on, run `jkz reject {issue.key} --reason TEXT`."
        )
    return "No agent is at work on the issue now. It is in every later brief."


def not_yet_heard(issue: str, texts: list[str]) -> CommandError:
    message = f"Nothing was recorded, since there is news for issue {issue} that your brief did not have."
    hint = "Take it into account, change your work if it calls for that, and then make this call again."
    return CommandError("\n\n".join([message, *texts]), code="not_ready", hint=hint)
