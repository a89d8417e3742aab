"""A builder's or a doctor's work in its folder: committing it at a report, and keeping it whatever ends the job.

All that is needed to read the work is on disk, in the job's record, so any process can rescue it.
"""

import json
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from jkz.config.git import GitError
from jkz.git import files, merges, snapshots
from jkz.git.branches import IssueBranch
from jkz.git.repository import Repository
from jkz.git.snapshots import Difference, Snapshot
from jkz.git.starts import Start
from jkz.jobs import job_folders, supervisor
from jkz.jobs.clones import Clone
from jkz.jobs.job_folders import JobFolder

UNFINISHED = "Keep an agent's unfinished work\n"
MOST_KEPT_BYTES = 100 << 20  # of the files that a commit leaves out

Reported = Callable[[str], Collection[str]]  # gives the commits that the store has for an issue


@dataclass
class _State:
    """`head` and `unfinished` are where the job believes the two refs to be.

    Attributes:
        start: The commit that the folder was made from.
        parents: The parents of the job's next commit.
        pending: A commit that is on the branch, and whose report the store may not have taken.
        job: The job's number.
        withheld: The files that jkz put there for the agent's program. No edit of one gets into a commit or a job.
    """

    issue: str
    top: str
    start: str
    parents: list[str]
    head: str | None
    unfinished: str | None
    job: int = 0
    pending: str | None = None
    withheld: list[str] = field(default_factory=list)


class Work:
    """Its methods raise GitError or OSError."""

    def __init__(self, repository: Repository, folder: JobFolder, state: _State) -> None:
        self.repository = repository
        self.branch = IssueBranch(repository, state.issue)
        self._folder = folder
        self._state = state
        self._top = Path(state.top)

    @classmethod
    def begin(cls, branch: IssueBranch, clone: Clone, start: Start, job: int, withheld: list[str]) -> "Work":
        """Call it when the folder is ready, just before the agent starts."""
        state = _State(branch.key, str(clone.top), start.commit, start.parents, branch.head(), start.unfinished, job)
        state.withheld = withheld
        work = cls(branch.repository, clone.job_folder, state)
        if start.commit not in start.parents:  # A ref keeps it from `git gc`.
            branch.keep_unfinished(start.commit, state.unfinished)
            state.unfinished = start.commit
        before = snapshots.take(branch.repository, start.commit, clone.top, clone.checked_out_at)
        (clone.job_folder.record / "before.json").write_text(json.dumps(before), encoding="ascii")
        if (kept := left_out_folder(branch.repository, branch.key)).is_dir():
            for name, _ in files.walk(kept):
                if name not in withheld:
                    files.copy(kept, name, clone.top)
        work._write_state()
        return work

    @property
    def start(self) -> str:
        return self._state.start

    def difference(self) -> Difference:
        before = Snapshot(*json.loads((self._folder.record / "before.json").read_bytes()))
        return snapshots.difference(self.repository, self._state.start, self._top, before, set(self._state.withheld))

    @contextmanager
    def committing(self, found: Difference, message: str) -> Iterator[str]:
        """Put the work on the branch as one commit. If the block raises, the branch is put back."""
        state = self._state
        if not self._folder.has_work or self.branch.head() != state.head:
            raise GitError(f"{self.branch.name} has moved since this job began. Stop: the next agent has your work.")
        self.branch.check_free()
        state.pending = commit = self._commit(found.tree, message)
        self._write_state()
        self.branch.move(commit, state.head)
        try:
            yield commit
        except BaseException:
            self._settle_pending(is_reported=False)
            raise
        self._settle_pending(is_reported=True)

    def keep(self) -> None:
        """Keep what has not been reported, for the next agent. After that the folder can be removed."""
        state = self._state
        if self._folder.has_work and (self._top.parent.parent / "checked-out").exists() and self._top.is_dir():
            try:
                found = self.difference()
            except PermissionError:  # The agent has closed a file of its own.
                files.open_up(self._top)
                found = self.difference()
            if self.branch.unfinished() == state.unfinished:  # If not, another process has kept it already.
                self._keep_left_out(found.left_out)
                self._keep_tree(found.tree)
        (self._folder.record / "work.json").unlink(missing_ok=True)

    def _keep_tree(self, tree: str) -> None:
        state = self._state
        if state.unfinished == state.start and tree == self.repository.tree(state.start):
            return  # Nothing is new, and a later job may rely on the ref as it is.
        commit = self._commit(tree, UNFINISHED)
        unfinished = None if commit in state.parents else commit
        self.branch.keep_unfinished(unfinished, state.unfinished)

    def _commit(self, tree: str, message: str) -> str:
        """With nothing new, that is the parent itself."""
        first, *others = self._state.parents
        if not others and tree == self.repository.tree(first):
            return first
        return merges.commit_tree(self.repository, tree, self._state.parents, message)

    def _settle_pending(self, *, is_reported: bool) -> None:
        """A refused report leaves no commit on the branch, since it may hold a key."""
        state = self._state
        if is_reported and state.pending:
            self.branch.keep_unfinished(None, self.branch.unfinished())
            state.head = state.pending
            state.parents = [state.pending]
            state.unfinished = None
        elif self.branch.head() == state.pending:
            self.branch.move(state.head, state.pending)
        state.pending = None
        if self._folder.has_work:
            self._write_state()

    def _keep_left_out(self, names: list[str]) -> None:
        kept = left_out_folder(self.repository, self._state.issue)
        draft = self._folder.record / "left-out"
        files.remove(draft)
        draft.mkdir()
        room = MOST_KEPT_BYTES
        for name in names:
            with suppress(FileNotFoundError):  # The work was to delete it.
                if (size := (self._top / name).lstat().st_size) <= room:
                    files.copy(self._top, name, draft)
                    room -= size
        files.remove(kept)
        if any(draft.iterdir()):
            draft.rename(kept)

    def _write_state(self) -> None:
        draft = self._folder.record / "work.new"
        draft.write_text(json.dumps(asdict(self._state)), encoding="ascii")
        draft.replace(self._folder.record / "work.json")


def left_out_folder(repository: Repository, key: str) -> Path:
    """Where the work is kept that no commit holds. The issue's next builder or doctor starts with it."""
    return repository.private_folder("left-out") / quote(key, safe="").replace(".", "%2E")


class Takeover(NamedTuple):
    """The caller's right to an issue: as this `job`, or with none, as a person."""

    issue: str
    job: int | None = None

    def ends(self, state: _State) -> bool:
        """Only earlier jobs end. A runner that wakes from a suspension may have been taken over itself."""
        return state.issue == self.issue and (self.job is None or state.job < self.job)


def rescue(repository: Repository, reported: Reported, takeover: Takeover | None = None) -> None:
    """Keep the work of the jobs whose runner has died, and remove their folders.

    A `takeover` also ends the earlier jobs of its issue whose runner lives.
    """
    for folder in job_folders.recorded(repository):
        try:
            state = _State(**json.loads((folder.record / "work.json").read_bytes()))
        except FileNotFoundError:
            continue
        is_abandoned = folder.claim()
        is_taken_over = takeover and takeover.ends(state)
        try:
            if is_abandoned or is_taken_over:
                _rescue(Work(repository, folder, state), reported(state.issue), is_abandoned)
        except (GitError, OSError) as error:
            if is_taken_over and folder.has_work:
                raise GitError(f"An earlier agent's work in {state.top} could not be read: {error}") from None
        finally:
            if is_abandoned:
                folder.close()


def _rescue(work: Work, reported: Collection[str], is_abandoned: bool) -> None:
    if not is_abandoned:
        work._folder.marker.unlink(missing_ok=True)
        time.sleep(2 * supervisor.MARKER_SECONDS)  # Its agent has ended by then.
    if pending := work._state.pending:
        work._settle_pending(is_reported=pending in reported)
    work.keep()
