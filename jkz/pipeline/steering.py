"""A person's word to the agents at work, and a person taking an issue over."""

from jkz.pipeline import holds
from jkz.pipeline.issue import Event, Issue, Refusal
from jkz.pipeline.table import CLOSED, Role

MOST_UNHEARD = 10  # for one agent. Its brief has them all.


def check_open(issue: Issue) -> None:
    if issue.phase in CLOSED:
        raise Refusal(
            "wrong_phase", f"Issue {issue.key} is {issue.phase}.", f"`jkz reopen {issue.key}` opens it again."
        )


def interrupt(issue: Issue, text: str) -> list[Role]:
    """Keep the text for each agent at work, whose brief was written without it. Returns their roles."""
    for role in issue.active:
        issue.unheard[role] = [*issue.unheard.get(role, []), text][-MOST_UNHEARD:]
    return list(issue.active)


def hear(issue: Issue, role: Role) -> Event | None:
    """Forget what the role had not been told. The event is None if there was nothing."""
    if not issue.unheard.pop(role, None):
        return None
    return Event("heard", issue.round, role=role)


def check_not_taken(issue: Issue) -> None:
    if issue.taken_by:
        message = f"{issue.taken_by} has taken issue {issue.key}, to work on it by hand."
        raise Refusal("contested", message, f"Nothing moves it until they run `jkz hand-back {issue.key}`.")


def take(issue: Issue, person: str) -> Event:
    """The round keeps its reports and verdicts, and loses the agents that are still at work."""
    check_open(issue)
    issue.taken_by = person
    issue.active = {}
    issue.active_sessions = {}
    issue.unheard = {}
    holds.release(issue)
    return Event("take", issue.round)


def check_taken(issue: Issue) -> None:
    if not issue.taken_by:
        raise Refusal("wrong_phase", f"Nobody has taken issue {issue.key}.", f"`jkz take {issue.key}` takes it.")


def give_back(issue: Issue) -> Event:
    check_taken(issue)
    issue.taken_by = None
    return Event("hand_back", issue.round)
