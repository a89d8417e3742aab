"""jkz's own status on each commit that was handed in."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from jkz import clock
from jkz.config import git
from jkz.config.workspace import Workspace
from jkz.forge.client import ForgeError
from jkz.forge.passes import Pass
from jkz.forge.replies import Status
from jkz.git.repository import Repository
from jkz.issues import changes, links, records
from jkz.issues.inspection import Inspection
from jkz.pipeline import rounds
from jkz.pipeline.issue import Issue
from jkz.pipeline.table import JUDGED
from jkz.store import Transaction

PUSH_SECONDS = 60
DOUBT_SECONDS = 3600  # for which a write that got no answer may still take effect
APPROVED = ("success", "A person has approved this commit.")
AUTOMATIC = ("pending", "It was approved automatically, and no person has approved it.")
UNDER_REVIEW = ("pending", "It is under review.")
NOT_APPROVED = ("failure", "It has failed, or was rejected, replaced or withdrawn.")


def own_name(workspace: Workspace) -> str:
    """Each project of a monorepo has its own."""
    return f"jkz/{workspace.name}/approved" if workspace.project.folder.parts else "jkz/approved"


def send(run: Pass, key: str) -> None:
    """Bring the status of each of the issue's commits up to date, the earliest first."""
    with run.workspace.store.read() as tx:
        issue = records.load(tx, key)
        rows = tx.rows("SELECT commit_hash FROM change WHERE issue = ? GROUP BY commit_hash ORDER BY MAX(id)", key)
        due = [(row["commit_hash"], _due(tx, issue, row["commit_hash"])) for row in rows]
    for commit, wanted in due:
        if wanted:
            _send_one(run, issue, commit, wanted)


def is_withdrawal_unsent(tx: Transaction, key: str) -> bool:
    """Whether the forge may still show a success on a commit that has lost its approval."""
    issue = records.load(tx, key)
    return any(
        links.recall(tx, f"status {commit}") in ({"status": list(APPROVED)}, {"status": None})
        and _due(tx, issue, commit) == NOT_APPROVED
        for commit in changes.commits_of(tx, key)
    )


def withdrawals(tx: Transaction) -> list[str]:
    """The issues with such a commit."""
    sql = f"SELECT key FROM {links.QUEUE} WHERE EXISTS (SELECT 1 FROM change WHERE change.issue = queue.key)"
    return [row["key"] for row in tx.rows(sql) if is_withdrawal_unsent(tx, row["key"])]


def verify(run: Pass) -> None:
    """A write that got no answer can land after a later one, so read those statuses again until it cannot."""
    with run.workspace.store.read() as tx:
        doubts, unanswered = links.in_doubt(tx), links.recall(tx, links.UNANSWERED)
    for commit in unanswered.keys() - doubts.keys():
        if clock.has_passed(unanswered[commit]["at"], DOUBT_SECONDS):
            run.write(partial(_forget, commit))
    for commit, doubt in doubts.items():
        is_last = clock.has_passed(doubt["at"], DOUBT_SECONDS)
        try:
            there = run.api.statuses(commit)
        except ForgeError as error:
            run.complain(doubt["issue"], str(error))
        else:
            run.write(partial(_compare, run, commit, doubt["issue"], there, is_last))


def _compare(
    run: Pass, commit: str, key: str, there: list[Status] | None, is_last: bool, inspection: Inspection
) -> None:
    tx, name = inspection.tx, own_name(run.workspace)
    sent = links.recall(tx, f"status {commit}").get("status")
    if sent and there is not None and not _shows(there, name, sent):
        links.remember(tx, f"status {commit}", {"status": None})
        links.update(tx, key, sent=0, retry_at=0)
        run.say(key, f"A late request has replaced {name} on {commit[:12]}, so jkz sets it again.")
    if is_last:
        _forget(commit, inspection)


def _forget(commit: str, inspection: Inspection) -> None:
    unanswered = links.recall(inspection.tx, links.UNANSWERED)
    links.remember(inspection.tx, links.UNANSWERED, {each: it for each, it in unanswered.items() if each != commit})


def _shows(there: Sequence[Status], name: str, wanted: Sequence[str]) -> bool:
    return any((each.context, each.state, each.description) == (name, *wanted) for each in there)


def _due(tx: Transaction, issue: Issue, commit: str) -> tuple[str, str] | None:
    approvals = {row["approval"] for row in changes.starting_with(tx, commit)}
    phase = issue.blocked_from or issue.phase
    is_current = bool(issue.change and issue.change["commit"] == commit)
    is_reviewed = is_current and phase in JUDGED and rounds.outcome(issue) != "failed"
    if "person" in approvals:
        wanted = APPROVED
    else:
        wanted = (AUTOMATIC if "automatic" in approvals else UNDER_REVIEW) if is_reviewed else NOT_APPROVED
    sent = links.recall(tx, f"status {commit}")
    is_just_reported = phase == "building" or issue.report_round == issue.round
    if not sent and wanted == NOT_APPROVED and (is_just_reported or not is_current):
        return None
    return None if sent.get("status") == list(wanted) else wanted


def _send_one(run: Pass, issue: Issue, commit: str, wanted: tuple[str, str]) -> None:
    name, note = own_name(run.workspace), f"status {commit}"
    if not run.is_dry:
        there = run.api.statuses(commit)
        if there is None and issue.phase in JUDGED and issue.change and issue.change["commit"] == commit:
            _push(run, issue.key, commit, issue.change["branch"])
        elif there is None:  # Nobody can merge it, so it needs none.
            return
        # First forget what was sent, or a crash could leave a success there that the store takes for a failure.
        run.write(lambda inspection: links.remember(inspection.tx, note, {"status": None}))
        if not _shows(there or (), name, wanted):
            _write(run, issue.key, commit, wanted)
        run.write(lambda inspection: links.remember(inspection.tx, note, {"status": wanted}))
    run.say(issue.key, f"Set {name} to {wanted[0]} on {commit[:12]}.")


def _write(run: Pass, key: str, commit: str, wanted: tuple[str, str]) -> None:
    """The commit is in doubt from before the request until the forge has taken or refused it."""

    def keep(doubts: dict[str, Any]) -> None:
        run.write(lambda inspection: links.remember(inspection.tx, links.UNANSWERED, doubts))

    with run.workspace.store.read() as tx:
        before = links.recall(tx, links.UNANSWERED)
    states = sorted({*before.get(commit, {}).get("states", ()), wanted[0]})
    keep(before | {commit: {"issue": key, "at": clock.now(), "states": states}})
    try:
        run.api.set_status(commit, own_name(run.workspace), *wanted)
    except ForgeError as error:
        if error.status and error.status < 500:
            keep(before)
        raise
    keep(before)


def _push(run: Pass, key: str, commit: str, branch: str | None) -> None:
    """Push a commit that the forge lacks, if it is on jkz's own branch. `jkz run` has done so for its issues."""
    repository, remote = Repository(run.workspace, run.policy), run.policy.remote
    message, hint = f"{run.forge.repo} does not have commit {commit[:12]}.", f"Push {branch or 'it'} there."
    if not (remote and branch == repository.own_branch(key)):
        raise ForgeError(message, hint)
    try:
        git.run(repository.top, "push", "--quiet", "--", remote, f"{commit}:refs/heads/{branch}", timeout=PUSH_SECONDS)
    except git.GitError as error:
        raise ForgeError(f"{message} Pushing it failed: {error}", hint) from None
    run.say(key, f"Pushed {branch}.")
