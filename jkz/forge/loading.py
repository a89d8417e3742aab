"""Reading an issue's state from the store, for a plan."""

from dataclasses import replace

from jkz import clock
from jkz.config import policy as policies
from jkz.config.forge import Forge
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.forge import plan, statuses, texts
from jkz.forge.passes import Pass
from jkz.forge.states import CheckJob, Local, Result, Status
from jkz.issues import changes, checks, links, people, records
from jkz.issues.inspection import Inspection
from jkz.issues.links import Link
from jkz.issues.people import Story
from jkz.pipeline import guards
from jkz.pipeline.issue import Issue
from jkz.store import Record, Transaction, forge_rows
from runa import CommandError

OVERDUE_SECONDS = 1800


def trusted(workspace: Workspace, tx: Transaction) -> tuple[Policy, Forge]:
    policy, _, drift = policies.in_force(workspace, tx)
    if not policy.forge:
        hint = 'Give jkz.toml a [forge] with `kind = "github"` and `repo = "OWNER/NAME"`, and run `jkz trust`.'
        raise CommandError(f"No [forge] is trusted. {drift or ''}".strip(), code="disabled", hint=hint)
    return policy, policy.forge


def read(run: Pass, key: str) -> Local:
    inspection = Inspection(run.workspace)

    def work() -> Local:
        local = from_store(inspection.tx, run.policy, run.forge, key)
        local = replace(local, link=run.unsaved.get(key, local.link))
        if local.issue.change:
            local = replace(local, later_head=inspection.facts(local.issue).later_head)
        if local.link.remote_issue and plan.needs_comment(local):
            story = people.story(inspection, local.issue, None)
            local = replace(local, comment=texts.comment(story, guards.waits_for(local.issue)))
        return local

    return inspection.run(work)


def story(run: Pass, key: str) -> Story:
    inspection = Inspection(run.workspace)
    return inspection.run(lambda: people.story(inspection, inspection.load(key)[1], None))


def from_store(tx: Transaction, policy: Policy, forge: Forge, key: str) -> Local:
    """All but what needs git."""
    local = _alone(tx, policy, forge, key)
    shared = {}
    for commit in local.commits:
        keys = {row["issue"] for row in changes.starting_with(tx, commit)}
        if len(keys) > 1:
            wishes = {each: _wish(_alone(tx, policy, forge, each), commit) for each in sorted(keys)}
            decider = max(wishes, key=lambda each: statuses.RANKS[wishes[each].state])
            if decider != key:
                shared[commit] = wishes[decider]
    epic = links.find(tx, local.issue.part_of) if local.issue.part_of else None
    if epic and epic.remote_issue:
        epic_number = epic.remote_issue.number
    else:
        epic_number = None
    return replace(local, shared=shared, epic=epic_number)


def _wish(local: Local, commit: str) -> Status:
    return statuses.deserved(local, local.link.remote_pull, commit)


def _alone(tx: Transaction, policy: Policy, forge: Forge, key: str) -> Local:
    row = records.fetch(tx, key)
    issue = records.issue_in(row)
    checks.refresh(tx, policy, issue)
    commits = forge_rows.approvals(tx, key)
    return Local(
        forge=forge,
        git_remote=policy.remote,
        issue=issue,
        link=links.find(tx, key) or Link(key),
        version=row["version"],
        description=row["description"] or "",
        commits=commits,
        ever_approved=frozenset(forge_rows.ever_approved(tx, key) if commits else ()),
        checks={name: _check_job(job) for name, job in check_jobs(tx, policy, issue).items()},
    )


def check_jobs(tx: Transaction, policy: Policy, issue: Issue) -> dict[str, Record]:
    """The latest job of each check that the forge runs."""
    runs = checks.runs(tx, policy, issue).items()
    return {check.name: jobs[0] for check, jobs in runs if jobs and checks.is_on_forge(jobs[0])}


def _check_job(job: Record) -> CheckJob:
    is_overdue = clock.now() >= job["queued_at"] + OVERDUE_SECONDS
    return CheckJob(Result(job["status"], job["output"] or ""), is_overdue)


def last_status(tx: Transaction, commit: str) -> Status | None:
    """jkz's status on a commit, as it was last seen or set."""
    note = forge_rows.recall(tx, f"status {commit}")
    if not note:
        return None
    if note["status"]:
        return Status(*note["status"])
    return statuses.UNKNOWN


def remember_status(tx: Transaction, commit: str, status: Status | None) -> None:
    if status == last_status(tx, commit):
        return
    note: dict[str, Status | None] = {}
    if status == statuses.UNKNOWN:
        note["status"] = None
    elif status:
        note["status"] = status
    forge_rows.remember(tx, f"status {commit}", note)


def is_withdrawal_unsent(tx: Transaction, policy: Policy, forge: Forge, key: str) -> bool:
    """Whether the forge may still show a success on a commit that has lost its approval."""
    doubtful = [commit for commit in forge_rows.approvals(tx, key) if statuses.may_be_success(last_status(tx, commit))]
    if not doubtful:
        return False
    local = from_store(tx, policy, forge, key)
    return any((local.shared.get(commit) or _wish(local, commit)).state == "failure" for commit in doubtful)


def withdrawals(tx: Transaction, policy: Policy, forge: Forge) -> list[str]:
    """The issues with such a commit."""
    return [key for key in forge_rows.queued_with_commits(tx) if is_withdrawal_unsent(tx, policy, forge, key)]
