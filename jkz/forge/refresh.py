"""Reading the forge outside a pass, at the moment of a decision."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

from jkz.config import policy as policies
from jkz.config.forge import Forge
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.forge import apply, claim, connection, intake, loading, observe, patience, plan
from jkz.forge.states import Local, Remote
from jkz.git.repository import Repository
from jkz.issues import links, records
from jkz.issues.inspection import Inspection
from jkz.issues.links import Link
from jkz.pipeline import rounds
from jkz.pipeline.issue import Issue
from jkz.store import forge_rows
from runa import CommandError

PATIENCE_SECONDS = 5


def comments(workspace: Workspace, issue: str) -> None:
    """Read an issue's review comments, if this process has the token."""
    key = records.key_of(issue)
    with workspace.store.read() as tx:
        forge = policies.read_trusted(tx).policy.forge
        link = links.find(tx, key)
    if not (forge and link and link.remote_pull and workspace.settings.forge_token):
        return
    with connection.opened(workspace, forge) as api:
        read = observe.with_comments(api, link.remote_pull)
    with workspace.store.write() as tx:
        pull = links.update(tx, key).remote_pull
        if pull and pull.number == read.number:
            links.update(tx, key, remote_pull=replace(pull, comments=read.comments))


def before_approval(workspace: Workspace, issue: str) -> str | None:
    """Fetch the branch, and read again the checks that an approval would rest on. Returns any doubts."""
    with workspace.store.read() as tx:
        policy = policies.read_trusted(tx).policy
        if not (forge := policy.forge):
            return None
        local = loading.from_store(tx, policy, forge, records.key_of(issue))
    if not local.commit:
        return None
    fetching = patience.start(lambda: _fetch(workspace, policy))
    checking = patience.start(lambda: _read_checks(workspace, local))
    patience.ends_within(PATIENCE_SECONDS, forge.name, fetching, checking)
    doubts = []
    if problem := _problem(checking, forge):
        doubts.append(f"{forge.name}'s checks could not be read again, and may have changed. {problem}")
    if problem := _problem(fetching, forge):
        doubts.append(f"The branch could not be fetched, and may have gone on. {problem}")
    return "\n".join(doubts) or None


def _problem(attempt: Future[str | None], forge: Forge) -> str | None:
    if attempt.done():
        return attempt.result()
    return f"{forge.name} did not answer within {PATIENCE_SECONDS} seconds."


def _fetch(workspace: Workspace, policy: Policy) -> str | None:
    repository = Repository(workspace, policy)
    repository.fetch(PATIENCE_SECONDS - 1)  # After a time-out, the approval does not try again.
    return repository.fetch_error


def _read_checks(workspace: Workspace, local: Local) -> str | None:
    """Returns the problem, if there was one."""
    if not (local.commit and local.checks.keys() & rounds.checks_in(local.issue, "passed")):
        return None
    try:
        with connection.opened(workspace, local.forge) as api:
            results, problem = observe.check_results(api, local, local.commit, api.statuses(local.commit))
    except CommandError as error:
        return error.message
    remote = Remote(checked=local.commit, results=results, results_problem=problem)
    inspection = Inspection(workspace)

    def record() -> None:
        if inspection.policy.forge == local.forge:
            for step in plan.results(local, remote):
                apply.take_result(inspection, local.issue, step)

    inspection.run(record, write=True)
    return problem


def reason_to_leave(workspace: Workspace, policy: Policy, issue: Issue) -> str | None:
    """Why the runner should not work on an issue. It raises CommandError if another store has the repository.

    No list shows a deletion, so the forge is asked before work starts. If it is silent, the last sight of it counts.
    """
    if not (forge := policy.forge):
        return None
    claim.check_not_lost(workspace)
    with workspace.store.read() as tx:
        link = links.find(tx, issue.key) or Link(issue.key)
    if issue.phase != "ready" or not link.remote_issue:
        return None
    if workspace.settings.forge_token and not _why_unwanted(link, forge):
        looking = patience.start(lambda: _look_again(workspace, forge, issue, link))
        if patience.ends_within(PATIENCE_SECONDS, forge.name, looking):
            link = looking.result()
            claim.check_not_lost(workspace)
    return _why_unwanted(link, forge)


def _look_again(workspace: Workspace, forge: Forge, issue: Issue, link: Link) -> Link:
    with workspace.store.read() as tx:
        own_id = forge_rows.recall(tx, claim.NOTE).get("id")
    with suppress(CommandError), connection.opened(workspace, forge) as api:
        try:
            claim.check(api, own_id)
        except claim.AnotherStore as halt:
            with workspace.store.write() as tx:
                claim.note_loss(tx, halt)
            return link
        if last := link.remote_issue:
            seen = intake.seen_again(link, last, api.issue(last.number), issue, forge)
            if seen != last:
                with workspace.store.write() as tx:
                    return links.update(tx, issue.key, remote_issue=seen, sent=0, tried=0)
    return link


def _why_unwanted(link: Link, forge: Forge) -> str | None:
    there = link.remote_issue
    if there and there.state == "gone":
        return f"was deleted on {forge.name}, or moved"
    if there and there.state == "closed" and not link.closed:
        return f"was closed on {forge.name}"
    if there and not there.is_labelled:
        return f"has lost the label {forge.label} on {forge.name}"
    return None
