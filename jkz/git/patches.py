"""A diff file by file. Listing the files reads none of them, so one page of a huge change costs little."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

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
    return Changed(next(rest) if status.startswith("R") else old_path, old_path, mode, old_mode)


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
    """Each file's hunks, by path. A file that does not end within the first `most` bytes is left out."""
    folder, variables = without_attributes(repository)
    options = (*DIFF, *RENAMES, "--raw", "--patch", "-z", start, end, *_only(files))
    with git.output(folder, *options, variables=variables) as output:
        listing, _, text = output.read(most).decode(errors="replace").partition("\0\0")
        is_cut = bool(output.read(1))
    patches: dict[str, str] = {}
    parts = re.split(r"(?m)^(diff --git .*)\n", text)
    for header, patch in zip(parts[1::2], parts[2::2], strict=True):
        patches[header] = patches.get(header, "") + patch  # A file that becomes a link has two under one header.
    entries = iter(listing.split("\0") if text else ())
    paths = [_changed(entry, entries).path for entry in entries]
    return dict(zip(paths, map(_parse, list(patches.values())[: -1 if is_cut else None]), strict=False))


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
