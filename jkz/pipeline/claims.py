"""Which issues an agent can take up, and taking one for a role."""

from jkz.pipeline import casts, guards, holds, moves, roles, rounds, warnings
from jkz.pipeline.guards import Ask
from jkz.pipeline.issue import Agent, Event, Issue, Rules
from jkz.pipeline.table import CLOSED, Role


def is_workable(issue: Issue) -> bool:
    return not (issue.phase in CLOSED or guards.waits_for(issue) or guards.waits_on(issue))


def is_free(issue: Issue, now: int) -> bool:
    """Whether a role or a move is due that nobody has taken up."""
    if not is_workable(issue) or rounds.checks_in(issue, "pending", "running"):
        return False
    due = rounds.due(issue)
    if due:
        return any(_is_open(issue, role, None, now) for role in due)
    return not holds.is_in_use(issue, None, now)


def due(issue: Issue, rules: Rules) -> list[Role]:
    """The roles whose turn it is, or for an issue that can start, its first role."""
    if issue.phase != "ready":
        return rounds.due(issue)
    if guards.waits_on(issue) or guards.is_epic(issue):
        return []
    return [casts.first_role(casts.starting_route(issue, rules))]


def take(issue: Issue, role: Role, agent: Agent, model: str | None, rules: Rules, now: int) -> list[Event] | None:
    """Start the issue if it is ready, and take it from its holder. Returns None if this agent must pass over it."""
    if role not in due(issue, rules) or not is_workable(issue) or not _is_open(issue, role, agent["session"], now):
        return None
    if not roles.get(role).creates and not _may_judge(issue, role, agent, model, rules):
        return None
    happened = holds.contest(issue, agent["session"], True, now)
    holds.release(issue)
    issue.unheard.pop(role, None)  # This agent has yet to read its brief.
    if issue.phase == "ready":
        first_phase = casts.starting_route(issue, rules).first_phase
        happened.append(moves.transition(issue, Ask(first_phase, rules), now))
    return None if issue.phase == "blocked" else happened


def _is_open(issue: Issue, role: Role, session: str | None, now: int) -> bool:
    return not (
        holds.is_at_work(issue, role, now) or (roles.get(role).creates and holds.is_in_use(issue, session, now))
    )


def _may_judge(issue: Issue, role: Role, agent: Agent, model: str | None, rules: Rules) -> bool:
    if rounds.checks_in(issue, "pending", "running", "failed") or warnings.mistakable_for(issue, agent):
        return False
    if agent["session"] in [session for other, session in issue.active_sessions.items() if other != role]:
        return False  # It is at work in another role of this round.
    same_model = model and model.casefold() == (issue.creator_model or "").casefold()
    return not (rules.distinct_models and roles.get(role).challenges and same_model)
