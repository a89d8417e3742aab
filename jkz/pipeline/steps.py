"""`next`: the steps that move an issue on, the recommended one first."""

from collections.abc import Iterator
from typing import NotRequired

from typing_extensions import TypedDict

from jkz.pipeline import guards, holds, rounds
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import PERSON, Issue, Rules
from jkz.pipeline.table import ATTEMPTS, CREATORS, Phase, Role, Row, rows_from


class Step(TypedDict):
    tool: str | None
    arguments: dict[str, str | int]
    needs: list[str]
    why: str
    command: NotRequired[str]


CHALLENGE = "A pass needs evidence (output you saw, or file:line); a fail needs findings."
CONFIRM = "A fail needs findings. To overturn the {0}'s fail, pass with all its ids in false_positives, and evidence."
TASKS: dict[Role, str] = {
    "architect": "Write the plan, and give it as the report.",
    "auditor": f"Read the plan with get_deliberation_state and challenge it. {CHALLENGE}",
    "curator": f"Check the plan and the auditor's verdict. {CONFIRM.format('auditor')}",
    "builder": "Build it, then report what you did. Add pr and commit if there are any.",
    "judge": f"Review the change. {CHALLENGE}",
    "inspector": f"Check the change and the judge's verdict. {CONFIRM.format('judge')}",
    "sentinel": f"Test the change, and try to break it. {CHALLENGE}",
    "lens": f"Check the result as its user would. {CONFIRM.format('sentinel')}",
    "doctor": "Fix the cause, then report what you did. Add the new commit if there is one.",
}
MOVES: dict[Phase, str] = {
    "planning": "Start a planning round.",
    "building": "Start building.",
    "reviewing": "The work is reported, so send it to review.",
    "qa": "The review has passed, so send it to QA.",
    "fixing": "The round has failed, so send it to be fixed.",
    "approved": "The round has passed, and approvals are automatic here.",
}


def steps(issue: Issue, rules: Rules, session: str | None, now: int) -> Iterator[Step]:
    """`session` is the caller's. It goes into each step that a hold applies to."""
    for step in _steps(issue, rules):
        if step["tool"] == "transition_phase" or step["arguments"].get("role") in CREATORS:
            if session:
                step["arguments"]["session"] = session
            elif holds.holder(issue, now):
                step["needs"].append("session")
                step["why"] += " Only the session that holds the issue may do this now."
        yield step


def _steps(issue: Issue, rules: Rules) -> Iterator[Step]:
    for role in rounds.due(issue):
        yield _work(issue, role, rules)
    for row in rows_from(issue.phase):
        if not row.action and guards.allows(row, issue, Ask(row.targets[0], rules, approved=True)):
            yield _move(issue, row, rules)
    if issue.phase == "blocked":
        yield _person(issue, "unblock", "A person must settle what blocks it, and then unblock it.")
    if issue.phase == "approved":
        yield _person(issue, "complete", "The agents' work is done. A person merges it, and then completes it.")


def _work(issue: Issue, role: Role, rules: Rules) -> Step:
    why = TASKS[role]
    if role in CREATORS:
        needs = ["report"]
        if issue.failed_round:
            why = f"Read `unresolved` in get_deliberation_state, and any `more` of it. {why}"
    else:
        needs = ["verdict", "evidence"] if role == rounds.cast_of(issue).challenger else ["verdict"]
    if rules.distinct_models:
        needs.append("model")
    return Step(
        tool="set_agent", arguments={"issue": issue.key, "role": role, "round": issue.round}, needs=needs, why=why
    )


def _move(issue: Issue, row: Row, rules: Rules) -> Step:
    target = row.targets[0]
    if "approval" in row.needs and not rules.auto_approve:
        return _person(
            issue, "approve", f"The round has passed. A person approves the move to {target}, or rejects it."
        )
    why = MOVES[target]
    if PERSON in issue.work:
        why = f"A person has rejected the round, so it goes to {target}."
    elif row.attempt and issue.attempts.get(row.attempt, 0) >= ATTEMPTS:
        why = "No attempt is left, so this call blocks the issue and hands it to a person."
    elif target == issue.phase:
        why = "The round has failed, so start another."
    return Step(
        tool="transition_phase", arguments={"issue": issue.key, "to": target, "round": issue.round}, needs=[], why=why
    )


def _person(issue: Issue, action: str, why: str) -> Step:
    return Step(tool=None, arguments={}, needs=[], why=why, command=f"jkz {action} {issue.key}")
