"""A role's part in a round: marking itself active, a creator's report, a judging role's verdict."""

from collections.abc import Sequence
from itertools import count
from typing import Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from jkz.pipeline import casts, guards, identity, roles, rounds, steering, warnings
from jkz.pipeline.issue import Agent, Event, Issue, Part, Refusal, Rules, Work
from jkz.pipeline.roles import CREATORS
from jkz.pipeline.table import Role, Verdict
from jkz.pipeline.warnings import Seen

Severity = Literal["critical", "high", "medium", "low"]


class Finding(TypedDict):
    """A fault."""

    summary: str
    id: NotRequired[str]
    severity: NotRequired[Severity]
    location: NotRequired[str]
    fix_hint: NotRequired[str]


class Contribution(NamedTuple):
    """What an agent hands in."""

    role: Role
    verdict: Verdict | None = None
    report: str | None = None
    evidence: str | None = None
    findings: Sequence[Finding] = ()
    false_positives: Sequence[str] = ()
    pr: str | None = None
    commit: str | None = None
    model: str | None = None
    tokens: int | None = None
    parts: Sequence[Part] = ()

    @property
    def finishes(self) -> bool:
        return bool(self.report if self.role in CREATORS else self.verdict)

    @property
    def hands_in_code(self) -> bool:
        return self.finishes and roles.get(self.role).writes_code

    @property
    def for_digest(self) -> tuple[object, ...]:
        """Digests are stored, and the first format had no `parts`. So that field stays last, and counts only if set."""
        return tuple(self) if self.parts else self[:-1]


def check(issue: Issue, given: Contribution, rules: Rules) -> None:
    """The refusals that need no look at the repository."""
    steering.check_not_taken(issue)
    _check_role(issue, given.role)
    _check_not_final(issue, given.role)
    if given.role in CREATORS:
        _check_report(given)
    else:
        _check_judgement(issue, given)
    if given.parts:
        _check_parts(issue, given, rules)
    if rules.distinct_models:
        _check_model(issue, given)


def is_repeat(issue: Issue, given: Contribution, digest: str, agent: Agent) -> bool:
    """Whether this is work that the round already has, sent again.

    Until there is a verdict, the same report from another named session counts as new.
    """
    earlier = issue.work.get(given.role)
    if not earlier or earlier["digest"] != digest:
        return False
    if given.role not in CREATORS or any(work["verdict"] for work in issue.work.values()):
        return True
    return earlier.get("agent", agent) == agent or not agent["session"]


def replaced_planner(issue: Issue, given: Contribution, agent: Agent) -> Agent | None:
    """The other agent whose plan this would replace."""
    if not (given.finishes and roles.get(given.role).writes_plan and given.role in issue.work):
        return None
    earlier = issue.work[given.role].get("agent")
    if earlier and identity.differ(earlier, agent):
        return earlier
    return None


def contribute(issue: Issue, given: Contribution, digest: str, seen: Seen, rules: Rules, now: int) -> Event:
    """Record a contribution that `check` has allowed."""
    _check_plan_stays(issue, given, digest)
    found = []
    if given.hands_in_code:
        found = warnings.of_report(issue, given.role, given.commit, seen)
    elif given.verdict:
        serious = [each["summary"] for each in given.findings if each.get("severity") in ("critical", "high")]
        passed_findings = serious if given.verdict == "pass" else []
        found = warnings.of_verdict(issue, given.role, passed_findings, seen)
    if rules.strict and found:
        raise warnings.refusal(found)
    issue.pr = given.pr or issue.pr
    if given.commit:
        issue.commit = given.commit
        issue.commit_round = issue.round
    if given.hands_in_code:
        _set_change(issue, given, seen)
    if found:
        issue.warnings.setdefault(issue.phase, []).extend(found)
    if given.finishes:
        _finish(issue, given, digest, seen.agent, now)
    else:
        issue.active[given.role] = now
        if session := seen.agent["session"]:
            issue.active_sessions[given.role] = session
    if given.verdict:
        kind = "verdict"
    else:
        kind = "report" if given.report else "active"
    return Event(kind, issue.round, role=given.role, verdict=given.verdict, model=given.model, tokens=given.tokens)


def findings_with_ids(given: Contribution, round_number: int) -> list[Finding]:
    """A generated id has the round in it, so that one from an earlier round never matches."""
    taken = {finding.get("id") for finding in given.findings}
    candidates = (f"{given.role}-{round_number}.{number}" for number in count(1))
    free_ids = (each for each in candidates if each not in taken)
    return [{**finding, "id": finding.get("id") or next(free_ids)} for finding in given.findings]


def _set_change(issue: Issue, given: Contribution, seen: Seen) -> None:
    """What was said of the earlier commit no longer applies."""
    earlier_judges = casts.of_change(issue)
    issue.change = seen.change
    issue.checks = {}
    issue.untouched_paths = [list(patterns) for patterns in seen.untouched_paths]
    issue.within_route = seen.within_route
    new_judges = casts.of_change(issue) - earlier_judges
    if new_judges:  # They have never seen the reviewed commit.
        issue.reviewed_commit = None
    issue.resolution = seen.resolution if issue.reviewed_commit else None
    issue.warnings = {phase: found for phase, found in issue.warnings.items() if phase == "planning"}
    if seen.change and not given.commit:
        issue.commit = seen.change["commit"]
        issue.commit_round = issue.round


def _finish(issue: Issue, given: Contribution, digest: str, agent: Agent, now: int) -> None:
    if given.role in CREATORS:
        identity.add_creator(issue, given.role, agent)
        issue.creator_model = given.model
        issue.report_round = issue.round
    issue.work[given.role] = Work(
        verdict=given.verdict,
        findings=[finding["id"] for finding in findings_with_ids(given, issue.round)],
        false_positives=list(given.false_positives),
        digest=digest,
        agent=agent,
    )
    issue.active.pop(given.role, None)
    issue.active_sessions.pop(given.role, None)
    if roles.get(given.role).writes_plan:
        issue.plan_round = issue.round
        was_edited_this_round = issue.edited_at_work == issue.round
        issue.edited_since_plan = was_edited_this_round
        issue.parts = list(given.parts)
    if guards.gate_target(issue):
        issue.waiting_since = now
    if given.verdict:
        _note_review(issue, given.verdict)


def _note_review(issue: Issue, verdict: Verdict) -> None:
    """Remember a commit whose review is complete, so that a mere conflict does not cost all of it again."""
    if verdict == "fail":
        issue.reviewed_commit = None
    if not issue.change or issue.phase == "planning" or not guards.gate_target(issue):
        return
    said = [each for phase in ("reviewing", "qa") for each in issue.warnings.get(phase, ())]
    is_in_doubt = any(each["code"] in warnings.REFUSED_UNDER_STRICT for each in said)
    issue.reviewed_commit = None if is_in_doubt else issue.change["commit"]


def _check_role(issue: Issue, role: Role) -> None:
    if role in rounds.cast(issue):
        return
    home = roles.get(role).phase
    if home not in (None, issue.phase):
        raise Refusal("wrong_phase", f"The {role} acts in {home}, and issue {issue.key} is in {issue.phase}.")
    message = f"Issue {issue.key} is on the {issue.route} route, which has no {role} for this work in {issue.phase}."
    raise Refusal("wrong_phase", message)


def _check_plan_stays(issue: Issue, given: Contribution, digest: str) -> None:
    """A plan that no role judges is at its gate at once, where a person may be reading it."""
    if given.role in CREATORS and guards.gate_target(issue) and issue.work[given.role]["digest"] != digest:
        message = f"The plan of issue {issue.key} waits for a person, so it can no longer change."
        raise Refusal("conflict", message, "If they reject it, another round begins.")


def _check_parts(issue: Issue, given: Contribution, rules: Rules) -> None:
    if not (roles.get(given.role).writes_plan and given.finishes):
        raise _invalid("Only a plan has `parts`.", "Give them with the architect's `report`.")
    if issue.part_of and rules.auto_approve:
        message = f"Issue {issue.key} is a part of issue {issue.part_of}, and no person would read a further split."
        raise _invalid(message, "Plan it whole.")
    for number, part in enumerate(given.parts, 1):
        if not part["title"]:
            raise _invalid(f"Part {number} has no `title`.", "Say in a line what it delivers.")
        if not all(1 <= earlier < number for earlier in part.get("after", ())):
            message = f"The `after` of part {number} names a part that is not an earlier one."
            raise _invalid(message, "Parts count from 1. List each after those that it needs.")


def _check_not_final(issue: Issue, role: Role) -> None:
    if role in CREATORS and any(work["verdict"] for work in issue.work.values()):
        raise Refusal("conflict", f"Round {issue.round} has a verdict, so the {role}'s work can no longer change.")
    if role not in CREATORS and role in issue.work:
        by = ""
        if agent := issue.work[role].get("agent"):
            by = f" ({identity.describe(agent)})"
        raise Refusal("conflict", f"The {role}{by} has given its verdict in round {issue.round}, and that is final.")


def _invalid(message: str, hint: str) -> Refusal:
    return Refusal("invalid_arguments", message, hint)


def _check_report(given: Contribution) -> None:
    if given.verdict or given.findings or given.false_positives:
        message = f"The {given.role} creates, so it gives no `verdict`, `findings` or `false_positives`."
        raise _invalid(message, "Give a `report`.")
    if not given.report and (given.report is not None or given.evidence):
        raise _invalid("The `report` is empty.", f"Give its text, or only the role to mark the {given.role} active.")


def _check_judgement(issue: Issue, given: Contribution) -> None:
    if given.pr or given.commit:
        raise _invalid(f"Only a creator sets `pr` and `commit`, and the {given.role} judges.", "Leave them out.")
    if not given.verdict:
        if given.report or given.evidence or given.findings or given.false_positives:
            raise _invalid(f"The {given.role} judges, so its work needs a `verdict`.", "Add it: pass or fail.")
        return
    if rounds.awaited(issue) and (first := rounds.follows(issue, given.role)):
        raise Refusal("not_ready", f"The {given.role} follows the {first}, who has not finished round {issue.round}.")
    rounds.check_checks_ended(issue)
    _check_grounds(issue, given)
    if given.false_positives:
        _check_false_positives(issue, given)


def _agrees_with_fail(issue: Issue, given: Contribution) -> bool:
    """Whether a confirmer leaves one of the challenger's findings standing."""
    challenger = roles.get(given.role).confirms
    if not challenger or challenger not in issue.work:
        return False
    challenge = issue.work[challenger]
    return challenge["verdict"] == "fail" and any(each not in given.false_positives for each in challenge["findings"])


def _check_grounds(issue: Issue, given: Contribution) -> None:
    ids = [finding["id"] for finding in given.findings if finding.get("id")]
    if given.verdict == "fail" and not given.findings and not _agrees_with_fail(issue, given):
        raise _invalid("A fail needs `findings`.", 'Give one for each fault, as {"summary": "what is wrong"}.')
    if given.verdict == "pass" and roles.get(given.role).challenges and not given.evidence:
        raise _invalid(
            f"The {given.role}'s pass needs `evidence`.", "Give output that you saw, or file:line citations."
        )
    if not all(finding["summary"].strip() for finding in given.findings):
        raise _invalid("A finding's `summary` is empty.", "Say in a sentence what is wrong.")
    if len(set(ids)) < len(ids):
        raise _invalid("Two findings have the same `id`.", "Give each its own, or leave the ids out.")


def _check_false_positives(issue: Issue, given: Contribution) -> None:
    challenger = roles.get(given.role).confirms
    if not challenger:
        raise _invalid(f"Only a confirmer lists `false_positives`, and the {given.role} challenges.", "Leave them out.")
    if challenger not in issue.work:
        raise Refusal("not_ready", f"The {challenger} has given no verdict yet, so there is no finding to dismiss.")
    raised = issue.work[challenger]["findings"]
    if unknown := [name for name in given.false_positives if name not in raised]:
        message = f"The {challenger} raised no finding {unknown[0]!r} in round {issue.round}."
        raise _invalid(message, f"Its findings' ids: {', '.join(raised[:20]) or 'none'}.")
    if not given.evidence:
        raise _invalid("`false_positives` need `evidence`.", "Give output or file:line citations that refute them.")


def _check_model(issue: Issue, given: Contribution) -> None:
    if given.finishes and not given.model:
        raise _invalid("This project needs `model` (distinct_models = true).", "Name the model that did the work.")
    is_same = given.model and given.model.casefold() == (issue.creator_model or "").casefold()
    if roles.get(given.role).challenges and is_same:
        message = f"The {given.role} must not be {given.model}, the model that made this work (distinct_models = true)."
        raise Refusal("conflict", message, "Have another model challenge it.")
