"""`next`: the steps that move an issue on, the recommended one first."""

from collections.abc import Iterator
from typing import NotRequired

from typing_extensions import TypedDict

from jkz.pipeline import engine, guards, proofs, roles
from jkz.pipeline.issue import PERSON, Facts, Issue, Rules
from jkz.pipeline.roles import CREATORS
from jkz.pipeline.table import Phase, Role, Row

Arguments = dict[str, str | int | bool]


class Step(TypedDict):
    """A tool to call with `arguments` and those in `needs`, or with no tool, a `command` for a person."""

    tool: str | None
    arguments: Arguments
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
OWN_TASK = f"Read your brief with get_deliberation_state, and challenge the work as it says. {CHALLENGE}"
HOLDER_ONLY = "Only the session that holds the issue may do this now."
FRESH_AGENT = "Only for a fresh agent with its own session: if you made or judged this work, hand it the brief."
NOT_YOURS = "This is not yours to do: you made or judged this work. Have a fresh agent read the {0}'s brief."
MOVES: dict[Phase, str] = {
    "planning": "Start a planning round.",
    "building": "Start building.",
    "ready": "The plan has passed, and approvals are automatic here. This call creates its parts.",
    "reviewing": "The work is reported, so send it to review.",
    "qa": "The review has passed, so send it to QA.",
    "fixing": "The round has failed, so send it to be fixed.",
    "approved": "The round has passed, and approvals are automatic here.",
}


def steps(
    issue: Issue, rules: Rules, session: str | None, holder: str | None, facts: Facts | None = None
) -> Iterator[Step]:
    """`session` is the caller's, and `holder` the one that holds the issue now. A hold applies to some steps."""
    facts = facts or Facts()
    for upcoming in engine.upcoming(issue, rules, facts):
        step = _step(upcoming, issue, rules, facts)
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


def _step(upcoming: engine.Next, issue: Issue, rules: Rules, facts: Facts) -> Step:
    match upcoming:
        case engine.AskPerson(command):
            return _for_a_person(issue, command)
        case engine.AwaitIssues(keys):
            why = f"This issue starts once it has no dependency left to complete: {guards.some_keys(keys)}."
            if guards.is_epic(issue):
                why = f"This issue is an epic, and is done once these are completed: {guards.some_keys(keys)}."
            return Step(tool="get_status", arguments={"issue": keys[0]}, needs=[], why=why)
        case engine.RunChecks():
            check = f"jkz check {issue.key}"
            why = f"jkz runs the checks first. Wait for them; with no jkz server on stdio, `{check}` runs them."
            return Step(tool="get_status", arguments={"issue": issue.key, "wait": 50}, needs=[], why=why, command=check)
        case engine.Play(role):
            return _work(issue, role, rules)
        case engine.NameSession(role):
            why = "The report named no session, so nobody can review it. Give it again with one."
            return _work(issue, role, rules) | {"why": why}
        case engine.Block(reason):
            arguments: Arguments = {"issue": issue.key, "to": "blocked", "reason": reason, "round": issue.round}
            return Step(tool="transition_phase", arguments=arguments, needs=[], why=reason)
        case engine.Move(row):
            arguments = {"issue": issue.key, "to": upcoming.target, "round": issue.round}
            return Step(tool="transition_phase", arguments=arguments, needs=[], why=_why_move(issue, row, rules, facts))


def _work(issue: Issue, role: Role, rules: Rules) -> Step:
    traits = roles.get(role)
    why = TASKS.get(role, OWN_TASK)
    if traits.creates:
        needs = ["report"]
        if issue.failed_round:
            why = f"Read `unresolved` in get_deliberation_state, and any `more` of it. {why}"
    else:
        needs = ["verdict", "evidence"] if traits.challenges else ["verdict"]
        why = f"{FRESH_AGENT} {why}"
    if rules.distinct_models:
        needs.append("model")
    arguments: Arguments = {"issue": issue.key, "role": role, "round": issue.round}
    return Step(tool="set_agent", arguments=arguments, needs=needs, why=why)


def _why_move(issue: Issue, row: Row, rules: Rules, facts: Facts) -> str:
    target = row.targets[0]
    if "moved" in row.needs and (facts.later_head or facts.lost_commit):
        return (
            "The branch has moved on from the reported commit. Hand the new one in through fixing: it uses no attempt."
        )
    if "moved" in row.needs:
        return f"{facts.moved} Have that put right through fixing: it uses no attempt."
    if target == "reviewing":
        return f"{MOVES[target]} Then hand the review to a fresh agent."
    if PERSON in issue.work:
        return f"A person has rejected the round, so it goes to {target}."
    if row.attempt and issue.attempts.get(row.attempt, 0) >= rules.attempts:
        return "No attempt is left, so this call blocks the issue and hands it to a person."
    if target == issue.phase:
        return "The round has failed, so start another."
    return MOVES[target]


def _for_a_person(issue: Issue, command: engine.PersonsCommand) -> Step:
    typed = f"jkz {command} {issue.key}"
    match command:
        case "trust":
            typed = "jkz trust"
            why = "A person must trust the policy first."
        case "hand-back":
            typed += " --report TEXT"
            why = f"{issue.taken_by} has taken the issue, and hands it back when their work is done."
        case "check" if proofs.waits_on_failing_base(issue):
            why = "The base fails this check too. A person lets the issue go on to its review, or rejects it."
            typed = proofs.command_to_accept(issue.key)
        case "check":
            why = "A check could not run. A person mends the cause and runs it again, or rejects."
        case "approve" if issue.parts:
            why = "The round has passed. A person approves the plan, which creates its parts, or rejects it."
        case "approve":
            why = f"The round has passed. A person approves the move to {guards.gate_target(issue)}, or rejects it."
        case "reject":
            typed += " --reason TEXT"
            why = "The round has passed, but its warnings forbid an approval. A person rejects it."
        case "unblock":
            why = "A person must settle what blocks it, and then unblock it."
        case "complete" if issue.phase == "ready":
            why = "This issue is an epic, and its parts are done. A person completes it."
        case "complete":
            how = f"with `jkz merge {issue.key}`, or in another way and then completes it"
            why = f"The agents' work is done. A person merges it {how}."
    return Step(tool=None, arguments={}, needs=[], why=why, command=typed)
