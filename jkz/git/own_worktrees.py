"""The worktree in which a person works on an issue by hand: making it, reading its work, and giving it up."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from jkz.config import git, layouts
from jkz.config.git import GitError
from jkz.git import copies, files, snapshots
from jkz.git.branches import IssueBranch
from jkz.git.snapshots import Difference
from jkz.git.starts import Start
from jkz.git.work_trees import SECONDS, WorkTree

REBASE_FOLDERS = ("rebase-merge", "rebase-apply")


@dataclass
class _State:
    """It is written before each step, so a command that was killed can be run again.

    Attributes:
        start: The commit that the files came from.
        copied: The files that `copy` brought.
        ready_at: When the person got the folder, in nanoseconds. Until then it holds nothing of theirs.
        pending: The commit that a hand-back has put on the branch.
    """

    top: str
    start: str
    copied: list[str]
    ready_at: int | None = None
    pending: str | None = None


class OwnWorktree:
    """`record` is jkz's file about it. The methods raise GitError or OSError."""

    def __init__(self, branch: IssueBranch, record: Path, state: _State) -> None:
        self.branch = branch
        self.repository = branch.repository
        self.top = Path(state.top)
        self._record = record
        self._state = state

    @classmethod
    def find(cls, branch: IssueBranch, record: Path) -> "OwnWorktree | None":
        """The issue's worktree. One that was left half made, or was deleted by hand, is cleared away."""
        if not record.exists():
            return None
        found = cls(branch, record, _State(**json.loads(record.read_bytes())))
        if found._state.ready_at and found.top.exists():
            return found
        found.remove()
        return None

    @classmethod
    def create(cls, branch: IssueBranch, record: Path, start: Start, left_out: Path) -> "OwnWorktree":
        """What nobody has reported shows there as staged changes, and a merge as one that is under way."""
        repository = branch.repository
        top = _free_place(branch, fallback=record.parent)
        made = cls(branch, record, _State(str(top), start.commit, []))
        made._write_state()
        head, *merging = start.parents
        repository.git("worktree", "add", "--quiet", "--force", "--detach", "--no-checkout", str(top), head)
        git_folder = layouts.git_folder(top)
        WorkTree(repository.common, top, git_folder / "index").git("read-tree", "--reset", "-u", start.commit)
        if merging:
            (git_folder / "MERGE_HEAD").write_text("".join(f"{commit}\n" for commit in merging), encoding="ascii")
        if (keys := repository.common / "git-crypt").is_dir():  # It looks for them in each worktree's own git folder.
            (git_folder / "git-crypt").symlink_to(keys)
        copies.copy_into(repository, top)
        made._state.copied = [name for _, name in copies.sources(repository)]
        if left_out.is_dir():
            for name, _ in files.walk(left_out):
                files.copy(left_out, name, top)
        branch.move(head, branch.head())
        git.run(top, "symbolic-ref", "HEAD", branch.ref)
        made._state.ready_at = time.time_ns()
        made._write_state()
        return made

    @property
    def start(self) -> str:
        return self._state.start

    def parents(self) -> list[str]:
        """The parents of the commit that the work becomes."""
        git_folder = layouts.git_folder(self.top)
        if any((git_folder / name).exists() for name in REBASE_FOLDERS):
            raise GitError(f"A rebase is under way in {self.top}. Finish it, or abort it.")
        head = git.run(self.top, "rev-parse", "HEAD").strip()
        on_branch = self.branch.head()
        if on_branch not in (None, self._state.pending) and not self.repository.contains(head, str(on_branch)):
            raise GitError(f"{self.top} lacks commits that {self.branch.name} has. Switch to that branch, or merge it.")
        merging = []
        with suppress(FileNotFoundError):
            merging = (git_folder / "MERGE_HEAD").read_text(encoding="ascii").split()
        return [head, *merging]

    def difference(self) -> Difference:
        """The files as they are, whether or not the person has staged or committed them."""
        if git.run(self.top, "ls-files", "--unmerged"):
            raise GitError(f"{self.top} has conflicts that are not resolved. Resolve them, and `git add` the files.")
        staged = git.run(self.top, "write-tree").strip()
        tracked = git.files_of(self.top, staged)
        present = dict(files.walk(self.top))
        changed = set(git.stream(self.top, "diff", "--name-only", "--no-renames", "--ignore-submodules", "-z", "--"))
        ready_at = self._state.ready_at or 0
        as_copied = {name for name in self._state.copied if name in present and present[name].st_ctime_ns <= ready_at}
        written = (present.keys() - tracked - as_copied) | (present.keys() & changed)
        deleted = changed - present.keys()
        return snapshots.apply(
            self.repository, staged, self.top, written, deleted, present=present, made=self._state.copied
        )

    @contextmanager
    def handing_over(self, commit: str) -> Iterator[None]:
        """Free the branch for the agents, and put the commit on it. If the block raises, both are undone."""
        head = git.run(self.top, "rev-parse", "HEAD").strip()
        git.run(self.top, "update-ref", "--no-deref", "HEAD", head)
        self._state.pending = commit
        self._write_state()
        try:
            self.branch.check_free()
            self.branch.move(commit, self.branch.head())
            yield
        except BaseException:
            if self.branch.head() == commit:  # A commit that was refused may hold a key.
                self.branch.move(head, commit)
                git.run(self.top, "symbolic-ref", "HEAD", self.branch.ref)
            raise

    def has_submodules(self) -> bool:
        return (layouts.git_folder(self.top) / "modules").is_dir()

    def leave_at(self, commit: str) -> None:
        """Let the person keep the folder. No file in it changes."""
        git.run(self.top, "reset", "--quiet", "--mixed", commit, "--", timeout=SECONDS)
        self._record.unlink()

    def remove(self) -> None:
        self._state.ready_at = None
        self._write_state()
        files.remove(self.top)
        with suppress(GitError):  # git may not know of it yet.
            self.repository.git("worktree", "remove", "--force", "--force", str(self.top))
        self._record.unlink()

    def _write_state(self) -> None:
        files.write(self._record.parent, self._record.name, json.dumps(asdict(self._state)).encode())


def _free_place(branch: IssueBranch, fallback: Path) -> Path:
    """Beside the checkout, so that no tool which walks the project finds a second copy of it."""
    top = branch.repository.top
    parent = top.parent if os.access(top.parent, os.W_OK) else fallback
    name = f"{top.name}-{branch.name.replace('/', '-')}"
    numbered = (parent / f"{name}.{number}" for number in count(2))
    place = parent / name
    while os.path.lexists(place):
        place = next(numbered)
    return place
