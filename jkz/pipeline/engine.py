"""What comes next for an issue. `next` words it for an agent, and `jkz run` carries it out."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from jkz.pipeline import guards, identity, proofs, roles, rounds, warnings
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import Facts, Issue, Rules
from jkz.pipeline.table import CLOSED, Phase, Role, Row, rows_from

PersonsCommand = Literal["trust", "hand-back", "check", "approve", "reject", "unblock", "complete"]
UNNAMED_AGENT = "An agent named no session, so no reviewer can be told apart from it. An unblock settles that."


class AskPerson(NamedTuple):
    """Nothing happens until a person runs this command."""

    command: PersonsCommand


class AwaitIssues(NamedTuple):
    """These issues must be completed first."""

    keys: list[str]


class RunChecks(NamedTuple):
    """These checks have not ended."""

    names: list[str]


class Play(NamedTuple):
    """A role's turn."""

    role: Role


class NameSession(NamedTuple):
    """A creator must give its report again, with a session."""

    role: Role


class Move(NamedTuple):
    """A change of phase, along a row of the table."""

    row: Row

    @property
    def target(self) -> Phase:
        return self.row.targets[0]


class Block(NamedTuple):
    """The issue cannot go on, and must be blocked."""

    reason: str


Next = AskPerson | AwaitIssues | RunChecks | Play | NameSession | Move | Block


def upcoming(issue: Issue, rules: Rules, facts: Facts) -> Iterator[Next]:
    """All that could be done now, with the recommended thing first. A closed issue has nothing."""
    if issue.taken_by:
        yield AskPerson("hand-back")
    elif rules.untrusted and issue.phase not in ("blocked", "approved", *CLOSED):
        yield AskPerson("trust")
    elif unmet := guards.waits_on(issue):
        yield AwaitIssues(unmet)
    elif issue.phase == "ready" and guards.is_epic(issue):
        yield AskPerson("complete")
    else:
        yield from _in_phase(issue, rules, facts)


def _in_phase(issue: Issue, rules: Rules, facts: Facts) -> Iterator[Next]:
    # After a failed round the usual way leads to fixing too.
    has_moved = facts.moved and rounds.outcome(issue) != "failed"
    after_the_branch = list(_moves(issue, rules, facts, moved=True)) if has_moved else []
    # Without `strict`, a branch that has moved on is only a warning, but a conflict must still be resolved.
    goes_first = rules.strict or facts.conflicts or facts.base_rewritten
    if after_the_branch and goes_first:
        yield from after_the_branch
    elif rounds.checks_in(issue, "error"):
        yield AskPerson("check")
    elif names := rounds.checks_in(issue, "pending", "running"):
        yield RunChecks(names)
    else:
        if rules.strict:
            yield from _about_anonymous_agents(issue)
        yield from map(Play, rounds.due(issue))
        yield from _moves(issue, rules, facts, moved=False)
    if issue.phase == "blocked":
        yield AskPerson("unblock")
    if issue.phase == "approved":
        yield AskPerson("complete")
    if not goes_first:
        yield from after_the_branch


def _moves(issue: Issue, rules: Rules, facts: Facts, *, moved: bool) -> Iterator[Next]:
    for row in rows_from(issue.phase):
        if row.action or ("moved" in row.needs) != moved:
            continue
        if not guards.allows(row, issue, Ask(row.targets[0], rules, approved=True, facts=facts)):
            continue
        if "approval" in row.needs and warnings.against_approval(issue, rules, facts):
            yield AskPerson("reject")
        elif "approval" in row.needs and not proofs.approves_itself(issue, rules):
            yield AskPerson("approve")
        else:
            yield Move(row)


def _about_anonymous_agents(issue: Issue) -> Iterator[Next]:
    """Every local verdict on the work of an agent that named no session would be a self_review."""
    agents = {role: work["agent"] for role, work in issue.work.items() if "agent" in work}
    creator = roles.CREATOR_OF.get(issue.phase)
    if creator and list(agents) == [creator] and identity.is_anonymous(agents[creator]):
        yield NameSession(creator)
        return
    verdict_is_due = any(not roles.get(role).creates for role in rounds.due(issue))
    if verdict_is_due and any(map(identity.is_anonymous, [*issue.creators, *agents.values()])):
        yield Block(UNNAMED_AGENT)
