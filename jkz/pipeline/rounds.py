"""Where an issue's current round stands."""

from typing import Literal

from jkz.pipeline import casts, proofs, roles
from jkz.pipeline.issue import CHECKS, PERSON, CheckStatus, Issue, Refusal, Work
from jkz.pipeline.table import Role

Outcome = Literal["open", "passed", "failed"]


def cast(issue: Issue) -> list[Role]:
    """The round's roles: the phase's creator if it has one, and then those who judge."""
    judges = casts.judges(issue, issue.phase)
    if creator := roles.CREATOR_OF.get(issue.phase):
        return [creator, *judges]
    return judges


def awaited(issue: Issue) -> list[Role]:
    """The roles that have not finished."""
    if _is_cut_short(issue):
        return []
    return [role for role in cast(issue) if role not in issue.work]


def _is_cut_short(issue: Issue) -> bool:
    return PERSON in issue.work or CHECKS in issue.work


def due(issue: Issue) -> list[Role]:
    """The roles whose turn it is. Challengers work side by side."""
    return [role for role in awaited(issue) if not follows(issue, role)]


def follows(issue: Issue, role: Role) -> Role | None:
    """The role that must finish before this one can."""
    creator = roles.CREATOR_OF.get(issue.phase)
    if creator not in (None, role, *issue.work):
        return creator
    traits = roles.get(role)
    if traits.confirms not in issue.work and not traits.starts_early:
        return traits.confirms
    return None


def outcome(issue: Issue) -> Outcome:
    """A round of building or fixing is never decided."""
    if _is_cut_short(issue):
        return "failed"
    if issue.phase not in ("planning", "reviewing", "qa") or awaited(issue):
        return "open"
    if any(_fail_stands(issue, role) for role in issue.work):
        return "failed"
    return "passed"


def _fail_stands(issue: Issue, role: Role) -> bool:
    """A fail is overturned only by the role's own confirmer, who must dismiss every finding."""
    work = issue.work[role]
    if work["verdict"] != "fail":
        return False
    for other, others_work in issue.work.items():
        if roles.get(other).confirms == role:
            return not set(work["findings"]) <= set(others_work["false_positives"])
    return True


def checks_in(issue: Issue, *statuses: CheckStatus) -> list[str]:
    """The checks with one of these statuses, while the round still depends on them."""
    if not issue.checks or issue.phase not in ("reviewing", "qa") or outcome(issue) == "failed":
        return []
    return [name for name, status in issue.checks.items() if status in statuses]


def fail_by_check(issue: Issue, name: str) -> str | None:
    """Fail the round. Returns the finding's id, or None if the round has that finding already or takes none."""
    finding = f"check-{issue.round}.{name}"
    if issue.phase not in ("reviewing", "qa"):
        return None
    if CHECKS in issue.work and finding in issue.work[CHECKS]["findings"]:
        return None
    work = issue.work.setdefault(CHECKS, Work(verdict="fail", findings=[], false_positives=[], digest=""))
    work["findings"].append(finding)
    issue.active = {}
    issue.waiting_since = None
    return finding


def check_checks_ended(issue: Issue) -> None:
    if CHECKS in issue.work or PERSON in issue.work:
        by = "a check" if CHECKS in issue.work else "a person"
        raise Refusal("conflict", f"Round {issue.round} of issue {issue.key} was failed by {by}, and takes no verdict.")
    if names := checks_in(issue, "error"):
        why = "could not run"
        if proofs.waits_on_failing_base(issue):
            why = "fails on the base too"
        raise Refusal("not_ready", f"The check {names[0]} of issue {issue.key} {why}, and waits for a person.")
    if names := checks_in(issue, "pending", "running", "failed"):
        raise Refusal("not_ready", f"The checks of issue {issue.key} have not ended: {', '.join(names)}.")


def missing(issue: Issue) -> Refusal:
    creator = roles.CREATOR_OF.get(issue.phase)
    parts = []
    for role in awaited(issue):
        work = "report" if role == creator else "verdict"
        parts.append(f"the {role}'s {work}")
    return Refusal("not_ready", f"Round {issue.round} of issue {issue.key} still lacks {' and '.join(parts)}.")


def check_round(issue: Issue, named: int | None) -> None:
    if named is not None and named != issue.round:
        message = f"Issue {issue.key} is in round {issue.round} ({issue.phase}), not in round {named}."
        raise Refusal("conflict", message, "What was meant for another round does not count. Look at the issue afresh.")
