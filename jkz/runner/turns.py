"""A job's writes to the store: taking a role's turn under a lease, and recording how it ended."""

from typing import NamedTuple

from jkz import clock, limits
from jkz.config import policy
from jkz.config.agents import AgentProgram
from jkz.config.workspace import Actor, Workspace
from jkz.issues import jobs, records
from jkz.jobs import leases
from jkz.pipeline import holds, moves, rounds
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import Event, Issue
from jkz.pipeline.table import Role
from jkz.store import Record, Transaction

TRIES = 2
KEPT_OUTPUTS = 2000  # jobs of any kind. An older agent's job keeps its figures, and loses its output.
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


def unfinished(tx: Transaction, key: str) -> list[Record]:
    sql = f"SELECT {jobs.COLUMNS} FROM job WHERE issue = ? AND kind = ? AND status = 'running'"
    return tx.rows(sql, key, jobs.KIND)


def release_lost(workspace: Workspace, key: str) -> None:
    """Close the jobs whose runner has died. Their roles are free again."""
    with workspace.store.write() as tx:
        for job in unfinished(tx, key):
            if not leases.is_leased(job):
                tx.update("job", "id", job["id"], {"status": "lost"})
                _vacate(workspace, tx, records.load(tx, key), job["round"], job["role"], job["id"], "lost")


def take(workspace: Workspace, seen: Issue, role: Role, agent: AgentProgram) -> Turn | None:
    """None if the issue has changed since it was seen, or someone else has been quicker."""
    with workspace.store.write() as tx:
        issue, now = records.load(tx, seen.key), clock.now()
        taken = unfinished(tx, issue.key) or holds.is_at_work(issue, role, now) or holds.is_in_use(issue, None, now)
        if taken or issue.round != seen.round or role not in rounds.due(issue):
            return None
        about = {"issue": issue.key, "round": issue.round, "role": role, "model": agent.model_name}
        lease = leases.take(tx, leases.add(tx, jobs.KIND, _key(issue, role), agent.name, **about))
        turn = Turn(lease, issue, role, agent)
        happened = holds.contest(issue, None, True, now)
        holds.release(issue)
        issue.active[role] = now
        issue.unheard.pop(role, None)  # Its brief has all the notes so far.
        happened.append(Event("active", issue.round, role=role, model=agent.model_name))
        records.save(workspace, tx, issue, happened, turn.actor, now)
        sql = "UPDATE job SET output = NULL WHERE id BETWEEN ? AND ? AND kind = ? AND output IS NOT NULL"
        tx.run(sql, lease.job - 2 * KEPT_OUTPUTS, lease.job - KEPT_OUTPUTS, jobs.KIND)
    return turn


def is_running(tx: Transaction, turn: Turn) -> bool:
    """False once the job has ended, or another runner has taken it over."""
    return bool(tx.row("SELECT id FROM job WHERE id = ? AND owner = ? AND status = 'running'", *turn.lease))


def has_answered(tx: Transaction, turn: Turn) -> bool:
    """Whether the job has reported, given its verdict, or blocked the issue."""
    sql = "SELECT id FROM event WHERE issue = ? AND job = ? AND (kind IN ('report', 'verdict') OR target = 'blocked')"
    return bool(tx.row(sql, turn.issue.key, turn.lease.job))


def finish(workspace: Workspace, turn: Turn, status: str, why: str, output: str, **figures: object) -> str:
    """Record the end. `status` holds only if the store has no answer from the job. Returns the one recorded."""
    with workspace.store.write() as tx:
        status = "done" if has_answered(tx, turn) else status
        output = output if status == "done" else f"{output}\n{why}".strip()
        if not leases.update(tx, turn.lease, status=status, output=output, **figures):
            tx.update("job", "id", turn.lease.job, figures)  # What it cost was spent all the same.
            return "lost"
        # A program prints its usage only after its answer, so the answer's event gets it now.
        answer = "SELECT MAX(id) FROM event WHERE issue = ? AND job = ? AND kind IN ('report', 'verdict')"
        tx.run(f"UPDATE event SET tokens = ? WHERE id = ({answer})", figures["tokens"], turn.issue.key, turn.lease.job)
        issue = records.load(tx, turn.issue.key)
        _vacate(workspace, tx, issue, turn.issue.round, turn.role, turn.lease.job, status)
        sql = "SELECT COUNT(*) FROM job WHERE kind = ? AND key = ? AND status IN ('failed', 'timeout')"
        is_due = issue.round == turn.issue.round and turn.role in rounds.awaited(issue)
        if is_due and tx.value(sql, jobs.KIND, _key(issue, turn.role)) >= TRIES:
            what = "could not be started" if why.startswith(NO_FOLDER) else "gave no result"
            reason = f"The {turn.role} ({turn.agent.name}) {what} in {TRIES} tries.\nJob {turn.lease.job} ends:\n"
            block(workspace, tx, issue, reason + "\n".join(output[-limits.NOTE // 2 :].split("\n")[-QUOTED_LINES:]))
    return status


def block(workspace: Workspace, tx: Transaction, issue: Issue, reason: str) -> None:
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
