"""What each need in the table means, and what is said when it is not met."""

from collections.abc import Callable
from typing import NamedTuple

from jkz.pipeline import casts, proofs, rounds
from jkz.pipeline.issue import EPIC, Facts, Issue, Refusal, Rules
from jkz.pipeline.table import Need, Phase, Row, rows_from


class Ask(NamedTuple):
    """A request to enter `target`."""

    target: Phase
    rules: Rules = Rules()
    reason: str | None = None
    approved: bool = False
    facts: Facts = Facts()


class AtGate(Refusal):
    """Nothing is missing but a person's approval."""


class Guard(NamedTuple):
    """A need's name in the diagram, its test, and its refusal."""

    label: str
    holds: Callable[[Issue, Ask], bool]
    refusal: Callable[[Issue, Ask], Refusal]


def check_trusted(rules: Rules) -> None:
    if rules.untrusted:
        hint = "No issue moves until a person has read the policy and run `jkz trust`."
        raise Refusal("disabled", rules.untrusted, hint)


def _plan_is_optional(issue: Issue, ask: Ask) -> bool:
    return not casts.starting_route(issue, ask.rules).needs_plan


def _needs_plan(issue: Issue, ask: Ask) -> Refusal:
    if ask.rules.closes(casts.starting_route(issue, ask.rules)):
        return casts.route_is_closed(issue.route)
    message = f"Issue {issue.key} is on the {issue.route} route, so it needs an approved plan."
    return Refusal("illegal_transition", message)


def _has_planning(issue: Issue, ask: Ask) -> bool:
    return casts.starting_route(issue, ask.rules).planning is not None


def _skips_phase(issue: Issue, ask: Ask) -> Refusal:
    message = f"Issue {issue.key} is on the {issue.route} route, which has no {ask.target} for this work."
    return Refusal("illegal_transition", message)


def _has_qa(issue: Issue, ask: Ask) -> bool:
    return bool(casts.judges(issue, "qa"))


def _qa_is_optional(issue: Issue, ask: Ask) -> bool:
    if not _has_qa(issue, ask):
        return True
    return not issue.been_in_qa and issue.issue_type in casts.route_of(issue).qa_optional_for


def _needs_qa(issue: Issue, ask: Ask) -> Refusal:
    if issue.been_in_qa:
        why = "has been in qa"
    else:
        why = f"is a {issue.issue_type} on the {issue.route} route"
    return Refusal("illegal_transition", f"Issue {issue.key} {why}, so it must pass qa before it is approved.")


def _is_split(issue: Issue, ask: Ask) -> Refusal:
    message = f"The plan of issue {issue.key} splits it into parts, so the issue itself is not built."
    return Refusal("illegal_transition", message)


def _is_whole(issue: Issue, ask: Ask) -> Refusal:
    return Refusal("illegal_transition", f"Issue {issue.key} cannot go from planning to ready: its plan has no parts.")


def _other_outcome(issue: Issue, ask: Ask) -> Refusal:
    outcome = rounds.outcome(issue)
    if outcome == "open":
        return rounds.missing(issue)
    message = f"Round {issue.round} of issue {issue.key} has {outcome}, so it cannot go to {ask.target}."
    return Refusal("illegal_transition", message)


def _needs_approval(issue: Issue, ask: Ask) -> Refusal:
    message = (
        f"Round {issue.round} of issue {issue.key} has passed, and a person must approve the move to {ask.target}."
    )
    return AtGate(
        "approval_required", message, "No tool or argument grants that. To wait for it, call get_status with `wait`."
    )


def _needs_reason(issue: Issue, ask: Ask) -> Refusal:
    return Refusal("invalid_arguments", "Blocking an issue needs a `reason`.", "Say what a person must settle.")


def _left_another(issue: Issue, ask: Ask) -> Refusal:
    return Refusal("illegal_transition", f"Issue {issue.key} can return only to the phase it left, or to ready.")


def _has_not_moved(issue: Issue, ask: Ask) -> Refusal:
    return Refusal("illegal_transition", f"The branch of issue {issue.key} has not moved.")


def _has_unmet(issue: Issue, ask: Ask) -> Refusal:
    message = f"Issue {issue.key} depends on {some_keys(issue.unmet)}, which must be completed first."
    return Refusal(
        "not_ready", message, f"To drop a dependency, a person runs `jkz edit {issue.key} --depends-on ...`."
    )


def _is_no_epic(issue: Issue, ask: Ask) -> Refusal:
    message = f"Issue {issue.key} is in ready, where `complete` applies only to an epic, which depends on its parts."
    return Refusal("illegal_transition", message)


def some_keys(keys: list[str]) -> str:
    if len(keys) <= 10:
        return ", ".join(keys)
    return f"{', '.join(keys[:10])} and {len(keys) - 10} more"


GUARDS: dict[Need, Guard] = {
    "plan_optional": Guard("no plan needed", _plan_is_optional, _needs_plan),
    "has_planning": Guard("the route plans", _has_planning, _skips_phase),
    "whole": Guard("no parts", lambda issue, _: not issue.parts, _is_split),
    "split": Guard("parts", lambda issue, _: bool(issue.parts), _is_whole),
    "has_qa": Guard("the route has QA", _has_qa, _skips_phase),
    "qa_optional": Guard("QA optional", _qa_is_optional, _needs_qa),
    "report": Guard("report", lambda issue, _: not rounds.awaited(issue), lambda issue, _: rounds.missing(issue)),
    "passed": Guard("passed round", lambda issue, _: rounds.outcome(issue) == "passed", _other_outcome),
    "failed": Guard("failed round", lambda issue, _: rounds.outcome(issue) == "failed", _other_outcome),
    "approval": Guard(
        "approval", lambda issue, ask: ask.approved or proofs.approves_itself(issue, ask.rules), _needs_approval
    ),
    "reason": Guard("reason", lambda _, ask: bool(ask.reason), _needs_reason),
    "left": Guard("the phase it left", lambda issue, ask: ask.target == issue.blocked_from, _left_another),
    "moved": Guard("moved branch", lambda _, ask: bool(ask.facts.moved), _has_not_moved),
    "met": Guard("dependencies completed", lambda issue, _: not issue.unmet, _has_unmet),
    "epic": Guard("an epic", lambda issue, _: bool(issue.depends_on), _is_no_epic),
}


def allows(row: Row, issue: Issue, ask: Ask) -> bool:
    return all(GUARDS[need].holds(issue, ask) for need in row.needs)


def check(row: Row, issue: Issue, ask: Ask) -> None:
    for need in row.needs:
        if not GUARDS[need].holds(issue, ask):
            raise GUARDS[need].refusal(issue, ask)


def gate_row(issue: Issue) -> Row | None:
    other_plan = "whole" if issue.parts else "split"
    for row in rows_from(issue.phase):
        if "approval" in row.needs and other_plan not in row.needs:
            return row
    return None


def gate_target(issue: Issue) -> Phase | None:
    """Where an approval would take the issue now, if it stands at a gate."""
    row = gate_row(issue)
    if row and allows(row, issue, Ask(row.targets[0], approved=True)):
        return row.targets[0]
    return None


def check_gate(issue: Issue) -> Row:
    row = gate_row(issue)
    if row is None:
        raise Refusal("wrong_phase", f"Issue {issue.key} is in {issue.phase}, where nothing waits for approval.")
    check(row, issue, Ask(row.targets[0], approved=True))
    return row


def waits_for(issue: Issue) -> str | None:
    """What a person must do to move the issue on."""
    if issue.taken_by:
        return "hand-back"
    if rounds.checks_in(issue, "error"):
        return "check"
    if gate_target(issue):
        return "approve"
    return {"blocked": "unblock", "approved": "complete"}.get(issue.phase)


def waits_on(issue: Issue) -> list[str]:
    """The issues that keep this one from starting."""
    return issue.unmet if issue.phase == "ready" else []


def is_epic(issue: Issue) -> bool:
    """Whether the issue has no work of its own, and is done when its dependencies are."""
    return bool(issue.depends_on and (issue.split_into or EPIC in map(str.casefold, issue.labels)))
