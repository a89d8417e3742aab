"""What the rules work on: an issue, the project's switches, and what comes of a request."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from jkz.pipeline.routes import BUILT_IN, STANDARD, Route
from jkz.pipeline.table import ATTEMPTS, Attempt, IssueType, Phase, Role, Verdict

PERSON = "person"  # stands in for a role when a person rejects a round
CHECKS = "checks"  # stands in for a role when a check fails a round

DEFAULT_PRIORITY = 2
LOWEST_PRIORITY = 4
EPIC = "epic"  # the label of an issue that has no work of its own

CheckStatus = Literal["pending", "running", "passed", "failed", "error"]


class Agent(TypedDict):
    """Who made a call: the job that jkz started, the token that it came with, and the session that it named."""

    job: int | None
    token: str | None
    session: str | None


class Change(TypedDict):
    """The commit of the latest report, as jkz found it in the repository. `ref` is the branch's full name."""

    commit: str
    tree: str
    base: str
    merge_base: str
    branch: str | None
    ref: str | None


class Warning(TypedDict):
    """Something that an approver should know."""

    code: str
    text: str
    tests: NotRequired[list[str]]
    files: NotRequired[list[str]]


class Work(TypedDict):
    """What the rules remember of one role's finished part in a round. Its texts are kept elsewhere."""

    verdict: Verdict | None
    findings: list[str]
    false_positives: list[str]
    digest: str
    agent: NotRequired[Agent]


class Part(TypedDict):
    """A part of a split issue. `after` has the numbers of earlier parts, from 1."""

    title: str
    description: NotRequired[str]
    after: NotRequired[list[int]]


class Resolution(TypedDict):
    """A change that differs from the `reviewed` commit only by a newer base, and how its conflicts were resolved."""

    reviewed: str
    files: list[str]


@dataclass
class Issue:
    """An issue's whole state.

    It is stored as JSON, field for field: never rename one, and give a new one a default. Times are Unix seconds.
    """

    key: str
    title: str
    issue_type: IssueType
    route: str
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
    # What jkz has seen for itself. `warnings` are those of reports and verdicts, by the phase that they were given in.
    change: Change | None = None
    checks: dict[str, CheckStatus] = field(default_factory=dict)
    warnings: dict[Phase, list[Warning]] = field(default_factory=dict)
    creators: list[Agent] = field(default_factory=list)
    # What the checks have shown of the change. One that fails only what the base fails is "error" in `checks`, so that
    # it waits for a person, and "passed" once a person has accepted that for this merge base.
    test_warnings: list[Warning] = field(default_factory=list)
    accepted_failing_base: str | None = None
    # The tree that a fix must differ from, and whether only a check failed it.
    failed_tree: str | None = None
    failed_by_check: bool = False
    take_in: str | None = None  # the base's commit that the change did not merge with
    # The route, unless it is a built-in one as it comes, and what the change means for it.
    route_definition: dict[str, Any] | None = None
    untouched_paths: list[list[str]] = field(default_factory=list)  # the `paths` of roles and checks that it misses
    within_route: bool = False  # whether it touches only the route's `paths`
    reviewed_commit: str | None = None  # the latest to pass every verdict that it needed
    resolution: Resolution | None = None
    # Steering: what each agent at work has yet to be told, and the person who works on the issue by hand.
    unheard: dict[str, list[str]] = field(default_factory=dict)
    taken_by: str | None = None
    # Splits: the parts that the plan proposes, the issues that they became, and a part's epic.
    parts: list[Part] = field(default_factory=list)
    split_into: list[str] = field(default_factory=list)
    part_of: str | None = None
    left_out: list[str] = field(default_factory=list)  # the first files of a job's work that its commit lacks
    # The backlog. `unmet` is those of `depends_on` that are not completed.
    priority: int = DEFAULT_PRIORITY
    labels: list[str] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    unmet: list[str] = field(default_factory=list)
    edited_since_plan: bool = False
    edited_at_work: int | None = None  # the round in which the description was edited while a creator worked
    # For the work queue: whether the holder's own part is done, and the session of each active role.
    hold_is_spent: bool = False
    active_sessions: dict[str, str] = field(default_factory=dict)
    # For the SLOs. Unlike `attempts`, `fixes` is never reset.
    fixes: dict[Phase, int] = field(default_factory=dict)
    left_ready: bool = False
    past_review: bool = False
    started_at: int | None = None
    waiting_since: int | None = None
    waited: int = 0
    duration: int | None = None


class Rules(NamedTuple):
    """The project's switches. `untrusted` says what is wrong while its policy waits for `jkz trust`."""

    quick_route: bool = True
    distinct_models: bool = False
    auto_approve: bool = False
    strict: bool = False
    attempts: int = ATTEMPTS
    untrusted: str | None = None
    routes: tuple[Route, ...] = tuple(BUILT_IN.values())
    default_route: str = STANDARD.name

    def route(self, name: str) -> Route | None:
        return next((route for route in self.routes if route.name == name), None)

    def closes(self, route: Route) -> bool:
        return route.is_shortcut and not self.quick_route


class Facts(NamedTuple):
    """What is true now of an issue's change and of the policy. The rules cannot look, so they are told."""

    later_head: str | None = None
    lost_commit: str | None = None  # why the commit cannot be found any more
    failed_before: str | None = None  # where the same tree failed
    protected: tuple[str, ...] = ()
    policy_drift: str | None = None
    of_forge: tuple[Warning, ...] = ()
    conflicts: tuple[str, ...] = ()  # the files in which the change conflicts with the base
    base_rewritten: bool = False

    @property
    def moved(self) -> str | None:
        """Why the reported commit must be handed in again, if it must."""
        if self.later_head or self.lost_commit:
            return "The branch moved."
        if self.base_rewritten:
            return "A commit that it was built on was dropped from the base."
        if self.conflicts:
            more = " and more" if self.conflicts[10:] else ""
            return f"It conflicts with the base in {', '.join(self.conflicts[:10])}{more}."
        return None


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
    commit_hash: str | None = None
    asked: int | None = None


class Refusal(Exception):
    """The rules do not allow a request."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
