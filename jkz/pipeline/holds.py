"""A session's hold on an issue, and agents that have gone quiet."""

from jkz.pipeline.issue import Event, Issue, Refusal

HOLD_SECONDS = IDLE_SECONDS = 30 * 60
SKEW_SECONDS = 60  # A time further ahead than this dates from a clock that has since been set back.


def holder(issue: Issue, now: int) -> str | None:
    if 0 < issue.held_until - now <= HOLD_SECONDS + SKEW_SECONDS:
        return issue.held_by
    return None


def contest(issue: Issue, session: str | None, take_over: bool, now: int) -> list[Event]:
    """Refuse a write to an issue that another session holds. Taking it over makes an event."""
    held_by = holder(issue, now)
    if held_by in (None, session):
        return []
    if take_over:
        return [Event("taken_over", issue.round, note=f"from {held_by}, by {session or 'a caller with no session'}")]
    minutes = -((now - issue.held_until) // 60)
    message = f"Session {held_by!r} holds issue {issue.key} for {minutes} more min."
    raise Refusal("contested", message, "If that is you, pass it as `session`. If it has died, pass `take_over`.")


def hold(issue: Issue, session: str | None, now: int, *, part_is_done: bool = False) -> None:
    """Once the holder's own part is done, the hold is spent, and the work queue hands the issue on."""
    issue.held_by = session
    issue.held_until = now + HOLD_SECONDS
    issue.hold_is_spent = part_is_done


def is_in_use(issue: Issue, session: str | None, now: int) -> bool:
    """Whether another session holds the issue for work that it has not finished."""
    return holder(issue, now) not in (None, session) and not issue.hold_is_spent


def is_at_work(issue: Issue, role: str, now: int) -> bool:
    return role in issue.active and -SKEW_SECONDS <= now - issue.active[role] < IDLE_SECONDS


def release(issue: Issue) -> None:
    issue.held_by = None


def clear_idle(issue: Issue, now: int) -> list[Event]:
    idle = [role for role in issue.active if not is_at_work(issue, role, now)]
    issue.active = {role: since for role, since in issue.active.items() if role not in idle}
    return [Event("stale", issue.round, note=f"the {role} was idle") for role in idle]
