"""Routes: which roles judge in each phase, and which phases are skipped."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from jkz.pipeline.roles import CREATOR_OF
from jkz.pipeline.table import IssueType, Phase, Role

Patterns = tuple[str, ...]


class Route(NamedTuple):
    """A route. It is stored with each issue, so never rename a field, and give a new one a default.

    Attributes:
        planning: None skips the phase. With no roles, only the person reads the plan.
        plan_is_optional: An issue may go from ready straight to building.
        qa_optional_for: The types of issue that may be approved after their review.
        paths: What the route is meant for. A change to anything else also gets `other_reviewers`.
        role_paths: The roles that judge only a change that touches their paths.
        is_shortcut: `quick_route = false` closes it.
    """

    name: str
    reviewing: tuple[Role, ...]
    planning: tuple[Role, ...] | None = None
    qa: tuple[Role, ...] = ()
    plan_is_optional: bool = False
    qa_optional_for: tuple[IssueType, ...] = ()
    paths: Patterns = ()
    other_reviewers: tuple[Role, ...] = ()
    role_paths: tuple[tuple[Role, Patterns], ...] = ()
    is_shortcut: bool = False

    @property
    def needs_plan(self) -> bool:
        return self.planning is not None and not self.plan_is_optional

    @property
    def first_phase(self) -> Phase:
        return "planning" if self.needs_plan else "building"

    @property
    def judging_roles(self) -> list[Role]:
        """Each role that can be asked for a verdict, once."""
        return list(dict.fromkeys([*(self.planning or ()), *self.reviewing, *self.other_reviewers, *self.qa]))

    def paths_of(self, role: Role) -> Patterns:
        return dict(self.role_paths).get(role, ())

    def shortest_way(self, issue_type: IssueType) -> list[Role]:
        """The agent runs of an issue that passes every round, and touches the `paths` of each role."""
        if self.needs_plan:
            planners = [CREATOR_OF["planning"], *(self.planning or ())]
        else:
            planners = []
        testers = () if issue_type in self.qa_optional_for else self.qa
        return [*planners, CREATOR_OF["building"], *self.reviewing, *testers]


STANDARD = Route(
    "standard",
    planning=("auditor", "curator"),
    reviewing=("judge", "inspector"),
    qa=("sentinel", "lens"),
    qa_optional_for=("bug", "refactor", "chore"),
)
LIGHT = Route("light", planning=(), reviewing=("judge",), is_shortcut=True)
QUICK = Route(
    "quick",
    planning=STANDARD.planning,
    reviewing=("judge",),
    qa=STANDARD.qa,
    plan_is_optional=True,
    qa_optional_for=get_args(IssueType),
    is_shortcut=True,
)
BUILT_IN = {route.name: route for route in (STANDARD, LIGHT, QUICK)}


def from_stored(stored: Mapping[str, Any]) -> Route:
    return Route(**{name: _with_tuples(value) for name, value in stored.items()})


def _with_tuples(value: Any) -> Any:
    """JSON gives a list for each tuple."""
    if isinstance(value, list):
        return tuple(map(_with_tuples, value))
    return value
