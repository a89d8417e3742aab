"""Taking the queued checks, running them and recording their results: in a server, or for `jkz check`."""

import time
from collections.abc import Callable
from typing import NamedTuple

from typing_extensions import TypedDict

from jkz import clock
from jkz.checks import proving
from jkz.config import policy as policies
from jkz.config.policy import Check, Policy
from jkz.config.workspace import Actor, Workspace
from jkz.git.repository import Repository
from jkz.issues import checks, records
from jkz.issues.check_cache import StoredRuns
from jkz.issues.checks import ShownCheck
from jkz.jobs import leases
from jkz.pipeline import proofs
from jkz.pipeline.issue import Event, Issue, Warning
from jkz.pipeline.table import JUDGED
from jkz.store import Record, Transaction, issue_rows, job_rows, to_json
from runa import CommandError, Context

POLL_SECONDS = 0.25


class CheckReport(TypedDict):
    """An issue's checks, once they have all ended. `passed` also holds if a person has accepted what the base fails."""

    issue: str
    passed: bool
    checks: list[ShownCheck]
    warnings: list[Warning]


class _Claim(NamedTuple):
    """A run of a check that this process has taken."""

    lease: leases.Lease
    policy: Policy
    check: Check
    subject: proving.Subject
    tree: str
    is_repeat: bool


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


def run_for(
    workspace: Workspace, issue: str, actor: Actor, ctx: Context, *, again: bool, accept_failing_base: bool = False
) -> CheckReport:
    """Run an issue's checks here, and wait for those that another process has taken."""
    key = records.key_of(issue)
    tree = _request(workspace, key, actor, again)
    report = _await(workspace, key, tree, ctx)
    if accept_failing_base and not ctx.cancelled:
        accept_base(workspace, key, tree, actor)
        return _await(workspace, key, tree, ctx)
    return report


def _await(workspace: Workspace, key: str, tree: str, ctx: Context) -> CheckReport:
    start = time.monotonic()
    while True:
        if claim := _claim(workspace, tree):
            _run(workspace, claim, ctx)
        with workspace.store.read() as tx:
            policy = policies.read_trusted(tx).policy
            found = records.load(tx, key)
            checks.refresh(tx, policy, found)
            shown = checks.show(tx, policy, found, whole=True)
        waiting = [each["name"] for each in shown if each["status"] in leases.UNFINISHED]
        is_current = found.change is not None and found.change["tree"] == tree
        if not waiting or ctx.cancelled or not is_current:
            passed = is_current and set(found.checks.values()) <= {"passed"}
            return CheckReport(issue=key, passed=passed, checks=shown, warnings=found.test_warnings)
        if not claim:
            ctx.progress(round(time.monotonic() - start, 1), None, f"Waiting for {waiting[0]}")
            time.sleep(POLL_SECONDS)


def accept_base(workspace: Workspace, key: str, tree: str, actor: Actor) -> None:
    """Let this tree go on to its review, if it fails only what the base fails too. No check runs."""
    with workspace.store.write() as tx:
        policy = policies.read_trusted(tx).policy
        issue = records.load(tx, key)
        checks.refresh(tx, policy, issue)
        if not (issue.change and issue.change["tree"] == tree and proofs.waits_on_failing_base(issue)):
            return
        issue.accepted_failing_base = issue.change["merge_base"]
        now = clock.now()
        accepted = Event("check", issue.round, note=f"{proofs.BASE_FAILING} accepted")
        records.save(workspace, tx, issue, [accepted, *checks.apply(tx, policy, issue, now)], actor, now)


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
        runs = checks.runs(tx, policy, issue)
        last = {check: jobs[0]["status"] if jobs else None for check, jobs in runs.items()}
        to_run = {None, "error"}
        if again:
            to_run.add("failed" if "failed" in last.values() else "passed")
        if wanted := [check for check, status in last.items() if status in to_run]:
            for check in wanted:
                checks.queue(tx, policy, issue, check)
            note = f"{', '.join(check.name for check in wanted)} queued"
            if again:
                note += " again"
            announce(workspace, tx, policy, issue.change["tree"], note, actor)
        return issue.change["tree"]


def queue_missing(workspace: Workspace, tx: Transaction, policy: Policy, issue: Issue, actor: Actor) -> None:
    """Bring one issue's checks up to date with the policy."""
    missing = [check.name for check, jobs in checks.runs(tx, policy, issue).items() if not jobs]
    before = issue.checks
    now = clock.now()
    happened = checks.apply(tx, policy, issue, now)
    if missing or happened or before.keys() != issue.checks.keys():
        note = f"{', '.join(missing)} queued" if missing else "changed with the policy"
        records.save(workspace, tx, issue, [Event("check", issue.round, note=note), *happened], actor, now)


def queue_all_missing(workspace: Workspace, tx: Transaction, policy: Policy, actor: Actor) -> None:
    for row in issue_rows.in_phases(tx, JUDGED):
        queue_missing(workspace, tx, policy, records.issue_in(row), actor)


def _claim(workspace: Workspace, tree: str | None, *, may_run: bool = True) -> _Claim | None:
    def free(tx: Transaction) -> list[Record]:
        jobs = (job for job in job_rows.unfinished(tx, checks.KIND) if not leases.is_leased(job))
        return [job for job in jobs if checks.is_unattended(job) or is_wanted(job)]

    def is_wanted(job: Record) -> bool:
        return may_run and tree in (None, job["tree"]) and not checks.is_on_forge(job)

    with workspace.store.read() as tx:  # so that an idle server takes no write lock
        if not free(tx):
            return None
    with workspace.store.write() as tx:
        policy = policies.read_trusted(tx).policy
        _expire(workspace, tx, policy)
        for job in free(tx):
            # The command comes from the trusted policy, and never from the job's row.
            check = next(
                (each for each in policy.checks if checks.key_of(policy, each, job["tree"]) == job["key"]), None
            )
            if check and (subject := _subject_of(tx, policy, job)):
                tx.update("job", "id", job["id"], {"commit_hash": subject.commit})
                earlier = job_rows.latest(tx, checks.KIND, job["key"], 2)[1:]
                is_repeat = any(each["status"] in ("passed", "failed") for each in earlier)
                return _Claim(leases.take(tx, job["id"]), policy, check, subject, job["tree"], is_repeat)
            tx.delete("job", "id", job["id"])  # Nobody needs it any more.
    return None


def _subject_of(tx: Transaction, policy: Policy, job: Record) -> proving.Subject | None:
    """The change of the issue that queued the job, or else of another that has the same tree."""
    for issue in sorted(issues_with(tx, job["tree"]), key=lambda issue: issue.key != job["issue"]):
        if change := issue.change:
            context = checks.context_of(policy, issue, change)
            return proving.Subject(change["commit"], change["merge_base"], issue.issue_type == "bug", context)
    return None


def _expire(workspace: Workspace, tx: Transaction, policy: Policy) -> None:
    for job in filter(checks.is_unattended, job_rows.unfinished(tx, checks.KIND)):
        tx.update("job", "id", job["id"], {"status": "error", "output": checks.why_unattended(job)})
        announce(workspace, tx, policy, job["tree"], f"{job['name']} error", checks.JKZ)


def _run(workspace: Workspace, claim: _Claim, ctx: Context) -> None:
    start = time.monotonic()

    def should_continue() -> bool:
        ctx.progress(round(time.monotonic() - start, 1), None, f"Running {claim.check.name}")
        return not (ctx.cancelled or lost.is_set())

    repository = Repository(workspace, claim.policy)
    cache = StoredRuns(workspace.store, claim.policy, claim.check, claim.is_repeat)
    result = None
    try:
        with leases.heartbeat(workspace.store, claim.lease) as lost:
            result, proof = proving.run(repository, claim.check, claim.subject, cache, should_continue)
    finally:
        with workspace.store.write() as tx:
            if result is None or ctx.cancelled:  # Another process can take it at once.
                leases.update(tx, claim.lease, status="pending")
            elif leases.update(
                tx,
                claim.lease,
                status=result.status,
                exit_code=result.exit_code,
                output=result.output,
                proof=to_json(proof),
                seconds=round(time.monotonic() - start, 3),
            ):
                policy = policies.read_trusted(tx).policy
                announce(workspace, tx, policy, claim.tree, f"{claim.check.name} {result.status}", checks.JKZ)


def announce(workspace: Workspace, tx: Transaction, policy: Policy, tree: str, note: str, actor: Actor) -> None:
    """Tell each issue that has this tree what became of a run."""
    now = clock.now()
    for issue in issues_with(tx, tree):
        happened = [Event("check", issue.round, note=note), *checks.apply(tx, policy, issue, now)]
        records.save(workspace, tx, issue, happened, actor, now)


def issues_with(tx: Transaction, tree: str) -> list[Issue]:
    issues = map(records.issue_in, issue_rows.once_with_tree(tx, tree))
    return [issue for issue in issues if issue.phase != "cancelled" and issue.change and issue.change["tree"] == tree]
