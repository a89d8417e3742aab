"""The files of a diff, a page at a time. Small files are in the page, and each large one has a page of its own."""

import posixpath
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from jkz.config.git import GitError
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.dashboard import highlighting
from jkz.git import diffs, interdiffs, patches
from jkz.git.interdiffs import Version
from jkz.git.patches import Changed
from jkz.git.repository import Repository
from jkz.pipeline.issue import Change

FILES = 50  # on a page
PAGE_LINES = 2000
FILE_LINES = 600
FILE_BYTES = 60_000
ALONE_BYTES = 2 * 1024 * 1024  # of a file on its own page
NO_FILE = "000000"
PLAIN_FILE = "100644"
KINDS = {PLAIN_FILE: "plain file", "100755": "executable", "120000": "link", "160000": "submodule"}


class Span(NamedTuple):
    """What a diff compares: the issue's `base` or an `earlier` commit, with a `later` one."""

    base: str
    earlier: Version | None
    later: Version

    @classmethod
    def of(cls, change: Change, earlier: Version | None = None) -> "Span":
        return cls(change["merge_base"], earlier, Version(change["commit"], change["merge_base"]))

    def start(self, repository: Repository) -> str:
        if not self.earlier:
            return self.base
        return interdiffs.starting_point(repository, self.earlier, self.later, self.base)


class File(NamedTuple):
    """A changed file. A binary one has no `counts`, and one that is too large for the page has no `rows`."""

    number: int
    path: str
    note: str
    is_protected: bool
    counts: tuple[int, int] | None
    rows: Markup | None


class Files(NamedTuple):
    """Some of a diff's `total` files, or the `problem` that kept git from showing any."""

    shown: Sequence[File] = ()
    total: int = 0
    base_has_moved: bool = False
    problem: str | None = None


def of_span(repository: Repository, span: Span, *, path: str = "", page: int = 1, alone: int | None = None) -> Files:
    """`path` keeps the files whose path has that text, and `alone` is the number of the one file to show."""
    try:
        return _of_span(repository.workspace, repository.policy, span, path.casefold(), page, alone)
    except GitError as error:
        return Files(problem=str(error))


@lru_cache(maxsize=16)  # Two commits always have the same diff, and an open page asks again at each change.
def _of_span(workspace: Workspace, policy: Policy, span: Span, path: str, page: int, alone: int | None) -> Files:
    repository = Repository(workspace, policy)
    start = span.start(repository)
    end = span.later.commit
    numbered = enumerate(patches.changed(repository, start, end), 1)
    matching = [(number, file) for number, file in numbered if path in file.path.casefold()]
    if alone:
        listed = {number: file for number, file in matching if number == alone}
    else:
        listed = dict(matching[(page - 1) * FILES : page * FILES])
    wanted = list(listed.values())
    counts = patches.counts(repository, start, end, wanted) if wanted else {}
    if not alone:
        wanted = _small(wanted, counts)
    most_bytes = ALONE_BYTES if alone else FILE_BYTES
    if wanted:
        hunks = patches.hunks(repository, start, end, wanted, most_bytes)
    else:
        hunks = {}
    is_protected = diffs.protected_matcher(policy)
    shown = []
    for number, file in listed.items():
        name = in_project(file.path, repository)
        old_name = in_project(file.old_path, repository)
        rows = highlighting.rows(name, hunks[file.path]) if file.path in hunks else None
        protected = is_protected(name) or is_protected(old_name)
        shown.append(File(number, name, _note(file, old_name), protected, counts.get(file.path), rows))
    return Files(shown, len(matching), base_has_moved=span.earlier is not None and start != span.earlier.commit)


def _small(listed: Sequence[Changed], counts: dict[str, tuple[int, int]]) -> list[Changed]:
    small = []
    room = PAGE_LINES
    for file in listed:
        if file.path in counts and (lines := sum(counts[file.path])) <= min(FILE_LINES, room):
            small.append(file)
            room -= lines
    return small


def in_project(path: str, repository: Repository) -> str:
    if repository.prefix:
        return posixpath.relpath(f"/{path}", f"/{repository.prefix}")
    return path


def _note(file: Changed, old_name: str) -> str:
    """What has changed apart from the lines."""
    if file.mode == NO_FILE:
        return "deleted"
    kind = KINDS.get(file.mode, file.mode)
    if file.old_mode == NO_FILE:
        return "new" if file.mode == PLAIN_FILE else f"new, {kind}"
    notes = []
    if file.old_path != file.path:
        notes.append(f"renamed from {old_name}")
    if file.mode != file.old_mode:
        notes.append(f"now: {kind}")
    return ", ".join(notes)
