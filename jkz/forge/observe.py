"""Reading an issue's counterparts from the forge, for a plan."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from jkz import limits
from jkz.config.git import GitError
from jkz.forge import ci, intake, loading, replies, statuses
from jkz.forge.api import Api
from jkz.forge.client import ForgeError
from jkz.forge.passes import Pass, status_name
from jkz.forge.replies import Pull
from jkz.forge.states import Local, Remote, Result, Status
from jkz.git import merges
from jkz.git.repository import Repository
from jkz.issues import link_warnings, links
from jkz.issues.links import RemotePull, ReviewComment
from jkz.pipeline.table import CLOSED, JUDGED
from jkz.store import forge_rows


@contextmanager
def collecting(errors: list[str]) -> Iterator[None]:
    try:
        yield
    except ForgeError as error:
        errors.append(str(error))


def everything(run: Pass, local: Local, errors: list[str]) -> Remote:
    """The issue is read before its pull request, so that a merge is never missed behind the closing that it caused."""
    remote = Remote(local.link.remote_issue, local.link.remote_pull, is_pull_current=False)
    if remote.issue and local.issue.phase != "ready":  # The list of changes is enough for the backlog.
        with collecting(errors):
            found = run.api.issue(remote.issue.number)
            remote = replace(remote, issue=intake.seen_again(local.link, remote.issue, found, local.issue, run.forge))
    with collecting(errors):
        remote = replace(remote, pull=_pull(run, local), is_pull_current=True)
    if remote.pull and remote.pull.state == "open" and not remote.pull.comments_read_at:
        with collecting(errors):
            remote = replace(remote, pull=with_comments(run.api, remote.pull))
    return commits(run, local, remote, errors, with_checks=True)


def commits(run: Pass, local: Local, remote: Remote, errors: list[str], *, with_checks: bool) -> Remote:
    """An earlier commit is asked for only if its status is wrong, or a late request may have made it so."""
    with run.workspace.store.read() as tx:
        known = {commit: loading.last_status(tx, commit) for commit in local.commits}
        unanswered = forge_rows.recall(tx, links.UNANSWERED)
    missing = set()
    for commit in local.commits:
        is_current = commit == local.commit
        if not (is_current or commit in unanswered or statuses.due(local, remote.pull, commit, known[commit])):
            continue
        with collecting(errors):
            found = run.api.statuses(commit)
            known[commit] = own_status(found or [], status_name(run.workspace))
            if found is None:
                missing.add(commit)
            if is_current and with_checks and local.checks and local.issue.phase not in CLOSED:
                results, problem = check_results(run.api, local, commit, found)
                remote = replace(remote, checked=commit, results=results, results_problem=problem)
    if remote.results_problem:
        errors.append(remote.results_problem)
    return replace(remote, statuses=known, missing=frozenset(missing))


def own_status(found: list[replies.Status], name: str) -> Status | None:
    return next((Status(each.state, each.description) for each in found if each.context == name), None)


def check_results(
    api: Api, local: Local, commit: str, found: list[replies.Status] | None
) -> tuple[dict[str, Result], str]:
    """Each check's result by its name, and the problem that has left some out."""
    if found is None:
        return {}, ""
    runs = ci.runs_in(found)
    problem = ""
    try:
        runs += api.check_runs(commit, runs)
    except ForgeError as error:
        if error.status != 403:  # A check run of the same name may have failed, so nothing has passed for sure.
            runs = [run for run in runs if run.status == "failed"]
        if not local.checks.keys() <= {run.name for run in runs}:
            problem = str(error)
    results = {}
    for name in {run.name for run in runs}:
        decider = ci.deciding(name, runs)
        job = local.checks.get(name)
        details = []
        if job and decider.status == "failed" and job.result.status != "failed":
            details = _details(api, commit, decider)
        results[name] = ci.result(name, decider, details)
    return results, problem


def _details(api: Api, commit: str, run: ci.Run) -> list[str]:
    """A failure counts even if they cannot be read."""
    details = []
    try:
        details.append(ci.annotations_text(api.annotations(run)))
    except ForgeError as error:
        details.append(f"Its annotations could not be read. {error.message}")
    try:
        details.append(ci.log_text(api.log(commit, run)))
    except ForgeError as error:
        details.append(f"Its log could not be read. {error}")
    return details


def _pull(run: Pass, local: Local) -> RemotePull | None:
    """The issue's pull request, or one that has taken its place. A merge is dealt with before its successor."""
    link = local.link
    change = local.issue.change
    last = link.remote_pull
    if link.opening_at and change and change["branch"]:
        opened = run.api.pull_since(change["branch"], link.opening_at)
        if opened and not (last and last.number == opened.number):
            return seen_pull(run, local, opened)
    if not last:
        return None
    found = run.api.pull(last.number)
    is_new_merge = found and found.merged_at and link.merged != last.number
    if change and local.issue.phase not in CLOSED and not is_new_merge:
        base = link_warnings.base_of(change, local.git_remote)
        if not (found and found.state == "open" and found.base.branch == base):
            found = _successor(run.api, last, base) or found
    if found:
        return seen_pull(run, local, found)
    return replace(last, state="deleted", conflicts=False, commit=_commit_at_end(local, last))


def _commit_at_end(local: Local, last: RemotePull) -> str | None:
    """The issue's commit when its pull request was first seen to have ended."""
    return local.commit if last.state == "open" else last.commit


def _successor(api: Api, last: RemotePull, base: str) -> Pull | None:
    """A later pull request into the base, or an earlier one that has come back."""
    if later := api.pull_after(last.branch, base, last.number):
        return later
    earlier = filter(None, map(api.pull, last.earlier))
    return next(
        (pull for pull in earlier if pull.base.branch == base and (pull.state == "open" or pull.merged_at)), None
    )


def seen_pull(run: Pass, local: Local, found: Pull) -> RemotePull:
    last = local.link.remote_pull
    if not last or last.number != found.number:
        earlier = [*last.earlier, last.number] if last else []
        earlier = [number for number in earlier if number not in (found.number, local.link.merged)]
        last = RemotePull(found.number, branch=found.head.branch, earlier=earlier)
    pull = replace(last, url=found.html_url or None, base=found.base.branch, conflicts=False, is_foreign=False)
    commit = _commit_at_end(local, last)
    if found.merged_at:
        if last.state == "merged" and last.head:
            head = last.head
        else:
            head = run.api.merged_head(found)
        return replace(pull, state="merged", head=head, commit=commit)
    if found.state != "open":
        return replace(pull, state="closed", commit=commit)
    head = found.head.sha
    pull = replace(pull, state="open", head=head, commit=None)
    if local.issue.phase not in JUDGED:
        return pull
    is_foreign = head not in local.commits
    has_moved = (head, is_foreign) != (last.head, last.is_foreign)
    repository = Repository(run.workspace, run.policy)
    # The pipeline goes by what git has here, so fetch what has happened there.
    may_conflict = found.mergeable is False and (has_moved or not last.conflicts)
    if ((is_foreign and has_moved) or may_conflict) and not run.is_dry:
        repository.fetch()
    conflicts = found.mergeable is not True and last.conflicts and not has_moved
    if may_conflict:  # Gitea says the same of a draft, and while it is still working it out.
        with suppress(GitError):
            conflicts = bool(merges.conflicts(repository, repository.base.head, head))
    return replace(pull, commit=local.commit, is_foreign=is_foreign, conflicts=conflicts)


def with_comments(api: Api, pull: RemotePull) -> RemotePull:
    read_at = api.client.time
    comments = api.review_comments(pull.number)[1 - limits.FINDINGS :]
    return replace(pull, comments=[_shortened(comment) for comment in comments], comments_read_at=read_at)


def _shortened(comment: ReviewComment) -> ReviewComment:
    text = comment["text"]
    if len(text) > limits.NOTE:
        text = f"{text[: limits.NOTE - 600]}… The rest is at {comment['url']}"
    location = comment["location"]
    return comment | {"text": text, "location": location and location[-limits.TITLE :]}
