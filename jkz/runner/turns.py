"""A job's writes to the store: taking a role's turn under a lease, and recording how it ended."""

from collections.abc import Sequence
from typing import NamedTuple

from jkz import clock, limits
from jkz.config import policy
from jkz.config.agent_programs import AgentProgram
from jkz.config.workspace import Actor, Workspace
from jkz.issues import records
from jkz.jobs import leases
from jkz.pipeline import holds, moves, rounds
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import Event, Issue
from jkz.pipeline.table import Role
from jkz.store import Transaction, agent_jobs

TRIES = 2
NO_FOLDER = "Its folder could not be made ready."
QUOTED_LINES = 40
RUNNER = Actor("jkz", "run")


class Turn(NamedTuple):
    """A role that this process has taken, in one round of an issue."""

    lease: leases.Lease
    issue: Issue
    role: Role
    agent: AgentProgram

    @property
    def actor(self) -> Actor:
        """The runner, on this job's behalf."""
        return RUNNER._replace(job=self.lease.job)

    @property
    def agent_actor(self) -> Actor:
        """The agent, through its channel."""
        return Actor(self.agent.name, "job", job=self.lease.job)


class Ending(NamedTuple):
    """How a job ended. `status` and `why` hold only if the store has no answer from it.

    Attributes:
        figures: Its usage, as columns of the job's row.
        may_block: False leaves it to the caller to block an issue that is out of tries.
    """

    status: str
    why: str
    output: str
    figures: dict[str, object]
    may_block: bool = True


class Recorded(NamedTuple):
    """The status that a job was given, and the reason to block its issue if that is out of tries."""

    status: str
    reason_to_block: str | None = None


def release_lost(workspace: Workspace, key: str) -> None:
    """Close the jobs whose runner has died. Their roles are free again."""
    with workspace.store.write() as tx:
        for job in agent_jobs.unfinished(tx, key):
            if not leases.is_leased(job):
                tx.update("job", "id", job["id"], {"status": "lost"})
                _vacate(workspace, tx, records.load(tx, key), job["round"], job["role"], job["id"], "lost")


def take_all(workspace: Workspace, seen: Issue, cast: Sequence[tuple[Role, AgentProgram]]) -> list[Turn]:
    """It takes none if the issue has changed since it was seen, or another runner has been quicker."""
    with workspace.store.write() as tx:
        issue = records.load(tx, seen.key)
        now = clock.now()
        if issue.round != seen.round or issue.taken_by:
            return []
        if agent_jobs.unfinished(tx, issue.key) or holds.is_in_use(issue, None, now):
            return []
        free = [role for role in rounds.due(issue) if not holds.is_at_work(issue, role, now)]
        return [_take(workspace, tx, issue, role, agent) for role, agent in cast if role in free]


def _take(workspace: Workspace, tx: Transaction, issue: Issue, role: Role, agent: AgentProgram) -> Turn:
    now = clock.now()
    about = {"issue": issue.key, "round": issue.round, "role": role, "model": agent.model_name}
    lease = leases.take(tx, leases.add(tx, agent_jobs.KIND, _key(issue, role), agent.name, **about))
    turn = Turn(lease, issue, role, agent)
    happened = holds.contest(issue, None, True, now)
    holds.release(issue)
    issue.active[role] = now
    issue.unheard.pop(role, None)  # Its brief has all the notes so far.
    happened.append(Event("active", issue.round, role=role, model=agent.model_name))
    records.save(workspace, tx, issue, happened, turn.actor, now)
    agent_jobs.drop_old_outputs(tx, lease.job)
    return turn


def is_awaited(issue: Issue, turn: Turn) -> bool:
    """Whether the issue, as it is now, still needs the turn's result."""
    return issue.round == turn.issue.round and turn.role in rounds.awaited(issue) and not issue.taken_by


def finish(workspace: Workspace, turn: Turn, ending: Ending) -> Recorded:
    key = turn.issue.key
    job = turn.lease.job
    with workspace.store.write() as tx:
        status = "done"
        output = ending.output
        if not agent_jobs.has_answered(tx, key, job):
            status = ending.status
            output = f"{output}\n{ending.why}".strip()
        if not leases.update(tx, turn.lease, status=status, output=output, **ending.figures):
            tx.update("job", "id", job, ending.figures)  # What it cost was spent all the same.
            return Recorded("lost")
        agent_jobs.add_tokens_to_answer(tx, key, job, ending.figures["tokens"])  # Usage is printed after the answer.
        issue = records.load(tx, key)
        _vacate(workspace, tx, issue, turn.issue.round, turn.role, job, status)
        if status not in ("failed", "timeout") or not is_awaited(issue, turn):
            return Recorded(status)
        if agent_jobs.count_failures(tx, _key(issue, turn.role)) < TRIES:
            return Recorded(status)
        reason = _reason_to_block(turn, ending.why, output)
        if ending.may_block:
            _block(workspace, tx, issue, reason)
        return Recorded(status, reason)


def block_if_awaited(workspace: Workspace, turn: Turn, reason: str) -> None:
    with workspace.store.write() as tx:
        issue = records.load(tx, turn.issue.key)
        if is_awaited(issue, turn) and turn.role not in issue.active:
            _block(workspace, tx, issue, reason)


def _reason_to_block(turn: Turn, why: str, output: str) -> str:
    what = "could not be started" if why.startswith(NO_FOLDER) else "gave no result"
    last_lines = output[-limits.NOTE // 2 :].split("\n")[-QUOTED_LINES:]
    heading = f"The {turn.role} ({turn.agent.name}) {what} in {TRIES} tries."
    return "\n".join([heading, f"Job {turn.lease.job} ends:", *last_lines])


def _block(workspace: Workspace, tx: Transaction, issue: Issue, reason: str) -> None:
    now = clock.now()
    event = moves.transition(issue, Ask("blocked", policy.in_force(workspace, tx).rules, reason), now)
    records.save(workspace, tx, issue, [event], RUNNER, now)


def _key(issue: Issue, role: Role) -> str:
    return f"{issue.key} {issue.round} {role}"


def _vacate(workspace: Workspace, tx: Transaction, issue: Issue, round: int, role: Role, job: int, status: str) -> None:
    if issue.round == round and role in issue.active:
        del issue.active[role]
        event = Event("job", round, note=f"job {job}, the {role}'s, ended with no result: {status}")
        records.save(workspace, tx, issue, [event], RUNNER, clock.now())
