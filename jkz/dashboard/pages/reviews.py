"""An earlier review: which round it was, and each of its findings beside what was done about it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from jkz.config.git import GitError
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.dashboard import highlighting
from jkz.dashboard.pages import diff_files
from jkz.dashboard.pages.diff_files import Span
from jkz.git import patches
from jkz.git.patches import Hunk
from jkz.git.repository import Repository
from jkz.issues.deliberations import FailedRound, Unresolved
from jkz.pipeline.issue import CHECKS, PERSON, Issue
from jkz.store import Transaction, review_rows

MOST_FILES = 50
NEARBY_LINES = 12  # on each side of a finding's line
_LOCATION = re.compile(r"(?P<path>.+?):(?P<line>[0-9]{1,9})(?:[-:][0-9]+)?(?P<remark> \(.*\))?")
# A blank line, a list item, or a line that starts with a finding's id.
_PASSAGE_BREAK = re.compile(r"\n\s*\n|\n(?=[-*] |[0-9]+\. |\W*[\w-]+-[0-9]+\.[0-9])")


class Reviewed(NamedTuple):
    """The latest rounds in which an earlier commit of the present work was reviewed. Checks do not count."""

    by_anyone: int | None = None
    by_a_person: int | None = None


class Answer(NamedTuple):
    """A finding, what the fix's report says of it, and the `rows` that changed at its line."""

    finding: Unresolved
    words: str | None
    outcome: str
    rows: Markup | None = None


def last_reviewed(tx: Transaction, issue: Issue) -> Reviewed:
    if not issue.change:
        return Reviewed()
    verdicts = review_rows.of_earlier_commits(tx, issue.key, issue.change["commit"])
    return Reviewed(
        by_anyone=next((each["round"] for each in verdicts if each["role"] != CHECKS), None),
        by_a_person=next((each["round"] for each in verdicts if each["role"] == PERSON), None),
    )


def answers(repository: Repository, span: Span, failed: Sequence[FailedRound], round_number: int) -> list[Answer]:
    """For each finding of the round that names a line. The span starts at that round's commit."""
    review = next((each for each in failed if each["round"] == round_number), None)
    if not review:
        return []
    located = []
    for finding in review["findings"]:
        if place := _LOCATION.fullmatch(finding.get("location", "")):
            located.append((finding, place))
    if not located:
        return []
    paths = frozenset(place["path"].removeprefix("./") for _, place in located)
    try:
        by_base, by_fix = _changes(repository.workspace, repository.policy, span, paths)
    except GitError:  # The page's diff shows the error.
        return []
    reports = [each["fix"]["report"] or "" for each in failed if each["round"] >= round_number and each["fix"]]
    found = []
    for finding, place in located:
        path = place["path"].removeprefix("./")
        passages = _passages_about(finding.get("id", ""), reports)
        hunks = by_fix.get(path)
        line_on_new_base = _line_after(int(place["line"]), by_base.get(path) or [])
        if path not in by_fix:
            found.append(Answer(finding, passages, "The fix does not touch this file."))
        elif not hunks or place["remark"]:  # With a remark, the number is of another commit's line.
            found.append(Answer(finding, passages, "This file has changed."))
        elif near := _hunk_around(hunks, line_on_new_base):
            found.append(Answer(finding, passages, "Changed at or near this line:", highlighting.rows(path, [near])))
        else:
            found.append(Answer(finding, passages, "This line is as it was. The file has changed elsewhere."))
    return found


Changes = dict[str, list[Hunk] | None]  # by a file's old path. One that is too large has None.


@lru_cache(maxsize=16)
def _changes(workspace: Workspace, policy: Policy, span: Span, paths: frozenset[str]) -> tuple[Changes, Changes]:
    """What a newer base did to these files, and what the fix did."""
    repository = Repository(workspace, policy)
    start = span.start(repository)
    reviewed = span.earlier.commit if span.earlier else start
    return _between(repository, reviewed, start, paths), _between(repository, start, span.later.commit, paths)


def _between(repository: Repository, start: str, end: str, paths: frozenset[str]) -> Changes:
    changed = {
        diff_files.in_project(file.old_path, repository): file for file in patches.changed(repository, start, end)
    }
    named = {path: file for path, file in changed.items() if path in paths}
    wanted = list(named.values())[:MOST_FILES]
    if wanted:
        hunks = patches.hunks(repository, start, end, wanted, diff_files.FILE_BYTES)
    else:
        hunks = {}
    return {path: hunks.get(file.path) for path, file in named.items()}


def _line_after(line_number: int, hunks: Sequence[Hunk]) -> int:
    """A line's number once these hunks are applied."""
    shift = 0
    for hunk in hunks:
        for line in hunk.lines:
            if line.old and line.old > line_number:
                return line_number + shift
            if line.old and line.new:
                shift = line.new - line.old
    return line_number + shift


def _hunk_around(hunks: Sequence[Hunk], line_number: int) -> Hunk | None:
    for hunk in hunks:
        for index, line in enumerate(hunk.lines):
            if line.old == line_number:
                return Hunk(hunk.header, hunk.lines[max(0, index - NEARBY_LINES) : index + NEARBY_LINES + 1])
    return None


def _passages_about(finding_id: str, reports: Sequence[str]) -> str | None:
    """The paragraphs and list items that name the finding's id. A heading that does brings the next one with it."""
    if not finding_id:
        return None
    names_it = re.compile(rf"(?<![\w-]){re.escape(finding_id)}(?!\.?\w)")
    said = []
    for report in reports:
        parts = _PASSAGE_BREAK.split(report)
        for index, part in enumerate(parts):
            if names_it.search(part):
                said.append(part)
                if part.startswith("#") and "\n" not in part:  # A heading needs the passage under it.
                    said += parts[index + 1 : index + 2]
    return "\n\n".join(said) or None
