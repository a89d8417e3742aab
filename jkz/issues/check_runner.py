"""Taking the queued checks, running them and recording their results: in a server, or for `jkz check`."""

import time
from collections.abc import Callable
from typing import NamedTuple

from typing_extensions import TypedDict

from jkz import clock
from jkz.checks import running
from jkz.config import policy as policies
from jkz.config.policy import Check, Policy
from jkz.config.workspace import Actor, Workspace
from jkz.git.repository import Repository
from jkz.issues import checks, records
from jkz.issues.checks import ShownCheck
from jkz.jobs import leases
from jkz.pipeline.issue import Event, Issue
from jkz.pipeline.table import JUDGED
from jkz.store import Record, Transaction
from runa import CommandError, Context

POLL_SECONDS = 0.25


class CheckReport(TypedDict):
    """An issue's checks, once they have all ended."""

    issue: str
    passed: bool
    checks: list[ShownCheck]


class _Claim(NamedTuple):
    """A run of a check that this process has taken."""

    lease: leases.Lease
    policy: Policy
    check: Check
    commit: str
    tree: str


def serve(workspace: Workspace, ctx: Context) -> None:
    """Run all that is queued. Checks run agents' code, so an HTTP server needs the operator's switch."""
    may_run = ctx.surface != "http" or workspace.settings.automations_enabled
    while not ctx.cancelled and (claim := _claim(workspace, None, may_run=may_run)):
        _run(workspace, claim, ctx)


def run_next(workspace: Workspace, tree: str, ctx: Context, begin: Callable[[str], None]) -> bool:
    """Run one queued check of a tree, after giving `begin` its name. False if there is none to take."""
    if claim := _claim(workspace, tree):
        begin(claim.check.name)
        _run(workspace, claim, ctx)
    return claim is not None


def run_for(workspace: Workspace, issue: str, actor: Actor, ctx: Context, *, again: bool) -> CheckReport:
    """Run an issue's checks here, and wait for those that another process has taken."""
    key, start = records.key_of(issue), time.monotonic()
    tree = _request(workspace, key, actor, again)
    while True:
        if claim := _claim(workspace, tree):
            _run(workspace, claim, ctx)
        with workspace.store.read() as tx:
            policy, found = policies.read_trusted(tx)[1], records.load(tx, key)
            checks.refresh(tx, policy, found)
            shown = checks.show(tx, policy, found, whole=True)
        waiting = [each["name"] for each in shown if each["status"] in leases.UNFINISHED]
        if not waiting or ctx.cancelled or not found.change or found.change["tree"] != tree:
            return CheckReport(issue=key, passed={each["status"] for each in shown} == {"passed"}, checks=shown)
        if not claim:
            ctx.progress(round(time.monotonic() - start, 1), None, f"Waiting for {waiting[0]}")
            time.sleep(POLL_SECONDS)


def _request(workspace: Workspace, key: str, actor: Actor, again: bool) -> str:
    """Queue what has not run or could not, and with `again` what failed, or else everything. Returns the tree."""
    with workspace.store.write() as tx:
        policy, rules, _ = policies.in_force(workspace, tx)
        _expire(workspace, tx, policy)
        issue = records.load(tx, key)
        if not checks.declared(policy):
            hint = "Add [checks.tests] with a `run` to jkz.toml, and run `jkz trust`."
            raise CommandError(rules.untrusted or "No check is declared.", code="disabled", hint=hint)
        if not issue.change:
            hint = "A builder or doctor reports one with set_agent."
            raise CommandError(f"Issue {key} has no commit to check.", code="not_ready", hint=hint)
        last = {check: jobs[0]["status"] if jobs else None for check, jobs in checks.runs(tx, policy, issue).items()}
        repeated = ("failed" if "failed" in last.values() else "passed") if again else None
        if wanted := [check for check, status in last.items() if status in (None, "error", repeated)]:
            for check in wanted:
                checks.queue(tx, policy, issue, check)
            note = f"{', '.join(check.name for check in wanted)} queued{' again' * again}"
            announce(workspace, tx, policy, issue.change["tree"], note, actor)
        return issue.change["tree"]


def queue_missing(workspace: Workspace, tx: Transaction, policy: Policy, issue: Issue, actor: Actor) -> None:
    """Bring one issue's checks up to date with the policy."""
    missing = [check.name for check, jobs in checks.runs(tx, policy, issue).items() if not jobs]
    before, now = issue.checks, clock.now()
    happened = checks.apply(tx, policy, issue, now)
    if missing or happened or before.keys() != issue.checks.keys():
        note = f"{', '.join(missing)} queued" if missing else "changed with the policy"
        records.save(workspace, tx, issue, [Event("check", issue.round, note=note), *happened], actor, now)


def queue_all_missing(workspace: Workspace, tx: Transaction, policy: Policy, actor: Actor) -> None:
    for row in tx.rows("SELECT state FROM issue WHERE phase IN (?, ?, ?)", *JUDGED):
        queue_missing(workspace, tx, policy, records.issue_in(row), actor)


def _claim(workspace: Workspace, tree: str | None, *, may_run: bool = True) -> _Claim | None:
    def free(tx: Transaction) -> list[Record]:
        jobs = (job for job in leases.unfinished(tx, checks.KIND) if not leases.is_leased(job))
        return [job for job in jobs if checks.is_unattended(job) or is_wanted(job)]

    def is_wanted(job: Record) -> bool:
        return may_run and tree in (None, job["tree"]) and not checks.is_on_forge(job)

    with workspace.store.read() as tx:  # so that an idle server takes no write lock
        if not free(tx):
            return None
    with workspace.store.write() as tx:
        policy = policies.read_trusted(tx)[1]
        _expire(workspace, tx, policy)
        for job in free(tx):
            # The command comes from the trusted policy, and never from the job's row.
            check = next(
                (each for each in policy.checks if checks.key_of(policy, each, job["tree"]) == job["key"]), None
            )
            commits = [issue.change["commit"] for issue in issues_with(tx, job["tree"]) if issue.change]
            if check and commits:
                tx.update("job", "id", job["id"], {"commit_hash": commits[0]})
                return _Claim(leases.take(tx, job["id"]), policy, check, commits[0], job["tree"])
            tx.run("DELETE FROM job WHERE id = ?", job["id"])  # Nobody needs it any more.
    return None


def _expire(workspace: Workspace, tx: Transaction, policy: Policy) -> None:
    for job in filter(checks.is_unattended, leases.unfinished(tx, checks.KIND)):
        tx.update("job", "id", job["id"], {"status": "error", "output": checks.why_unattended(job)})
        announce(workspace, tx, policy, job["tree"], f"{job['name']} error", checks.JKZ)


def _run(workspace: Workspace, claim: _Claim, ctx: Context) -> None:
    start = time.monotonic()

    def go_on() -> bool:
        ctx.progress(round(time.monotonic() - start, 1), None, f"Running {claim.check.name}")
        return not (ctx.cancelled or lost.is_set())

    result = None
    try:
        with leases.heartbeat(workspace.store, claim.lease) as lost:
            result = running.run(Repository(workspace, claim.policy), claim.check, claim.commit, go_on)
    finally:
        with workspace.store.write() as tx:
            if result is None or ctx.cancelled:  # Another process can take it at once.
                leases.update(tx, claim.lease, status="pending")
            elif leases.update(tx, claim.lease, **result._asdict(), seconds=round(time.monotonic() - start, 3)):
                policy = policies.read_trusted(tx)[1]
                announce(workspace, tx, policy, claim.tree, f"{claim.check.name} {result.status}", checks.JKZ)


def announce(workspace: Workspace, tx: Transaction, policy: Policy, tree: str, note: str, actor: Actor) -> None:
    """Tell each issue that has this tree what became of a run."""
    now = clock.now()
    for issue in issues_with(tx, tree):
        happened = [Event("check", issue.round, note=note), *checks.apply(tx, policy, issue, now)]
        records.save(workspace, tx, issue, happened, actor, now)


def issues_with(tx: Transaction, tree: str) -> list[Issue]:
    sql = "SELECT state FROM issue WHERE key IN (SELECT issue FROM change WHERE tree = ?) ORDER BY version"
    issues = map(records.issue_in, tx.rows(sql, tree))
    return [issue for issue in issues if issue.phase != "cancelled" and issue.change and issue.change["tree"] == tree]
