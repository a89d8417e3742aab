"""The state machine as data. The guards, `next` and the diagram in the docs all derive from it."""

from typing import Literal, NamedTuple, get_args

Phase = Literal[
    "ready", "planning", "building", "reviewing", "qa", "fixing", "approved", "completed", "blocked", "cancelled"
]
Role = str  # a role's name: one of `roles.BUILT_IN`, or a project's own
IssueType = Literal["feature", "bug", "refactor", "chore"]
Verdict = Literal["pass", "fail"]
Action = Literal["approve", "reject", "unblock", "complete", "cancel", "reopen"]
Attempt = Literal["planning", "review", "qa"]
Need = Literal[
    "plan_optional",
    "has_planning",
    "qa_optional",
    "has_qa",
    "report",
    "passed",
    "failed",
    "approval",
    "reason",
    "left",
    "moved",
    "met",
    "epic",
    "whole",
    "split",
]

PHASES: tuple[Phase, ...] = get_args(Phase)
CLOSED: tuple[Phase, ...] = ("completed", "cancelled")
OPEN = tuple(phase for phase in PHASES if phase not in CLOSED)
WORKED: tuple[Phase, ...] = ("planning", "building", "reviewing", "qa", "fixing")  # the phases that have roles
JUDGED: tuple[Phase, ...] = ("reviewing", "qa", "approved")  # the phases that are about one fixed commit
ATTEMPTS = 3


class Row(NamedTuple):
    """A way from `sources` to `targets`. Agents may take it unless `action` names a person's command."""

    sources: tuple[Phase, ...]
    targets: tuple[Phase, ...]
    needs: tuple[Need, ...] = ()
    action: Action | None = None
    attempt: Attempt | None = None


# Of two rows that are open at once, `next` recommends the earlier.
TABLE: tuple[Row, ...] = (
    Row(("ready",), ("building",), ("plan_optional", "met")),
    Row(("ready",), ("planning",), ("has_planning", "met"), attempt="planning"),
    Row(("planning",), ("building",), ("whole", "passed", "approval")),
    Row(("planning",), ("ready",), ("split", "passed", "approval")),
    Row(("planning",), ("planning",), ("failed",), attempt="planning"),
    Row(("building", "fixing"), ("reviewing",), ("report",)),
    Row(("reviewing",), ("approved",), ("qa_optional", "passed", "approval")),
    Row(("reviewing",), ("qa",), ("has_qa", "passed")),
    Row(("qa",), ("approved",), ("passed", "approval")),
    Row(("reviewing",), ("fixing",), ("failed",), attempt="review"),
    Row(("qa",), ("fixing",), ("failed",), attempt="qa"),
    Row(("ready", *WORKED), ("blocked",), ("reason",)),
    Row(("blocked",), WORKED, ("left",), action="unblock"),
    Row(("blocked",), ("ready",), action="unblock"),
    Row(("approved",), ("completed",), action="complete"),
    Row(("ready",), ("completed",), ("epic", "met"), action="complete"),
    Row(("approved",), ("fixing",), action="reject"),
    Row(JUDGED, ("fixing",), ("moved",)),
    Row(OPEN, ("cancelled",), action="cancel"),
    Row(CLOSED, ("ready",), action="reopen"),
)


def rows_from(phase: Phase) -> list[Row]:
    return [row for row in TABLE if phase in row.sources]


def rows_between(source: Phase, target: Phase) -> list[Row]:
    return [row for row in rows_from(source) if target in row.targets]
