"""Transactions that need facts from git, which must not run while the store is locked."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

from jkz import clock
from jkz.config import policy
from jkz.config.git import GitError
from jkz.config.policy import Policy
from jkz.config.workspace import Actor, Workspace
from jkz.git import diffs, rebasing, reported_change
from jkz.git.repository import Repository
from jkz.issues import changes, checks, link_warnings, links, records
from jkz.pipeline import guards, holds
from jkz.pipeline.issue import Change, Facts, Issue, Rules
from jkz.pipeline.steps import Step, steps
from jkz.pipeline.table import CLOSED, JUDGED
from jkz.store import Record, Transaction, reported_commits
from runa import CommandError

MOST_TRIES = 10
Result = TypeVar("Result")


class _NotYetKnown(Exception):
    """Leaves a transaction so that a fact can be looked up."""


class Inspection:
    """One call's transaction, with the policy in force and the facts that the call has looked up.

    When the work asks for a fact that is not yet known, its transaction is undone, git runs, and the work starts again.
    A fact is kept under all that it depends on, so it is looked up afresh if the issue has changed meanwhile.
    With `fetch`, a branch is compared only after a fetch from the policy's remote.
    """

    tx: Transaction
    now: int
    policy: Policy
    rules: Rules

    def __init__(self, workspace: Workspace, *, fetch: bool = False) -> None:
        self.workspace = workspace
        self._fetch = fetch
        self._known: dict[Hashable, Any] = {}
        self._repositories: dict[Policy, Repository] = {}

    def run(self, work: Callable[[], Result], *, write: bool = False) -> Result:
        store = self.workspace.store
        for _ in range(MOST_TRIES):
            try:
                with store.write() if write else store.read() as self.tx:
                    self.now = clock.now()
                    self.policy, self.rules, self._drift = policy.in_force(self.workspace, self.tx)
                    return work()
            except _NotYetKnown as unknown:
                key, find = unknown.args
            self._known[key] = find(self.repository)
        raise CommandError("The issue kept changing while jkz looked at its code.", code="conflict", hint="Call again.")

    @property
    def repository(self) -> Repository:
        if self.policy not in self._repositories:
            self._repositories[self.policy] = Repository(self.workspace, self.policy)
        return self._repositories[self.policy]

    def look_up(self, key: Hashable, find: Callable[[Repository], Result]) -> Result:
        """What `find` gives, outside the transaction. With no repository it starts no git, so it can run inside."""
        if self.repository.exists:
            return self.outside(key, find)
        return find(self.repository)

    def outside(self, key: Hashable, find: Callable[[Repository], Result]) -> Result:
        if (key := (key, self.policy)) not in self._known:
            raise _NotYetKnown(key, find)
        result: Result = self._known[key]
        return result

    def load(self, key: str) -> tuple[Record, Issue]:
        """An issue's row, and the issue with its checks as they stand now."""
        row = records.fetch(self.tx, key)
        issue = records.issue_in(row)
        checks.refresh(self.tx, self.policy, issue)
        return row, issue

    def queue_missing_checks(self, issue: Issue, actor: Actor) -> None:
        """In a transaction of its own, so that they stay queued if this call is then refused."""

        def queue(_: Repository) -> None:
            from jkz.issues import check_runner

            with self.workspace.store.write() as tx:
                check_runner.queue_missing(self.workspace, tx, self.policy, records.load(tx, issue.key), actor)

        if not all(checks.runs(self.tx, self.policy, issue).values()):
            self.outside("queue", queue)

    def steps(self, issue: Issue, session: str | None) -> Iterator[Step]:
        """It looks nothing up until a step is asked for."""
        yield from steps(issue, self.rules, session, holds.holder(issue, self.now), self.facts(issue))

    def facts(self, issue: Issue) -> Facts:
        facts = self._own_facts(issue)
        if not self.policy.forge:
            return facts
        return facts._replace(of_forge=link_warnings.of_issue(self.tx, self.policy, issue, facts.later_head))

    def _own_facts(self, issue: Issue) -> Facts:
        if issue.phase in CLOSED:
            return Facts()
        if not (change := issue.change):
            return Facts(policy_drift=self._drift)
        later_head = None
        lost = None
        if issue.phase in JUDGED:
            approved = issue.phase == "approved"
            has_pull = (
                self.policy.forge and self.policy.remote and links.has_open_pull(self.tx, issue.key, change["branch"])
            )
            reported = tuple(reported_commits.of_issue(self.tx, issue.key)) if has_pull else ()
            key = ("head", approved, reported, *change.values())
            later_head, lost = self.look_up(key, lambda found: self._head(found, change, approved, reported))
        facts = Facts(
            later_head, lost, changes.failed_before(self.tx, issue), self._protected(issue, change), self._drift
        )
        # Earlier, the base may well move again. But a forge runs no checks on a pull request that conflicts.
        if issue.phase in JUDGED and (issue.phase == "approved" or guards.gate_target(issue) or self.policy.forge):
            misfit = self.look_up(("misfit", *change.values()), lambda found: rebasing.misfit(found, change))
            return facts._replace(conflicts=misfit.conflicts, base_rewritten=misfit.base_rewritten)
        return facts

    def _head(
        self, repository: Repository, change: Change, approved: bool, reported: tuple[str, ...]
    ) -> tuple[str | None, str | None]:
        """`reported` has the issue's commits if it has an open pull request, whose head is what would be merged."""
        try:
            if self._fetch:
                repository.fetch()
            head = reported_change.later_head(repository, change, approved=approved)
            if reported and not head:
                head = reported_change.rewritten_head(repository, change, reported)
            return head, None
        except GitError as error:
            if repository.exists:
                return None, str(error)
            return None, f"{error} {reported_change.NEEDS_CLONE}"

    def _protected(self, issue: Issue, change: Change) -> tuple[str, ...]:
        stored = changes.summary(self.tx, issue)

        def under_this_policy(repository: Repository) -> diffs.Summary:
            try:
                return diffs.summarise(repository, change["merge_base"], change["commit"])
            except GitError:  # The warning unknown_commit says so.
                return stored

        if stored["protecting"] == diffs.protected_digest(self.policy):
            return tuple(stored["protected"])
        return tuple(self.look_up(("protected", *change.values()), under_this_policy)["protected"])
