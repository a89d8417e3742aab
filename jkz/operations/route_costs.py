"""The routes that a project's issues can take, and what each costs."""

from typing_extensions import TypedDict

from jkz.config.policy import Policy
from jkz.pipeline.issue import Rules


class ShownRoute(TypedDict):
    """`roles` play a feature that passes every round, in this order, and `runs` counts them."""

    name: str
    default: bool
    runs: int
    roles: list[str]


def show(policy: Policy) -> list[ShownRoute]:
    rules = Rules(quick_route=policy.quick_route)
    shown = []
    for route in policy.routes:
        if not rules.closes(route):
            roles = route.shortest_way("feature")
            shown.append(
                ShownRoute(name=route.name, default=route.name == policy.default_route, runs=len(roles), roles=roles)
            )
    return shown
