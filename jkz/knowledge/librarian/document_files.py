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
# Control characters, and the surrogates that stand for a name's bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\ud800-\udfff]")


class Content(NamedTuple):
    """What could be read of a file, and why that is not all of it."""

    text: str
    problem: str = ""


def stamps(checkout: Path, git_root: Path | None) -> dict[str, str]:
    """Each file's name, with a stamp that changes when the file does. This runs on every query, so it opens none."""

    @cache
    def has_no_link(folder: str) -> bool:
        return (checkout / folder).resolve() == checkout / folder

    found = {}
    names = _names_in_git(checkout, git_root) if git_root else _names_on_disk(checkout)
    for name in names:
        with suppress(OSError):  # git lists a tracked file that has been deleted
            info = os.lstat(f"{checkout}/{name}")
            # Skip links: the target is outside the project, ignored, or listed anyway.
            if stat.S_ISREG(info.st_mode) and has_no_link(name.rpartition("/")[0]) and not _UNPRINTABLE.search(name):
                found[name] = f"{info.st_mtime_ns}/{info.st_ctime_ns}/{info.st_size}"
    return found


def read(checkout: Path, name: str) -> Content:
    try:
        with (checkout / name).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LONGEST_FILE + 1)
    except OSError as error:
        return Content("", f"cannot be read: {error.strerror}")
    if "\ufffd" in text or "\0" in text:  # what is left of UTF-16, or of the accents in an older encoding
        return Content(text, "is not UTF-8 text; save it as UTF-8")
    if len(text) > LONGEST_FILE:
        return Content(text[:LONGEST_FILE], "is too long to be searched to its end")
    return Content(text)


def _is_document(name: str) -> bool:
    name = name.rpartition("/")[2].lower()
    return name.endswith(SUFFIXES) or name in NAMES


def _names_in_git(folder: Path, git_root: Path) -> Iterator[str]:
    patterns = [f":(icase)*{ending}" for ending in (*SUFFIXES, *NAMES)]
    listed = git.run(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns)
    yield from filter(_is_document, listed.split("\0"))
    # git's own --recurse-submodules leaves out the files that have not been added yet.
    if (git_root / ".gitmodules").is_file():
        for entry in git.run(folder, "ls-files", "-z", "--stage").split("\0"):
            name = entry.partition("\t")[2]
            inner = folder / name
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
