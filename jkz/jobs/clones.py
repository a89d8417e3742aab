"""A job's clone: fresh, prepared by the policy's `copy` and `setup`, and with a sandbox around all that runs in it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from jkz.config.git import GitError
from jkz.git import cloning, copies, files
from jkz.git.repository import Repository
from jkz.jobs import homes, job_folders, prepared_copies, processes, sandbox
from jkz.jobs.job_folders import JobFolder
from jkz.jobs.processes import Outcome
from jkz.jobs.sandbox import enter, variables

SETUP_SECONDS = 1800
MOST_READ_BYTES = 64 << 20
# Under bubblewrap every job sees its folders here, so that a copy of a virtual environment still works.
INSIDE = Path("/jkz")

CacheName = Literal["checks", "agents"]


class SetupFailed(OSError):
    """The policy's `setup` did not succeed."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"The policy's `setup` failed:\n{outcome.output}")
        self.outcome = outcome


class Overlay(NamedTuple):
    """Files to take from another commit, after `setup`. One that the commit lacks is removed."""

    commit: str
    paths: list[str]


class Command(NamedTuple):
    """What starts a program inside the sandbox."""

    argv: list[str]
    cwd: Path
    env: dict[str, str]


@contextmanager
def prepared(
    repository: Repository, commit: str, should_continue: Callable[[], bool], overlay: Overlay | None = None
) -> Iterator["Clone"]:
    """A check's clone. `should_continue` is asked several times a second, and False stops what runs in it.

    It raises SetupFailed, GitError or OSError, or `sandbox.Unsafe` if no sandbox holds.
    """
    with empty(repository, should_continue, "checks") as clone:
        clone.prepare(commit, overlay)
        yield clone


@contextmanager
def empty(repository: Repository, should_continue: Callable[[], bool], cache: CacheName) -> Iterator["Clone"]:
    """A clone that has no files until `prepare`."""
    sandbox.require_working(repository)
    job_folders.clear_abandoned(repository)
    job_folder = JobFolder.create(repository)
    try:
        yield Clone(repository, job_folder, should_continue, cache)
    finally:
        job_folder.close()


class Clone:
    """A job's clone, with paths as they are outside the sandbox.

    Its contents are untrusted: run git in it only through `run`, and never follow its links.

    Attributes:
        top: The clone.
        folder: The project's folder in it, which differs from `top` in a monorepo.
        home: The job's home.
        tmp: The job's TMPDIR.
        channel: The folder through which an agent reaches the runner.
        secrets: What the job has been given, and `run` masks.
    """

    def __init__(
        self, repository: Repository, job_folder: JobFolder, should_continue: Callable[[], bool], cache: CacheName
    ) -> None:
        self.repository = repository
        self.job_folder = job_folder
        self.kind = sandbox.require_working(repository)
        self._path = job_folder.path
        self.top = self._path / "clone" / repository.top.name
        self.folder = self.top / repository.prefix
        self.home = self._path / "home"
        self.tmp = self._path / "tmp"
        self.channel = self._path / "channel"
        self.secrets = variables.Secrets()
        self._should_continue = should_continue
        self._cache = cache
        self._own_packages = self._path / "packages"
        self._has_only_merged_code = False
        self._history = repository.private_folder("cache/history")
        self._inherited = variables.inherited(repository.policy.sandbox.env)
        self._port = processes.free_port()
        self.secrets.add_variables(self._inherited, chosen=repository.policy.sandbox.env)
        job_folder.marker.touch()

    @property
    def checked_out_at(self) -> int:
        """In nanoseconds. A file that was written later is `setup`'s."""
        return (self._path / "checked-out").stat().st_mtime_ns

    def prepare(self, commit: str, overlay: Overlay | None = None) -> None:
        """After SetupFailed the clone can still be used."""
        commit = self.repository.resolve(commit)  # which fetches it if it is missing
        self._has_only_merged_code = not overlay and self._is_on_base(commit)
        self._note_copied_secrets()
        if self.repository.policy.setup and self.kind.remaps_paths:
            self._start_from_prepared_copy(commit)
        else:
            self._check_out(commit)
            self._set_up(self._cache)
        if overlay:
            cloning.lay_over(self.repository, overlay.commit, overlay.paths, self.top)

    def _is_on_base(self, commit: str) -> bool:
        with suppress(GitError):
            head = self.repository.base.head
            return commit == head or self.repository.contains(head, commit)
        return False

    def _start_from_prepared_copy(self, commit: str) -> None:
        """Restore the kept result of `copy` and `setup`, or else run them and keep the result."""
        kept = prepared_copies.place(self.repository, commit, self._inherited)
        unused = [self._own_packages.name] if self._cache == "agents" else []
        if prepared_copies.restore(kept, self._path, without=unused):
            self.tmp.mkdir()
            self.channel.mkdir()
            return
        self._check_out(commit)
        self._set_up("checks")  # Checks start from this copy too, so nothing in it may come from the agents' cache.
        parts = [self.top.parent, self.home, self._path / "checked-out"]
        if self._own_packages.exists():  # A check may need what `setup` has downloaded.
            parts.append(self._own_packages)
        prepared_copies.keep(kept, parts)

    def inside(self, path: Path) -> Path:
        """One of the job's paths, as a confined program sees it."""
        if self.kind.remaps_paths:
            return INSIDE / path.relative_to(self._path)
        return path

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout: int,
        env: Mapping[str, str] = {},
        stdin: str = "",
        keep: int | None = None,
        tail: processes.Tail | None = None,
    ) -> Outcome:
        """Run a program in the project's folder. `keep` is how many bytes of the end of its output to return.

        With a `tail`, the caller masks the output.
        """
        return self._run(self.command(argv, env), argv[0], timeout, stdin, keep, tail)

    def command(self, argv: Sequence[str], env: Mapping[str, str] = {}, cache: CacheName | None = None) -> Command:
        """For a caller that starts the program itself. `env` adds to the job's variables."""
        cwd = self.inside(self.folder)
        tmp = str(self.inside(self.tmp))
        env = {
            **self._inherited,
            **homes.variables(self.inside(self.home)),
            "TMPDIR": tmp,
            "TEMP": tmp,
            "TMP": tmp,
            "PWD": str(cwd),
            "JKZ_PORT": str(self._port),
            **env,
        }
        packages = self._packages(cache or self._cache)
        own = [(path, self.inside(path)) for path in (self.top, self.home, self.tmp, self.channel)]
        own.append((packages, self._shared_as(packages, "packages")))
        named = [Path(word) for word in argv if os.path.isabs(word)]  # noqa: PTH117 (a word can be too long for a path)
        access = sandbox.access(self.repository, env, own, named)
        access = access._replace(read=(*access.read, self._history))
        return Command(self.kind.command(access, cwd, argv), self.folder, env)

    def read(self, path: Path) -> bytes:
        """A file that a program has written in one of the job's folders. It raises OSError for a link."""
        with files.opened(self._path, path.relative_to(self._path).as_posix()) as file:
            content = file.read(MOST_READ_BYTES + 1)
        if len(content) > MOST_READ_BYTES:
            raise OSError(f"{path.name} is larger than {MOST_READ_BYTES >> 20} MB")
        return content

    def _check_out(self, commit: str) -> None:
        cloning.clone(self.repository, commit, self.top, self._history)
        self.folder.mkdir(parents=True, exist_ok=True)
        copies.copy_into(self.repository, self.top)
        cache_seen_as = self._shared_as(self._packages(self._cache), "packages")
        homes.furnish(self.home, cache_seen_as, sandbox.allowed_by_policy(self.repository))
        self.tmp.mkdir()
        self.channel.mkdir()
        (self._path / "checked-out").touch()

    def _set_up(self, cache: CacheName) -> None:
        if setup := self.repository.policy.setup:
            outcome = self._run(self.command(setup, cache=cache), setup[0], SETUP_SECONDS)
            if outcome.status == "timeout":
                outcome = outcome._replace(output=f"{outcome.output}\nIt was stopped after {SETUP_SECONDS} s.")
            if outcome.status != "ok":
                raise SetupFailed(outcome)

    def _run(
        self,
        command: Command,
        program: str,
        timeout: int,
        stdin: str = "",
        keep: int | None = None,
        tail: processes.Tail | None = None,
    ) -> Outcome:
        outcome = processes.run(
            command.argv,
            cwd=command.cwd,
            env=command.env,
            timeout=timeout,
            should_continue=self._should_continue,
            stdin=stdin,
            marker=self.job_folder.marker,
            keep=keep,
            tail=tail,
        )
        output = outcome.output if tail else self.secrets.mask(outcome.output)
        failures_to_start = [(enter.NOT_STARTED, f"{program} could not be started: "), (1, "bwrap: ")]
        if any(outcome.exit_code == code and output.startswith(text) for code, text in failures_to_start):
            return Outcome("not_started", None, output.strip())
        exit_code = outcome.exit_code
        if exit_code:
            exit_code = self.kind.exit_code(exit_code)
        return Outcome(outcome.status, exit_code, output)

    def _packages(self, cache: CacheName) -> Path:
        """Code that is not merged yet gets a copy of the checks' cache, so that it cannot sway a later check."""
        lasting = self.repository.private_folder(f"cache/{cache}")
        homes.furnish_cache(lasting)
        if cache == "agents" or self.kind.name == "none":
            return lasting
        if self._own_packages.exists():
            return self._own_packages
        if self._has_only_merged_code:
            return lasting
        prepared_copies.copy_or_start_empty(lasting, self._own_packages)
        homes.furnish_cache(self._own_packages)
        return self._own_packages

    def _shared_as(self, path: Path, name: str) -> Path:
        return INSIDE / name if self.kind.remaps_paths else path

    def _note_copied_secrets(self) -> None:
        """Mask the values of a copied `.env`, like those of the variables that a job is given."""
        from dotenv import dotenv_values

        for source, name in copies.sources(self.repository):
            if ".env" in PurePosixPath(name).name and source.is_file():
                with suppress(ValueError):
                    values = dotenv_values(source, interpolate=False, encoding="utf-8-sig")
                    self.secrets.add_variables({key: value for key, value in values.items() if value})
