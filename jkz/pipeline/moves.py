"""Changes of phase, by agents and by people."""

from jkz.pipeline import casts, guards, identity, rounds, steering, warnings
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import CHECKS, PERSON, Event, Facts, Issue, Refusal, Rules, Work
from jkz.pipeline.routes import Route
from jkz.pipeline.table import CLOSED, JUDGED, Action, IssueType, Phase, Row, rows_between, rows_from

SPENT = {"planning": "planning rounds", "review": "fixes for review", "qa": "fixes for QA"}


def register(key: str, title: str, issue_type: IssueType, route: Route, rules: Rules, now: int) -> tuple[Issue, Event]:
    guards.check_trusted(rules)
    issue = Issue(key, title, issue_type, route.name, registered_at=now, entered_at=now)
    casts.set_route(issue, route)
    return issue, Event("registered", issue.round, target=issue.phase)


def already_approved(issue: Issue, target: Phase, named_round: int | None) -> bool:
    """Whether a person has just made this very transition."""
    approved = issue.approved_round
    return approved is not None and issue.phase == target and named_round in (None, approved, issue.round)


def transition(issue: Issue, ask: Ask, now: int) -> Event:
    """An agent's transition. Asking for one attempt too many blocks the issue."""
    guards.check_trusted(ask.rules)
    steering.check_not_taken(issue)
    row = _agents_row(issue, ask)
    guards.check(row, issue, ask._replace(approved=True))
    if "approval" in row.needs:
        warnings.check_approval(issue, ask.rules, ask.facts)
        guards.check(row, issue, ask)
    if row.attempt and PERSON not in issue.work:
        used = issue.attempts.get(row.attempt, 0)
        if used >= ask.rules.attempts:
            spent = f"All {ask.rules.attempts} {SPENT[row.attempt]} are used up."
            return _enter(issue, "blocked", now, "exhausted", spent)
        issue.attempts[row.attempt] = used + 1
    if issue.phase == "ready":
        casts.set_route(issue, casts.starting_route(issue, ask.rules))
    reason = ask.reason
    if "moved" in row.needs and not reason:
        reason = ask.facts.moved
    event = _enter(issue, ask.target, now, "transition", reason)
    if "approval" in row.needs:
        return event._replace(approval="automatic", asked=0)
    return event


def _agents_row(issue: Issue, ask: Ask) -> Row:
    """Of two rows between the same phases, the first that is open. If neither is, the first says why."""
    target = ask.target
    rows = [row for row in rows_between(issue.phase, target) if issue.depends_on or "epic" not in row.needs]
    if not rows:
        if target == issue.phase:
            what = f"is already in {target}"
        else:
            what = f"cannot go from {issue.phase} to {target}"
        raise Refusal("illegal_transition", f"Issue {issue.key} {what}.")
    row = next((row for row in rows if not row.action and guards.allows(row, issue, ask)), rows[0])
    if row.action:
        message = f"Only a person moves issue {issue.key} from {issue.phase} to {target}."
        reason = " --reason TEXT" if row.action == "reject" else ""
        raise Refusal("approval_required", message, f"The command for that is `jkz {row.action} {issue.key}{reason}`.")
    return row


def check_approval(issue: Issue, rules: Rules, facts: Facts) -> Row:
    steering.check_not_taken(issue)
    row = guards.check_gate(issue)
    guards.check_trusted(rules)
    warnings.check_approval(issue, rules, facts)
    return row


def approve(issue: Issue, rules: Rules, facts: Facts, now: int, *, asked: bool = True) -> Event:
    row = check_approval(issue, rules, facts)
    shown = issue.round
    _end_wait(issue, now)
    event = _enter(issue, row.targets[0], now, "approve", None)
    issue.approved_round = shown
    return event._replace(approval="person", asked=int(asked))


def reject(issue: Issue, reason: str, now: int) -> Event:
    """Fail the round. At a gate the agents then take the usual way back; an approved issue goes to fixing at once."""
    steering.check_not_taken(issue)
    row = None if guards.gate_row(issue) else _persons_row(issue, "reject", None)
    if row is None:
        if rounds.outcome(issue) == "failed":
            raise Refusal("illegal_transition", f"Round {issue.round} of issue {issue.key} has failed already.")
        if not rounds.checks_in(issue, "error"):  # The commit itself may be why a check cannot start.
            guards.check_gate(issue)
    _end_wait(issue, now)
    issue.work[PERSON] = Work(verdict="fail", findings=[], false_positives=[], digest="")
    if row:
        return _enter(issue, row.targets[0], now, "reject", reason)
    return Event("reject", issue.round, note=reason)


def act(issue: Issue, action: Action, now: int, *, to: Phase | None = None, reason: str | None = None) -> Event:
    """A person's unblock, complete, cancel or reopen."""
    if action == "unblock":
        steering.check_not_taken(issue)
    to = (to or issue.blocked_from) if action == "unblock" else None
    row = _persons_row(issue, action, to)
    target = to or row.targets[0]
    guards.check(row, issue, Ask(target))
    _end_wait(issue, now)
    if action == "unblock":
        issue.attempts = {"planning": 1} if target == "planning" else {}
        issue.failed_tree = None
        identity.name_unnamed(issue)
    if action == "reopen":
        issue.failed_round = None
        issue.started_at = None
    return _enter(issue, target, now, action, reason)


def hand_in(issue: Issue, rules: Rules, now: int) -> list[Event]:
    """End a person's work by hand. The issue enters the phase in which that work is reported, with fresh attempts."""
    guards.check_trusted(rules)
    happened = [steering.give_back(issue)]
    if "ready" in (issue.phase, issue.blocked_from):
        casts.set_route(issue, casts.starting_route(issue, rules))
    _end_wait(issue, now)
    identity.name_unnamed(issue)
    target: Phase = "fixing" if issue.change else "building"
    if issue.phase != target or issue.work:
        happened = [_enter(issue, target, now, "hand_back", None)]
    issue.attempts = {}
    issue.parts = []
    issue.reviewed_commit = None
    return happened


def actions(issue: Issue) -> list[Action]:
    """What a person can do now."""
    if issue.taken_by:
        return ["cancel"]
    found: list[Action] = []
    if guards.gate_target(issue):
        found = ["approve", "reject"]
    elif rounds.checks_in(issue, "error"):
        found = ["reject"]
    parts_are_done = issue.depends_on and not issue.unmet
    for row in rows_from(issue.phase):
        if row.action and row.action not in found and (parts_are_done or "epic" not in row.needs):
            found.append(row.action)
    return found


def _persons_row(issue: Issue, action: Action, target: Phase | None) -> Row:
    rows = [row for row in rows_from(issue.phase) if row.action == action]
    if not rows:
        raise Refusal("illegal_transition", f"Issue {issue.key} is in {issue.phase}, where `{action}` does not apply.")
    return next((row for row in rows if target in row.targets), rows[0])


def _end_wait(issue: Issue, now: int) -> None:
    if issue.waiting_since is not None:
        issue.waited += max(0, now - issue.waiting_since)
    issue.waiting_since = None


def _enter(issue: Issue, target: Phase, now: int, kind: str, reason: str | None) -> Event:
    event = Event(kind, issue.round + 1, issue.phase, target, max(0, now - issue.entered_at), note=reason)
    _measure(issue, target, now)
    _carry_over(issue, target)
    issue.blocked_from = issue.phase if target == "blocked" else None
    issue.reason = reason if target == "blocked" else None
    issue.phase = target
    issue.round += 1
    issue.entered_at = now
    issue.work = {}
    issue.active = {}
    issue.active_sessions = {}
    issue.unheard = {}
    issue.approved_round = None
    issue.diagnosis = None
    issue.waiting_since = now if guards.waits_for(issue) else None
    return event


def _carry_over(issue: Issue, target: Phase) -> None:
    """Keep what later rounds need to know of this one."""
    outcome = rounds.outcome(issue)
    failing = {role for role, work in issue.work.items() if work["verdict"] == "fail"}
    if outcome == "open" and failing and target == "fixing":  # Moving the branch does not erase a judge's fail.
        outcome = "failed"
    if outcome != "open":
        issue.failed_round = None
        issue.failed_tree = None
        issue.failed_by_check = failing == {CHECKS}
    if outcome == "failed":
        issue.failed_round = issue.round
        if issue.change and issue.phase in JUDGED:
            issue.failed_tree = issue.change["tree"]
    if target == "qa":
        issue.reviewed_commit = None
    if target in ("planning", "reviewing", "qa"):  # Its verdicts are about to be given again.
        issue.warnings.pop(target, None)
    issue.been_in_qa |= target == "qa"
    if target == "ready":
        _start_afresh(issue)
    if target in CLOSED:
        issue.held_by = None
        issue.taken_by = None


def _start_afresh(issue: Issue) -> None:
    if issue.phase != "planning":  # From there, the approved parts are about to become issues.
        issue.parts = []
    issue.plan_round = None
    issue.report_round = None
    issue.change = None
    issue.commit = None
    issue.commit_round = None
    issue.pr = None
    issue.take_in = None
    issue.failed_tree = None
    issue.reviewed_commit = None
    issue.resolution = None
    issue.checks = {}
    issue.warnings = {}
    issue.test_warnings = []
    issue.edited_since_plan = False


def _measure(issue: Issue, target: Phase, now: int) -> None:
    if issue.started_at is None:
        issue.started_at = None if target == "ready" else now
        issue.waited = 0
        issue.left_ready = True
    if target == "fixing":
        issue.fixes[issue.phase] = issue.fixes.get(issue.phase, 0) + 1
    issue.past_review |= target in ("qa", "approved")
    if target == "approved" and issue.started_at is not None:
        issue.duration = max(issue.duration or 0, now - issue.started_at - issue.waited)
