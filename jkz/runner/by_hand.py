"""`jkz take` and `jkz hand-back`: a person works on an issue in the agents' place."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from jkz import limits
from jkz.config import policy
from jkz.config.git import GitError
from jkz.config.workspace import Actor, Workspace
from jkz.git import branches, files, merges, starts
from jkz.git.branches import IssueBranch
from jkz.git.own_worktrees import OwnWorktree
from jkz.git.repository import Repository
from jkz.issues import agent_writes, records, status
from jkz.issues.inspection import Inspection
from jkz.issues.status import Entry
from jkz.issues.wording import explained
from jkz.jobs import job_folders, leases, work
from jkz.jobs.work import Takeover
from jkz.pipeline import moves, roles, steering
from jkz.pipeline.contributions import Contribution
from jkz.pipeline.issue import PERSON, Issue
from jkz.runner import preparation
from jkz.runner.job_permissions import subject_of
from jkz.store import agent_jobs, reported_commits
from jkz.text.names import first_few
from runa import CommandError

STOP_SECONDS = 20  # for a runner to end the issue's jobs. After that they are ended from here.
POLL_SECONDS = 0.2
LOCK_SECONDS = 120


class Taken(Entry):
    """The issue, and the `folder` that has its work so far."""

    folder: str


class _Place(NamedTuple):
    """An issue's branch, and the file in which jkz notes the person's worktree of it."""

    branch: IssueBranch
    record: Path


def take(workspace: Workspace, issue: str, actor: Actor, say: Callable[[str], None]) -> Taken:
    """Taking an issue again gives the same folder, as it is."""
    key = records.key_of(issue)
    with _place_of(workspace, key, "take") as (branch, record):
        worktree = OwnWorktree.find(branch, record)
        if not worktree:
            branch.check_free()
        found = _mark_taken(workspace, key, actor)
        _stop_agents(branch.repository, key, say)
        notes = []
        if not worktree:
            branch.repository.fetch()
            start = starts.work_out(branch, found)
            worktree = OwnWorktree.create(branch, record, start, work.left_out_folder(branch.repository, key))
            notes = _about(start)
    inspection = Inspection(workspace)
    entry = inspection.run(lambda: status.for_a_person(inspection, key))
    folder = worktree.top / branch.repository.prefix
    entry["notice"] = " ".join([f"No agent works on it until you hand it back. It is on {branch.name}.", *notes])
    return Taken(**entry, folder=str(folder))


def hand_back(workspace: Workspace, issue: str, report: str, actor: Actor) -> Entry:
    """With no new work, the issue goes on from where it was."""
    key = records.key_of(issue)
    report = limits.required("report", report)
    with _place_of(workspace, key, "hand-back") as (branch, record):
        with workspace.store.read() as tx, explained(actor.surface):
            found = records.load(tx, key)
            steering.check_taken(found)
        if not (worktree := OwnWorktree.find(branch, record)):
            hint = f"Run `jkz take {key}` for a new one, which has all that was committed to {branch.name}."
            raise CommandError(f"The worktree of issue {key} is not here.", code="not_found", hint=hint)
        difference = worktree.difference()
        commit = _commit(worktree, difference.tree, found, report, actor)
        is_new = _is_new(branch.repository, commit, found)
        with worktree.handing_over(commit):
            entry = _record(workspace, key, report, commit if is_new else None, actor)
        notes = _clear_away(worktree, commit, difference.left_out)
        if is_new:
            notes += _push(branch, commit)
        else:
            notes.insert(0, "There is no new work, so the issue goes on from where it was.")
    if notes:
        entry["notice"] = " ".join(notes)
    return entry


@contextmanager
def _place_of(workspace: Workspace, key: str, command: str) -> Iterator[_Place]:
    """One command at a time has it."""
    with workspace.store.read() as tx:
        records.fetch(tx, key)
        repository = Repository(workspace, policy.read_trusted(tx).policy)
    try:
        branches.check_key(key)
        repository.resolve(repository.base.head)
        record = repository.private_folder("taken") / f"{work.left_out_folder(repository, key).name}.json"
        with FileLock(record.with_suffix(".lock"), timeout=LOCK_SECONDS):
            yield _Place(IssueBranch(repository, key), record)
    except Timeout:
        raise CommandError(f"Another command is taking issue {key}, or handing it back.", code="contested") from None
    except (GitError, OSError) as error:
        raise CommandError(str(error), code="conflict", hint=f"Nothing is lost. Run `jkz {command}` again.") from None


def _mark_taken(workspace: Workspace, key: str, actor: Actor) -> Issue:
    inspection = Inspection(workspace)

    def write() -> Issue:
        _, issue = inspection.load(key)
        with explained(actor.surface):
            if issue.taken_by != actor.caller:
                steering.check_not_taken(issue)
                event = steering.take(issue, actor.caller)
                records.save(workspace, inspection.tx, issue, [event], actor, inspection.now)
        return issue

    return inspection.run(write, write=True)


def _stop_agents(repository: Repository, key: str, say: Callable[[str], None]) -> None:
    """A runner that lives sees that the issue is taken, ends its jobs and keeps their work."""
    deadline = time.monotonic() + STOP_SECONDS
    while time.monotonic() < deadline:
        preparation.gather_work(repository, say)
        job_folders.clear_abandoned(repository)
        with repository.workspace.store.read() as tx:
            has_job = any(map(leases.is_leased, agent_jobs.unfinished(tx, key)))
        if not (has_job and any(job_folders.recorded(repository))):
            break
        time.sleep(POLL_SECONDS)
    preparation.gather_work(repository, say, Takeover(key))


def _about(start: starts.Start) -> list[str]:
    notes = []
    if start.unfinished:
        notes.append("What its agent had not reported is staged: `git diff --cached` shows it.")
    if start.conflicts:
        notes.append(f"A merge is under way, with conflicts in {first_few(sorted(start.conflicts))}.")
    return notes


def _commit(worktree: OwnWorktree, tree: str, issue: Issue, report: str, actor: Actor) -> str:
    """The person's own commits stay. What they have not committed becomes one more."""
    repository = worktree.repository
    parents = worktree.parents()
    if marked := starts.unresolved(repository, tree, worktree.start, issue):
        raise GitError(f"Conflict markers remain in {first_few(marked)}. Resolve them.")
    if len(parents) == 1 and tree == repository.tree(parents[0]):
        return parents[0]
    message = merges.message(subject_of(report), issue.key, [(PERSON, actor.caller)])
    return merges.commit_tree(repository, tree, parents, message)


def _is_new(repository: Repository, commit: str, issue: Issue) -> bool:
    if issue.change:
        return commit != issue.change["commit"]
    return not repository.contains(repository.base.head, commit)


def _record(workspace: Workspace, key: str, report: str, commit: str | None, actor: Actor) -> Entry:
    inspection = Inspection(workspace)

    def write() -> Entry:
        _, issue = inspection.load(key)
        with explained(actor.surface):
            if commit:
                happened = moves.hand_in(issue, inspection.rules, inspection.now)
            else:
                happened = [steering.give_back(issue)._replace(note=report[: limits.NOTE])]
        records.save(workspace, inspection.tx, issue, happened, actor, inspection.now)
        if commit:
            given = Contribution(roles.CREATOR_OF[issue.phase], report=report, commit=commit, model=PERSON)
            agent_writes.hand_in(inspection, key, given, actor._replace(session=f"{actor.caller} (by hand)"))
        return status.for_a_person(inspection, key)

    return inspection.run(write, write=True)


def _clear_away(worktree: OwnWorktree, commit: str, left_out: list[str]) -> list[str]:
    """The person has had what the agents left, so no later agent starts with it."""
    branch = worktree.branch
    branch.keep_unfinished(None, branch.unfinished())
    files.remove(work.left_out_folder(branch.repository, branch.key))
    if left_out:
        why = f"the commit leaves out {first_few(left_out)}"
    elif worktree.has_submodules():
        why = "it has submodules"
    elif Path.cwd().is_relative_to(worktree.top):
        why = "you are in it"
    else:
        worktree.remove()
        return []
    worktree.leave_at(commit)
    return [f"jkz no longer uses {worktree.top}. It stays, since {why}: `git worktree remove` removes it."]


def _push(branch: IssueBranch, commit: str) -> list[str]:
    with branch.repository.workspace.store.read() as tx:
        reported = reported_commits.of_issue(tx, branch.key)
    try:
        branch.push(commit, reported)
    except GitError as error:
        return [f"{branch.name} could not be pushed, so push it yourself. {error}"]
    return []
