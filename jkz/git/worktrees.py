"""An issue's own worktree and branch: making them, committing an agent's work, pushing it, and clearing up.

Worktrees stand beside the repository, where no tool that searches upward can fall back to the person's checkout.
"""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from jkz.config import git, layouts
from jkz.config.git import GitError
from jkz.git import staging, submodules, unfit_work
from jkz.git.checkouts import CHECKOUT_SECONDS
from jkz.git.own_files import OwnFiles
from jkz.git.repository import FETCH_SECONDS, Branch, Repository
from jkz.pipeline.issue import Change
from jkz.text.references import defuse

_TO_FOLDER, _TO_KEY = str.maketrans("/#", "+="), str.maketrans("+=", "/#")
_NO_BRANCH_NAME = re.compile(r":|\.\.|//|/\.|[./]$")
SUBJECT_CHARACTERS = 100
UNFINISHED = "Keep an earlier agent's unfinished work"


class Diverged(GitError):
    """The remote's copy of the branch has commits that jkz did not put there."""


def home(repository: Repository) -> Path:
    """The folder of the project's worktrees. It is in `.jkz` only if nothing can be made beside the repository."""
    top = repository.top
    if top.parent == top or not os.access(top.parent, os.W_OK):
        return repository.workspace.project.state / "worktrees"
    return top.with_name(f"{top.name}.worktrees") / f"jkz-{repository.prefix.replace('/', '-')}".rstrip("-")


def keys(repository: Repository) -> list[str]:
    """The issues that have a worktree here."""
    return sorted(path.parent.name.translate(_TO_KEY) for path in home(repository).glob("*/.git"))


def check_key(key: str) -> None:
    if _NO_BRANCH_NAME.search(key):
        raise GitError(f"The key {key} cannot name a git branch. Cancel the issue, and add it under a plainer key.")


class Worktree:
    """One issue's worktree, whether or not it exists yet. Its methods raise GitError with a sentence for a person.

    Attributes:
        top: The worktree's folder.
        folder: The project's folder in it, which differs from `top` in a monorepo.
    """

    def __init__(self, repository: Repository, key: str) -> None:
        self.repository, self.key, self.branch = repository, key, repository.own_branch(key)
        self.top = home(repository) / key.translate(_TO_FOLDER)
        self.folder, self._ref = self.top / repository.prefix, f"refs/heads/{self.branch}"

    def git(self, *arguments: str, stdin: str = "") -> str:
        return git.run(self.top, *arguments, stdin=stdin, timeout=CHECKOUT_SECONDS)

    @property
    def git_folder(self) -> Path:
        """git's own folder for this worktree. If `.git` leads elsewhere, git must not be run here."""
        layout = layouts.at(self.top)
        if not layout or layout.own.parent != self.repository.common / "worktrees" or not layout.own.is_dir():
            raise GitError(
                f"{self.top} is no longer a worktree of this repository. Move it away, and jkz makes a new one."
            )
        return layout.own

    @property
    def own_files(self) -> OwnFiles:
        return OwnFiles(self.top, self.git_folder)

    @property
    def prepared(self) -> Path:
        """The record of the `copy` and `setup` that it has had. Without it, they run again."""
        return self.git_folder / "jkz-prepared"

    @property
    def head(self) -> str:
        return self.git("rev-parse", "HEAD").strip()

    def ensure(self, start: str | None = None) -> None:
        """Make it if it is missing, and put it on its branch. A new branch begins at `start`, or else at the base."""
        check_key(self.key)
        if not (self.top.is_dir() and any(self.top.iterdir())):
            self._add(start or self.repository.base.head)
        if not (self.git_folder / "index").exists():  # It is new, or jkz was killed while it was making it.
            self.git("reset", "--quiet", "--hard")
        self.own_files.take_back_lent()
        self.own_files.end_writing()
        if not self._return_to_branch():
            if not self.git("for-each-ref", "--count=1", "--contains=HEAD", "refs/heads"):
                raise GitError(f"{self.top} has commits on no branch. Keep them on one, and switch to {self.branch}.")
            self.git("switch", "--quiet", self.branch)

    def catch_up(self, change: Change | None) -> None:
        """Make it ready for the next agent, with all that was reported or pushed from elsewhere. No agent is in it."""
        repository, remote = self.repository, self.repository.policy.remote
        names = [f"refs/remotes/{remote}/{self.branch}"] if remote else []
        if change:
            names += (
                [change["commit"]] if change["ref"] in (None, self._ref) else [change["ref"] or "", change["commit"]]
            )
        found = [commit for commit in repository.commits(*names) if commit] if names else []
        self._follow_renamed_project()
        if (self.top / ".git").exists():
            (self.git_folder / "index.lock").unlink(missing_ok=True)  # of a git that was killed with its agent
        self.ensure(found[0] if found else None)
        # A commit that the branch once had was dropped on purpose, as by a rebase.
        had = self.git("rev-list", "--walk-reflogs", self._ref, "--").split() if found else []
        for commit in found:
            if commit not in had and not repository.holds(self._ref, commit) and not self.is_merging:
                self.commit(UNFINISHED)
                self.take_in(commit)

    def take_in(self, commit: str) -> None:
        """Merge a commit that the branch lacks. Conflicts stay marked in the files, and `commit` ends the merge."""
        if not self.repository.holds(self._ref, commit) and not self.is_merging:
            self.prepared.unlink(missing_ok=True)  # The commit may have other dependencies.
            if staging.make_way(self.repository, self.own_files, commit):
                self.commit(UNFINISHED)
            try:
                with self.own_files.writing():  # git leaves a submodule's checkout as it was, and that is no work.
                    self.git(*git.identity(self.top), "merge", "--quiet", "--ff", "--no-edit", "--no-gpg-sign", commit)
            except GitError:
                if not self.is_merging:
                    raise

    @property
    def is_merging(self) -> bool:
        return (self.git_folder / "MERGE_HEAD").exists()

    def commit(self, report: str) -> str:
        """Commit whatever is uncommitted, with the report's first line as the subject. Returns the head."""
        if not self._return_to_branch():
            raise GitError(f"The worktree has left the issue's branch. Run `git switch {self.branch}` in it.")
        staging.stage(self.repository, self.own_files, is_merging=self.is_merging)
        if self.is_merging or self.git("diff-index", "--cached", "--name-only", "HEAD", "--"):
            first = next((words for line in report.splitlines() if (words := line.lstrip("# ").split())), ["Work"])
            subject = "".join(filter(str.isprintable, " ".join(first)))[:SUBJECT_CHARACTERS]
            subject = defuse(subject) if self.repository.policy.forge else subject
            options = ("--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-")
            self.git(*git.identity(self.top), "commit", *options, stdin=f"{subject}\n\nIssue: {self.key}\n")
        return self.head

    def uncommitted(self) -> set[str]:
        """The files with someone's work in them that no commit has."""
        loose = git.listed(self.top, "--others", "--exclude-standard") | submodules.unsaved(self.top)
        loose |= set(git.status(self.top, untracked=False)[2])
        return loose - self.own_files.untouched(loose)

    def remove(self) -> str | None:
        """Remove it, unless work would be lost. Returns why it was kept. The branch stays."""
        if not self.top.exists():
            return None
        try:
            self.own_files.take_back_lent()
            if work := self.uncommitted():
                return f"it has changes that are not committed, in {unfit_work.some(work)}"
            if stashed := submodules.with_a_stash(self.top):
                return f"its submodule {unfit_work.some(stashed)} has a stash"
            if not self.git("for-each-ref", "--count=1", "--contains=HEAD", "refs/heads", "refs/remotes"):
                return "its commits are on no branch"
            with self._turn():
                git.run(self.repository.top, "worktree", "remove", "--force", str(self.top), timeout=CHECKOUT_SECONDS)
        except GitError as error:
            return str(error)
        for folder in self.top.parents[:2]:
            with suppress(OSError), self._turn():
                folder.rmdir()
        return None

    def push(self, commit: str, reported: Collection[str]) -> None:
        """Put the commit on the remote's copy of the branch. It overwrites only a commit that is in `reported`."""
        repository, remote = self.repository, self.repository.policy.remote
        if not remote:
            return
        repository.fetch()
        there = repository.commits(f"refs/remotes/{remote}/{self.branch}")[0]
        if there and repository.holds(there, commit):
            return
        if there and there not in reported and not repository.holds(commit, there):
            raise Diverged(f"{remote}/{self.branch} has commits that the reported one lacks.")
        options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
        lease = f"--force-with-lease={self._ref}:{there or ''}"
        git.run(repository.top, "push", *options, lease, "--", remote, f"{commit}:{self._ref}", timeout=FETCH_SECONDS)

    def _known(self) -> Branch | None:
        return next((branch for branch in self.repository.branches() if branch.ref == self._ref), None)

    def _follow_renamed_project(self) -> None:
        """Then git's links to the worktree are broken, and it may still lie beside the old name."""
        found = self.top
        if not found.exists() and (known := self._known()):
            found = Path(known.worktree)
        if not (found.match(f"*.worktrees/*/{self.top.name}") and (found / ".git").is_file()):
            return
        linked = layouts.git_folder(found)
        own = self.repository.common / "worktrees" / linked.name
        if own.is_dir() and (found != self.top if linked == own else not linked.exists()):
            with self._turn():
                self.top.parent.mkdir(parents=True, exist_ok=True)
                found.rename(self.top)
                self.repository.git("worktree", "repair", str(self.top))
            self.prepared.unlink(missing_ok=True)

    def _add(self, start: str) -> None:
        with self._turn():
            known = self._known()
            if known and known.worktree and Path(known.worktree) != self.top and Path(known.worktree).is_dir():
                raise GitError(f"{self.branch} is checked out in {known.worktree}. Switch that to another branch.")
            source = (self.branch,) if known else ("--no-track", "-b", self.branch, start)
            # --force, because git still lists a worktree that was deleted by hand.
            self.repository.git("worktree", "add", "--quiet", "--force", "--no-checkout", str(self.top), *source)

    def _turn(self) -> FileLock:
        """git fails when it lists the worktrees while another is half made."""
        return FileLock(self.repository.common / "jkz-worktrees.lock", timeout=CHECKOUT_SECONDS)

    def _return_to_branch(self) -> bool:
        """An agent that went on from the issue's branch under another name has its work brought back."""
        _ = self.git_folder
        if self.git("branch", "--show-current").strip() == self.branch:
            return True
        own, head = self.repository.commits(self._ref, "HEAD", folder=self.top)
        if not head or (own and not self.repository.holds(head, own)):
            return False
        self.git("update-ref", self._ref, head)
        self.git("symbolic-ref", "HEAD", self._ref)
        return True
