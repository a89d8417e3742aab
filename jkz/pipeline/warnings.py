"""Where an agent's word and the facts disagree. Each case is a warning, and under `strict` most are refusals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jkz.pipeline import identity, proofs
from jkz.pipeline.issue import Agent, Change, Facts, Issue, Refusal, Resolution, Rules, Warning
from jkz.pipeline.roles import CREATORS
from jkz.pipeline.table import JUDGED

MOST_PATHS = 5  # in one warning
LONGEST_PATH = 150
LEFT_OUT = "The agent changed files that the commit leaves out: {names}. jkz keeps a copy in .git/jkz/left-out."
REMEDIES = {
    "no_commit": "Commit the work on a branch other than the base, and report again with `commit`.",
    "unknown_commit": "Report again with the hash that `git rev-parse HEAD` prints. For a server, push it first.",
    "empty_change": "Commit a change on a branch other than the base, and report again. "
    "If there is nothing to change, block the issue and say why.",
    "uncommitted_work": "Commit or discard those changes, and report again.",
    "bad_citation": "Cite lines that exist there, or give output that you saw.",
    "serious_finding_passed": "Give the verdict fail, or lower the severity if it was overstated.",
    "self_review": "Hand this role to a fresh agent that names its own `session`. "
    "If an earlier agent named none, block the issue: a person's unblock settles that.",
}
REFUSED_UNDER_STRICT = REMEDIES.keys()


class Seen(NamedTuple):
    """What jkz saw for itself of a report or a verdict."""

    agent: Agent
    change: Change | None = None
    problem: str | None = None  # why there is no change
    changed_files: int = 0
    uncommitted: Sequence[str] = ()
    bad_citation: str | None = None  # what the evidence cites, and where it is missing
    untouched_paths: Sequence[Sequence[str]] = ()  # the `paths` of roles and checks that the change misses
    within_route: bool = False  # whether it touches only the route's `paths`
    resolution: Resolution | None = None  # if it only resolves a conflict since the last whole review


def of_report(issue: Issue, role: str, commit: str | None, seen: Seen) -> list[Warning]:
    return [Warning(code=code, text=text) for code, text in _of_report(issue, role, commit, seen)]


def _of_report(issue: Issue, role: str, commit: str | None, seen: Seen) -> Iterator[tuple[str, str]]:
    if not (change := seen.change):
        if commit:
            yield "unknown_commit", f"jkz cannot use the commit that the {role} gave. {seen.problem}"
        else:
            yield "no_commit", f"The {role} gave no commit, and jkz found none. {seen.problem}"
    elif change["commit"] == change["merge_base"]:
        yield "empty_change", f"Commit {change['commit'][:12]} is in {change['base']} already, so it changes nothing."
    elif not seen.changed_files:
        yield "empty_change", f"Commit {change['commit'][:12]} changes nothing against {change['base']}."
    elif change["tree"] == issue.failed_tree and not (_passed_again(issue) or seen.resolution):
        yield "empty_change", f"The {role}'s commit changes nothing against what failed in round {issue.failed_round}."
    if seen.uncommitted:
        yield (
            "uncommitted_work",
            f"The {role}'s checkout has changes that are not committed: {_first_paths(seen.uncommitted)}.",
        )


def report_has_changed(issue: Issue, role: str, commit: str | None, seen: Seen) -> bool:
    """Whether jkz now sees something else than it did when this round's report was given."""
    earlier_warnings = issue.warnings.get(issue.phase, [])
    return seen.change != issue.change or of_report(issue, role, commit, seen) != earlier_warnings


def _passed_again(issue: Issue) -> bool:
    """Whether only checks failed the tree, and they have all passed on it since."""
    same = issue.change and issue.change["tree"] == issue.failed_tree
    return bool(issue.failed_by_check and same and set(issue.checks.values()) == {"passed"})


def of_verdict(issue: Issue, role: str, passed_findings: Sequence[str], seen: Seen) -> list[Warning]:
    found = {}
    if seen.bad_citation:
        found["bad_citation"] = f"The {role}'s evidence cites {seen.bad_citation}."
    if passed_findings:
        first = " ".join(passed_findings[0][:200].split())
        found["serious_finding_passed"] = f"The {role} passed the work with a critical or high finding: {first!r}."
    if other := mistakable_for(issue, seen.agent):
        found["self_review"] = f"The {role} ({identity.describe(seen.agent)}) cannot be told apart from {other}."
    return [Warning(code=code, text=text) for code, text in found.items()]


def mistakable_for(issue: Issue, agent: Agent) -> str | None:
    """Words for the issue's creator or the round's judge that this agent cannot be told apart from, if there is one."""
    if not all(identity.differ(agent, creator) for creator in issue.creators):
        return "an agent that made this issue's work"
    for role, work in issue.work.items():
        if role not in CREATORS and "agent" in work and not identity.differ(agent, work["agent"]):
            return f"this round's {role}"
    return None


def current(issue: Issue, facts: Facts) -> list[Warning]:
    """All of an issue's warnings, the forge's and those about the code first."""
    found = [*facts.of_forge, *_of_code(issue, facts)]
    if issue.phase in (*JUDGED, "blocked"):
        found += issue.test_warnings
    found += issue.warnings.get("planning", ())
    return found + [Warning(code=code, text=text) for code, text in _to_weigh(issue, facts)]


def _to_weigh(issue: Issue, facts: Facts) -> Iterator[tuple[str, str]]:
    """The warnings that refuse nothing."""
    run = f"`jkz run {issue.key}`"
    if facts.conflicts:
        yield "conflicts", f"It conflicts with the base in {_first_paths(facts.conflicts)}. {run} has that resolved."
    if facts.base_rewritten:
        yield "base_rewritten", f"It holds a commit that was dropped from the base. {run} moves it to the new base."
    if why := _why_no_check_applies(issue):
        yield "not_checked", why
    if facts.failed_before:
        yield "failed_before", f"The same change failed before, in {facts.failed_before}."
    if issue.change and issue.left_out:
        yield "left_out", LEFT_OUT.format(names=_first_paths(issue.left_out))
    if facts.protected:
        yield "protected_path", f"The change touches protected files: {_first_paths(facts.protected)}."
    if issue.edited_since_plan:
        begun = "plan" if issue.plan_round or issue.phase == "planning" else "build"
        yield "description_changed", f"The description was edited after the {begun} was begun. The log has the old one."
    if facts.policy_drift:
        yield "policy_changed", f"{facts.policy_drift} `jkz trust` shows what differs."


def _why_no_check_applies(issue: Issue) -> str | None:
    if issue.phase not in JUDGED:
        return None
    if not issue.change:
        return "No check has run, since there is no commit to run it on."
    if issue.checks:
        return None
    if issue.untouched_paths:
        return "No check is declared for these paths."
    return "No check is declared."


def _of_code(issue: Issue, facts: Facts) -> list[Warning]:
    """The warnings that stand between a commit and its approval under `strict`."""
    said = [each for phase, found in issue.warnings.items() if phase != "planning" for each in found]
    if issue.phase not in JUDGED:
        return said
    found = {}
    if not issue.change and not any(each["code"] in ("no_commit", "unknown_commit") for each in said):
        found["no_commit"] = "The report is from before jkz looked at commits, so it has none that jkz has seen."
    if facts.lost_commit:
        found["unknown_commit"] = f"The reported commit cannot be found any more. {facts.lost_commit}"
    if issue.change and facts.later_head:
        was = issue.change["commit"][:12]
        where = issue.change["branch"] or "no branch"
        found["branch_moved"] = f"The work has gone on to {facts.later_head[:12]}, but {was} was handed in, on {where}."
    unpassed = [name for name, status in issue.checks.items() if status != "passed"]
    if not proofs.waits_on_failing_base(issue):  # There the status is "error", which would mislead.
        unpassed = [f"{name} ({issue.checks[name]})" for name in unpassed]
    if unpassed:
        found["not_checked"] = f"These checks have not passed on this commit: {', '.join(unpassed)}."
    return [Warning(code=code, text=text) for code, text in found.items()] + said


def against_approval(issue: Issue, rules: Rules, facts: Facts) -> list[Warning]:
    if not rules.strict:
        return []
    if issue.phase == "planning":
        return issue.warnings.get("planning", [])
    return _of_code(issue, facts)


def check_approval(issue: Issue, rules: Rules, facts: Facts) -> None:
    if found := against_approval(issue, rules, facts):
        if facts.later_head or facts.lost_commit:
            hint = "An agent takes the issue to fixing, which uses no attempt, and hands in the new commit."
        elif all(each["code"] == "not_checked" for each in found):
            hint = f"Wait for the checks, or run them with `jkz check {issue.key}`."
        else:
            hint = "A person rejects the round, so that the work is done again."
        raise refusal(found, hint)


def refusal(found: Sequence[Warning], hint: str | None = None) -> Refusal:
    message = " ".join(f"{each['code']}: {each['text']}" for each in found)
    return Refusal("unproven", message, hint or " ".join(REMEDIES[each["code"]] for each in found))


def _first_paths(paths: Sequence[str]) -> str:
    shown = ", ".join(path[:LONGEST_PATH] for path in paths[:MOST_PATHS])
    if len(paths) > MOST_PATHS:
        return f"{shown} and more"
    return shown
