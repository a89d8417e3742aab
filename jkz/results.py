"""What the tools return, for the subjects that a command imports only when it runs."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

IdeaStatus = Literal["saved", "ready", "done", "dropped"]
PatternState = Literal["observed", "candidate", "verified", "active", "deprecated"]
Level = Literal["ok", "warn", "error"]


class Initialized(TypedDict):
    name: str
    root: str
    created: list[str]
    existing: list[str]
    warnings: list[str]


class Moved(TypedDict):
    file: str
    rows: dict[str, int]


class GitState(TypedDict):
    branch: str | None
    head: str | None
    changed_files: list[str]
    changed_count: int


class Standing(TypedDict):
    issue: str
    phase: str
    round: int
    held_by: str | None


class Notes(TypedDict):
    summary: str
    done: list[str]
    decisions: list[str]
    next_steps: list[str]
    gotchas: list[str]


class Snapshot(Notes):
    session: str
    saved_at: str
    git: GitState | None
    issues: list[Standing]
    open_issues: int


class Change(TypedDict):
    what: str
    issue: NotRequired[str]
    was: str | None
    now: str | None


class Restored(Snapshot):
    changes: list[Change]
    renewed: list[str]


class Session(TypedDict):
    name: str
    saved_at: str
    issues_held: list[str]


class Sessions(TypedDict):
    sessions: list[Session]
    next_cursor: str | None


class Idea(TypedDict):
    slug: str
    title: str
    body: str
    tags: list[str]
    status: str
    issue: str | None
    saved_at: str
    more: NotRequired[str]


class Ideas(TypedDict):
    items: list[Idea]
    next_cursor: str | None


class Hit(TypedDict):
    source: str
    excerpt: str


class Hits(TypedDict):
    hits: list[Hit]
    next_cursor: str | None
    warning: NotRequired[str]


class Pattern(TypedDict):
    id: int
    text: str
    role: str
    state: str
    score: float


class Patterns(TypedDict):
    patterns: list[Pattern]
    next_cursor: str | None


class Slo(TypedDict):
    actual: float | None
    threshold: float
    status: Literal["ok", "violation", "no_data"]


class Period(TypedDict):
    start: str
    registered: int
    approved: int
    completed: int


class Throughput(TypedDict):
    registered: int
    approved: int
    completed: int
    blocked: int
    cancelled: int
    periods: list[Period]


class PhaseTime(TypedDict):
    visits: int
    mean_hours: float
    max_hours: float


Tally = TypedDict("Tally", {"pass": int, "fail": int, "reports": int, "tokens": int})


class Metrics(TypedDict):
    days: int
    throughput: Throughput
    phases: dict[str, PhaseTime]
    by_role: dict[str, Tally]
    by_model: dict[str, Tally]
    slos: dict[str, Slo]


class Check(TypedDict):
    name: str
    status: Level
    detail: str
    fix: str | None


class Health(TypedDict):
    status: Level
    checks: list[Check]


class Setting(TypedDict):
    name: str
    variable: str
    value: str | bool | dict[str, float] | None
    source: str
    set: bool
    secret: bool


class Variable(TypedDict):
    name: str
    set: bool
    needed_by: list[str]


class Environment(TypedDict):
    settings: list[Setting]
    variables: list[Variable]
    warning: NotRequired[str]


class Run(TypedDict):
    name: str
    status: Literal["ok", "failed", "timeout"]
    exit_code: int | None
    duration_seconds: float
    output: str


class Runs(TypedDict):
    runs: list[Run]


class Listed(TypedDict):
    name: str
    trigger: str
    enabled: bool
    running: bool
    queued: int
    last_run: str | None
    run_count: int
    last_result: Run | None
    note: NotRequired[str]


class Automations(TypedDict):
    automations: list[Listed]
    next_cursor: str | None


class Declaration(TypedDict):
    name: str
    group: str | None
    description: str | None
    declared: bool
    missing: list[str]


class Overview(TypedDict):
    servers: list[Declaration]


class Added(TypedDict):
    added: list[str]
    unchanged: list[str]
    kept: list[str]
    notes: list[str]
    diff: str
    dry_run: bool


class Removed(TypedDict):
    removed: list[str]
    kept: list[str]
    diff: str
    dry_run: bool


class Checked(TypedDict):
    name: str
    ok: bool
    tools: list[str]
    seconds: float | None
    cause: str | None
    fix: str | None


class Checks(TypedDict):
    ok: bool
    servers: list[Checked]


class Answer(TypedDict):
    content: list[dict[str, Any]]
    structured: Any
