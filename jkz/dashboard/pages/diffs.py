"""An issue's diff, a page of files at a time. Small files are in the page, and each large one has a page of its own."""

import posixpath
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from jkz import limits
from jkz.config import policy
from jkz.config.git import GitError
from jkz.config.workspace import Workspace
from jkz.dashboard import highlighting
from jkz.dashboard.pages import Query, Values, number
from jkz.git import patches
from jkz.git.patches import Changed
from jkz.git.repository import Repository
from jkz.issues import changes, records
from jkz.pipeline.issue import Issue
from jkz.store import Transaction
from runa import CommandError

FILES = 50
FILE_LINES, PAGE_LINES, PAGE_BYTES = 600, 2000, 400_000  # of the changes that a page of files shows
ALONE_BYTES = 2 * 1024 * 1024  # of a file on its own page


class File(NamedTuple):
    """A changed file. A binary one has no `counts`, and one that is too large for the page has no `rows`."""

    number: int
    path: str
    note: str
    counts: tuple[int, int] | None
    rows: Markup | None


class Files(NamedTuple):
    """Some of a diff's `total` files, or the `problem` that kept git from showing any."""

    shown: Sequence[File] = ()
    total: int = 0
    problem: str | None = None


def diff(workspace: Workspace, query: Query) -> Values:
    """The links between its pages name the commit, so that nobody reads half of one change and half of the next."""
    since, until, page = number(query, "since"), number(query, "until"), number(query, "page") or 1
    with workspace.store.read() as tx:
        issue = records.load(tx, records.key_of(query["issue"]))
        repository, reviewed = Repository(workspace, policy.read_trusted(tx)[1]), last_reviewed(tx, issue)
        start, end = (
            v.commit if each and (v := changes.version_in(tx, issue.key, each)) else None for each in (since, until)
        )
    is_unknown = (since and not start) or (until and not end) or max(since or 0, until or 0) > issue.round
    if not (change := issue.change) or is_unknown:
        raise CommandError(f"jkz has seen no such commit of issue {issue.key}.", code="not_found")
    start, end = start or change["merge_base"], end or change["commit"]
    if query.get("commit", end) != end:
        raise CommandError(f"Issue {issue.key} has had a new commit since this diff was opened.", code="conflict")
    path, alone = limits.short("path", query.get("path"), limits.TITLE) or "", number(query, "file")
    found = files(repository, start, end, path=path, page=page, alone=alone)
    rebased = since and not until and not found.problem and not repository.holds(start, change["merge_base"])
    place = {"page": page, "pages": -(-found.total // FILES), "alone": alone, "path": path}
    span = {"start": start, "end": end, "since": since, "until": until, "rebased": rebased}
    return {"issue": issue, "files": found, "reviewed": reviewed, **place, **span}


def last_reviewed(tx: Transaction, issue: Issue) -> int | None:
    """The latest round with a verdict on an earlier commit of the present work."""
    sql = """SELECT MAX(round) FROM deliberation
        WHERE issue = ? AND verdict IS NOT NULL AND commit_hash <> ? AND round > (
            SELECT MAX(round) FROM deliberation WHERE issue = ? AND role = 'builder')"""
    found: int | None = tx.value(sql, issue.key, issue.change["commit"], issue.key) if issue.change else None
    return found


def files(
    repository: Repository, start: str, end: str, *, path: str = "", page: int = 1, alone: int | None = None
) -> Files:
    """`path` keeps the files whose path has that text, and `alone` is the number of the one file to show."""
    try:
        return _files(repository.workspace, start, end, path.casefold(), page, alone)
    except GitError as error:
        return Files(problem=str(error))


@lru_cache(maxsize=16)  # Two commits always have the same diff, and an open page asks again at each change.
def _files(workspace: Workspace, start: str, end: str, path: str, page: int, alone: int | None) -> Files:
    repository = Repository(workspace, policy.Policy())
    found = [each for each in enumerate(patches.changed(repository, start, end), 1) if path in each[1].path.casefold()]
    listed = [each for each in found if each[0] == alone] if alone else found[(page - 1) * FILES : page * FILES]
    wanted = [file for _, file in listed]
    counts = patches.counts(repository, start, end, wanted) if wanted else {}
    wanted, most = (wanted, ALONE_BYTES) if alone else (_small(wanted, counts), PAGE_BYTES)
    hunks = patches.hunks(repository, start, end, wanted, most) if wanted else {}
    rows = {name: highlighting.rows(name, each) for name, each in hunks.items()}
    shown = [
        File(
            place, _relative(file.path, repository), _note(file, repository), counts.get(file.path), rows.get(file.path)
        )
        for place, file in listed
    ]
    return Files(shown, len(found))


def _small(listed: Sequence[Changed], counts: dict[str, tuple[int, int]]) -> list[Changed]:
    small, room = [], PAGE_LINES
    for file in listed:
        if file.path in counts and (lines := sum(counts[file.path])) <= min(FILE_LINES, room):
            small.append(file)
            room -= lines
    return small


def _relative(path: str, repository: Repository) -> str:
    return posixpath.relpath(f"/{path}", f"/{repository.prefix}") if repository.prefix else path


def _note(file: Changed, repository: Repository) -> str:
    """What has changed apart from the lines."""
    kinds = {
        "000000": "deleted",
        "100644": "plain file",
        "100755": "executable",
        "120000": "link",
        "160000": "submodule",
    }
    is_new, kind = file.old_mode == "000000", kinds.get(file.mode, file.mode)
    notes = {
        f"renamed from {_relative(file.old_path, repository)}": file.old_path != file.path,
        "new": is_new,
        kind if is_new or kind == "deleted" else f"now: {kind}": file.mode != ("100644" if is_new else file.old_mode),
    }
    return ", ".join(note for note, applies in notes.items() if applies)
