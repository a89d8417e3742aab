"""Carrying out the steps of a plan. Each can be cut off anywhere, and be repeated."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from jkz import clock, limits
from jkz.config import git
from jkz.forge import intake, loading, observe, statuses, texts
from jkz.forge.api import MISSING
from jkz.forge.client import ForgeError
from jkz.forge.passes import FORGE, Pass, status_name
from jkz.forge.states import (
    Incoming,
    Local,
    OpenIssue,
    OpenPull,
    Outgoing,
    Push,
    Remote,
    SetLabel,
    SetStatus,
    Step,
    Take,
    TakeResult,
    WriteComment,
)
from jkz.git.repository import Repository
from jkz.issues import backlog, check_runner, checks, links, records
from jkz.issues.inputs import Fields
from jkz.issues.inspection import Inspection
from jkz.pipeline import moves
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import Event, Issue
from jkz.store import forge_rows
from jkz.text.digests import digest

PUSH_SECONDS = 60


class Outdated(Exception):
    """The issue has changed since the plan was made."""


def report(run: Pass, local: Local, step: Step) -> None:
    """Put a step into the pass's account. A dry run does only this."""
    key = local.issue.key
    match step:
        case Take(line=str(line), is_problem=True):
            run.complain(key, line)
        case Take():
            run.say(key, step.line)
        case TakeResult() if step.result.status != local.checks[step.name].result.status:
            run.say(key, f"The check {step.name}: {step.result.status}.")
        case Push():
            run.say(key, f"Pushed {step.branch}.")
        case SetStatus():
            run.say(key, f"Set {status_name(run.workspace)} to {step.status.state} on {step.commit[:12]}.")
        case OpenPull():
            run.say(key, f"Opened a pull request for {step.branch}.")
        case OpenIssue():
            run.say(key, f"Opened an issue for this part of {step.epic}.")
        case SetLabel():
            run.say(key, f"Set the label {step.name}.")
        case WriteComment():
            run.say(key, "Updated the comment." if local.link.comment else "Wrote the comment.")


def take(inspection: Inspection, local: Local, steps: Sequence[Incoming]) -> None:
    """Change the store, in the inspection's transaction."""
    _check_version(inspection, local)
    for step in steps:
        if isinstance(step, TakeResult):
            take_result(inspection, local.issue, step)
        else:
            _take(inspection, local.issue.key, step)


def _check_version(inspection: Inspection, local: Local) -> None:
    if records.fetch(inspection.tx, local.issue.key)["version"] != local.version:
        raise Outdated


def _take(inspection: Inspection, key: str, step: Take) -> None:
    tx = inspection.tx
    now = inspection.now
    links.update(tx, key, **step.link)
    if "alarm" in step.link:
        links.update(tx, key, alarm_at=now)
    if step.edits:
        backlog.apply_edits(inspection, key, Fields(**step.edits), FORGE)
    if not step.note:
        return
    issue = records.load(tx, key)
    issue.pr = step.pr or issue.pr
    if step.move == "blocked":
        event = moves.transition(issue, Ask("blocked", inspection.rules, step.note), now)
    elif step.move:
        action: Literal["complete", "cancel"] = "complete" if step.move == "completed" else "cancel"
        event = moves.act(issue, action, now, reason=step.note)
    else:
        event = Event("forge", issue.round, note=step.note)
    records.save(inspection.workspace, tx, issue, [event], FORGE, now)


def take_result(inspection: Inspection, issue: Issue, step: TakeResult) -> None:
    job = loading.check_jobs(inspection.tx, inspection.policy, issue)[step.name]
    status = step.result.status
    # While passes renew it, the job counts as attended, and a running one as leased.
    lease = {"renewed_at": inspection.now, "lease": checks.UNATTENDED_SECONDS}
    inspection.tx.update(
        "job", "id", job["id"], {"status": status, "output": step.result.output[: limits.NOTE], **lease}
    )
    if status != job["status"]:
        note = f"{step.name} {status}"
        check_runner.announce(inspection.workspace, inspection.tx, inspection.policy, job["tree"], note, checks.JKZ)


def send(run: Pass, local: Local, remote: Remote, step: Outgoing) -> Remote:
    """Change the forge. Returns its state after that."""
    match step:
        case Push():
            remote = _push(run, local, remote, step)
        case SetStatus():
            _set_status(run, local, step)
            remote = replace(remote, statuses=remote.statuses | {step.commit: step.status})
        case OpenPull():
            return _open_pull(run, local, remote, step)
        case OpenIssue():
            return _open_issue(run, local, remote, step)
        case SetLabel():
            run.api.set_phase_label(step.number, step.name)
            remote = replace(remote, issue=remote.issue and replace(remote.issue, phase_labels=[step.name]))
            _update(run, local, remote_issue=remote.issue)
        case WriteComment():
            if not _write_comment(run, local, step.number):
                run.say(local.issue.key, "Its comment had been deleted, so jkz wrote it again.")
                return remote
    report(run, local, step)
    return remote


def _update(run: Pass, local: Local, **changes: Any) -> None:
    run.write(lambda inspection: links.update(inspection.tx, local.issue.key, **changes))


def push(repository: Repository, remote: str, commit: str, branch: str) -> None:
    git.run(repository.top, "push", "--quiet", "--", remote, f"{commit}:refs/heads/{branch}", timeout=PUSH_SECONDS)


def _push(run: Pass, local: Local, remote: Remote, step: Push) -> Remote:
    """Only to jkz's own branch. `jkz run` has pushed its issues' commits already."""
    repository = Repository(run.workspace, run.policy)
    message = f"{run.forge.repo} does not have commit {step.commit[:12]}."
    hint = f"Push {step.branch or 'it'} there."
    branch = repository.own_branch(local.issue.key)
    if not (local.git_remote and step.branch == branch):
        raise ForgeError(message, hint)
    try:
        push(repository, local.git_remote, step.commit, branch)
    except git.GitError as error:
        raise ForgeError(f"{message} Pushing it failed: {error}", hint) from None
    if remote.pull and remote.pull.state == "open" and remote.pull.branch == branch:
        remote = replace(remote, pull=replace(remote.pull, head=step.commit, is_foreign=False, conflicts=False))
        _update(run, local, remote_pull=remote.pull)
    return replace(remote, missing=remote.missing - {step.commit})


def _set_status(run: Pass, local: Local, step: SetStatus) -> None:
    """A request that gets no answer may still take effect, even after a later one. So a success is noted first."""
    with run.workspace.store.read() as tx:
        unanswered = forge_rows.recall(tx, links.UNANSWERED)
    is_success = step.status == statuses.APPROVED

    def begin(inspection: Inspection) -> None:
        if is_success:
            _check_version(inspection, local)
            request = {"issue": local.issue.key, "at": clock.now(), "states": ["success"]}
            forge_rows.remember(inspection.tx, links.UNANSWERED, unanswered | {step.commit: request})
        loading.remember_status(inspection.tx, step.commit, statuses.UNKNOWN)

    def end(inspection: Inspection) -> None:
        forge_rows.remember(inspection.tx, links.UNANSWERED, unanswered)
        loading.remember_status(inspection.tx, step.commit, step.status)

    run.write(begin)
    try:
        run.api.set_status(step.commit, status_name(run.workspace), *step.status)
    except ForgeError as error:
        if error.status and error.status < 500:
            run.write(lambda inspection: forge_rows.remember(inspection.tx, links.UNANSWERED, unanswered))
        raise
    run.write(end)


def _open_pull(run: Pass, local: Local, remote: Remote, step: OpenPull) -> Remote:
    if not step.branch:
        hint = "Put it on a branch, push that, and hand it in again."
        raise ForgeError(f"Commit {step.commit[:12]} is on no branch, so it has no pull request.", hint)
    story = loading.story(run, local.issue.key)
    issue_number = remote.issue.number if remote.issue else None
    body = texts.pull_body(story, issue_number, status_name(run.workspace))
    _update(run, local, opening_at=local.link.opening_at or run.api.client.time - 1)
    opened = run.api.open_pull(step.branch, step.base, texts.pull_title(story), body)
    pull = observe.seen_pull(run, local, opened.model_copy(update={"mergeable": None}))
    _update(run, local, remote_pull=pull, opening_at=None)
    run.say(local.issue.key, f"Opened pull request {pull.number}: {pull.url}")
    return replace(remote, pull=pull)


def _open_issue(run: Pass, local: Local, remote: Remote, step: OpenIssue) -> Remote:
    """If the pass is cut off, the next finds the issue by the marker in its text."""
    key = local.issue.key
    epic = run.api.issue(step.epic)
    labels = epic.labels if epic else []
    label = next((each for each in labels if each.name.lower() == run.forge.label.lower()), None)
    if not label:
        message = f"Its epic, issue {step.epic}, is gone from {run.forge.name} or lacks the label {run.forge.label}."
        raise ForgeError(message, f"Label that one again, or run `jkz cancel {key}`.")
    _update(run, local, opening_at=run.api.client.time)
    opened = run.api.open_issue(
        texts.title(local.issue.title), texts.part_body(key, step.epic, local.description), label
    )
    changes = intake.first_seen(opened)
    _update(run, local, **changes, opening_at=None)
    run.say(key, f"Opened issue {opened.number} for it: {opened.html_url}")
    return replace(remote, issue=changes["remote_issue"])


def _write_comment(run: Pass, local: Local, number: int) -> bool:
    """Returns False if the earlier comment had been deleted."""
    link = local.link
    text = local.comment or ""
    comment = link.comment
    if link.marker and not comment:  # A pass was cut off.
        comment = run.api.find_comment(number, texts.marker(link.marker))
    if link.marker and comment and _edit_comment(run, local, number, comment, link.marker):
        _update(run, local, comment=comment, comment_digest=digest(text))
        return True
    # A new word, or a comment that somebody has copied the old one into could pass for jkz's after a crash.
    word = link.marker
    if comment or not word:
        word = secrets.token_hex(8)
    _update(run, local, marker=word, comment=None, comment_digest=None)
    written = run.api.add_comment(number, f"{texts.marker(word)}\n{text}")
    _update(run, local, comment=written, comment_digest=digest(text))
    return not comment


def _edit_comment(run: Pass, local: Local, number: int, comment: int, word: str) -> bool:
    """False if the comment is gone. A proxy can answer 404 too, so the list of comments has to agree."""
    _update(run, local, comment_digest=None)
    try:
        run.api.edit_comment(comment, f"{texts.marker(word)}\n{local.comment}")
    except ForgeError as error:
        if error.status not in MISSING or run.api.find_comment(number, texts.marker(word)) == comment:
            raise
        return False
    return True
