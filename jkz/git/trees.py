"""Reading the files of two commits, and making a commit that mixes them. No checkout is touched."""

import os
import tempfile
from collections.abc import Mapping
from typing import NamedTuple

from jkz.config import git
from jkz.config.git import GitError
from jkz.git.repository import Repository

LONGEST_TEXT = 2_000_000  # bytes
SUBMODULE = "160000"


class Entry(NamedTuple):
    """A file in a tree."""

    mode: str
    hash: str


class Difference(NamedTuple):
    """A file before and after a change. A side that lacks it is None."""

    path: str
    old: Entry | None
    new: Entry | None


def differences(repository: Repository, start: str, end: str) -> list[Difference]:
    """A rename is a deletion and an addition."""
    options = ("-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none")
    with git.output(repository.top, "diff-tree", *options, start, end) as output:
        fields = output.read().split(b"\0")[:-1]
    found = []
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_hash, new_hash, _ = about.decode().removeprefix(":").split()
        found.append(Difference(os.fsdecode(path), _entry(old_mode, old_hash), _entry(new_mode, new_hash)))
    return found


def _entry(mode: str, object_hash: str) -> Entry | None:
    return Entry(mode, object_hash) if int(mode) else None


def text(repository: Repository, name: str) -> str | None:
    """A file's text, by its hash or by COMMIT:PATH. None if there is no such file, or it is very long."""
    try:
        with git.output(repository.top, "cat-file", "blob", name) as output:
            content = output.read(LONGEST_TEXT + 1)
    except GitError:
        return None
    if len(content) <= LONGEST_TEXT:
        return content.decode("utf-8-sig", errors="replace")
    return None


def sizes(repository: Repository, entries: list[Entry]) -> dict[str, int]:
    """The bytes of each file, by its hash."""
    hashes = [entry.hash for entry in entries if entry.mode != SUBMODULE]
    if not hashes:
        return {}
    listed = repository.git("cat-file", "--batch-check=%(objectsize)", stdin="".join(f"{each}\n" for each in hashes))
    return {each: int(size) for each, size in zip(hashes, listed.splitlines(), strict=True) if size.isdigit()}


def store(repository: Repository, mode: str, content: str) -> Entry:
    return Entry(mode, repository.git("hash-object", "-w", "--stdin", "--no-filters", stdin=content).strip())


def with_files(repository: Repository, commit: str, files: Mapping[str, Entry | None]) -> str:
    """A commit that no branch holds: `commit` with these files put in, or for None taken out."""
    if not files:
        return commit
    absent = Entry("0", "0" * len(commit))
    with repository.scratch_folder() as folder, tempfile.TemporaryFile() as orders:
        for path in sorted(files, key=lambda path: files[path] is not None):  # A file may take a folder's place.
            entry = files[path] or absent
            orders.write(os.fsencode(f"{entry.mode} {entry.hash}\t{path}\0"))
        orders.seek(0)
        variables = {"GIT_INDEX_FILE": str(folder / "index")}
        whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
        git.run(repository.top, *whole, "read-tree", commit, variables=variables)
        git.run(repository.top, *whole, "update-index", "-z", "--index-info", stdin=orders, variables=variables)
        tree = git.run(repository.top, *whole, "write-tree", "--missing-ok", variables=variables).strip()
    author = ("-c", "user.name=jkz", "-c", "user.email=jkz@localhost")
    return repository.git(*author, "commit-tree", "--no-gpg-sign", "-p", commit, "-m", "Compare tests", tree).strip()
