"""Running git: with a time limit, with no prompt, and without the programs that a repository can name."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, NamedTuple

from jkz.text.masking import mask
from jkz.text.names import first_few

TIMEOUT_SECONDS = 30
# In a hook these are set, and would point git at another checkout.
LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
SAFE_OPTIONS = (
    *("--no-optional-locks", "--no-replace-objects"),
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.bigFileThreshold=8m", "-c", "core.quotePath=false"),  # a larger file is never loaded to be compared
)


class GitError(Exception):
    """git is missing, or would not answer."""


class GitKilled(GitError):
    """git was ended from outside, and so may have left its locks behind."""


def run(
    folder: Path,
    *arguments: str,
    stdin: str | IO[bytes] = "",
    stdout: IO[bytes] | None = None,
    variables: Mapping[str, str] = {},
    timeout: float = TIMEOUT_SECONDS,
) -> str:
    """What git printed, unless `stdout` takes it."""
    env = {name: value for name, value in os.environ.items() if name not in (*LOCATING_VARIABLES, "JKZ_FORGE_TOKEN")}
    env |= {"GIT_TERMINAL_PROMPT": "0", **variables}
    argv = ["git", *SAFE_OPTIONS, "-C", str(folder), *arguments]
    pipe = subprocess.PIPE
    source = pipe if isinstance(stdin, str) else stdin
    given = stdin.encode(errors="replace") if isinstance(stdin, str) else None
    try:
        git = subprocess.Popen(argv, stdin=source, stdout=stdout or pipe, stderr=pipe, env=env, start_new_session=True)
    except OSError as error:
        raise GitError(f"git could not be run: {error}.") from error
    with git:
        try:
            printed, complaint = git.communicate(given, timeout)
        except subprocess.TimeoutExpired:
            raise GitKilled(f"git {arguments[0]} did not end within {timeout:g} s.") from None
        finally:
            if git.returncode is None:
                _kill(git.pid)
    if git.returncode < 0:
        raise GitKilled(f"git was ended by a signal: {signal.strsignal(-git.returncode)}.")
    if git.returncode:
        raise GitError(mask(_cause(complaint.decode(errors="replace"))))
    return (printed or b"").decode(errors="replace")


def _cause(complaint: str) -> str:
    """git's first line. If that leads into a list of files, it comes with the first few and the advice after them."""
    first, *rest = lines = complaint.strip().split("\n")
    if refusals := [line.strip(" !") for line in lines if line.startswith(" ! ")]:  # of a push
        said = [line.removeprefix("remote:").strip() for line in lines if line.startswith("remote:")]
        return " ".join(" ".join([*refusals, *said]).split())[:1000]
    if not (files := [line.strip() for line in takewhile(lambda line: line.startswith(("\t", "  ")), rest)]):
        return first
    return " ".join([first, f"{first_few(files)}.", *rest[len(files) :][:1]])


def _kill(pid: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)  # and its ssh


@contextmanager
def output(folder: Path, *arguments: str, variables: Mapping[str, str] = {}) -> Iterator[IO[bytes]]:
    """What git printed, as a file, for output of any size."""
    import tempfile  # Most commands start no git, and need not wait for this import.

    with tempfile.TemporaryFile() as file:
        run(folder, *arguments, stdout=file, variables=variables)
        file.seek(0)
        yield file


def stream(folder: Path, *arguments: str, variables: Mapping[str, str] = {}) -> Iterator[str]:
    """The entries that git printed with -z, one at a time."""
    with output(folder, *arguments, variables=variables) as file:
        rest = b""
        while piece := file.read(1 << 16):
            *entries, rest = (rest + piece).split(b"\0")
            yield from (entry.decode(errors="replace") for entry in entries)


def listed(folder: Path, *which: str) -> set[str]:
    """What `git ls-files` prints. A name that is not UTF-8 still names its file."""
    return _names(folder, "ls-files", "-z", *which)


def files_of(folder: Path, commit: str) -> set[str]:
    return _names(folder, "ls-tree", "-rz", "--name-only", commit)


def _names(folder: Path, *arguments: str) -> set[str]:
    with output(folder, *arguments) as file:
        return {os.fsdecode(name) for name in file.read().split(b"\0") if name}


def _without_filters(folder: Path) -> dict[str, str]:
    """Variables that switch off the filters that `git status` would run. Without Git LFS's, its files look changed."""
    keys = run(folder, "config", "--list", "--name-only", "-z").split("\0")
    filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")} - {"filter.lfs"}
    return with_settings({f"{name}.{part}": "" for name in filters for part in ("clean", "process", "required")})


def with_settings(settings: Mapping[str, str]) -> dict[str, str]:
    """Variables that give git, and the programs that it starts, these settings."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def is_checkout(folder: Path) -> bool:
    return (folder / ".git").exists()


class Status(NamedTuple):
    """A checkout's state. It has no `branch` when it is detached, and no `head` before its first commit."""

    branch: str | None
    head: str | None
    changed: list[str]


def status(folder: Path, *, untracked: bool = True) -> Status:
    options = ["--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-z"]
    if not untracked:
        options += ["--untracked-files=no", "--ignore-submodules=dirty"]
    lines = run(folder, "status", *options, variables=_without_filters(folder)).split("\0")[:-1]
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    fields_before_path = {"1": 8, "u": 10, "?": 1}
    changed = [line.split(" ", fields_before_path[line[0]])[-1] for line in lines if not line.startswith("# ")]
    branch = headers["branch.head"]
    head = headers["branch.oid"]
    return Status(
        branch=None if branch == "(detached)" else branch,
        head=None if head == "(initial)" else head,
        changed=changed,
    )


def linked_worktrees(root: Path) -> list[Path]:
    lines = run(root, "worktree", "list", "--porcelain").splitlines()
    return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")][1:]


def identity(folder: Path) -> tuple[str, ...]:
    """Options that give a commit a name, where git has none."""
    with suppress(GitError):
        run(folder, "var", "GIT_COMMITTER_IDENT")
        return ()
    return ("-c", "user.name=jkz", "-c", "user.email=jkz@localhost")
