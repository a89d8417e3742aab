"""Where an issue's current round stands."""

from typing import Literal

from jkz.pipeline.issue import PERSON, Issue, Refusal
from jkz.pipeline.table import CASTS, Cast, Role

Outcome = Literal["open", "passed", "failed"]
NOBODY = Cast()


def cast_of(issue: Issue) -> Cast:
    cast = CASTS.get(issue.phase, NOBODY)
    return cast._replace(confirmer=None) if issue.phase == "reviewing" and issue.route == "quick" else cast


def roles(issue: Issue) -> list[Role]:
    cast = cast_of(issue)
    return [role for role in (cast.creator, cast.challenger, cast.confirmer) if role]


def awaited(issue: Issue) -> list[Role]:
    """The roles that have not finished, in the order of their turns."""
    return [role for role in roles(issue) if role not in issue.work]


def due(issue: Issue) -> list[Role]:
    """The roles whose turn it is."""
    return awaited(issue) if cast_of(issue).side_by_side else awaited(issue)[:1]


def outcome(issue: Issue) -> Outcome:
    """A round with no judging role is never decided."""
    if PERSON in issue.work:
        return "failed"
    if not cast_of(issue).challenger or awaited(issue):
        return "open"
    return "failed" if any(_fail_stands(issue, role) for role in issue.work) else "passed"


def _fail_stands(issue: Issue, role: str) -> bool:
    cast, work = cast_of(issue), issue.work[role]
    if work["verdict"] != "fail":
        return False
    if role != cast.challenger or not cast.confirmer:
        return True
    # A confirmer that fails has a fail of its own that stands, whatever it dismisses.
    return not set(work["findings"]) <= set(issue.work[cast.confirmer]["false_positives"])


def missing(issue: Issue) -> Refusal:
    creator = cast_of(issue).creator
    parts = [f"the {role}'s {'report' if role == creator else 'verdict'}" for role in awaited(issue)]
    return Refusal("not_ready", f"Round {issue.round} of issue {issue.key} still lacks {' and '.join(parts)}.")


def check_round(issue: Issue, named: int | None) -> None:
    if named is not None and named != issue.round:
        message = f"Issue {issue.key} is in round {issue.round} ({issue.phase}), not in round {named}."
        raise Refusal("conflict", message, "What was meant for another round does not count. Look at the issue afresh.")
