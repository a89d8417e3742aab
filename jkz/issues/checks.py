"""An issue's checks. Each run is a job, and issues whose changes have the same tree share it.

A check that the forge runs has no `run`. Its job belongs to one commit, and a pass with the forge fills it in.
"""

import json
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from jkz import clock, paging
from jkz.config.policy import Check, Policy
from jkz.config.workspace import Actor
from jkz.issues import changes, check_findings, deliberations
from jkz.jobs import leases
from jkz.pipeline import casts, proofs, rounds
from jkz.pipeline.issue import CHECKS, Change, CheckStatus, Event, Issue
from jkz.pipeline.proofs import Counts, Proof
from jkz.pipeline.table import JUDGED
from jkz.store import Record, Transaction, job_rows
from jkz.text.digests import digest

KIND = "check"
UNATTENDED_SECONDS = 600
UNATTENDED = "Nobody took the check within 10 minutes. A jkz server on stdio runs checks, and so does `jkz check`."
NOT_ASKED = "Nobody asked the forge for 10 minutes. `jkz sync`, `jkz run` and the dashboard do, given JKZ_FORGE_TOKEN."
ON_FORGE = "forge "  # the start of such a job's key
OUTPUT_ROOM = 1600  # bytes of an issue's status, for all its checks
SHOWN_RUNS = 10
SEARCHED_RUNS = 30  # of one tree, among which are those against other bases
JKZ = Actor("jkz", "check")


class ShownCheck(TypedDict):
    """A check's latest run on the change. `ran_on` is another commit with the same files, whose run this is.

    `proven_by` has the tests that fail without the change. With `proven_by_not_loading`, they cannot even start there.
    """

    name: str
    status: CheckStatus
    commit: str
    duration_seconds: float | None
    output: str
    tests: NotRequired[Counts]
    proven_by: NotRequired[list[str]]
    proven_by_not_loading: NotRequired[bool]
    base_failing: NotRequired[bool]
    source: NotRequired[Literal["forge"]]
    ran_on: NotRequired[str]
    earlier_runs: NotRequired[list[str]]


def key_of(policy: Policy, check: Check, tree: str) -> str:
    """The same for every run that must give the same result."""
    command = [check.name, check.run, check.timeout]
    if check.junit:
        command.append(check.junit)
    return digest([tree, command, policy.setup, policy.copy])


def context_of(policy: Policy, issue: Issue, change: Change) -> str:
    """All that a run's comparisons depend on, beside its key."""
    return digest([change["merge_base"], issue.issue_type == "bug", policy.test_files, policy.test_config])


def proof_of(job: Record) -> Proof | None:
    """A check that the forge ran has none, nor has one that has not ended."""
    return json.loads(job["proof"]) if job.get("proof") else None


def declared(policy: Policy) -> list[Check]:
    on_the_forge = policy.forge.checks if policy.forge else ()
    return [*policy.checks, *(Check(name, run=(), timeout=0) for name in on_the_forge)]


def _key_for(policy: Policy, check: Check, change: Change) -> str:
    if check.run:
        return key_of(policy, check, change["tree"])
    return ON_FORGE + digest([change["commit"], check.name])


def is_on_forge(job: Record) -> bool:
    return bool(job["key"].startswith(ON_FORGE))


def why_unattended(job: Record) -> str:
    return NOT_ASKED if is_on_forge(job) else UNATTENDED


def is_unattended(job: Record) -> bool:
    return job["status"] in leases.UNFINISHED and clock.now() >= job["renewed_at"] + UNATTENDED_SECONDS


def status_of(job: Record) -> CheckStatus:
    if job["status"] in leases.UNFINISHED:
        if is_unattended(job):
            return "error"
        return "running" if leases.is_leased(job) else "pending"
    status: CheckStatus = job["status"]
    return status


def runs(tx: Transaction, policy: Policy, issue: Issue, most: int = 1) -> dict[Check, list[Record]]:
    """The latest runs of each check that the issue's change calls for, newest first."""
    if not (change := issue.change):
        return {}
    context = context_of(policy, issue, change)

    def latest(check: Check) -> list[Record]:
        jobs = job_rows.latest(tx, KIND, _key_for(policy, check, change), SEARCHED_RUNS)
        return [job for job in jobs if (proof := proof_of(job)) is None or proof["context"] == context][:most]

    return {check: latest(check) for check in declared(policy) if casts.touches(issue, check.paths)}


def queue(tx: Transaction, policy: Policy, issue: Issue, check: Check) -> None:
    if change := issue.change:
        key = _key_for(policy, check, change)
        leases.add(tx, KIND, key, check.name, issue=issue.key, commit_hash=change["commit"], tree=change["tree"])


def refresh(tx: Transaction, policy: Policy, issue: Issue) -> None:
    """Set `issue.checks` and `issue.test_warnings` from the jobs. It writes nothing."""
    issue.checks = {}
    issue.test_warnings = []
    shown = {}
    for check, jobs in runs(tx, policy, issue).items():
        if jobs:
            issue.checks[check.name] = _status_for_the_round(issue, jobs[0])
        elif issue.phase in JUDGED:
            issue.checks[check.name] = "pending"
        if jobs and (proof := proof_of(jobs[0])):
            shown[check.name] = proof
    if issue.change:
        files = changes.summary(tx, issue).get("noted")
        issue.test_warnings = proofs.of_change(issue, files, shown)


def _status_for_the_round(issue: Issue, job: Record) -> CheckStatus:
    if not proofs.is_base_failing(proof_of(job)):
        return status_of(job)
    if proofs.has_accepted_failing_base(issue):
        return "passed"
    return "error"


def apply(tx: Transaction, policy: Policy, issue: Issue, now: int) -> list[Event]:
    """Queue the checks that have never run on the change, and fail the round for each that has failed."""
    happened = []
    for check, jobs in runs(tx, policy, issue).items():
        if not jobs and issue.phase in JUDGED:
            queue(tx, policy, issue, check)
        has_failed = bool(jobs) and _status_for_the_round(issue, jobs[0]) == "failed"
        if has_failed and (finding_id := rounds.fail_by_check(issue, check.name)):
            summary = check_findings.summary(check.name, jobs[0]["output"])
            finding = {"id": finding_id, "summary": summary, "severity": "high"}
            deliberations.add(tx, issue, {"role": CHECKS, "verdict": "fail", "findings": [finding]}, JKZ, now)
            happened.append(Event("check", issue.round, note=f"{check.name} fails the round"))
    refresh(tx, policy, issue)
    return happened


def show(tx: Transaction, policy: Policy, issue: Issue, *, whole: bool = False) -> list[ShownCheck]:
    if not (change := issue.change):
        return []
    shown = []
    for check, jobs in runs(tx, policy, issue, SHOWN_RUNS).items():
        if check.name not in issue.checks:
            continue
        job = jobs[0] if jobs else {}
        if job and is_unattended(job):
            output = why_unattended(job)
        else:
            output = job.get("output") or ""
        entry = ShownCheck(
            name=check.name,
            status=issue.checks[check.name],
            commit=change["commit"],
            duration_seconds=job.get("seconds"),
            output=output if whole else paging.tail(output, OUTPUT_ROOM // len(issue.checks)),
        )
        if proof := proof_of(job):
            _add_proof(entry, proof, whole)
        if not check.run:
            entry["source"] = "forge"
        if job and job["commit_hash"] != change["commit"]:
            entry["ran_on"] = job["commit_hash"]
        if jobs[1:]:
            entry["earlier_runs"] = [earlier["status"] for earlier in reversed(jobs[1:])]
        shown.append(entry)
    return shown


def _add_proof(entry: ShownCheck, proof: Proof, whole: bool) -> None:
    if "tests" in proof:
        entry["tests"] = proof["tests"]
    if "proven_by" in proof:
        entry["proven_by"] = proof["proven_by"] if whole else proof["proven_by"][:1]
    if proof.get("proven_by_not_loading"):
        entry["proven_by_not_loading"] = True
    if proofs.is_base_failing(proof):
        entry["status"] = "failed"
        entry["base_failing"] = True
