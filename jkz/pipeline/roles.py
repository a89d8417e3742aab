"""What each role does. The rules ask for these properties, and never for a role's name."""

from typing import Literal, NamedTuple

from jkz.pipeline.table import Phase, Role


class Traits(NamedTuple):
    """A role's properties. A role that neither writes nor confirms challenges.

    Attributes:
        phase: Where it acts. A project's own role has none: it acts wherever a route lists it.
        writes: What it creates.
        confirms: The challenger whose findings it may dismiss.
        starts_early: A confirmer that need not wait for its challenger.
        rejection_weight: How much a finding of its own that proves false counts against that finding's pattern.
    """

    name: Role
    phase: Phase | None = None
    writes: Literal["plan", "code"] | None = None
    confirms: Role | None = None
    starts_early: bool = False
    rejection_weight: float = 1.0

    @property
    def creates(self) -> bool:
        return self.writes is not None

    @property
    def writes_plan(self) -> bool:
        return self.writes == "plan"

    @property
    def writes_code(self) -> bool:
        return self.writes == "code"

    @property
    def challenges(self) -> bool:
        return not self.creates and not self.confirms


BUILT_IN = {
    role.name: role
    for role in (
        Traits("architect", "planning", writes="plan"),
        Traits("auditor", "planning"),
        Traits("curator", "planning", confirms="auditor"),
        Traits("builder", "building", writes="code"),
        Traits("judge", "reviewing"),
        Traits("inspector", "reviewing", confirms="judge"),
        Traits("sentinel", "qa", rejection_weight=1.5),
        Traits("lens", "qa", confirms="sentinel", starts_early=True),
        Traits("doctor", "fixing", writes="code"),
    )
}
CREATOR_OF = {role.phase: role.name for role in BUILT_IN.values() if role.creates}
CREATORS = frozenset(CREATOR_OF.values())


def get(name: Role) -> Traits:
    return BUILT_IN.get(name) or Traits(name)
