"""The record of the agents that `jkz run` has started: each one's role, result, usage and output."""

from typing import NotRequired

from typing_extensions import TypedDict

from jkz import clock, paging
from jkz.config.workspace import Workspace
from jkz.issues import records
from jkz.jobs import leases
from jkz.store import Record, Transaction, agent_jobs
from runa import CommandError


class Job(TypedDict):
    """One agent's turn at a role. `tokens` and `dollars` are null where its program did not say.

    `status` is running, done, failed, timeout, limited (by a usage limit), stopped, or lost (with its runner).
    """

    id: int
    issue: str
    round: int
    role: str
    agent: str
    model: str
    status: str
    started_at: str
    seconds: float | None
    tokens: int | None
    dollars: float | None
    output: NotRequired[str]


class Jobs(TypedDict):
    """A page of jobs, latest first."""

    jobs: list[Job]
    next_cursor: str | None


def show(row: Record) -> Job:
    status = row["status"]
    seconds = row["seconds"]
    if leases.is_leased(row):
        seconds = max(0, clock.now() - row["queued_at"])
    elif status == "running":
        status = "lost"
    job = Job(
        id=row["id"],
        issue=row["issue"],
        round=row["round"],
        role=row["role"],
        agent=row["name"],
        model=row["model"],
        status=status,
        started_at=clock.stamp(row["queued_at"]),
        seconds=seconds,
        tokens=row["tokens"],
        dollars=row["dollars"],
    )
    if "output" in row:
        job["output"] = row["output"] or ""
    return job


def page(workspace: Workspace, issue: str | None = None, limit: int | None = None, cursor: str | None = None) -> Jobs:
    key = records.key_of(issue) if issue else None
    with workspace.store.read() as tx:
        if key:
            records.fetch(tx, key)
        rows = agent_jobs.before(tx, key, paging.position(cursor), paging.fetch(limit))
    jobs = paging.take(rows, show, limit)
    return Jobs(jobs=jobs, next_cursor=paging.after(rows, jobs))


def one(workspace: Workspace, number: int) -> Job:
    """With the end of its output, which is renewed every few seconds while it runs."""
    with workspace.store.read() as tx:
        if 0 < number < 2**63 and (row := agent_jobs.find(tx, number)):
            return show(row)
    hint = "`jkz jobs` lists the agents' jobs. The numbers between them belong to checks and automations."
    raise CommandError(f"There is no job {number}.", code="not_found", hint=hint)


def running(tx: Transaction) -> list[Job]:
    """The jobs whose runner is alive."""
    return [show(row) for row in agent_jobs.running(tx) if leases.is_leased(row)]
