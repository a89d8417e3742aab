"""The project's repository: its commits, its branches and its base."""

import re
import time
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jkz.config import git, layouts
from jkz.config.git import GitError
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.git import scratch

USUAL_BASES = ("main", "master", "trunk", "develop")
FETCH_SECONDS = 60
FETCH_BACKOFF_SECONDS = 20  # for which this process leaves a remote alone after a time-out
HASH = re.compile(r"[0-9a-fA-F]{4,64}")
_REVISION = re.compile(r"[\w@][\w./@~^{}#+-]*")
_timed_out_at: dict[tuple[Path, str], float] = {}


class Branch(NamedTuple):
    """A local or remote-tracking branch, with the worktree that has it checked out."""

    ref: str
    head: str
    worktree: str
    name: str  # without the remote's


class Base(NamedTuple):
    """The branch that changes are measured against. `label` is its name as git would show it."""

    name: str
    label: str
    head: str


class Repository:
    """A view of the repository that caches its answers, so make a new one for each command.

    Every method raises GitError, with a sentence for the caller, when git cannot answer.
    """

    def __init__(self, workspace: Workspace, policy: Policy) -> None:
        self.workspace = workspace
        self.policy = policy
        self.root = workspace.project.root
        folders = workspace.project.folder.parts
        self.prefix = "".join(f"{name}/" for name in folders)  # the project's folder in a monorepo
        self.top = self.root.parents[len(folders) - 1] if folders else self.root
        self.fetch_error: str | None = None
        self._fetched = False

    @cached_property
    def exists(self) -> bool:
        return layouts.at(self.top) is not None

    @cached_property
    def common(self) -> Path:
        """git's folder for the whole repository."""
        if not (layout := layouts.at(self.top)):
            raise GitError("The project is not a git repository.")
        return layout.common

    def private_folder(self, name: str) -> Path:
        """A folder in `.git/jkz`, which only its owner can enter."""
        location = self.workspace.store.location
        location.make_folder()
        (location.folder / name).mkdir(parents=True, exist_ok=True)
        return location.folder / name

    def scratch_folder(self) -> AbstractContextManager[Path]:
        return scratch.folder(self.private_folder("scratch"))

    def git(self, *arguments: str, stdin: str = "") -> str:
        if not self.exists:
            raise GitError("The project is not a git repository.")
        return git.run(self.top, *arguments, stdin=stdin)

    def fetch(self, seconds: int = FETCH_SECONDS) -> None:
        """Fetch from `remote`, at most once. A failure sets `fetch_error`, and leaves the refs as they are."""
        if (remote := self.policy.remote) and self.exists and not self._fetched:
            self._fetched = True
            start = time.monotonic()
            last_timeout = _timed_out_at.get((self.top, remote))
            if last_timeout and start - last_timeout < FETCH_BACKOFF_SECONDS:
                self.fetch_error = f"Fetching from {remote} has just timed out."
                return
            options = ["--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--no-write-fetch-head"]
            branches = f"+refs/heads/*:refs/remotes/{remote}/*"
            try:
                git.run(self.top, "fetch", *options, "--prune", "--", remote, branches, timeout=seconds)
            except GitError as error:
                self.fetch_error = f"Fetching from {remote} failed: {error}"
                if time.monotonic() - start >= seconds:
                    _timed_out_at[self.top, remote] = time.monotonic()

    def commits(self, *names: str, folder: Path | None = None) -> list[str | None]:
        """The full hash of each name, or None. The names go through stdin, so none can act as an option."""
        lines = "".join(f"{name}^{{commit}}\n" for name in names)
        query = ("cat-file", "--batch-check=%(objectname)")
        if folder and self.exists:
            found = git.run(folder, *query, stdin=lines)
        else:
            found = self.git(*query, stdin=lines)
        return [line if HASH.fullmatch(line) else None for line in found.split("\n")[:-1]]

    def resolve(self, name: str, folder: Path | None = None) -> str:
        """The commit that a caller named. `folder` is the caller's checkout, for names such as HEAD."""
        if not _REVISION.fullmatch(name):
            raise GitError(f"{name!r} is not a commit's hash or a branch's name.")
        if found := self.commits(name, folder=folder)[0]:
            return found
        if HASH.fullmatch(name) and len(self.git("rev-parse", f"--disambiguate={name}").split()) > 1:
            raise GitError(f"The hash {name} is ambiguous: give more of it.")
        if self.policy.remote and not self._fetched:
            self.fetch()
            return self.resolve(name, folder)
        raise GitError(f"The repository has no commit {name}. {self.fetch_error or self._shallow_note()}".strip())

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}").strip()

    def branches(self, containing: str | None = None) -> list[Branch]:
        places = ["refs/heads"]
        if self.policy.remote:
            places.append(f"refs/remotes/{self.policy.remote}")
        only = [f"--contains={containing}"] if containing else []
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)%00", *only, *places)
        branches = []
        for line in listed.split("\0\n")[:-1]:
            ref, head, worktree = line.split(" ", 2)
            name = next(ref.removeprefix(f"{place}/") for place in places if ref.startswith(place))
            if name != "HEAD":
                branches.append(Branch(ref, head, worktree, name))
        return branches

    def detached_heads(self) -> list[str]:
        return re.findall(r"^HEAD (\w+)\ndetached$", self.git("worktree", "list", "--porcelain"), re.MULTILINE)

    def own_branch(self, issue: str) -> str:
        """The name that jkz keeps for an issue's branch."""
        folder = f"{self.workspace.name}/" if self.prefix else ""
        return "jkz/" + re.sub(r"[^\w./#-]", "-", folder + issue)

    def default_branch(self) -> str:
        """The remote's default branch, or else one with a usual name, or else the one that is checked out."""
        remote = f"refs/remotes/{self.policy.remote or 'origin'}/"
        places = [f"{folder}{name}" for name in USUAL_BASES for folder in ("refs/heads/", remote)]
        listed = self.git("for-each-ref", "--format=%(refname) %(symref)", f"{remote}HEAD", *places)
        targets = dict(line.split(" ") for line in listed.splitlines())
        if default := targets.get(f"{remote}HEAD"):
            return default.removeprefix(remote)
        if usual := next((place for place in places if place in targets), None):
            return usual.rpartition("/")[2]
        if current := self.git("branch", "--show-current").strip():
            return current
        raise GitError("jkz cannot tell which branch is the base: set `base` in jkz.toml, and run `jkz trust`.")

    @cached_property
    def base(self) -> Base:
        """The local branch, unless the policy asks for the remote's, or the local one only lags behind that."""
        given = self.policy.base or self.default_branch()
        remote = self.policy.remote
        name = given.removeprefix(f"{remote or 'origin'}/")
        tracking = f"{remote or 'origin'}/{name}"
        local, fetched = self.commits(f"refs/heads/{name}", f"refs/remotes/{tracking}")
        wanted = tracking if remote else given
        if local and wanted == name:
            local_is_behind = fetched and fetched != local and self.contains(fetched, local)
            if not local_is_behind:
                return Base(name, name, local)
        if fetched:
            return Base(name, tracking, fetched)
        if remote and not self._fetched:
            self.fetch()
            return self.base
        raise GitError(f"The base branch {wanted} has no commit here. {self.fetch_error or ''}".strip())

    def merge_base(self, commit: str) -> str:
        base = self.base
        try:
            return self.git("merge-base", base.head, commit).strip()
        except git.GitKilled:
            raise
        except GitError:
            message = f"Commit {commit[:12]} shares no history with {base.label}. {self._shallow_note()}"
            raise GitError(message.strip()) from None

    def contains(self, head: str, commit: str) -> bool:
        """Whether `commit` is `head` or one of its ancestors."""
        return not self.git("rev-list", "--max-count=1", commit, f"^{head}", "--")

    def _shallow_note(self) -> str:
        shallow = self.git("rev-parse", "--is-shallow-repository").strip() == "true"
        if shallow:
            return "This is a shallow clone: run `git fetch --unshallow` in it."
        return ""
