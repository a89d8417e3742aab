"""A job's folders, and clearing away those of jobs whose process has died.

What the job can write is in the system's temporary folder, where a tool that searches upward finds none of the
person's files. jkz's own record of it is in the repository's git folder, which the job cannot reach.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from jkz.git import files, scratch
from jkz.git.repository import Repository

LASTING_TEMPORARY = "/var/tmp"  # A restart empties /tmp, and would take an agent's unreported work with it.
PREFIX = "jkz-job-"


class JobFolder:
    """The process that holds its lock has it.

    Attributes:
        record: jkz's own files about the job.
        path: The folder that holds the clone, the home and the temporary folder.
    """

    def __init__(self, record: Path) -> None:
        self.record = record
        self._lock = FileLock(record.with_name(f"{record.name}.lock"), blocking=False, thread_local=False)

    @classmethod
    def create(cls, repository: Repository) -> "JobFolder":
        name = PREFIX + os.urandom(6).hex()
        folder = cls(repository.private_folder("jobs") / name)
        folder._lock.acquire()
        folder.record.mkdir()
        (folder.record / "path").write_bytes(os.fsencode(_temporary() / name))
        folder.path.mkdir(mode=0o700)
        return folder

    @property
    def path(self) -> Path:
        return Path(os.fsdecode((self.record / "path").read_bytes()))

    @property
    def marker(self) -> Path:
        """The job's programs are ended when this file is removed, also if their runner is suspended."""
        return self.record / "running"

    @property
    def has_work(self) -> bool:
        """Whether it may hold an agent's work that is kept nowhere else."""
        return (self.record / "work.json").exists()

    def claim(self) -> bool:
        """False while the process that made it lives."""
        with suppress(Timeout):
            self._lock.acquire()
        return self._lock.is_locked

    def close(self) -> None:
        """Remove it, unless it has work. Whatever stays is for a later run."""
        try:
            if not self.has_work:
                with suppress(FileNotFoundError):
                    if self.path.name == self.record.name:
                        files.remove(self.path)
                files.remove(self.record)
                Path(self._lock.lock_file).unlink(missing_ok=True)
        except OSError:
            pass
        finally:
            self._lock.release()


def recorded(repository: Repository) -> Iterator[JobFolder]:
    return (JobFolder(path) for path in sorted(repository.private_folder("jobs").iterdir()) if path.is_dir())


def clear_abandoned(repository: Repository) -> None:
    """Remove the folders that killed processes have left, but for those with an agent's work."""
    scratch.clear_abandoned(repository.private_folder("scratch"))
    for folder in recorded(repository):
        if not folder.has_work and folder.claim():
            folder.close()


def _temporary() -> Path:
    if not os.environ.get("TMPDIR") and os.access(LASTING_TEMPORARY, os.W_OK):
        return Path(LASTING_TEMPORARY).resolve()
    return Path(tempfile.gettempdir()).resolve()
