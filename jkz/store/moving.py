"""Moving a SQLite store from `.jkz/` into git's folder, where `git clean` does not reach.

First the old file's table of migrations is renamed, after which no jkz of any version writes to it. Then it is copied,
and last it is removed. Whoever comes after a kill goes on from the step that was cut off.
"""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from jkz.store import waiting
from jkz.store.errors import unavailable
from jkz.store.location import BACKUPS, DATABASE, Location

MOVE_SECONDS = 120
FENCE = "moved_schema_migration"
SMALL_FILES = ("README.txt", "init.lock", "jkz.lock", "merge.lock")


def move_into_git(location: Location) -> None:
    """A second store in `.jkz/`, beside one that has moved already, is left alone."""
    old = location.outside_git / DATABASE
    new = location.folder / DATABASE
    try:
        location.make_folder()
        with FileLock(new.with_suffix(".lock"), timeout=MOVE_SECONDS):
            if not old.exists():
                return
            if not new.exists():
                location.check_own()
                _copy(old, new)
            if _is_fenced(old):
                _clear(old.parent, new.parent)
    except (OSError, sqlite3.Error, Timeout) as error:
        hint = "Check the disk's free space and the permissions of both folders, and try again. Nothing is lost."
        raise unavailable(f"The store {old} could not be moved to {new.parent}: {error}.", hint) from None


def _connect(path: Path) -> "closing[sqlite3.Connection]":
    return closing(sqlite3.connect(path, timeout=waiting.WAIT_SECONDS, isolation_level=None))


def _is_fenced(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError), _connect(path) as connection:
        return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [FENCE]).fetchall())
    return False


def _copy(old: Path, new: Path) -> None:
    draft = new.with_name("jkz.moving")
    for path in draft.parent.glob(f"{draft.name}*"):
        path.unlink()
    with _connect(old) as source, _connect(draft) as copy:
        if not _is_fenced(old):
            source.execute(f"ALTER TABLE schema_migration RENAME TO {FENCE}")
        source.backup(copy)
        copy.execute(f"ALTER TABLE {FENCE} RENAME TO schema_migration")
    draft.replace(new)
    if os.name == "posix":  # The new name must be on disk before the old file goes.
        folder = os.open(new.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def _clear(old: Path, new: Path) -> None:
    for backup in (old / BACKUPS).glob("jkz-*"):
        (new / BACKUPS).mkdir(exist_ok=True)
        shutil.move(backup, new / BACKUPS / backup.name)
    for name in (*SMALL_FILES, DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm"):
        (old / name).unlink(missing_ok=True)
    with suppress(OSError):
        (old / BACKUPS).rmdir()
    if [path.name for path in old.iterdir()] in ([], [".gitignore"]):
        shutil.rmtree(old)
