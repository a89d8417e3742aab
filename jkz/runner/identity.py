"""What an agent may do under JKZ_JOB: write its own role's part of its own round, and block its issue."""

import hashlib
import secrets

from jkz.config import policy
from jkz.config.git import GitError
from jkz.config.workspace import Actor, Workspace
from jkz.git.repository import Repository
from jkz.git.worktrees import Worktree
from jkz.issues import agents, inputs, jobs, records
from jkz.issues.inputs import Move, Write
from jkz.issues.status import Entry
from jkz.issues.wording import explained
from jkz.pipeline import rounds, work
from jkz.pipeline.work import Contribution
from jkz.store import Record
from runa import CommandError

DONE = "Your part is done, so stop now. jkz starts whoever comes next."


def new_secret() -> tuple[str, str]:
    """A job's secret, and the digest of it that the store keeps."""
    secret = secrets.token_hex(16)
    return secret, _digest(secret)


def contribute(workspace: Workspace, secret: str, write: Write, given: Contribution, actor: Actor) -> Entry:
    job = _job(workspace, secret, write)
    if given.role != job["role"]:
        raise _forbidden(job, f"be the {given.role}")
    given = inputs.contribution(given._replace(model=job["model"], tokens=None, commit=None))
    if given.hands_in_code:
        given = given._replace(commit=_commit(workspace, job, given, actor))
    entry = agents.contribute(workspace, _as_job(write, job), given, actor._replace(job=job["id"]))
    return entry | {"next": [], "notice": DONE} if given.finishes else entry


def transition(workspace: Workspace, secret: str, write: Write, move: Move, actor: Actor) -> Entry:
    job = _job(workspace, secret, write)
    if move.to != "blocked":
        raise _forbidden(job, f"move it to {move.to}")
    entry = agents.transition(workspace, _as_job(write, job), move, actor._replace(job=job["id"]))
    return entry | {"next": [], "notice": "A person will take it from here, so stop now."}


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _job(workspace: Workspace, secret: str, write: Write) -> Record:
    sql = "SELECT id, issue, round, role, model FROM job WHERE kind = ? AND status = 'running' AND secret = ?"
    with workspace.store.read() as tx:
        job = tx.row(sql, jobs.KIND, _digest(secret))
    if not job:
        raise CommandError(
            "The job in JKZ_JOB has ended, or is not this project's.", code="forbidden", hint="Stop now."
        )
    if write.issue.strip() == "*" or records.key_of(write.issue) != job["issue"]:
        raise _forbidden(job, "write to another issue")
    if write.round not in (None, job["round"]):
        raise _forbidden(job, f"write to round {write.round}")
    return job


def _as_job(write: Write, job: Record) -> Write:
    """The job is its identity, so it needs no session, and one that it names holds nothing."""
    return Write(
        job["issue"], job["round"], request_id=write.request_id and f"job {job['id']}: {write.request_id}"[:200]
    )


def _forbidden(job: Record, what: str) -> CommandError:
    message = f"This job is the {job['role']} in round {job['round']} of issue {job['issue']}, and cannot {what}."
    return CommandError(
        message, code="forbidden", hint="Give your own part with set_agent, and stop. jkz does the rest."
    )


def _commit(workspace: Workspace, job: Record, given: Contribution, actor: Actor) -> str:
    """Only for a report that the rules would take. jkz's server is outside the agent's sandbox, so it can use git."""
    with workspace.store.read() as tx:
        issue, in_force = records.load(tx, job["issue"]), policy.in_force(workspace, tx)
    with explained(iter(()), actor.surface):
        rounds.check_round(issue, job["round"])
        work.check(issue, given, in_force.rules)
    try:
        return Worktree(Repository(workspace, in_force.policy), issue.key).commit(given.report or "")
    except GitError as error:
        hint = "Mend that and report again, or block the issue and say why."
        raise CommandError(f"jkz could not commit the work. {error}", code="conflict", hint=hint) from None
