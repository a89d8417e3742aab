"""`jkz revert`: undoing a merged issue with one new commit on the base, and returning the issue to ready."""

from collections.abc import Callable
from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

from jkz import clock, limits
from jkz.config import policy as policies
from jkz.config.git import GitError
from jkz.config.policy import Policy
from jkz.config.workspace import Actor, Workspace
from jkz.git import fast_forward, merges
from jkz.git.merges import Target
from jkz.git.repository import Repository
from jkz.issues import commits, merge_checks, records
from jkz.issues.commits import Diff
from jkz.pipeline import moves
from jkz.pipeline.issue import PERSON, Change, Issue
from jkz.store import Transaction, issue_lists
from jkz.text.names import first_few
from runa import CommandError, Context

OUTPUT_CHARACTERS = 2000
REASON_CHARACTERS = 1000  # in the commit's message
NOTE = "Its earlier work was merged, and then reverted: "

OpenPull = Callable[[str, str, str], str]  # from the issue's key, the commit and the reason to a pull request's URL


class Proposal(NamedTuple):
    """What a person is asked to agree to. `dependents` are the completed issues that depend on this one."""

    title: str
    base: str
    diff: Diff
    dependents: list[str]
    as_pull_request: bool


class Reverted(TypedDict):
    """The commit that undoes an issue. With a `pull_url`, the base has it only once that is merged."""

    issue: str
    base: str
    commit: str
    checks: list[str]
    pull_url: NotRequired[str]


def revert(
    workspace: Workspace,
    issue: str,
    reason: str,
    actor: Actor,
    ctx: Context,
    agree: Callable[[Proposal], object],
    open_pull: OpenPull | None = None,
) -> Reverted:
    """`agree` raises unless the person agrees. `open_pull` is used where the project merges on a forge."""
    key = records.key_of(issue)
    reason = limits.required("reason", limits.short("reason", reason, limits.NOTE - len(NOTE)))
    merged, change, policy = _merged_issue(workspace, key)
    if not (policy.forge and policy.remote):
        open_pull = None
    elif not open_pull:
        raise CommandError("This project merges on its forge.", hint="Revert the issue's pull request there.")
    repository = Repository(workspace, policy)
    try:
        base = _base(repository, on_forge=bool(open_pull))
        commit = _make_commit(repository, merged, change, base, reason, actor)
        with merges.kept(repository, key, commit):
            diff = commits.between(repository, key, base.start, commit, commits.SCREEN)
            agree(Proposal(merged.title, base.name, diff, _dependents(workspace, key), bool(open_pull)))
            with merge_checks.one_at_a_time(workspace):
                ran = _run_checks(repository, merged, commit, ctx)
                _check_unchanged(workspace, merged, policy)
                result = Reverted(issue=key, base=base.name, commit=commit, checks=ran)
                if open_pull:
                    return result | {"pull_url": open_pull(key, commit, reason)}
                if merges.target(Repository(workspace, policy)) != base:
                    raise CommandError(f"{base.name} has moved meanwhile.", code="conflict", hint="Revert again.")
                with merge_checks.uninterrupted(ctx):
                    fast_forward.move(repository, base, commit)
                    with workspace.store.write() as tx:
                        reopen(workspace, tx, key, reason, actor)
                return result
    except GitError as error:
        raise CommandError(f"Issue {key} is not reverted. {error}") from None


def reopen(workspace: Workspace, tx: Transaction, key: str, reason: str, actor: Actor) -> None:
    """Return a reverted issue to ready, unless it is open already. Briefs show the note of each reopening."""
    issue = records.load(tx, key)
    now = clock.now()
    if issue.phase == "completed":
        event = moves.act(issue, "reopen", now, reason=(NOTE + reason)[: limits.NOTE])
        records.save(workspace, tx, issue, [event], actor, now)


def _merged_issue(workspace: Workspace, key: str) -> tuple[Issue, Change, Policy]:
    with workspace.store.read() as tx:
        issue = records.load(tx, key)
        policy, rules, _ = policies.in_force(workspace, tx)
    if issue.phase != "completed":
        message = f"Issue {key} is in {issue.phase}, and only a completed issue is reverted."
        raise CommandError(message, code="wrong_phase", hint="`jkz reject` and `jkz cancel` stop work that is open.")
    if rules.untrusted:
        raise CommandError(rules.untrusted, code="disabled", hint="Read it, and run `jkz trust`.")
    if not issue.change:
        hint = f"Undo it {_by_hand(key)}"
        raise CommandError(f"Issue {key} has no commit that jkz has seen.", code="not_found", hint=hint)
    return issue, issue.change, policy


def _base(repository: Repository, *, on_forge: bool) -> Target:
    """A pull request starts from the remote's branch, whatever the local one holds."""
    if not on_forge:
        return merges.target(repository)
    repository.fetch()
    return Target(repository.base.name, repository.base.head, repository.base.head)


def _make_commit(repository: Repository, issue: Issue, change: Change, base: Target, reason: str, actor: Actor) -> str:
    key = issue.key
    approved = repository.resolve(change["commit"])
    if merge := merges.merge_of(repository, approved, base.start):
        undone = merges.apply(repository, before=merge, after=f"{merge}^", onto=base.start)
    else:  # It came in by a fast-forward, a squash or a rebase.
        undone = merges.apply(repository, before=approved, after=change["merge_base"], onto=base.start)
    if undone.conflicts:
        message = f"Undoing issue {key} conflicts with later work on {base.name}, in {first_few(undone.conflicts)}."
        hint = f"Revert the later issues first. Or undo it {_by_hand(key, merge)}"
        raise CommandError(message, code="conflict", hint=hint)
    if undone.tree == repository.tree(base.start):
        message = f"{base.name} does not have the change of issue {key}, so there is nothing to undo."
        raise CommandError(message, code="not_found", hint=f"`jkz reopen {key} --reason TEXT` returns it to ready.")
    body = f"This reverts commit {merge or approved}.\n\nReason: {merges.one_line(reason, REASON_CHARACTERS)}"
    message = merges.message(f"Revert issue {key}: {issue.title}", key, [(PERSON, actor.caller)], body)
    return merges.commit_tree(repository, undone.tree, [base.start], message)


def _by_hand(key: str, merge: str | None = None) -> str:
    how = f"`git revert -m 1 {merge[:12]}`" if merge else "git"
    return f"with {how}, and run `jkz reopen {key} --reason TEXT`."


def _dependents(workspace: Workspace, key: str) -> list[str]:
    with workspace.store.read() as tx:
        dependents = map(records.issue_in, issue_lists.walk(tx, issue_lists.dependents_of(key)))
        return [each.key for each in dependents if each.phase == "completed"]


def _run_checks(repository: Repository, issue: Issue, commit: str, ctx: Context) -> list[str]:
    key = issue.key
    try:
        return merge_checks.run_checks(repository, issue, commit, f"the revert of issue {key}", ctx)
    except merge_checks.CheckFailed as failed:
        output = failed.output[-OUTPUT_CHARACTERS:].strip()
        message = f"The check {failed.name} fails once issue {key} is undone, so nothing has changed.\n{output}"
        hint = f"If later issues need its code, revert them first. Or undo it {_by_hand(key)}"
        raise CommandError(message, code="conflict", hint=hint) from None


def _check_unchanged(workspace: Workspace, shown: Issue, policy: Policy) -> None:
    issue, _, policy_now = _merged_issue(workspace, shown.key)
    if issue.round != shown.round or policy_now != policy:
        raise CommandError("The issue or the policy changed meanwhile.", code="conflict", hint="Revert again.")
