"""The policy's `[routes]`, joined with the built-in routes and with each role's `paths`."""

from collections.abc import Mapping
from typing import Any

from jkz.pipeline.routes import BUILT_IN, LIGHT, QUICK, STANDARD, Route


def build(values: Mapping[str, Any]) -> tuple[Route, ...]:
    """Each route whole, so that an issue can keep it whatever the policy says later."""
    declared = values.get("routes", {})
    default = values.get("default_route", STANDARD.name)
    found = dict(BUILT_IN)
    if LIGHT.name in (default, *declared):
        found[LIGHT.name] = LIGHT._replace(is_shortcut=False)
    for name, table in declared.items():
        if table:
            found[name] = Route(name, is_shortcut=name == QUICK.name, **table)
    return tuple(_completed(route, found[default], values.get("roles", {})) for route in found.values())


def _completed(route: Route, default: Route, roles: Mapping[str, Any]) -> Route:
    if route.paths:
        route = route._replace(other_reviewers=default.reviewing)
    with_paths = [role for role in route.judging_roles if "paths" in roles.get(role, {})]
    return route._replace(role_paths=tuple((role, roles[role]["paths"]) for role in with_paths))
