"""Bringing one issue and the forge into line: observe, plan, apply."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from jkz import clock
from jkz.forge import apply, claim, intake, loading, observe, plan
from jkz.forge.api import MISSING
from jkz.forge.client import ForgeError
from jkz.forge.passes import Pass, token_mark
from jkz.forge.states import Incoming, Local, OpenIssue, OpenPull, Outgoing, Push, Remote, SetLabel, SetStatus
from jkz.issues import links
from jkz.issues.inspection import Inspection
from jkz.jobs import leases
from jkz.store import Transaction, forge_rows

FIRST_RETRY_SECONDS = 30
LONGEST_RETRY_SECONDS = 900
DOUBT_SECONDS = 3600  # for which a request that got no answer may still take effect
MOST_PLANS = 10  # for an issue that keeps changing meanwhile


def retry_after(failures: int) -> int:
    return int(min(FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 10), LONGEST_RETRY_SECONDS))


def queue(tx: Transaction, mark: str) -> list[str]:
    """The issues to send now with the token that has this mark. Only the tokens that have failed on one wait."""
    ready = set(forge_rows.queued(tx, clock.now()))
    return [key for key in links.queued(tx) if key in ready or mark not in _link(tx, key).failed_with]


def _link(tx: Transaction, key: str) -> links.Link:
    return links.find(tx, key) or links.Link(key)


def withdraw(run: Pass, key: str) -> None:
    """Only take back the statuses that may let a commit be merged. The issue's own turn reports a failure."""
    with run.workspace.store.read() as tx:
        local = loading.from_store(tx, run.policy, run.forge, key)
    remote = observe.commits(run, local, Remote(pull=local.link.remote_pull), [], with_checks=False)
    run.write(lambda inspection: _keep_statuses(inspection.tx, remote))
    for step in plan.commit_statuses(local, remote):
        if isinstance(step, SetStatus) and step.status.state == "failure" and step.commit not in remote.missing:
            with suppress(ForgeError):
                apply.send(run, local, remote, step)


def reconcile(run: Pass, key: str) -> bool:
    """A request that fails holds up no other. Returns whether all succeeded."""
    errors: list[str] = []
    local = loading.read(run, key)
    remote = observe.everything(run, local, errors)
    if run.is_dry:
        if steps := plan.plan(local, remote):
            claim.hold(run)
        for step in steps:
            apply.report(run, local, step)
    else:
        run.write(partial(_keep, local, remote, is_whole=not errors))
        version = _converge(run, local, remote, errors)
        run.write(partial(_finish, key, version, errors))
    for error in errors:
        run.complain(key, error)
    return not errors


def _converge(run: Pass, local: Local, remote: Remote, errors: list[str]) -> int:
    """Apply the plan, and plan again whenever that has changed the issue. Returns the version that was dealt with."""
    observed = local
    failed: list[Outgoing] = []
    if (remote.issue, remote.pull) != (local.link.remote_issue, local.link.remote_pull):
        local = loading.read(run, local.issue.key)  # Its comment has the warnings.
    for _ in range(MOST_PLANS):
        if local.commit != observed.commit:
            break
        if steps := [step for step in plan.plan(local, remote) if step not in failed]:
            claim.hold(run)
        with suppress(apply.Outdated):
            if incoming := [step for step in steps if isinstance(step, Incoming)]:
                run.write(partial(apply.take, local=local, steps=incoming))
                for each in incoming:
                    apply.report(run, local, each)
            else:
                outgoing = [step for step in steps if isinstance(step, Outgoing)]
                remote, is_done = _send_all(run, local, remote, outgoing, failed, errors)
                if is_done:
                    return local.version
        local = loading.read(run, local.issue.key)
    return observed.version


def _send_all(
    run: Pass, local: Local, remote: Remote, steps: list[Outgoing], failed: list[Outgoing], errors: list[str]
) -> tuple[Remote, bool]:
    """Returns the forge's new state, and False if the rest must be planned again from that."""
    for step in steps:
        if isinstance(step, SetStatus | OpenPull) and step.commit in remote.missing:  # Its push has failed.
            continue
        try:
            remote = apply.send(run, local, remote, step)
        except ForgeError as error:
            if isinstance(step, SetLabel) and error.status in MISSING and (gone := _if_gone(run, local, remote)):
                return gone, False
            failed.append(step)
            errors.append(str(error))
        else:
            if isinstance(step, Push | OpenPull | OpenIssue):
                return remote, False
    return remote, True


def _if_gone(run: Pass, local: Local, remote: Remote) -> Remote | None:
    """An issue in ready is not asked for, so its label's failure is the first sign that it was deleted."""
    with suppress(ForgeError):
        if remote.issue and not run.api.issue(remote.issue.number):
            gone = intake.seen_again(local.link, remote.issue, None, local.issue, run.forge)
            run.write(lambda inspection: links.update(inspection.tx, local.issue.key, remote_issue=gone))
            return replace(remote, issue=gone)
    return None


def _keep(local: Local, remote: Remote, inspection: Inspection, *, is_whole: bool) -> None:
    """Store what was observed: warnings are derived from it between passes."""
    tx = inspection.tx
    key = local.issue.key
    last = local.link.remote_pull
    if remote.issue != local.link.remote_issue:
        links.update(tx, key, remote_issue=remote.issue)
    if remote.pull != last:
        links.update(tx, key, remote_pull=remote.pull)
    if remote.pull and not (last and last.number == remote.pull.number):
        links.update(tx, key, opening_at=None)
    if remote.issue:
        for part in local.issue.split_into:  # A new link puts it in the queue.
            links.update(tx, part)
    _keep_statuses(tx, remote)
    for job in loading.check_jobs(tx, inspection.policy, local.issue).values():
        if job["status"] in leases.UNFINISHED:  # It is not unattended.
            tx.update("job", "id", job["id"], {"renewed_at": inspection.now})
    unanswered = forge_rows.recall(tx, links.UNANSWERED)
    settled = [each for each in local.commits if each in unanswered and _is_settled(unanswered[each]["at"])]
    if settled and is_whole:
        forge_rows.remember(tx, links.UNANSWERED, {each: it for each, it in unanswered.items() if each not in settled})


def _is_settled(sent_at: int) -> bool:
    return clock.has_passed(sent_at, DOUBT_SECONDS)


def _keep_statuses(tx: Transaction, remote: Remote) -> None:
    for commit, status in remote.statuses.items():
        loading.remember_status(tx, commit, status)


def _finish(key: str, version: int, errors: list[str], inspection: Inspection) -> None:
    tx = inspection.tx
    if not errors:
        links.update(tx, key, failures=0, failed_with=[], error=None, retry_at=0, sent=version)
        return
    link = _link(tx, key)
    mark = token_mark(inspection.workspace)
    failures = link.failures + 1 if mark in link.failed_with else 1
    links.update(
        tx,
        key,
        failures=failures,
        failed_with=sorted({*link.failed_with, mark}),
        error=" ".join(dict.fromkeys(errors)),
        sent=min(link.sent, version - 1),
        tried=version,
        retry_at=inspection.now + retry_after(failures),
    )
