"""The commits that creators have handed in: their files, and whether each has failed or been approved."""

import json
from collections.abc import Sequence

from typing_extensions import TypedDict

from jkz import paging
from jkz.git.diffs import File, Summary
from jkz.git.interdiffs import Version
from jkz.pipeline import rounds
from jkz.pipeline.issue import Event, Issue
from jkz.pipeline.table import JUDGED
from jkz.store import Record, Transaction, reported_commits, review_rows, to_json

FILES_ROOM = 1500  # bytes of an issue's status


class ShownChange(TypedDict):
    """The commit of the latest report, against its merge base. `files` has the first of `file_count` files."""

    commit: str
    base: str
    merge_base: str
    branch: str | None
    files: list[File]
    file_count: int
    added: int
    removed: int


def add(tx: Transaction, issue: Issue, found: Summary) -> None:
    if change := issue.change:
        about = {"issue": issue.key, "round": issue.round, "commit_hash": change["commit"], "tree": change["tree"]}
        tx.append("change", {**about, "summary": to_json(found)})


def summary(tx: Transaction, issue: Issue) -> Summary:
    """Of an issue that has a change."""
    found: Summary = json.loads(reported_commits.latest_summary(tx, issue.key))
    return found


def show(tx: Transaction, issue: Issue, *, whole: bool = False) -> ShownChange | None:
    if not (change := issue.change):
        return None
    found = summary(tx, issue)
    if whole:
        files = found["files"]
    else:
        files = paging.take(found["files"], lambda file: file, None, FILES_ROOM)
    return ShownChange(
        commit=change["commit"],
        base=change["base"],
        merge_base=change["merge_base"],
        branch=change["branch"],
        files=files,
        file_count=found["file_count"],
        added=found["added"],
        removed=found["removed"],
    )


def track(tx: Transaction, issue: Issue, happened: Sequence[Event]) -> None:
    """Mark the commit as failed or approved, or withdraw the issue's approvals."""
    commit = issue.change and issue.change["commit"]
    for event in happened:
        if event.kind in ("reject", "cancel", "reopen"):
            reported_commits.withdraw_from_issue(tx, issue.key)
        if commit and event.kind == "reject":
            reported_commits.withdraw_from_commit(tx, commit)
        if commit and event.target == "approved":
            reported_commits.approve(tx, issue.key, commit, event.approval)
    if commit and (failed_round := _failed_round(issue, happened)):
        reported_commits.mark_failed(tx, issue.key, commit, failed_round)


def _failed_round(issue: Issue, happened: Sequence[Event]) -> int | None:
    if not issue.change:
        return None
    if issue.phase in JUDGED:
        return issue.round if rounds.outcome(issue) == "failed" else None
    sent_back = happened[-1].target == "fixing" and issue.failed_tree == issue.change["tree"]
    return issue.failed_round if sent_back else None


def failed_before(tx: Transaction, issue: Issue) -> str | None:
    """Where the change's tree has failed, apart from the failure that is being dealt with now.

    Within the issue, the same edits count too, so that taking in a newer base does not pass for a fix.
    """
    if not issue.change or not (issue.phase in JUDGED or issue.report_round == issue.round):
        return None
    row = reported_commits.failure_of_tree(tx, issue.change["tree"], issue.key, issue.round)
    if not row and (edits := summary(tx, issue).get("edits")):
        row = reported_commits.failure_of_edits(tx, edits, issue.key, issue.round)
    if not row:
        return None
    return f"round {row['failed_round']} of issue {row['issue']}"


def starting_with(tx: Transaction, start: str) -> list[Record]:
    """The reports of the commits whose hash starts like this, an approved one first, and then the latest."""
    rows = reported_commits.starting_with(tx, start.lower())
    return sorted(rows, key=lambda row: (bool(row["approval"]), row["id"]), reverse=True)


def version_in(tx: Transaction, key: str, round_number: int) -> Version | None:
    """The commit that a round was about."""
    row = review_rows.change_in(tx, key, round_number)
    if not row:
        return None
    return Version(row["commit_hash"], json.loads(row["summary"]).get("start"))
