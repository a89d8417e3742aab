"""Which of a checkout's files are searched: documents that git does not ignore, and never through a link."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jkz.config import git

MARKDOWN = (".md", ".markdown", ".mdown", ".mkd", ".mdx", ".mdc", ".qmd", ".rmd")
SUFFIXES = (*MARKDOWN, ".rst", ".adoc", ".asciidoc", ".org", ".tex", ".textile", ".txt", ".text")
NAMES = ("readme", "changelog", "changes", "contributing", "news", "todo")
LONGEST_FILE = 4 * 1024 * 1024  # characters; the rest of a longer file is not searched
SUBMODULE_MODE = "160000"
_CONTROL = re.compile("[\x00-\x1f\ud800-\udfff]")  # in a name, or bytes that are not UTF-8


class Text(NamedTuple):
    """What could be read of a file, and why that is not all of it."""

    text: str
    problem: str = ""


def stamps(checkout: Path, worktree: Path | None) -> dict[str, str]:
    """Each file's name, with a stamp that changes when the file does. This runs on every query, so it opens none."""

    @cache
    def is_real(folder: str) -> bool:
        return (checkout / folder).resolve() == checkout / folder

    found = {}
    for name in _names_in_git(checkout, worktree) if worktree else _names_on_disk(checkout):
        with suppress(OSError):  # git lists a tracked file that has been deleted
            info = os.lstat(f"{checkout}/{name}")
            # A link leads out of the project, to something ignored, or to a file that is listed anyway.
            if stat.S_ISREG(info.st_mode) and is_real(name.rpartition("/")[0]) and not _CONTROL.search(name):
                found[name] = f"{info.st_mtime_ns}/{info.st_ctime_ns}/{info.st_size}"
    return found


def read(checkout: Path, name: str) -> Text:
    try:
        with (checkout / name).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LONGEST_FILE + 1)
    except OSError as error:
        return Text("", f"cannot be read: {error.strerror}")
    if "\ufffd" in text or "\0" in text:  # what is left of UTF-16, or of the accents in an older encoding
        return Text(text, "is not UTF-8 text; save it as UTF-8")
    return Text(text[:LONGEST_FILE], "is too long to be searched to its end" if len(text) > LONGEST_FILE else "")


def _is_document(name: str) -> bool:
    name = name.rpartition("/")[2].lower()
    return name.endswith(SUFFIXES) or name in NAMES


def _names_in_git(folder: Path, worktree: Path) -> Iterator[str]:
    patterns = [f":(icase)*{ending}" for ending in (*SUFFIXES, *NAMES)]
    listed = git.run(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns)
    yield from filter(_is_document, listed.split("\0"))
    # git's own --recurse-submodules leaves out the files that have not been added yet.
    if (worktree / ".gitmodules").is_file():
        for entry in git.run(folder, "ls-files", "-z", "--stage").split("\0"):
            inner = folder / (name := entry.partition("\t")[2])
            if entry.startswith(SUBMODULE_MODE) and git.is_checkout(inner) and inner.resolve() == inner:
                yield from (f"{name}/{each}" for each in _names_in_git(inner, inner))


def _names_on_disk(checkout: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(checkout):
        subfolders[:] = [name for name in subfolders if _is_searched(Path(folder, name))]
        inside = Path(folder).relative_to(checkout)
        yield from ((inside / name).as_posix() for name in names if _is_document(name))


def _is_searched(folder: Path) -> bool:
    """Outside git, leave out what is usually ignored, and nested repositories."""
    foreign = folder.name == "node_modules" or any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", ".git"))
    return not (foreign or folder.name.startswith("."))
