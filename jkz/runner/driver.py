"""Taking one issue forward, a step at a time, until it needs a person or must wait. All its state is in the store.

`jkz.pipeline.engine` says what comes next, and the driver carries it out.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

from jkz import clock
from jkz.config.agent_programs import AgentProgram
from jkz.config.git import GitError
from jkz.forge import refresh
from jkz.git import branches, diffs
from jkz.git.repository import Repository
from jkz.issues import agent_writes, check_runner, pauses, records
from jkz.issues.inputs import Move, Write
from jkz.issues.inspection import Inspection
from jkz.jobs import leases
from jkz.pipeline import engine, holds, roles, rounds
from jkz.pipeline.issue import Change, Facts, Issue
from jkz.pipeline.table import CLOSED, JUDGED, Phase, Role
from jkz.runner import playing, turns
from jkz.runner.playing import Shared
from jkz.store import Record, agent_jobs, issue_rows, reported_commits
from runa import CommandError, Context

# Seconds until a paused issue is looked at again, if nothing in the store changes.
RETRY_SOON = 2
RETRY_STORE = 10
RETRY_LATER = 30
RETRY_AT_GATE = 60
MOST_BRANCH_UPDATES = 2  # The fix after a new commit on the branch uses no attempt, so nothing else limits those.
BRANCH_KEEPS_MOVING = (
    "Its branch gets a new commit after every report. Stop what commits there, such as an agent's hook."
)
STOP_THE_RUN = ("agent_unavailable", "disabled")  # codes of errors


class Pause(NamedTuple):
    """Why an issue goes no further for now.

    Attributes:
        command: What a person runs to move it on.
        retry: Seconds after which it is worth another look.
        is_transient: It ends by itself, so a run without --watch waits for it too.
        failed: The run exits 1.
    """

    why: str
    command: str | None = None
    retry: float | None = None
    is_transient: bool = False
    failed: bool = False


class _PollingContext(Context):
    """A context that asks `should_stop` whenever a check reports progress, which is several times a second."""

    def __init__(self, should_stop: Callable[[], bool]) -> None:
        super().__init__()
        self._should_stop = should_stop

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        self.cancelled = self._should_stop()


class Driver:
    """One issue in one run. `issue`, `version` and `round` are as last read. What it is `doing` began at `since`."""

    issue: Issue
    _inspection: Inspection

    def __init__(self, shared: Shared, key: str) -> None:
        self.shared = shared
        self.workspace = shared.workspace
        self.key = key
        self.version = 0
        self.round = 0
        self.doing = "starting"
        self.since = time.monotonic()
        self._branch_updates = 0

    @property
    def has_loaded(self) -> bool:
        """Whether it has read its issue yet."""
        return self.version > 0

    def drive(self) -> Pause:
        """It raises CommandError for what must stop the whole run."""
        while not (self.shared.stop.cancelled or self.shared.winding_down.is_set()):
            try:
                if pause := self._try_step():
                    return pause
            except CommandError as error:
                if error.code == "store_unavailable":
                    return Pause(f"waits for the store: {error.message}", retry=RETRY_STORE, failed=True)
                self.shared.winding_down.set()
                raise
        return Pause("was interrupted", "jkz run")

    def _try_step(self) -> Pause | None:
        """One step. An error that concerns only this issue becomes a pause."""
        try:
            return self._step()
        except GitError as error:
            return Pause(f"cannot go on: {error}", retry=RETRY_LATER, failed=True)
        except CommandError as error:
            if error.code in ("store_unavailable", *STOP_THE_RUN) or not self.has_loaded:
                raise
            with self.workspace.store.read() as tx:
                someone_was_quicker = issue_rows.version_of(tx, self.key) != self.version
            if someone_was_quicker:
                return None
            return Pause(f"cannot go on: {error.message}", retry=RETRY_LATER, failed=True)

    def _step(self) -> Pause | None:
        self._inspection = Inspection(self.workspace)
        facts, running = self._inspection.run(self._read)
        issue = self.issue
        if running:
            return self._wait_or_take_over(running)
        if issue.phase in CLOSED:
            return Pause(f"is {issue.phase}")
        if why := refresh.reason_to_leave(self.workspace, self._inspection.policy, issue):
            return Pause(why, retry=RETRY_LATER)
        first, *others = self._upcoming(facts)
        if isinstance(first, engine.AskPerson | engine.AwaitIssues):
            return self._for_a_person(first)
        if facts.lost_commit and rounds.outcome(issue) != "failed":
            return Pause(f"cannot go on here: {facts.lost_commit}", retry=RETRY_LATER, failed=True)
        if holds.is_in_use(issue, None, self._inspection.now):
            return Pause(f"is held by the session {issue.held_by}", retry=RETRY_LATER)
        if isinstance(first, engine.Move):
            return self._follow(first, facts)
        if isinstance(first, engine.RunChecks):
            return self._check()
        return self._play_roles([each.role for each in (first, *others) if isinstance(each, engine.Play)])

    def _read(self) -> tuple[Facts, list[Record]]:
        row, self.issue = self._inspection.load(self.key)
        self.version = row["version"]
        self.round = self.issue.round
        if running := agent_jobs.unfinished(self._inspection.tx, self.key):
            return Facts(), running
        return self._inspection.facts(self.issue), []

    def _upcoming(self, facts: Facts) -> list[engine.Next]:
        """The engine's next steps, as they apply to a run.

        A job has its own identity, so agents that named no session block nothing. A commit that this clone lacks may be
        in another, so it does not count as lost.
        """
        rules = self._inspection.rules._replace(auto_approve=False)  # A run passes no gate.
        upcoming = engine.upcoming(self.issue, rules, facts._replace(lost_commit=None))
        return [each for each in upcoming if not isinstance(each, engine.NameSession | engine.Block)]

    def _wait_or_take_over(self, running: list[Record]) -> Pause | None:
        if leased := next(filter(leases.is_leased, running), None):
            return Pause(f"is with another runner, in job {leased['id']}", retry=RETRY_SOON, is_transient=True)
        turns.release_lost(self.workspace, self.key)
        self._say(f"the runner of job {running[0]['id']} is gone, so this one takes over.")
        return None

    def _for_a_person(self, upcoming: engine.AskPerson | engine.AwaitIssues) -> Pause:
        with self.workspace.store.read() as tx:
            why, command = pauses.explain(tx, self.issue, upcoming)
        if self.issue.phase in JUDGED:  # Its branch or its base may move meanwhile.
            return Pause(why, command, retry=RETRY_AT_GATE)
        return Pause(why, command, failed=upcoming == engine.AskPerson("unblock"))

    def _follow(self, move: engine.Move, facts: Facts) -> Pause | None:
        if self.issue.phase == "ready":
            return self._start(move.target, facts)
        if "moved" in move.row.needs:
            self._branch_updates += 1
            if self._branch_updates > MOST_BRANCH_UPDATES:
                return self._block(BRANCH_KEEPS_MOVING)
        if move.target == "reviewing" and self.issue.change and (pause := self._push(self.issue.change)):
            return pause
        return self._move(move.target)

    def _start(self, target: Phase, facts: Facts) -> Pause | None:
        if isinstance(agent := self._agent_for(roles.CREATOR_OF[target]), Pause):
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
                return Pause(f"{why}, which is commit {other.change['commit'][:12]}", retry=RETRY_LATER)
        for warning in facts.of_forge:
            self._say(warning["text"])
        return self._move(target)

    def _agent_for(self, role: Role) -> AgentProgram | Pause:
        allowance = self.shared.allowance
        if not (agent := self._inspection.policy.casting(role).agent):
            why = f"needs the {role}, and [roles] gives that role no agent"
            return Pause(why, f"jkz brief {self.key}", retry=RETRY_LATER)
        if allowance.is_spent:
            return Pause(f"needs the {role}, and the budget is spent", "jkz run")
        if left := allowance.rest_left(agent.name):
            until = time.strftime("%H:%M", time.gmtime(clock.now() + round(left)))
            return Pause(f"waits for {agent.name}, which rests until {until}Z", retry=left, is_transient=True)
        return agent

    def _play_roles(self, due: list[Role]) -> Pause | None:
        if suspect := self.shared.suspects.of(self.issue):
            return Pause(f"waits until {suspect.turn.agent.name} has been tried on another issue", "jkz run")
        unstarted = [role for role in due if not holds.is_at_work(self.issue, role, self._inspection.now)]
        if not unstarted:
            return Pause(f"waits for its {due[0]}, which jkz did not start", retry=RETRY_LATER)
        # A confirmer that may start early still waits here, so that it can dismiss its challenger's findings.
        playing_now = [role for role in unstarted if roles.get(role).challenges] or unstarted[:1]
        agents_or_pauses = {role: self._agent_for(role) for role in playing_now}
        runnable = [(role, agent) for role, agent in agents_or_pauses.items() if not isinstance(agent, Pause)]
        if not runnable:
            return next(each for each in agents_or_pauses.values() if isinstance(each, Pause))
        if self.shared.allowance.budget is not None:  # Each job is counted before the next starts.
            runnable = runnable[:1]
        if claimed := turns.take_all(self.workspace, self.issue, runnable):
            self._begin(*(f"{turn.role} ({turn.agent.name}), job {turn.lease.job}" for turn in claimed))
            playing.play(self.shared, self._inspection.policy, claimed)
        return None

    def _check(self) -> Pause | None:
        stop = self.shared.stop
        looked = time.monotonic()

        def should_stop() -> bool:
            nonlocal looked
            if stop.cancelled or time.monotonic() - looked < 1:
                return stop.cancelled
            looked = time.monotonic()
            with self.workspace.store.read() as tx:
                return records.load(tx, self.key).phase in ("blocked", "cancelled")

        def begin(name: str) -> None:
            self._begin(f"check {name}")

        change = self.issue.change
        if change and check_runner.run_next(self.workspace, change["tree"], _PollingContext(should_stop), begin):
            return None
        names = ", ".join(rounds.checks_in(self.issue, "pending", "running"))
        return Pause(f"waits for checks that run elsewhere: {names}", retry=RETRY_SOON, is_transient=True)

    def _push(self, change: Change) -> Pause | None:
        """Before the review, so that a runner in another clone, and the forge, can see the commit."""
        branch = branches.IssueBranch(self._inspection.repository, self.key)
        if not self._inspection.policy.remote or change["branch"] != branch.name:
            return None
        try:
            branch.repository.resolve(change["commit"])
        except GitError:
            return Pause("has a commit that only the clone that made it can push", "jkz run", retry=RETRY_LATER)
        with self.workspace.store.read() as tx:
            reported = reported_commits.of_issue(tx, self.key)
        try:
            branch.push(change["commit"], reported)
        except branches.Diverged as error:
            self._block(f"{error} After an unblock, jkz merges them in for the next agent.")
            return Pause("was blocked", retry=0, is_transient=True)
        except GitError as error:
            return Pause(f"could not be pushed: {error}", "jkz run", retry=RETRY_LATER, failed=True)
        return None

    def _move(self, target: Phase, reason: str | None = None) -> Pause | None:
        """It takes over only from a holder whose own part is done."""
        write = Write(self.key, self.issue.round, take_over=self.issue.hold_is_spent)
        agent_writes.transition(self.workspace, write, Move(target, reason), turns.RUNNER)
        return None

    def _block(self, reason: str) -> Pause | None:
        return self._move("blocked", reason)

    def _begin(self, *activities: str) -> None:
        self.doing = " and ".join(activities)
        self.since = time.monotonic()
        for activity in activities:
            self._say(activity)

    def _say(self, text: str) -> None:
        self.shared.say(f"Issue {self.key}: {text}")


def _is_in_base(repository: Repository, change: Change) -> bool:
    repository.fetch()
    if not repository.commits(change["commit"])[0]:  # Its branch was squashed and deleted before this clone saw it.
        return True
    return diffs.has_reached_base(repository, change["merge_base"], change["commit"])
