"""Copies of clones that have had their `copy` and `setup`, for later jobs on the same commit to start from."""

import hashlib
import subprocess
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from jkz.git import copies, files
from jkz.git.repository import Repository

MOST_KEPT = 8
KEPT_SECONDS = 6 * 3600  # Dependencies that are not pinned move on.
COPY_SECONDS = 600


def place(repository: Repository, commit: str, env: Mapping[str, str]) -> Path:
    """Where the copy is kept. Its name covers all that went into it."""
    policy = repository.policy
    digest = hashlib.sha256(ascii((commit, policy.setup, policy.sandbox, policy.base, sorted(env.items()))).encode())
    for source, name in copies.sources(repository):
        info = source.lstat()
        digest.update(ascii((name, info.st_size, info.st_ctime_ns)).encode())
    return repository.private_folder("cache/prepared") / digest.hexdigest()[:32]


def restore(kept: Path, job: Path, *, without: Collection[str] = ()) -> bool:
    """Fill a job's empty folder from the copy, if there is one."""
    with suppress(OSError, subprocess.SubprocessError):
        if time.time() - kept.stat().st_mtime < KEPT_SECONDS:
            _copy([part for part in kept.iterdir() if part.name not in without], job)
            if kept.exists():  # It was not cleared away meanwhile.
                return True
    for part in job.iterdir():
        files.remove(part)
    return False


def keep(kept: Path, parts: Sequence[Path]) -> None:
    """With no room for the copy, the next job runs `setup` again."""
    with suppress(OSError, subprocess.SubprocessError):
        clear_old(kept.parent)
        draft = Path(tempfile.mkdtemp(dir=kept.parent, prefix=".draft-"))
        try:
            _copy(parts, draft)
            draft.rename(kept)
        finally:
            files.remove(draft)


def copy_or_start_empty(cache: Path, target: Path) -> None:
    """Half a copy of a package cache is worse than none."""
    try:
        _copy([cache], target)
    except (OSError, subprocess.SubprocessError):
        files.remove(target)
        target.mkdir()


def clear_old(folder: Path) -> None:
    ages = {}
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            ages[path] = time.time() - path.stat().st_mtime
    newest = sorted((path for path in ages if not path.name.startswith(".")), key=ages.__getitem__)
    unwanted = {path for path in ages if ages[path] >= KEPT_SECONDS} | set(newest[MOST_KEPT - 1 :])
    unwanted |= {path for path in ages if path.name.startswith(".") and ages[path] > COPY_SECONDS}
    for path in unwanted:
        with suppress(OSError):  # Another process is clearing it.
            files.remove(path.rename(path.with_name(f".old-{path.name[-32:]}")))


def _copy(parts: Sequence[Path], target: Path) -> None:
    """cp shares the blocks of the files, on a file system that can."""
    subprocess.run(["cp", "-a", "--", *parts, target], capture_output=True, check=True, timeout=COPY_SECONDS)
