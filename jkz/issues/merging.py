"""`jkz merge`: putting exactly the approved commit into the base, and completing its issue."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, NotRequired

from filelock import FileLock, Timeout
from typing_extensions import TypedDict

from jkz import limits
from jkz.checks import running
from jkz.config import policy as policies
from jkz.config.git import GitError
from jkz.config.policy import Policy
from jkz.config.workspace import Actor, Workspace
from jkz.git import merges
from jkz.git.repository import Repository
from jkz.git.worktrees import Worktree
from jkz.issues import changes, checks, links, people, records
from jkz.pipeline import guards
from jkz.pipeline.issue import Issue
from runa import CommandError, Context

MOST_TRIES = 3  # while the base keeps moving
LOCK_SECONDS = 1800
LISTED_FILES = 20


class Merged(TypedDict):
    """What became of one issue. `commit` is the base's new head, and `output` the end of a check's that failed."""

    issue: str
    status: Literal["merged", "refused", "conflict", "check_failed"]
    message: str
    commit: NotRequired[str]
    output: NotRequired[str]
    sent_back: NotRequired[bool]


class Merges(TypedDict):
    """The issues of one `jkz merge`, in their order."""

    issues: list[Merged]


class _Approved(NamedTuple):
    """An issue whose commit may be merged, under the policy in force."""

    issue: Issue
    commit: str
    policy: Policy


class _NeedsFixing(Exception):
    """The commit does not go together with the base as it is now."""

    def __init__(self, result: Merged, base: merges.Target) -> None:
        self.result, self.base = result, base


def merge_all(
    workspace: Workspace, issues: Sequence[str], actor: Actor, ctx: Context, send_back: Callable[[Merged], bool]
) -> Merges:
    """An issue that cannot be merged does not stop the next. A mistyped key stops all, before any is merged.

    `send_back` asks the person about one that conflicts or fails a check.
    """
    keys = list(dict.fromkeys(map(records.key_of, issues)))
    if not keys:
        raise limits.invalid("Name the issues to merge.", "`jkz get-status --phase approved` lists those that wait.")
    with workspace.store.read() as tx:
        for key in keys:
            records.fetch(tx, key)
    return Merges(issues=[_merge_one(workspace, key, actor, ctx, send_back) for key in keys if not ctx.cancelled])


def _merge_one(
    workspace: Workspace, key: str, actor: Actor, ctx: Context, send_back: Callable[[Merged], bool]
) -> Merged:
    try:
        approved = _approved(workspace, key)
        try:
            with FileLock(workspace.project.state / "merge.lock", timeout=LOCK_SECONDS):
                return _merge(workspace, approved, actor, ctx)
        except _NeedsFixing as fault:
            if agreed := send_back(fault.result):
                _send_back(workspace, approved, fault, actor)
            return fault.result | {"sent_back": agreed}
    except Timeout:
        message = f"Another `jkz merge` has run for {LOCK_SECONDS // 60} minutes. Try again when it has ended."
    except GitError as error:
        message = str(error)
    except CommandError as error:
        message = f"{error.message} {error.hint or ''}".strip()
    return Merged(issue=key, status="refused", message=message)


def _approved(workspace: Workspace, key: str) -> _Approved:
    with workspace.store.read() as tx:
        issue, (policy, rules, _) = records.load(tx, key), policies.in_force(workspace, tx)
        checks.refresh(tx, policy, issue)
        reports = changes.starting_with(tx, issue.change["commit"]) if issue.change else []
        link, is_unsent = links.find(tx, key), key in links.due(tx, retry=True)
        commits = changes.commits_of(tx, key)
    if issue.phase != "approved":
        hint = f"`jkz {'approve' if guards.waits_for(issue) == 'approve' else 'get-status'} {key}` shows it."
        raise CommandError(f"Its phase is {issue.phase}, and only an approved issue is merged.", hint=hint)
    if policy.forge and link and link.pull_url:
        raise _on_the_forge(Repository(workspace, policy), issue, link, commits, is_unsent)
    if policy.forge and policy.remote and workspace.settings.forge_token:
        raise CommandError("It is merged on the forge, and has no pull request yet.", hint="`jkz sync` opens one.")
    if rules.untrusted:
        raise CommandError(rules.untrusted, hint="Read it, and run `jkz trust`.")
    if not issue.change:
        hint = f"Merge its work with git, and run `jkz complete {key}`."
        raise CommandError("It has no commit that jkz has seen.", hint=hint)
    if not any(report["issue"] == key and report["approval"] for report in reports):
        hint = f"Send it back with `jkz reject {key} --reason TEXT`."
        raise CommandError("Its commit has since failed a check, or been rejected in another issue.", hint=hint)
    return _Approved(issue, issue.change["commit"], policy)


def _on_the_forge(
    repository: Repository, issue: Issue, link: links.Link, commits: Sequence[str], is_unsent: bool
) -> CommandError:
    """What to do with the issue's pull request."""
    key = issue.key
    if link.merged == link.pull:
        hint = f"`jkz get-status {key}` has the warnings. Once the base has the code, run `jkz complete {key}`."
        return CommandError(f"Its pull request {link.pull} was merged already.", hint=hint)
    if link.pull_ended:
        hint = f"Reopen {link.pull_url}, or open another from {link.pull_branch}."
        return CommandError(f"Its pull request {link.pull} was closed without a merge.", hint=hint)
    if warning := link.warnings.get("pull_retargeted"):
        return CommandError(warning)
    if link.pull_pushed and link.pull_pushed not in commits:
        message = f"Its pull request has gone on to {link.pull_pushed[:12]}, which nobody has approved."
        return CommandError(message, hint=f"`jkz reject {key} --reason TEXT` sends it back, for a new review.")
    with suppress(GitError):
        repository.fetch()
        base = repository.base
        if issue.change and (files := merges.conflicts(repository, base.head, issue.change["commit"])):
            hint = f"After `jkz reject {key} --reason TEXT`, `jkz run` merges {base.name} in for a doctor."
            return CommandError(f"Its pull request conflicts with {base.name} in {_listed(files)}.", hint=hint)
    hint = "First run `jkz sync`, which sends the approval there." if is_unsent else "jkz then completes it."
    return CommandError(f"Merge its pull request: {link.pull_url}", hint=hint)


def _listed(files: Sequence[str]) -> str:
    more = len(files) - LISTED_FILES
    return ", ".join(files[:LISTED_FILES]) + f" and {more} more files" * (more > 0)


def _merge(workspace: Workspace, approved: _Approved, actor: Actor, ctx: Context) -> Merged:
    issue, commit, policy = approved
    for _ in range(MOST_TRIES):
        repository = Repository(workspace, policy)
        base = merges.target(repository)
        result = _result(repository, approved, base)
        unchecked = result != commit or set(issue.checks.values()) != {"passed"}
        ran = _run_checks(repository, approved, base, result, ctx) if unchecked and result != base.start else []
        now = _approved(workspace, issue.key)  # The checks may have taken long.
        if (now.issue.round, now.commit, now.policy) != (issue.round, commit, policy):
            raise CommandError("The issue or the policy changed during the merge.", hint="Look at it afresh.")
        if merges.target(Repository(workspace, policy)) != base:
            continue
        if result != base.head:
            merges.fast_forward(repository, base, result)
        message = _describe(repository, approved, base, result, ran)
        people.act(workspace, "complete", issue.key, actor, round=issue.round, reason=message[: limits.NOTE])
        if kept := Worktree(repository, issue.key).remove():
            message += f" Its worktree stays, since {kept}."
        return Merged(issue=issue.key, status="merged", message=message, commit=result)
    raise CommandError(f"{base.name} moved {MOST_TRIES} times while the checks ran.", hint="Merge again.")


def _result(repository: Repository, approved: _Approved, base: merges.Target) -> str:
    key, title = approved.issue.key, " ".join(approved.issue.title.split())
    merge = merges.merge(repository, base.start, repository.resolve(approved.commit), f"Merge issue {key}: {title}\n")
    if not merge.commit:
        message = f"It conflicts with {base.name} in {_listed(merge.conflicts)}."
        raise _NeedsFixing(Merged(issue=key, status="conflict", message=message), base)
    return merge.commit


def _run_checks(
    repository: Repository, approved: _Approved, base: merges.Target, result: str, ctx: Context
) -> list[str]:
    """The names of the checks, once all have passed on the merged result."""
    key, start = approved.issue.key, time.monotonic()

    def go_on() -> bool:
        ctx.progress(round(time.monotonic() - start, 1), None, f"Running {check.name} on the merge of issue {key}")
        return not ctx.cancelled

    for check in approved.policy.checks:
        run = running.run(repository, check, result, go_on)
        if ctx.cancelled:
            raise CommandError("The merge was interrupted.")
        if run.status == "error":
            raise CommandError(f"The check {check.name} could not run on the merged result.", hint=run.output)
        if run.status == "failed":
            message = f"The check {check.name} fails once it is merged with {base.name}."
            raise _NeedsFixing(Merged(issue=key, status="check_failed", message=message, output=run.output), base)
    return [check.name for check in approved.policy.checks]


def _describe(repository: Repository, approved: _Approved, base: merges.Target, result: str, ran: list[str]) -> str:
    commit, change = approved.commit, approved.issue.change
    if result == base.start:
        said = [f"{base.name} holds {commit[:12]} already."]
    elif result == commit:
        said = [f"{base.name} is now at {commit[:12]}."]
    else:
        said = [f"{commit[:12]} is merged into {base.name}, as {result[:12]}."]
    if ran:
        said.append(f"Passed on the merged result: {', '.join(ran)}.")
    head = repository.commits(change["ref"])[0] if change and change["ref"] else None
    if change and head and not repository.holds(result, head) and head != commit:
        said.append(f"{change['branch']} has other commits, which nobody approved. They are not merged.")
    return " ".join(said)


def _send_back(workspace: Workspace, approved: _Approved, fault: _NeedsFixing, actor: Actor) -> None:
    """The runner merges the base into the worktree before the doctor starts, in whichever clone that is."""
    issue, result, base = approved.issue, fault.result, fault.base
    reason = (
        f"{result['message']} Make the two work together. Under `jkz run`, {base.name} is merged into your folder "
        f"already, with any conflicts marked. Otherwise merge commit {base.start[:12]} into your branch."
    )
    reason += f"\nThe check's output ends:\n{result['output'][-3000:]}" if "output" in result else ""
    worktree = Worktree(Repository(workspace, approved.policy), issue.key)
    if worktree.top.exists() and not approved.policy.remote:  # No other clone can get the job, so do it now.
        with suppress(GitError):
            worktree.catch_up(issue.change)
            worktree.take_in(base.start)
    people.act(
        workspace, "reject", issue.key, actor, round=issue.round, reason=reason[: limits.NOTE], take_in=base.start
    )
