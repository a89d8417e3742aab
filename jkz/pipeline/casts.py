"""Who works on an issue: its route, and which of that route's roles its change calls for."""

from collections.abc import Sequence

from jkz.pipeline import roles, routes
from jkz.pipeline.issue import Issue, Refusal, Rules
from jkz.pipeline.routes import Route
from jkz.pipeline.table import Phase, Role


def route_of(issue: Issue) -> Route:
    """The route as it was when the issue began. A later policy does not change it."""
    if issue.route_definition:
        return routes.from_stored(issue.route_definition)
    return routes.BUILT_IN[issue.route]


def set_route(issue: Issue, route: Route) -> None:
    issue.route = route.name
    issue.route_definition = None if route == routes.BUILT_IN.get(route.name) else route._asdict()


def starting_route(issue: Issue, rules: Rules) -> Route:
    """The route that an issue in ready would begin with."""
    return as_it_starts(rules.route(issue.route) or route_of(issue), rules)


def as_it_starts(route: Route, rules: Rules) -> Route:
    """A route that the policy has closed gets a reviewed plan."""
    if rules.closes(route):
        standard = rules.route(routes.STANDARD.name) or routes.STANDARD
        return route._replace(planning=standard.planning or routes.STANDARD.planning, plan_is_optional=False)
    return route


def first_role(route: Route) -> Role:
    return roles.CREATOR_OF[route.first_phase]


def route_is_closed(name: str) -> Refusal:
    return Refusal("disabled", f"This project forbids the {name} route (quick_route = false).", "Take another route.")


def touches(issue: Issue, patterns: Sequence[str]) -> bool:
    """Whether the change touches these paths. It does, unless jkz has seen that it does not."""
    return not patterns or list(patterns) not in issue.untouched_paths


def judges(issue: Issue, phase: Phase) -> list[Role]:
    """The roles whose verdicts a round of this phase needs."""
    if phase == "planning":
        return list(route_of(issue).planning or ())
    if phase not in ("reviewing", "qa"):
        return []
    called = _called_for(issue, phase)
    if not issue.resolution:
        return called
    if phase == "qa":
        return []
    return [role for role in called if roles.get(role).challenges][:1]


def of_change(issue: Issue) -> set[Role]:
    """Every role that a whole review of the change takes."""
    return {*_called_for(issue, "reviewing"), *_called_for(issue, "qa")}


def _called_for(issue: Issue, phase: Phase) -> list[Role]:
    route = route_of(issue)
    listed = route.qa if phase == "qa" else route.reviewing
    if phase == "reviewing" and not issue.within_route:
        listed += route.other_reviewers
    called = [role for role in dict.fromkeys(listed) if touches(issue, route.paths_of(role))]
    return [role for role in called if roles.get(role).confirms in (None, *called)]
