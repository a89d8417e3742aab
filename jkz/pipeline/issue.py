"""What the rules work on: an issue, the project's switches, and what comes of a request."""

from dataclasses import dataclass, field
from typing import NamedTuple

from typing_extensions import TypedDict

from jkz.pipeline.table import Attempt, IssueType, Phase, Role, Route, Verdict

PERSON = "person"  # stands in for a role when a person rejects a round


class Work(TypedDict):
    """What the rules remember of one role's finished part in a round. Its texts are kept elsewhere."""

    verdict: Verdict | None
    findings: list[str]
    false_positives: list[str]
    digest: str


@dataclass
class Issue:
    """Stored as JSON, field for field: never rename one, and give a new one a default. Times are Unix seconds."""

    key: str
    title: str
    issue_type: IssueType
    route: Route
    registered_at: int
    entered_at: int
    phase: Phase = "ready"
    round: int = 1
    work: dict[str, Work] = field(default_factory=dict)
    active: dict[str, int] = field(default_factory=dict)
    attempts: dict[Attempt, int] = field(default_factory=dict)
    been_in_qa: bool = False
    blocked_from: Phase | None = None
    reason: str | None = None
    diagnosis: str | None = None
    pr: str | None = None
    commit: str | None = None
    commit_round: int | None = None
    creator_model: str | None = None
    held_by: str | None = None
    held_until: int = 0
    # Earlier rounds that still matter: the plan, the latest creator's report, the findings to
    # resolve, and the round whose approval by a person began this one.
    plan_round: int | None = None
    report_round: int | None = None
    failed_round: int | None = None
    approved_round: int | None = None
    # For the SLOs. Unlike `attempts`, `fixes` is never reset.
    fixes: dict[Phase, int] = field(default_factory=dict)
    left_ready: bool = False
    past_review: bool = False
    started_at: int | None = None
    waiting_since: int | None = None
    waited: int = 0
    duration: int | None = None


class Rules(NamedTuple):
    quick_route: bool = True
    distinct_models: bool = False
    auto_approve: bool = False


class Event(NamedTuple):
    """Something that happened. One with a `target` is a change of phase, after `seconds` spent in `source`."""

    kind: str
    round: int | None = None
    source: Phase | None = None
    target: Phase | None = None
    seconds: int | None = None
    approval: str | None = None
    role: Role | None = None
    verdict: Verdict | None = None
    model: str | None = None
    tokens: int | None = None
    note: str | None = None


class Refusal(Exception):
    """The rules do not allow a request."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.code, self.message, self.hint = code, message, hint
