"""`jkz digest`: what was merged, what waits and why, what failed, and the cost."""

from collections.abc import Iterator

from typing_extensions import TypedDict

from jkz import clock, limits, paging
from jkz.config import policy, readers
from jkz.config.workspace import Workspace
from jkz.issues import checks, deliberations, jobs, pauses, records, reverting
from jkz.operations import cost
from jkz.operations.cost import Spent
from jkz.pipeline import engine
from jkz.pipeline.issue import CHECKS, PERSON, Facts, Issue
from jkz.store import Transaction, history

MOST_ROWS = 100  # of each list
LINE = 300  # bytes of a reason or a finding
JOB_ENDINGS = {"timeout": "ran out of time", "limited": "met a usage limit", "lost": "was lost with its runner"}


class Merged(TypedDict):
    """An issue that was completed. `commit` is the one that was approved."""

    issue: str
    title: str
    at: str
    commit: str | None


class Waiting(TypedDict):
    """An issue that no agent can move now. `command` is what a person runs, if it is for a person."""

    issue: str
    title: str
    phase: str
    since: str
    why: str
    command: str | None


class Failure(TypedDict):
    """A failed round, a block, a revert, or an agent's job that gave no result."""

    issue: str
    title: str
    at: str
    what: str


class Digest(TypedDict):
    """`waiting` is as of now, and the rest is from `since` on. `cut_short` names the lists that have more."""

    since: str
    merged: list[Merged]
    waiting: list[Waiting]
    failed: list[Failure]
    cost: Spent
    cut_short: list[str]


def report(workspace: Workspace, period: str) -> Digest:
    seconds = readers.in_seconds(period)
    if seconds is None:
        raise limits.invalid("`since` is not a period.", "Give a whole number and a unit, such as 90m, 12h or 7d.")
    return report_since(workspace, max(0, clock.now() - seconds))


def report_since(workspace: Workspace, since: int) -> Digest:
    with workspace.store.read() as tx:
        merged = list(_merged(tx, since))
        waiting = list(_waiting(workspace, tx))
        failed = [*_failed_rounds(tx, since), *_blocks(tx, since), *_reverts(tx, since), *_failed_jobs(tx, since)]
        spent = cost.measure(tx, since=since, most=0)["total"]
    failed.sort(key=lambda failure: failure["at"], reverse=True)
    lengths = {"merged": len(merged), "waiting": len(waiting), "failed": len(failed)}
    return Digest(
        since=clock.stamp(since),
        merged=merged[:MOST_ROWS],
        waiting=waiting[:MOST_ROWS],
        failed=failed[:MOST_ROWS],
        cost=spent,
        cut_short=[name for name, length in lengths.items() if length > MOST_ROWS],
    )


def _merged(tx: Transaction, since: int) -> Iterator[Merged]:
    seen = set()
    for row in history.completions(tx, since, MOST_ROWS + 1):
        issue = records.issue_in(row)
        if issue.key not in seen:  # It may have been reopened, and merged again.
            seen.add(issue.key)
            commit = issue.change["commit"] if issue.change else issue.commit
            yield Merged(issue=issue.key, title=issue.title, at=clock.stamp(row["at"]), commit=commit)


def _waiting(workspace: Workspace, tx: Transaction) -> Iterator[Waiting]:
    in_force = policy.in_force(workspace, tx)
    rules = in_force.rules._replace(auto_approve=False)  # `jkz run` passes no gate.
    for row in history.waiting(tx, MOST_ROWS + 1):
        issue = records.issue_in(row)
        checks.refresh(tx, in_force.policy, issue)
        upcoming = next(engine.upcoming(issue, rules, Facts()), None)
        if isinstance(upcoming, engine.AskPerson | engine.AwaitIssues):
            why, command = pauses.explain(tx, issue, upcoming)
            yield Waiting(
                issue=issue.key,
                title=issue.title,
                phase=issue.phase,
                since=clock.stamp(issue.waiting_since or row["changed_at"]),
                why=_one_line(why),
                command=command,
            )


def _failed_rounds(tx: Transaction, since: int) -> Iterator[Failure]:
    names = {PERSON: "a person", CHECKS: "a check"}
    for row in history.failed_rounds(tx, since, MOST_ROWS + 1):
        if findings := deliberations.standing(deliberations.verdicts(tx, row["issue"], row["round"])):
            first, *others = findings
            who = names.get(first["role"], f"the {first['role']}")
            more = f" (and {len(others)} more)" if others else ""
            what = f"{row['phase']} was failed by {who}{more}: {first['summary']}"
            if row["phase"] == "approved":
                what = f"was sent back after its approval{more}: {first['summary']}"
            yield _failure(records.load(tx, row["issue"]), clock.stamp(row["at"]), what)


def _blocks(tx: Transaction, since: int) -> Iterator[Failure]:
    for row in history.blocks(tx, since, MOST_ROWS + 1):
        yield _failure(records.load(tx, row["issue"]), clock.stamp(row["at"]), f"was blocked: {row['note']}")


def _reverts(tx: Transaction, since: int) -> Iterator[Failure]:
    for row in history.reopenings(tx, since, reverting.NOTE, MOST_ROWS + 1):
        reason = row["note"].removeprefix(reverting.NOTE)
        yield _failure(records.load(tx, row["issue"]), clock.stamp(row["at"]), f"was reverted: {reason}")


def _failed_jobs(tx: Transaction, since: int) -> Iterator[Failure]:
    for job in map(jobs.show, history.unsuccessful_jobs(tx, since, 2 * MOST_ROWS)):
        if job["status"] != "running":
            what = f"job {job['id']}, the {job['role']}'s, {JOB_ENDINGS.get(job['status'], 'gave no result')}"
            yield _failure(records.load(tx, job["issue"]), job["started_at"], what)


def _failure(issue: Issue, at: str, what: str) -> Failure:
    return Failure(issue=issue.key, title=issue.title, at=at, what=_one_line(what))


def _one_line(text: str) -> str:
    return paging.excerpt(" ".join(text.split()), LINE)
