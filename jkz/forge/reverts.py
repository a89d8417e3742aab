"""The pull request of `jkz revert`. Its issue returns to ready once it is merged, and not before."""

from functools import partial
from typing import NamedTuple

from jkz.config.git import GitError
from jkz.config.workspace import Workspace
from jkz.forge import apply, connection, loading, observe, statuses, texts
from jkz.forge.api import Api
from jkz.forge.client import ForgeError
from jkz.forge.passes import FORGE, Pass, status_name
from jkz.forge.replies import Pull
from jkz.forge.states import Status
from jkz.git.repository import Repository
from jkz.issues import links, records, reverting
from jkz.issues.inspection import Inspection
from jkz.store import Transaction, forge_rows
from runa import CommandError

NOTE = "reverts"


class Revert(NamedTuple):
    """A revert that a person has agreed to, and that is not merged yet."""

    key: str
    commit: str
    branch: str
    base: str
    title: str
    reason: str
    pull: int | None = None


def pending(tx: Transaction) -> dict[str, Revert]:
    return {key: Revert(**fields) for key, fields in forge_rows.recall(tx, NOTE).items()}


def _save(tx: Transaction, key: str, revert: Revert | None) -> None:
    note = {other: fields for other, fields in forge_rows.recall(tx, NOTE).items() if other != key}
    if revert:
        note[key] = revert._asdict()
    forge_rows.remember(tx, NOTE, note)


def propose(workspace: Workspace, key: str, commit: str, reason: str) -> str:
    """Returns the pull request's address. Once the branch is pushed, a pass finishes whatever fails here."""
    with workspace.store.read() as tx:
        policy, forge = loading.trusted(workspace, tx)
        title = texts.title(f"Revert issue {key}: {records.load(tx, key).title}")
        earlier = pending(tx).get(key)
    if earlier:
        message = f"Issue {key} has a revert on {forge.name} already, from the branch {earlier.branch}."
        raise CommandError(message, code="conflict", hint="Merge its pull request, or close it and run `jkz sync`.")
    repository = Repository(workspace, policy)
    branch = f"revert/{repository.own_branch(key)}-{commit[:7]}"
    revert = Revert(key, commit, branch, repository.base.name, title, reason)
    with connection.opened(workspace, forge) as api:
        try:
            apply.push(repository, str(policy.remote), commit, branch)
        except GitError as error:
            raise CommandError(f"Issue {key} is not reverted. Pushing {branch} failed: {error}") from None
        with workspace.store.write() as tx:
            _save(tx, key, revert)
        try:
            pull = _open(api, revert)
            with workspace.store.write() as tx:
                _save(tx, key, revert._replace(pull=pull.number))
            _set_status(api, workspace, revert, statuses.APPROVED)
        except ForgeError as error:
            raise ForgeError(error.message, f"{error.hint} {branch} is pushed, and `jkz sync` goes on.") from None
    return pull.html_url


def follow(run: Pass) -> None:
    with run.workspace.store.read() as tx:
        reverts = pending(tx)
    for revert in reverts.values():
        try:
            _follow(run, revert)
        except ForgeError as error:
            run.complain(revert.key, str(error))


def _follow(run: Pass, revert: Revert) -> None:
    key = revert.key
    if not revert.pull:
        if not run.is_dry:
            revert = revert._replace(pull=_open(run.api, revert).number)
            run.write(lambda inspection: _save(inspection.tx, key, revert))
        run.say(key, f"Opened a pull request for {revert.branch}.")
    if not revert.pull:
        return
    pull = run.api.pull(revert.pull)
    if pull and pull.merged_at and pull.base.branch == revert.base:
        with run.workspace.store.read() as tx:
            link = links.find(tx, key)
        if link and link.remote_issue and not run.is_dry and run.api.issue(link.remote_issue.number):
            run.api.reopen_issue(link.remote_issue.number)
        run.write(partial(_finish, revert))
        run.say(key, f"Ready again. Pull request {revert.pull} has reverted it.")
    elif pull and pull.state == "open":
        if not run.is_dry:
            _set_status(run.api, run.workspace, revert, statuses.APPROVED)
    else:
        if not run.is_dry:
            _set_status(run.api, run.workspace, revert, statuses.NOT_APPROVED)
        run.write(lambda inspection: _save(inspection.tx, key, None))
        run.say(key, f"Pull request {revert.pull} has ended without a merge into {revert.base}, so it is not reverted.")


def _finish(revert: Revert, inspection: Inspection) -> None:
    reverting.reopen(inspection.workspace, inspection.tx, revert.key, revert.reason, FORGE)
    _save(inspection.tx, revert.key, None)


def _open(api: Api, revert: Revert) -> Pull:
    return api.open_pull(revert.branch, revert.base, revert.title, texts.revert_body(revert.reason))


def _set_status(api: Api, workspace: Workspace, revert: Revert, status: Status) -> None:
    name = status_name(workspace)
    found = api.statuses(revert.commit)
    if found is not None and observe.own_status(found, name) != status:
        api.set_status(revert.commit, name, *status)
