"""`jkz merge`: putting exactly the approved commit into the base, and completing its issue."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from jkz import clock, limits
from jkz.config import events
from jkz.config import policy as policies
from jkz.config.git import GitError
from jkz.config.policy import Policy
from jkz.config.workspace import Actor, Workspace
from jkz.git import fast_forward, merges, rebasing
from jkz.git.merges import Target
from jkz.git.repository import Repository
from jkz.issues import agent_writes, changes, checks, deliberations, link_warnings, links, merge_checks, people, records
from jkz.issues.inputs import Move, Write
from jkz.pipeline import guards, moves
from jkz.pipeline.issue import Change, Issue, Refusal
from jkz.store import merge_rows, reported_commits
from jkz.text.names import first_few
from runa import CommandError, Context

MOST_TRIES = 3  # while the base keeps moving
LISTED_FILES = 20
OUTPUT_CHARACTERS = 3000


class Merged(TypedDict):
    """What became of one issue. `commit` is the base's new head, and `output` the end of a check's that failed."""

    issue: str
    status: Literal["merged", "refused", "conflict", "check_failed", "base_rewritten"]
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
    change: Change
    policy: Policy


class _NeedsFixing(Exception):
    """The commit does not go together with the base as it is now."""

    def __init__(self, result: Merged, base: Target) -> None:
        self.result = result
        self.base = base


def merge_all(
    workspace: Workspace, issues: Sequence[str], actor: Actor, ctx: Context, send_back: Callable[[Merged], bool]
) -> Merges:
    """An issue that cannot be merged does not stop the next. A mistyped key stops all, before any is merged.

    `send_back` asks the person about one that does not go together with the base.
    """
    keys = list(dict.fromkeys(map(records.key_of, issues)))
    if not keys:
        raise limits.invalid("Name the issues to merge.", "`jkz get-status --phase approved` lists those that wait.")
    with workspace.store.read() as tx:
        for key in keys:
            records.fetch(tx, key)
    results = []
    for key in keys:
        if ctx.cancelled:
            results.append(Merged(issue=key, status="refused", message="The command was interrupted."))
        else:
            results.append(_merge_one(workspace, key, actor, ctx, send_back))
    return Merges(issues=results)


def _merge_one(
    workspace: Workspace, key: str, actor: Actor, ctx: Context, send_back: Callable[[Merged], bool]
) -> Merged:
    try:
        approved = _approved(workspace, key)
        try:
            with merge_checks.one_at_a_time(workspace):
                return _merge(workspace, approved, actor, ctx)
        except _NeedsFixing as fault:
            if agreed := send_back(fault.result):
                _send_back(workspace, approved, fault, actor)
            return fault.result | {"sent_back": agreed}
    except GitError as error:
        message = str(error)
    except CommandError as error:
        message = f"{error.message} {error.hint or ''}".strip()
    return Merged(issue=key, status="refused", message=message)


def _approved(workspace: Workspace, key: str) -> _Approved:
    with workspace.store.read() as tx:
        issue = records.load(tx, key)
        policy, rules, _ = policies.in_force(workspace, tx)
        checks.refresh(tx, policy, issue)
        reports = changes.starting_with(tx, issue.change["commit"]) if issue.change else []
        link = links.find(tx, key)
        is_unsent = key in links.queued(tx)
        commits = reported_commits.of_issue(tx, key)
    if issue.phase != "approved":
        command = "approve" if guards.waits_for(issue) == "approve" else "get-status"
        hint = f"`jkz {command} {key}` shows it."
        raise CommandError(f"Its phase is {issue.phase}, and only an approved issue is merged.", hint=hint)
    if policy.forge and link and link.remote_pull:
        raise _on_the_forge(Repository(workspace, policy), issue, link.remote_pull, commits, is_unsent)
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
    return _Approved(issue, issue.change, policy)


def _on_the_forge(
    repository: Repository, issue: Issue, pull: links.RemotePull, commits: Sequence[str], is_unsent: bool
) -> CommandError:
    """What to do with the issue's pull request."""
    key = issue.key
    if pull.state == "merged":
        hint = f"`jkz get-status {key}` has the warnings. Once the base has the code, run `jkz complete {key}`."
        return CommandError(f"Its pull request {pull.number} was merged already.", hint=hint)
    if pull.state != "open":
        hint = f"Reopen {pull.url}, or open another from {pull.branch}."
        return CommandError(f"Its pull request {pull.number} was closed without a merge.", hint=hint)
    if warning := link_warnings.of_pull(issue, pull, repository.policy.remote).get("pull_retargeted"):
        return CommandError(warning)
    if pull.head and pull.head not in commits:
        message = f"Its pull request has gone on to {pull.head[:12]}, which nobody has approved."
        return CommandError(message, hint=f"`jkz reject {key} --reason TEXT` sends it back, for a new review.")
    with suppress(GitError):
        repository.fetch()
        base = repository.base
        if issue.change and (files := merges.conflicts(repository, base.head, issue.change["commit"])):
            hint = f"`jkz run {key}` has a doctor resolve that."
            return CommandError(
                f"Its pull request conflicts with {base.name} in {first_few(files, LISTED_FILES)}.", hint=hint
            )
    hint = "jkz then completes it."
    if is_unsent:
        hint = "First run `jkz sync`, which sends the approval there."
    return CommandError(f"Merge its pull request: {pull.url}", hint=hint)


def _merge(workspace: Workspace, approved: _Approved, actor: Actor, ctx: Context) -> Merged:
    key = approved.issue.key
    for _ in range(MOST_TRIES):
        repository = Repository(workspace, approved.policy)
        base = merges.target(repository)
        tree = _merged_tree(repository, approved, base)
        if tree is None:
            return _complete_merged(repository, approved, base, actor, ctx)
        parents = [base.start, approved.change["commit"]]
        result = merges.commit_tree(repository, tree, parents, _message(workspace, approved.issue))
        with merges.kept(repository, key, result):
            is_checked = tree == approved.change["tree"] and set(approved.issue.checks.values()) == {"passed"}
            if is_checked:
                ran = []
            else:
                ran = _run_checks(repository, approved.issue, base, result, ctx)
            _check_unchanged(workspace, approved)
            if merges.target(Repository(workspace, approved.policy)) != base:
                continue
            said = [f"{approved.change['commit'][:12]} is merged into {base.name}, as {result[:12]}."]
            if ran:
                said.append(f"Passed on the merged result: {', '.join(ran)}.")
            message = " ".join(said + _left_out(repository, approved.change, result))
            with merge_checks.uninterrupted(ctx):
                fast_forward.move(repository, base, result)
                _complete(workspace, approved.issue, actor, message, result)
        return Merged(issue=key, status="merged", message=message, commit=result)
    raise CommandError(f"{base.name} moved {MOST_TRIES} times while the checks ran.", hint="Merge again.")


def _merged_tree(repository: Repository, approved: _Approved, base: Target) -> str | None:
    """None if the base has the change already: by a merge, a squash or a rebase."""
    key = approved.issue.key
    change = approved.change
    commit = repository.resolve(change["commit"])
    if repository.contains(base.start, commit):
        return None
    base_tree = repository.tree(base.start)
    if not repository.contains(base.start, change["merge_base"]):
        moved = merges.apply(repository, change["merge_base"], commit, onto=base.start)
        if moved == merges.MergedTree(base_tree):
            return None
        message = (
            f"It was built on {change['merge_base'][:12]}, which was since dropped from {base.name}. "
            "A merge would bring that back."
        )
        raise _NeedsFixing(Merged(issue=key, status="base_rewritten", message=message), base)
    merged = merges.merge(repository, base.start, commit)
    if merged.conflicts:
        message = f"It conflicts with {base.name} in {first_few(merged.conflicts, LISTED_FILES)}."
        raise _NeedsFixing(Merged(issue=key, status="conflict", message=message), base)
    return None if merged.tree == base_tree else merged.tree


def _message(workspace: Workspace, issue: Issue) -> str:
    with workspace.store.read() as tx:
        build = deliberations.first_build(tx, issue)
        reports = merge_rows.reports_since(tx, issue.key, build["round"] if build else 0)
    authors = dict.fromkeys((report["role"], report["program"] or events.agent_of(report).name) for report in reports)
    return merges.message(f"Merge issue {issue.key}: {issue.title}", issue.key, list(authors))


def _run_checks(repository: Repository, issue: Issue, base: Target, result: str, ctx: Context) -> list[str]:
    key = issue.key
    try:
        return merge_checks.run_checks(repository, issue, result, f"the merge of issue {key}", ctx)
    except merge_checks.CheckFailed as failed:
        message = f"The check {failed.name} fails once it is merged with {base.name}."
        fault = Merged(issue=key, status="check_failed", message=message, output=failed.output)
        raise _NeedsFixing(fault, base) from None


def _check_unchanged(workspace: Workspace, approved: _Approved) -> None:
    """The checks may have taken long."""
    now = _approved(workspace, approved.issue.key)
    if now.issue.round != approved.issue.round or now.policy != approved.policy:
        raise CommandError("The issue or the policy changed during the merge.", hint="Look at it afresh.")


def _complete_merged(repository: Repository, approved: _Approved, base: Target, actor: Actor, ctx: Context) -> Merged:
    """The base has the change. If a killed jkz put it there, the pending ref still names that merge."""
    key = approved.issue.key
    commit = approved.change["commit"]
    pending = repository.commits(merges.pending_ref(repository, key))[0]
    own_merge = None
    if pending and pending == merges.merge_of(repository, commit, base.start):
        own_merge = pending
    said = [f"{base.name} holds {commit[:12]} already."]
    message = " ".join(said + _left_out(repository, approved.change, base.start))
    with merge_checks.uninterrupted(ctx):
        if base.head != base.start:
            fast_forward.move(repository, base, base.start)
        _complete(repository.workspace, approved.issue, actor, message, own_merge)
    merges.release(repository, key)
    return Merged(issue=key, status="merged", message=message, commit=base.start)


def _complete(workspace: Workspace, shown: Issue, actor: Actor, note: str, own_merge: str | None) -> None:
    """The event names jkz's merge commit, which is how `jkz verify` knows it."""
    with workspace.store.write() as tx:
        issue = records.load(tx, shown.key)
        now = clock.now()
        if issue.round != shown.round:
            raise CommandError(f"{note} But the issue changed meanwhile, and is in {issue.phase}.", code="conflict")
        try:
            event = moves.act(issue, "complete", now, reason=note[: limits.NOTE])
        except Refusal as refusal:
            raise CommandError(f"{note} {refusal.message}", code=refusal.code, hint=refusal.hint) from None
        records.save(workspace, tx, issue, [event._replace(commit_hash=own_merge)], actor, now)


def _left_out(repository: Repository, change: Change, result: str) -> list[str]:
    head = repository.commits(change["ref"])[0] if change["ref"] else None
    if head and head != change["commit"] and not repository.contains(result, head):
        return [f"{change['branch']} has other commits, which nobody approved. They are not merged."]
    return []


def _send_back(workspace: Workspace, approved: _Approved, fault: _NeedsFixing, actor: Actor) -> None:
    """The doctor's job brings the branch and the base together, in whichever clone that runs."""
    issue = approved.issue
    result = fault.result
    base = fault.base
    if result["status"] == "base_rewritten":
        reason = f"{result['message']} {rebasing.how_to_move(approved.change, base.name)}"
        agent_writes.transition(workspace, Write(issue.key, issue.round, take_over=True), Move("fixing", reason), actor)
        return
    reason = (
        f"{result['message']} Make the two work together. Under `jkz run`, {base.name} is merged into your folder "
        f"already, with any conflicts marked. Otherwise merge commit {base.start[:12]} into your branch."
    )
    if "output" in result:
        reason += f"\nThe check's output ends:\n{result['output'][-OUTPUT_CHARACTERS:]}"
    people.act(
        workspace, "reject", issue.key, actor, round=issue.round, reason=reason[: limits.NOTE], take_in=base.start
    )
