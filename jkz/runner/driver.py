"""Taking one issue forward, a step at a time, until it needs a person or must wait. All its state is in the store."""

import time
from collections.abc import Callable
from typing import NamedTuple

from jkz import clock
from jkz.config.agents import AgentProgram
from jkz.config.git import GitError
from jkz.config.workspace import Workspace
from jkz.forge import refresh
from jkz.git import branches, diffs
from jkz.git.repository import Repository
from jkz.issues import agents, changes, check_runner, records
from jkz.issues.inputs import Move, Write
from jkz.issues.inspection import Inspection
from jkz.jobs import leases
from jkz.pipeline import casts, guards, holds, rounds
from jkz.pipeline.issue import Change, Facts, Issue
from jkz.pipeline.steps import steps
from jkz.pipeline.table import CLOSED, JUDGED, Phase, Role
from jkz.runner import readiness, turns
from jkz.runner.allowance import Allowance
from jkz.runner.job import Job
from jkz.store import Record
from runa import App, CommandError, Context

SOON, LATER = 2, 30  # seconds until a paused issue is looked at again, if nothing in the store changes
MOST_MOVES = 2  # A fix for a branch that has moved uses no attempt, so nothing else would end a run of them.
RESTLESS = "Its branch gets a new commit after every report. Stop what commits there, such as an agent's hook."
EPIC = "epic"  # the label of an issue that has no work of its own
FOR_A_PERSON = {
    "approve": "waits for your approval",
    "unblock": "is blocked",
    "complete": "is approved, and waits to be merged",
    "hand-back": "was taken by a person",
    "check": "has a check that could not run",
}


class Pause(NamedTuple):
    """Why an issue goes no further for now.

    Attributes:
        command: What a person runs to move it on.
        retry: Seconds after which it is worth another look.
        passing: It ends by itself, so a run without --watch waits for it too.
        failed: The run exits 1.
    """

    why: str
    command: str | None = None
    retry: float | None = None
    passing: bool = False
    failed: bool = False


class _Watchful(Context):
    """A check asks it several times a second whether to go on."""

    def __init__(self, should_stop: Callable[[], bool]) -> None:
        super().__init__()
        self._should_stop = should_stop

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        self.cancelled = self._should_stop()


class Driver:
    """One issue in one run. `issue`, `version` and `round` are as last read. What it is `doing` began at `since`."""

    issue: Issue

    def __init__(
        self, workspace: Workspace, app: App, key: str, allowance: Allowance, stop: Context, say: Callable[[str], None]
    ) -> None:
        self.workspace, self.key, self.allowance, self.stop, self.say = workspace, key, allowance, stop, say
        self.app = app
        self.version, self.round, self.doing, self.since = 0, 0, "starting", time.monotonic()
        self.winding_down, self._times_moved = False, 0

    def drive(self) -> Pause:
        """It raises CommandError for what must stop the whole run."""
        while not (self.stop.cancelled or self.winding_down):
            try:
                if pause := self._step():
                    return pause
            except GitError as error:
                return Pause(f"cannot go on: {error}", retry=LATER, failed=True)
            except CommandError as error:
                if error.code == "store_unavailable":
                    return Pause(f"waits for the store: {error.message}", retry=5 * SOON, failed=True)
                if error.code in ("agent_unavailable", "disabled") or not self.version:
                    raise
                with self.workspace.store.read() as tx:
                    if records.fetch(tx, self.key)["version"] == self.version:  # or else someone else was quicker
                        return Pause(f"cannot go on: {error.message}", retry=LATER, failed=True)
        return Pause("was interrupted", "jkz run")

    def _step(self) -> Pause | None:
        self._inspection = inspection = Inspection(self.workspace)
        facts, running = inspection.run(self._read)
        issue, rules, now = self.issue, inspection.rules, inspection.now
        if leased := next(filter(leases.is_leased, running), None):
            return Pause(f"is with another runner, in job {leased['id']}", retry=SOON, passing=True)
        if running:
            turns.release_lost(self.workspace, self.key)
            self.say(f"Issue {self.key}: the runner of job {running[0]['id']} is gone, so this one takes over.")
            return None
        if issue.phase in CLOSED:
            return Pause(f"is {issue.phase}")
        if why := refresh.reason_to_leave(self.workspace, inspection.policy, issue):
            return Pause(why, retry=LATER)
        must_be_redone = facts.conflicts or facts.base_rewritten or (rules.strict and facts.later_head)
        has_moved = must_be_redone and rounds.outcome(issue) != "failed"
        if not has_moved and (pause := self._for_a_person()):
            return pause
        if facts.lost_commit and rounds.outcome(issue) != "failed":
            return Pause(f"cannot go on here: {facts.lost_commit}", retry=LATER, failed=True)
        if holds.is_in_use(issue, None, now):
            return Pause(f"is held by the session {issue.held_by}", retry=LATER)
        if has_moved:
            self._times_moved += 1
            return self._move("fixing") if self._times_moved <= MOST_MOVES else self._block(RESTLESS)
        if issue.phase == "ready":
            return self._start(facts)
        if rounds.checks_in(issue, "pending", "running"):
            return self._check()
        if due := rounds.due(issue):
            if role := next((role for role in due if not holds.is_at_work(issue, role, now)), None):
                return self._play(role)
            return Pause(f"waits for its {due[0]}, which jkz did not start", retry=LATER)
        if issue.phase in ("building", "fixing") and issue.change and (pause := self._push(issue.change)):
            return pause
        return self._follow_next(facts)

    def _read(self) -> tuple[Facts, list[Record]]:
        row, self.issue = self._inspection.load(self.key)
        self.version, self.round = row["version"], self.issue.round
        running = turns.unfinished(self._inspection.tx, self.key)
        return (Facts() if running else self._inspection.facts(self.issue)), running

    def _for_a_person(self) -> Pause | None:
        if unmet := guards.waits_on(self.issue):
            with self.workspace.store.read() as tx:
                cancelled = [key for key in unmet if records.load(tx, key).phase == "cancelled"]
            if cancelled:
                why = f"depends on {cancelled[0]}, which is cancelled. Reopen that, or drop the dependency"
                return Pause(why, f"jkz edit {self.key} --depends-on ...")
            return Pause(f"depends on {guards.some_keys(unmet)}")
        if self.issue.phase == "ready" and self.issue.depends_on and EPIC in map(str.casefold, self.issue.labels):
            return Pause("is an epic whose parts are done", f"jkz complete {self.key}")
        if not (action := guards.waits_for(self.issue)):
            return None
        why, command = FOR_A_PERSON[action], f"jkz {'merge' if action == 'complete' else action} {self.key}"
        why += f": {self.issue.reason}" if self.issue.reason else ""
        # Its branch may move meanwhile.
        retry = 2 * LATER if self.issue.phase in JUDGED and self._inspection.rules.strict else None
        return Pause(why, command, retry, failed=action == "unblock")

    def _start(self, facts: Facts) -> Pause | None:
        role = casts.first_role(casts.starting_route(self.issue, self._inspection.rules))
        if isinstance(agent := self._agent_for(role), Pause):
            return agent
        try:
            branches.check_key(self.key)
        except GitError as error:
            return self._block(str(error))
        with self.workspace.store.read() as tx:
            needed = [records.load(tx, key) for key in self.issue.depends_on]
        repository = self._inspection.repository
        for other in needed:
            if other.change and not _is_in_base(repository, other.change):
                why = f"waits until {repository.base.label} holds the code of issue {other.key}"
                return Pause(f"{why}, which is commit {other.change['commit'][:12]}", retry=LATER)
        for warning in facts.of_forge:
            self.say(f"Issue {self.key}: {warning['text']}")
        return self._move("building" if role == "builder" else "planning")

    def _agent_for(self, role: Role) -> AgentProgram | Pause:
        if not (agent := self._inspection.policy.casting(role).agent):
            return Pause(
                f"needs the {role}, and [roles] gives that role no agent", f"jkz brief {self.key}", retry=LATER
            )
        if self.allowance.is_spent:
            return Pause(f"needs the {role}, and the budget is spent", "jkz run")
        if left := self.allowance.rest_left(agent.name):
            until = clock.stamp(clock.now() + round(left))[11:16]
            return Pause(f"waits for {agent.name}, which rests until {until}Z", retry=left, passing=True)
        return agent

    def _play(self, role: Role) -> Pause | None:
        if isinstance(agent := self._agent_for(role), Pause):
            return agent
        if not (turn := turns.take(self.workspace, self.issue, role, agent)):
            return None
        job = Job(self.workspace, self.app, self._inspection.policy, turn, lambda: self.stop.cancelled, self.say)
        self._begin(f"{role} ({agent.name}), job {turn.lease.job}")
        status = None
        try:
            status = job.run()
        finally:  # What it cost counts, even if the store could not take it.
            self.allowance.count(agent.name, job.reading, limited=status == "limited")
        if status != "done":
            self.say(f"Issue {self.key}: job {turn.lease.job} gave no result. {job.why}")
            if job.could_not_start:
                raise readiness.not_installed(job.program, job.reading.text)
            if job.reading.signed_out:
                raise readiness.signed_out(job.program, turn.lease.job)
        return None

    def _check(self) -> Pause | None:
        looked = time.monotonic()

        def should_stop() -> bool:
            nonlocal looked
            if self.stop.cancelled or time.monotonic() - looked < 1:
                return self.stop.cancelled
            looked = time.monotonic()
            with self.workspace.store.read() as tx:
                return records.load(tx, self.key).phase in ("blocked", "cancelled")

        def begin(name: str) -> None:
            self._begin(f"check {name}")

        if self.issue.change and check_runner.run_next(
            self.workspace, self.issue.change["tree"], _Watchful(should_stop), begin
        ):
            return None
        names = ", ".join(rounds.checks_in(self.issue, "pending", "running"))
        return Pause(f"waits for checks that run elsewhere: {names}", retry=SOON, passing=True)

    def _push(self, change: Change) -> Pause | None:
        """Before the review, so that a runner in another clone, and the forge, can see the commit."""
        branch = branches.IssueBranch(self._inspection.repository, self.key)
        if not self._inspection.policy.remote or change["branch"] != branch.name:
            return None
        try:
            branch.repository.resolve(change["commit"])
        except GitError:
            return Pause("has a commit that only the clone that made it can push", "jkz run", retry=LATER)
        with self.workspace.store.read() as tx:
            reported = changes.commits_of(tx, self.key)
        try:
            branch.push(change["commit"], reported)
        except branches.Diverged as error:
            self._block(f"{error} After an unblock, jkz merges them in for the next agent.")
            return Pause("was blocked", retry=0, passing=True)
        except GitError as error:
            return Pause(f"could not be pushed: {error}", "jkz run", retry=LATER, failed=True)
        return None

    def _follow_next(self, facts: Facts) -> Pause | None:
        step = next(steps(self.issue, self._inspection.rules, None, self._inspection.now, facts))
        if step["tool"] != "transition_phase":
            return Pause(f"needs a person: {step['why']}", step.get("command"))
        target: Phase = step["arguments"]["to"]  # type: ignore[assignment]
        return self._move(target)

    def _move(self, target: Phase, reason: str | None = None) -> Pause | None:
        """It takes over only from a holder whose own part is done."""
        write = Write(self.key, self.issue.round, take_over=self.issue.hold_is_spent)
        agents.transition(self.workspace, write, Move(target, reason), turns.RUNNER)
        return None

    def _block(self, reason: str) -> Pause | None:
        return self._move("blocked", reason)

    def _begin(self, doing: str) -> None:
        self.doing, self.since = doing, time.monotonic()
        self.say(f"Issue {self.key}: {doing}")


def _is_in_base(repository: Repository, change: Change) -> bool:
    repository.fetch()
    if not repository.commits(change["commit"])[0]:  # Its branch was squashed and deleted before this clone saw it.
        return True
    return diffs.has_reached_base(repository, change["merge_base"], change["commit"])
