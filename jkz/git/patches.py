"""A diff file by file. Listing the files reads none of them, so one page of a huge change costs little."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

from jkz.config import git
from jkz.git import generated
from jkz.git.diffs import DIFF, RENAMES, read_numstat, without_attributes
from jkz.git.repository import Repository

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class Changed(NamedTuple):
    """A changed file. Paths are from the repository's top, and a side that has no such file has the mode 000000."""

    path: str
    old_path: str
    mode: str
    old_mode: str


class Line(NamedTuple):
    """A line of a hunk. `sign` is +, -, a space, or a backslash for git's own remark."""

    sign: str
    old: int | None
    new: int | None
    text: str


class Hunk(NamedTuple):
    """A run of changed lines with their context."""

    header: str
    lines: list[Line]


@dataclass
class Part:
    """Where one file's diff lies in git's output."""

    offset: int
    size: int = 0
    lines: int = 0


def changed(repository: Repository, start: str, end: str) -> list[Changed]:
    """Source first, and generated files last."""
    is_generated = generated.matcher(repository, start)
    return sorted(in_git_order(repository, start, end), key=lambda file: is_generated(file.path))


def in_git_order(repository: Repository, start: str, end: str) -> list[Changed]:
    folder, variables = without_attributes(repository)
    entries = git.stream(folder, *DIFF, *RENAMES, "--raw", "-z", start, end, variables=variables)
    return [_changed(entry, entries) for entry in entries]


def _changed(entry: str, rest: Iterator[str]) -> Changed:
    old_mode, mode, *_, status = entry[1:].split()
    old_path = next(rest)
    path = next(rest) if status.startswith("R") else old_path
    return Changed(path, old_path, mode, old_mode)


def counts(repository: Repository, start: str, end: str, files: Sequence[Changed]) -> dict[str, tuple[int, int]]:
    """The lines added and removed, by path. A binary or very large file is left out."""
    folder, variables = without_attributes(repository)
    entries = git.stream(folder, *DIFF, *RENAMES, "--numstat", "-z", start, end, *_only(files), variables=variables)
    found = {}
    for entry in entries:
        file = read_numstat(entry, entries)
        if file["added"] is not None and file["removed"] is not None:
            found[file["path"]] = (file["added"], file["removed"])
    return found


def hunks(repository: Repository, start: str, end: str, files: Sequence[Changed], most: int) -> dict[str, list[Hunk]]:
    """Each file's hunks, by path. A file whose patch has over `most` bytes is left out."""
    folder, variables = without_attributes(repository)
    options = (*DIFF, *RENAMES, start, end)
    entries = git.stream(folder, *options, "--raw", "-z", *_only(files), variables=variables)
    paths = [_changed(entry, entries).path for entry in entries]
    found = {}
    with git.output(folder, *options, "--patch", *_only(files), variables=variables) as output:
        for path, part in zip(paths, parts(output), strict=True):
            if part.size <= most:
                output.seek(part.offset)
                found[path] = _parse(output.read(part.size).decode(errors="replace"))
    return found


def parts(output: IO[bytes]) -> list[Part]:
    """Where each file lies in the output of `--patch`."""
    found: list[Part] = []
    header = b""
    offset = 0
    for line in output:
        if line.startswith(b"diff --git ") and line != header:  # A file that becomes a link has its header twice.
            header = line
            found.append(Part(offset))
        found[-1].size += len(line)
        found[-1].lines += 1
        offset += len(line)
    return found


def _only(files: Sequence[Changed]) -> list[str]:
    """A name that is not UTF-8 has lost bytes, so a wildcard stands in for them."""
    paths = dict.fromkeys(path for file in files for path in (file.old_path, file.path))
    return ["--", *(":(top)" + re.sub(r"[][*?\\]", r"\\\g<0>", path).replace("\ufffd", "*") for path in paths)]


def _parse(patch: str) -> list[Hunk]:
    found: list[Hunk] = []
    old = 0
    new = 0
    inside = False
    for text in patch.split("\n")[:-1]:
        sign = text[:1] or " "
        if start := _HUNK.match(text):
            found.append(Hunk(text, []))
            old = int(start[1])
            new = int(start[2])
            inside = True
        elif inside and sign in "+- \\":
            line = Line(sign, None, None, text[1:])
            if sign in "- ":
                line = line._replace(old=old)
                old += 1
            if sign in "+ ":
                line = line._replace(new=new)
                new += 1
            found[-1].lines.append(line)
        else:
            inside = False
    return found
