"""`next`: the steps that move an issue on, the recommended one first."""

from collections.abc import Iterator
from typing import NotRequired

from typing_extensions import TypedDict

from jkz.pipeline import guards, holds, identity, rounds, warnings
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import PERSON, Facts, Issue, Rules
from jkz.pipeline.table import CLOSED, CREATORS, Phase, Role, Row, rows_from


class Step(TypedDict):
    """A tool to call with `arguments` and those in `needs`, or with no tool, a `command` for a person."""

    tool: str | None
    arguments: dict[str, str | int | bool]
    needs: list[str]
    why: str
    command: NotRequired[str]


CHALLENGE = "A pass needs evidence (output you saw, or file:line); a fail needs findings."
CONFIRM = "A new fail needs findings. To overturn the {0}'s, pass with all its ids in false_positives, and evidence."
TASKS: dict[Role, str] = {
    "architect": "Write the plan, and give it as the report.",
    "auditor": f"Read the plan with get_deliberation_state and challenge it. {CHALLENGE}",
    "curator": f"Check the plan and the auditor's verdict. {CONFIRM.format('auditor')}",
    "builder": "Build it and commit it on a branch, then report what you did. Add commit, and pr if there is one.",
    "judge": f"Review the change. {CHALLENGE}",
    "inspector": f"Check the change and the judge's verdict. {CONFIRM.format('judge')}",
    "sentinel": f"Test the change, and try to break it. {CHALLENGE}",
    "lens": f"Check the result as its user would. {CONFIRM.format('sentinel')}",
    "doctor": "Fix the cause and commit it, then report what you did. Add the new commit.",
}
HOLDER_ONLY = "Only the session that holds the issue may do this now."
FRESH_AGENT = "Only for a fresh agent with its own session: if you made or judged this work, hand it the brief."
NOT_YOURS = "This is not yours to do: you made or judged this work. Have a fresh agent read the {0}'s brief."
MOVES: dict[Phase, str] = {
    "planning": "Start a planning round.",
    "building": "Start building.",
    "reviewing": "The work is reported, so send it to review.",
    "qa": "The review has passed, so send it to QA.",
    "fixing": "The round has failed, so send it to be fixed.",
    "approved": "The round has passed, and approvals are automatic here.",
}


def steps(issue: Issue, rules: Rules, session: str | None, now: int, facts: Facts | None = None) -> Iterator[Step]:
    """`session` is the caller's. It goes into each step that a hold applies to."""
    holder = holds.holder(issue, now)
    for step in _steps(issue, rules, facts or Facts()):
        role = step["arguments"].get("role")
        if role and role not in CREATORS and _has_a_part(issue, session):
            step = _handed_on(issue, step, rules)
            if step["tool"] != "set_agent":
                yield step
                continue
        if step["tool"] == "transition_phase" or role in CREATORS:
            if holder not in (None, session):
                step["needs"].append("session")
                step["why"] += f" {HOLDER_ONLY}"
            elif session and (holder or not (rules.strict and role)):
                step["arguments"]["session"] = session
        if rules.strict and role and "session" not in (*step["arguments"], *step["needs"]):
            step["needs"].append("session")
        yield step


def _has_a_part(issue: Issue, session: str | None) -> bool:
    agents = [*issue.creators, *(work["agent"] for work in issue.work.values() if "agent" in work)]
    return session is not None and any(agent["session"] == session for agent in agents)


def _handed_on(issue: Issue, step: Step, rules: Rules) -> Step:
    """With no `strict`, a program that plays every role itself must go on working, so only the words change."""
    role = step["arguments"]["role"]
    why = NOT_YOURS.format(role)
    if not rules.strict:
        return step | {"why": f"{why} It gets that from get_deliberation_state with `brief`, and makes this call."}
    return Step(
        tool="get_deliberation_state",
        arguments={"issue": issue.key, "role": role, "brief": True},
        needs=[],
        why=f"{why} This call gives it.",
    )


def _steps(issue: Issue, rules: Rules, facts: Facts) -> Iterator[Step]:
    if rules.untrusted and issue.phase not in ("blocked", "approved", *CLOSED):
        yield Step(tool=None, arguments={}, needs=[], why="A person must trust the policy first.", command="jkz trust")
        return
    if unmet := guards.waits_on(issue):
        why = f"This issue starts once it has no dependency left to complete: {guards.some_keys(unmet)}."
        yield Step(tool="get_status", arguments={"issue": unmet[0]}, needs=[], why=why)
        return
    # After a failed round the usual way leads to fixing too.
    has_moved = (facts.later_head or facts.lost_commit) and rounds.outcome(issue) != "failed"
    moved = list(_moves(issue, rules, facts, moved=True)) if has_moved else []
    if moved and rules.strict:
        yield from moved
    elif waiting := _checks(issue):
        yield waiting
    else:
        if rules.strict:
            yield from _name_anonymous(issue, rules)
        yield from (_work(issue, role, rules) for role in rounds.due(issue))
        yield from _moves(issue, rules, facts, moved=False)
    if issue.phase == "blocked":
        yield _person(issue, "unblock", "A person must settle what blocks it, and then unblock it.")
    if issue.phase == "approved":
        how = f"with `jkz merge {issue.key}`, or in another way and then completes it"
        yield _person(issue, "complete", f"The agents' work is done. A person merges it {how}.")
    if not rules.strict:
        yield from moved


def _moves(issue: Issue, rules: Rules, facts: Facts, *, moved: bool) -> Iterator[Step]:
    for row in rows_from(issue.phase):
        wanted = not row.action and ("moved" in row.needs) == moved
        if wanted and guards.allows(row, issue, Ask(row.targets[0], rules, approved=True, facts=facts)):
            yield _move(issue, row, rules, facts)


def _checks(issue: Issue) -> Step | None:
    if rounds.checks_in(issue, "error"):
        return _person(issue, "check", "A check could not run. A person mends the cause and runs it again, or rejects.")
    if not rounds.checks_in(issue, "pending", "running"):
        return None
    command = f"jkz check {issue.key}"
    why = f"jkz runs the checks first. Wait for them; with no jkz server on stdio, `{command}` runs them."
    return Step(tool="get_status", arguments={"issue": issue.key, "wait": 50}, needs=[], why=why, command=command)


def _name_anonymous(issue: Issue, rules: Rules) -> Iterator[Step]:
    """Every local verdict on the work of an agent that named no session would be a self_review."""
    here = {role: work["agent"] for role, work in issue.work.items() if "agent" in work}
    arguments: dict[str, str | int] = {"round": issue.round}
    if len(here) == 1 and (role := next(iter(here))) in CREATORS and identity.is_anonymous(here[role]):
        why = "The report named no session, so nobody can review it. Give it again with one."
        yield Step(
            tool="set_agent",
            arguments={"issue": issue.key, "role": role, **arguments},
            needs=["report", *["model"] * rules.distinct_models],
            why=why,
        )
    elif {*rounds.due(issue)} - CREATORS and any(map(identity.is_anonymous, [*issue.creators, *here.values()])):
        reason = "An agent named no session, so no reviewer can be told apart from it. An unblock settles that."
        yield Step(
            tool="transition_phase",
            arguments={"issue": issue.key, "to": "blocked", "reason": reason, **arguments},
            needs=[],
            why=reason,
        )


def _work(issue: Issue, role: Role, rules: Rules) -> Step:
    why = TASKS[role]
    if role in CREATORS:
        needs = ["report"]
        if issue.failed_round:
            why = f"Read `unresolved` in get_deliberation_state, and any `more` of it. {why}"
    else:
        needs = ["verdict", "evidence"] if role == rounds.cast_of(issue).challenger else ["verdict"]
        why = f"{FRESH_AGENT} {why}"
    if rules.distinct_models:
        needs.append("model")
    return Step(
        tool="set_agent", arguments={"issue": issue.key, "role": role, "round": issue.round}, needs=needs, why=why
    )


def _move(issue: Issue, row: Row, rules: Rules, facts: Facts) -> Step:
    target = row.targets[0]
    if "approval" in row.needs and warnings.against_approval(issue, rules, facts):
        step = _person(
            issue, "reject", "The round has passed, but its warnings forbid an approval. A person rejects it."
        )
        return step | {"command": f"{step['command']} --reason TEXT"}
    if "approval" in row.needs and not rules.auto_approve:
        return _person(
            issue, "approve", f"The round has passed. A person approves the move to {target}, or rejects it."
        )
    why = MOVES[target]
    if "moved" in row.needs:
        why = (
            "The branch has moved on from the reported commit. Hand the new one in through fixing: it uses no attempt."
        )
    elif target == "reviewing":
        why += " Then hand the review to a fresh agent."
    elif PERSON in issue.work:
        why = f"A person has rejected the round, so it goes to {target}."
    elif row.attempt and issue.attempts.get(row.attempt, 0) >= rules.attempts:
        why = "No attempt is left, so this call blocks the issue and hands it to a person."
    elif target == issue.phase:
        why = "The round has failed, so start another."
    return Step(
        tool="transition_phase", arguments={"issue": issue.key, "to": target, "round": issue.round}, needs=[], why=why
    )


def _person(issue: Issue, action: str, why: str) -> Step:
    return Step(tool=None, arguments={}, needs=[], why=why, command=f"jkz {action} {issue.key}")
