"""What a plan is made from, and the steps that it is made of."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from jkz.config.forge import Forge
from jkz.issues.links import Link, RemoteIssue, RemotePull
from jkz.pipeline.issue import CheckStatus, Issue


class Status(NamedTuple):
    """A value of jkz's own status on a commit."""

    state: str
    description: str


class Result(NamedTuple):
    """What a check on the forge says of a commit."""

    status: CheckStatus
    output: str = ""


class CheckJob(NamedTuple):
    """What the store has of a check that the forge runs. An overdue one has waited 30 minutes for a result."""

    result: Result
    is_overdue: bool = False


@dataclass(frozen=True)
class Local:
    """An issue as the store has it."""

    forge: Forge
    git_remote: str | None
    issue: Issue
    link: Link
    version: int = 0
    description: str = ""
    # Each commit that was handed in, the earliest first, with its approval: "person", "automatic" or None.
    commits: dict[str, str | None] = field(default_factory=dict)
    ever_approved: frozenset[str] = frozenset()
    shared: dict[str, Status] = field(default_factory=dict)  # the commits whose status another issue decides
    later_head: str | None = None  # where git here has seen the branch go on to
    checks: dict[str, CheckJob] = field(default_factory=dict)
    comment: str | None = None  # the text for jkz's comment. It is None if there is none yet, or it is about to change.
    epic: int | None = None  # the number of the forge's issue that this one is a part of

    @property
    def commit(self) -> str | None:
        return self.issue.change["commit"] if self.issue.change else None


@dataclass(frozen=True)
class Remote:
    """An issue's counterparts on the forge. A part that could not be read is as it was last seen."""

    issue: RemoteIssue | None = None
    pull: RemotePull | None = None
    is_pull_current: bool = True
    statuses: dict[str, Status | None] = field(default_factory=dict)  # by commit
    missing: frozenset[str] = frozenset()  # the commits that the forge lacks
    checked: str | None = None  # the commit that `results` are about
    results: dict[str, Result] = field(default_factory=dict)
    results_problem: str = ""  # why some may be missing


@dataclass(frozen=True)
class Take:
    """A change in the store. A `line` is for the pass's report, and a `note` for the issue's timeline."""

    link: dict[str, Any] = field(default_factory=dict)
    edits: dict[str, Any] = field(default_factory=dict)
    move: Literal["completed", "cancelled", "blocked"] | None = None
    pr: str | None = None
    note: str | None = None
    line: str | None = None
    is_problem: bool = False


@dataclass(frozen=True)
class TakeResult:
    """Record a check's result."""

    name: str
    result: Result


@dataclass(frozen=True)
class Push:
    """Push a commit that the forge lacks."""

    commit: str
    branch: str | None


@dataclass(frozen=True)
class SetStatus:
    """Set jkz's own status."""

    commit: str
    status: Status


@dataclass(frozen=True)
class OpenPull:
    """Open the issue's pull request."""

    commit: str
    branch: str | None
    base: str


@dataclass(frozen=True)
class OpenIssue:
    """Open an issue for a part of an epic."""

    epic: int


@dataclass(frozen=True)
class SetLabel:
    """Give the issue this phase label, and no other."""

    number: int
    name: str


@dataclass(frozen=True)
class WriteComment:
    """Write or update jkz's comment."""

    number: int


Incoming = Take | TakeResult
Outgoing = Push | SetStatus | OpenPull | OpenIssue | SetLabel | WriteComment
Step = Incoming | Outgoing
