"""An agent's two writes. Each is one transaction: check, change, event."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from jkz import clock, limits
from jkz.config import events
from jkz.config.workspace import Actor, Workspace
from jkz.issues import (
    backlog,
    changes,
    checks,
    deliberations,
    evidence,
    inputs,
    notes,
    records,
    requests,
    scope,
    search,
    splits,
    status,
)
from jkz.issues.inputs import Fields, Move, Write
from jkz.issues.inspection import Inspection
from jkz.issues.status import Entry
from jkz.issues.wording import explained
from jkz.knowledge import patterns, vault
from jkz.pipeline import claims, contributions, guards, holds, identity, moves, roles, rounds, steering, warnings
from jkz.pipeline.contributions import Contribution
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import Event, Facts, Issue, Refusal
from jkz.pipeline.table import Role
from jkz.pipeline.warnings import Seen
from jkz.store import Transaction, event_log, issue_rows
from jkz.text.digests import digest
from runa import CommandError

NEEDS_FACTS = ("approved", "fixing")  # the moves that depend on where the branch is


def transition(
    workspace: Workspace, write: Write, move: Move, actor: Actor, approved_round: int | None = None
) -> Entry:
    """`approved_round` is the round that a person has just been shown and has agreed to. No tool argument sets it."""
    write = inputs.write(write)
    move = inputs.move(move)
    records.key_of(write.issue)  # Only set_agent takes from the queue.
    call = _AgentWrite(Inspection(workspace, fetch=move.to in NEEDS_FACTS), write, actor)
    return call.run(move.for_digest, lambda: call.transition(move, approved_round))


def contribute(
    workspace: Workspace, write: Write, given: Contribution, actor: Actor, *, left_out: Sequence[str] = ()
) -> Entry:
    """`left_out` has the files of a job's work that its commit lacks."""
    write = inputs.write(write)
    given = inputs.contribution(given)
    call = _AgentWrite(Inspection(workspace), write, actor)
    if write.issue == inputs.ANY:
        return call.run(given.for_digest, lambda: call.claim(given))
    try:
        return call.run(given.for_digest, lambda: call.contribute(given, left_out))
    except _Unheard:
        raise call.pass_on_news(given.role) from None


def hand_in(inspection: Inspection, key: str, given: Contribution, actor: Actor) -> None:
    """Record a person's own work as its round's report, and send it to review, in the inspection's transaction."""
    call = _AgentWrite(inspection, Write(key, session=actor.session), actor)
    call.contribute(inputs.contribution(given), from_checkout=False)
    call.transition(Move("reviewing"), None)


class _Unheard(Exception):
    """Leaves a transaction because a person has said something that the agent has not read."""


class _AgentWrite:
    """One transition or contribution by an agent, applied in one transaction."""

    def __init__(self, inspection: Inspection, write: Write, actor: Actor) -> None:
        self.inspection = inspection
        self.write = write
        self.actor = actor._replace(session=write.session)
        self.key = write.issue

    @property
    def tx(self) -> Transaction:
        return self.inspection.tx

    @property
    def now(self) -> int:
        return self.inspection.now

    def run(self, arguments: tuple[object, ...], change: Callable[[], str | None]) -> Entry:
        """`change` may return a notice for the answer."""

        def answer() -> Entry:
            notice = change()
            entry = status.with_latest_events(self.inspection, self.key, self.write.session)
            return entry | {"notice": notice} if notice else entry

        def in_transaction() -> Entry:
            return requests.once(self.tx, self.write.request_id, [self.write, arguments], answer)

        return self.inspection.run(in_transaction, write=True)

    def transition(self, move: Move, approved_round: int | None) -> None:
        if move.to == "ready" and not issue_rows.find(self.tx, self.write.issue):
            return self._register(move)
        row, issue = self.inspection.load(self.write.issue)
        rules = self.inspection.rules
        with explained(self.actor.surface):
            _check_not_taken(issue, move)
        with self._explained(issue, repeated=move.to == issue.phase):
            _check_unchanged(issue, row["description"], move)
            if moves.already_approved(issue, move.to, approved_round or self.write.round):
                return None
            rounds.check_round(issue, approved_round or self.write.round)
            taken = holds.contest(issue, self.write.session, self.write.take_over, self.now)
            if move.to == "approved":
                self.inspection.queue_missing_checks(issue, self.actor)
            facts = self.inspection.facts(issue) if move.to in NEEDS_FACTS else Facts()
            if approved_round:
                event = moves.approve(issue, rules, facts, self.now)
            else:
                event = moves.transition(issue, Ask(move.to, rules, move.reason, facts=facts), self.now)
        if event.kind == "exhausted":
            issue.diagnosis = deliberations.diagnosis(self.tx, issue)
        self._hold(issue, part_is_done=True, starts=event.source == "ready")
        split = splits.create_parts(self.inspection, issue, self.actor)
        return self._save(
            issue, [*taken, event, *split, *checks.apply(self.tx, self.inspection.policy, issue, self.now)]
        )

    def contribute(
        self, given: Contribution, left_out: Sequence[str] = (), *, from_checkout: bool = True
    ) -> str | None:
        """Without `from_checkout`, the caller's checkout has nothing to do with the commit."""
        _, issue = self.inspection.load(self.write.issue)
        rules = self.inspection.rules
        creates = roles.get(given.role).creates
        given_digest = digest(given.for_digest)
        inputs.check_role(given.role, rules, issue)
        with self._explained(issue):
            rounds.check_round(issue, self.write.round)
            if creates:
                taken = holds.contest(issue, self.write.session, self.write.take_over, self.now)
            else:
                taken = []
            repeat = contributions.is_repeat(issue, given, given_digest, self.actor.agent)
            if not repeat:
                contributions.check(issue, given, rules)
                if given.finishes and given.role in issue.unheard:
                    raise _Unheard
            found = evidence.change_of(self.inspection, issue, given, self.actor, from_checkout=from_checkout)
            files = found.summary["file_count"] if found.summary else 0
            seen = Seen(self.actor.agent, found.change, found.problem, files, found.uncommitted)
            # The very same report is news if the repository has changed under it.
            named = list(left_out[: warnings.MOST_PATHS + 1])
            is_news = given.hands_in_code and (
                named != issue.left_out or warnings.report_has_changed(issue, given.role, given.commit, seen)
            )
            if repeat and not is_news:
                if taken:
                    self._hold(issue, part_is_done=True)
                    self._save(issue, taken)
                return None
            notice = self._replacing(issue, given)
        # A refusal over the facts says what to change in this same call.
        with explained(self.actor.surface):
            seen = seen._replace(bad_citation=evidence.bad_citation(self.inspection, issue, given))
            seen = scope.added_to(seen, self.inspection, issue)
            event = contributions.contribute(issue, given, given_digest, seen, rules, self.now)
        if given.hands_in_code:
            issue.left_out = named
        if found.summary:
            changes.add(self.tx, issue, found.summary)
        if creates:
            self._hold(issue, part_is_done=given.finishes)
        self._save(issue, [*taken, event])
        if given.finishes:
            self._record_contribution(
                issue, given._replace(findings=contributions.findings_with_ids(given, issue.round))
            )
        return notice

    def pass_on_news(self, role: Role) -> CommandError:
        """The refusal that tells the role what it has not read. Its next call goes through."""

        def hear() -> list[str]:
            _, issue = self.inspection.load(self.key)
            texts = issue.unheard.get(role, [])
            if event := steering.hear(issue, role):
                self._save(issue, [event])
            return texts

        return notes.not_yet_heard(self.key, self.inspection.run(hear, write=True))

    def claim(self, given: Contribution) -> None:
        """Take the best free issue that is due for the role, and mark the role active on it."""
        rules = self.inspection.rules
        role = given.role
        agent = self.actor.agent
        _check_claim(self.write, given)
        with explained(self.actor.surface):
            guards.check_trusted(rules)
        for row in search.candidates_for(self.tx, role, rules):
            issue = records.issue_in(row)
            checks.refresh(self.tx, self.inspection.policy, issue)
            if (happened := claims.take(issue, role, agent, given.model, rules, self.now)) is not None:
                happened.append(
                    contributions.contribute(issue, given, digest(given.for_digest), Seen(agent), rules, self.now)
                )
                if roles.get(role).creates:
                    self._hold(issue, part_is_done=False)
                self.key = issue.key
                return self._save(issue, happened)
        inputs.check_role(role, rules)
        hint = "get_status with `free` lists what is due for other roles, and with `wait` returns at the next change."
        raise CommandError(f"No issue is free for the {role}.", code="not_found", hint=hint)

    def _replacing(self, issue: Issue, given: Contribution) -> str | None:
        if not (other := contributions.replaced_planner(issue, given, self.actor.agent)):
            return None
        whose = f"another agent's plan ({identity.describe(other)})"
        if self.inspection.rules.strict and not self.write.take_over:
            raise Refusal("contested", f"Round {issue.round} has {whose}.", "To replace it, pass `take_over`.")
        return f"This replaced {whose}. get_deliberation_state has that one under `replaced`."

    def _register(self, move: Move) -> None:
        hold = not (self.inspection.rules.strict or self.actor.job)
        backlog.register(self.inspection, self.key, move.fields, self.actor, note=move.reason, hold=hold)

    def _explained(self, issue: Issue, *, repeated: bool = False) -> AbstractContextManager[None]:
        """A call for an earlier round, or for the move that has just been made, has lost a race."""
        winner = ""
        if (repeated or self.write.round not in (None, issue.round)) and (
            last := event_log.latest_move(self.tx, issue.key)
        ):
            winner = f"It was moved to {issue.phase} by {events.agent_of(last).name}, at {clock.stamp(last['at'])}."
        return explained(self.actor.surface, self.inspection.steps(issue, self.write.session), winner)

    def _hold(self, issue: Issue, *, part_is_done: bool, starts: bool = False) -> None:
        """Under `strict`, and for a job, the next role is another agent's, so a hold must not outlast its part."""
        if part_is_done and (self.inspection.rules.strict or self.actor.job):
            holds.release(issue)
        else:
            holds.hold(issue, self.write.session, self.now, part_is_done=part_is_done and not starts)

    def _save(self, issue: Issue, happened: list[Event]) -> None:
        records.save(self.inspection.workspace, self.tx, issue, happened, self.actor, self.now)

    def _record_contribution(self, issue: Issue, given: Contribution) -> None:
        said = {name: value for name, value in given._asdict().items() if name not in ("pr", "commit", "parts")}
        deliberations.add(self.tx, issue, said | {"report": given.report or None}, self.actor, self.now)
        _count_patterns(self.tx, issue, given, self.now)
        vault.add_proposed(self.tx, given.report or "", issue.key, self.actor, self.now)


def _count_patterns(tx: Transaction, issue: Issue, given: Contribution, now: int) -> None:
    for finding in given.findings:
        patterns.count_finding(tx, given.role, finding["summary"], issue.key, now)
    if given.false_positives:
        said = deliberations.verdicts(tx, issue.key, issue.round)
        challenge = next(entry for entry in said if entry["role"] == roles.get(given.role).confirms)
        for finding in challenge["findings"]:
            if finding["id"] in given.false_positives:
                patterns.count_false_positive(tx, challenge["role"], finding["summary"])


def _check_claim(write: Write, given: Contribution) -> None:
    if not write.session:
        raise limits.invalid("Taking an issue from the queue needs a `session`.", "Give a name that is yours alone.")
    if write.round or write.take_over or any(given._replace(model=None)[1:]):
        hint = "Give only `role` and `session`. Then hand in your work under the key that the answer has."
        raise limits.invalid('The issue "*" takes one from the queue, so no work can go with it.', hint)


def _check_not_taken(issue: Issue, move: Move) -> None:
    if move.to == "ready" and move.title not in (None, issue.title):
        message = f"The key {issue.key} is taken: that issue is {issue.title!r}, and is in {issue.phase}."
        raise Refusal("illegal_transition", message, "Register yours under another key.")


def _check_unchanged(issue: Issue, description: str | None, move: Move) -> None:
    """Agents may repeat the values that they registered with. A different value is refused, not ignored."""
    if move.to == "ready" or move.fields == Fields():
        return
    current = {**vars(issue), "description": description}
    for name, value in move.fields._asdict().items():
        if value not in (None, current[name]):
            message = f"The `{name}` of issue {issue.key} was set when it was registered, and a move cannot change it."
            raise Refusal("conflict", message, "Leave it out. A person changes it with `jkz edit`.")
