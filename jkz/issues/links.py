"""An issue's link to the forge: what was last seen there, and what jkz has done about it.

All of it is stored as JSON: never rename a field, and give a new one a default.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from typing_extensions import TypedDict

from jkz import clock
from jkz.issues import link_upgrade
from jkz.pipeline.issue import PERSON
from jkz.store import Record, Transaction, forge_rows, to_json
from jkz.text.digests import digest

COLUMNS = ("issue", "number", "pull", "sent", "tried", "retry_at", "alarm_at")
LEFT_OUT_SECONDS = 7 * 86_400  # for which an issue that could not be taken in is reported
# The names of notes.
UNANSWERED = "unanswered"  # the commits for which a success was sent, and got no answer
OTHER_STORE = "other store"  # has a `message` and a `hint` while another store has the repository
LEFT_OUT = "left out"
ROUND_NOT_RECORDED = 0  # in `reopened_in`, for a link that an earlier format stored


class ReviewComment(TypedDict):
    """What someone with write access said on the pull request. `location` is a path, with its line if it has one."""

    id: str
    author: str
    text: str
    location: str | None
    url: str


class ShownLink(TypedDict):
    """An issue's pages on the forge, and the review comments that have not been made findings."""

    issue_url: str | None
    pull_url: str | None
    review_comments: list[ReviewComment]


@dataclass(frozen=True)
class RemoteIssue:
    """An issue on the forge."""

    number: int
    url: str | None = None
    state: Literal["open", "closed", "gone"] = "open"
    is_labelled: bool = True
    phase_labels: list[str] = field(default_factory=list)
    edits: dict[str, Any] = field(default_factory=dict)  # the values that differed from `Link.taken`
    first_label: str | None = None  # the phase label that it had before jkz knew it
    stray_label: str | None = None  # the phase label that somebody else set last
    stray_at: int = 0
    stray_times: int = 0


@dataclass(frozen=True)
class RemotePull:
    """A pull request on the forge."""

    number: int
    url: str | None = None
    branch: str = ""
    base: str | None = None
    state: Literal["open", "closed", "merged", "deleted"] = "open"
    head: str | None = None
    commit: str | None = None  # the issue's commit when this was seen. It stays fixed once the pull request has ended.
    is_foreign: bool = False  # whether its head is none of the issue's commits
    conflicts: bool = False
    comments: list[ReviewComment] = field(default_factory=list)
    comments_read_at: int = 0  # by the forge's clock. It is 0 if they must be read again.
    earlier: list[int] = field(default_factory=list)  # the unmerged pull requests whose place it has taken


@dataclass(frozen=True)
class Link:
    """An issue's counterparts on the forge. One that was registered here has no `remote_issue`."""

    issue: str
    remote_issue: RemoteIssue | None = None
    remote_pull: RemotePull | None = None
    # What jkz has acted on, so that it does so once.
    taken: dict[str, str] = field(default_factory=dict)  # a digest of each field's value on the forge
    closed: bool = False
    reopened_in: int | None = None  # the issue's round when it was opened again there
    merged: int | None = None  # the pull request's number
    alarm: str | None = None  # what is wrong with a merge that had no approval
    alarm_at: int | None = None
    told: dict[str, str] = field(default_factory=dict)  # a digest of each warning that is in the timeline
    # How jkz finds what it has written, also after a crash.
    marker: str | None = None  # a random word in its comment
    comment: int | None = None
    comment_digest: str | None = None
    opening_at: int | None = None  # when it asked for a pull request that it has not heard of since
    # The queue.
    sent: int = 0  # the version of the issue that the forge has been told of
    tried: int = 0  # the version that it could not be told of
    retry_at: int = 0
    failures: int = 0
    failed_with: list[str] = field(default_factory=list)  # the marks of the tokens that must wait for `retry_at`
    error: str | None = None


def link_in(row: Record) -> Link:
    state = json.loads(row["state"])
    if "remote_issue" not in state:
        state = link_upgrade.from_first_format(state, row["number"], row["pull"])
    if state["remote_issue"]:
        state["remote_issue"] = RemoteIssue(**state["remote_issue"])
    if state["remote_pull"]:
        state["remote_pull"] = RemotePull(**state["remote_pull"])
    columns = {name: row[name] for name in COLUMNS if name not in ("number", "pull")}
    return Link(**state, **columns)


def find(tx: Transaction, key: str) -> Link | None:
    row = forge_rows.link(tx, key)
    return link_in(row) if row else None


def last_failing(tx: Transaction) -> Link | None:
    row = forge_rows.last_failing_link(tx)
    return link_in(row) if row else None


def update(tx: Transaction, key: str, **changes: Any) -> Link:
    """Change an issue's link, or make it."""
    found = find(tx, key)
    link = replace(found or Link(key), **changes)
    if link == found:
        return link
    state = asdict(link)
    state["number"] = link.remote_issue and link.remote_issue.number
    state["pull"] = link.remote_pull and link.remote_pull.number
    row = {name: state.pop(name) for name in COLUMNS}
    row["state"] = to_json(state)
    if found:
        tx.update("forge_link", "issue", key, row)
    else:
        tx.insert("forge_link", row)
    return link


def untaken_edits(link: Link) -> dict[str, Any]:
    edits = link.remote_issue.edits if link.remote_issue else {}
    return {name: value for name, value in edits.items() if digest(value) != link.taken.get(name)}


def has_open_pull(tx: Transaction, key: str, branch: str | None) -> bool:
    link = find(tx, key)
    pull = link and link.remote_pull
    return bool(pull and pull.state == "open" and pull.branch == branch)


def show(tx: Transaction, key: str) -> ShownLink | None:
    link = find(tx, key) or Link(key)
    issue_url = link.remote_issue.url if link.remote_issue else None
    pull_url = link.remote_pull.url if link.remote_pull else None
    if not (issue_url or pull_url):
        return None
    comments = link.remote_pull.comments if link.remote_pull else []
    taken = {finding["id"] for finding in forge_rows.findings_by(tx, key, PERSON)}
    new = [comment for comment in comments if comment["id"] not in taken]
    return ShownLink(issue_url=issue_url, pull_url=pull_url, review_comments=new)


def queued(tx: Transaction) -> list[str]:
    """The issues that have something to send, even those that wait after a failure."""
    return forge_rows.queued(tx, 2**62)


def in_doubt(tx: Transaction) -> set[str]:
    """The issues with a commit that has no approval, and that an unanswered request may still give a success."""
    found = set()
    for commit, request in forge_rows.recall(tx, UNANSWERED).items():
        status = forge_rows.recall(tx, f"status {commit}").get("status")
        if "success" in request["states"] and status and status[0] != "success":
            found.add(request["issue"])
    return found


def left_out(tx: Transaction) -> dict[str, Any]:
    """The forge's issues that could not be taken in lately, each with `at` and `text`."""
    entries = forge_rows.recall(tx, LEFT_OUT).items()
    return {key: entry for key, entry in entries if not clock.has_passed(entry["at"], LEFT_OUT_SECONDS)}
