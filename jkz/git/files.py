"""Reading and writing the files of a folder that a job has had. No link in it is ever followed."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO


def walk(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file and link, by its name from `top`. git's own folders are left out."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):  # A program that still runs has removed it.
            raise error

    for folder, folders, files, descriptor in os.fwalk(top, onerror=refuse):
        prefix = f"{folder}/"[len(str(top)) + 1 :]
        folders[:] = [name for name in folders if name != ".git"]
        for name in (*files, *folders):  # A link to a folder is among the folders.
            with suppress(FileNotFoundError):
                info = os.lstat(name, dir_fd=descriptor)
                if name != ".git" and (stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)):
                    yield prefix + name, info


@contextmanager
def opened(top: Path, name: str) -> Iterator[IO[bytes]]:
    """An ordinary file. It raises OSError for a link, a pipe, and a path through a link."""
    with _parent(top, name) as (folder, last):
        descriptor = os.open(last, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"{name} is not an ordinary file")
    with os.fdopen(descriptor, "rb") as file:
        yield file


def write(top: Path, name: str, content: bytes) -> None:
    """Replace a file in one step, also while the job runs. Its folder must exist."""
    with _parent(top, name) as (folder, last):
        draft = f".jkz-{os.urandom(8).hex()}"
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            file.write(content)
        os.rename(draft, last, src_dir_fd=folder, dst_dir_fd=folder)


def copy(source: Path, name: str, target: Path) -> None:
    """Copy a file or a link between two folders. A job may be running in `source`, but none in `target`."""
    destination = make_way(target, name)
    with _parent(source, name) as (folder, last):
        if stat.S_ISLNK(os.lstat(last, dir_fd=folder).st_mode):
            destination.symlink_to(os.readlink(last, dir_fd=folder))
            return
    with opened(source, name) as original, destination.open("xb") as duplicate:
        shutil.copyfileobj(original, duplicate)
        is_executable = os.fstat(original.fileno()).st_mode & stat.S_IXUSR
    destination.chmod(0o755 if is_executable else 0o644)


def make_way(top: Path, name: str) -> Path:
    """The path of `name`, with real folders above it and nothing at it. No job may be running in `top`."""
    path = top
    for part in PurePosixPath(name).parts[:-1]:
        path /= part
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
            path.mkdir()
    remove(top / name)
    return top / name


def discard(top: Path, name: str) -> None:
    """Remove `name`, unless a link leads to it. No job may be running in `top`."""
    if (top / name).parent.resolve() == (top.resolve() / name).parent:
        remove(top / name)


def remove(path: Path) -> None:
    """Remove a file, a link or a folder, even one that its owner has closed, as Go closes its modules."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        open_up(path)
        shutil.rmtree(path)


def open_up(top: Path) -> None:
    """Give the owner back the right to read everything. No job may be running in `top`."""
    top.chmod(0o700)
    for folder, folders, files in os.walk(top):
        for path in (Path(folder, name) for name in (*folders, *files)):
            if not path.is_symlink():
                needed = 0o700 if path.is_dir() else 0o400
                path.chmod(path.stat().st_mode | needed)


@contextmanager
def _parent(top: Path, name: str) -> Iterator[tuple[int, str]]:
    """The open folder that holds `name`, and the last part of `name`."""
    *folders, last = PurePosixPath(name).parts
    if ".." in folders or name.startswith("/"):
        raise OSError(f"{name} is not inside {top}")
    descriptor = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for folder in folders:
            outer = descriptor
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
            os.close(outer)
        yield descriptor, last
    finally:
        os.close(descriptor)
