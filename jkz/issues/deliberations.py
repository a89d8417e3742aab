"""The reports, verdicts and findings of an issue's rounds."""

import json
from typing import NotRequired

from typing_extensions import TypedDict

from jkz import clock, paging
from jkz.config import events
from jkz.config.workspace import Actor
from jkz.issues import check_findings
from jkz.pipeline import roles, rounds
from jkz.pipeline.contributions import Finding
from jkz.pipeline.issue import Issue
from jkz.store import Record, Transaction, deliberation_rows, to_json


class Deliberation(TypedDict):
    """One role's report or verdict in a round. `more` has a cursor for each field that was cut short."""

    round: int
    phase: str
    role: str
    verdict: str | None
    report: str | None
    evidence: str | None
    findings: list[Finding]
    false_positives: list[str]
    model: str | None
    tokens: int | None
    caller: str
    at: str
    agent: NotRequired[str]
    identity: NotRequired[str]
    commit: NotRequired[str | None]
    more: NotRequired[dict[str, str]]


class Unresolved(Finding):
    """A finding that has not been fixed or dismissed, with who raised it and when."""

    role: str
    round: int


class FailedRound(TypedDict):
    """A round's standing findings, and the report that answered them."""

    round: int
    phase: str
    findings: list[Unresolved]
    fix: Deliberation | None


def add(tx: Transaction, issue: Issue, said: Record, actor: Actor, now: int) -> None:
    """A creator's second report in a round hides its first, which stays in the store."""
    if not said["verdict"]:
        deliberation_rows.mark_replaced(tx, issue.key, issue.round)
    lists = {name: to_json(said.get(name, [])) for name in ("findings", "false_positives")}
    where = {"at": now, "issue": issue.key, "round": issue.round, "phase": issue.phase, **actor._asdict()}
    where["commit_hash"] = issue.change["commit"] if issue.change else None
    tx.append("deliberation", {**where, "replaced": 0, **said, **lists})


def show(row: Record) -> Deliberation:
    agent, identity = events.agent_of(row)
    return Deliberation(
        round=row["round"],
        phase=row["phase"],
        role=row["role"],
        verdict=row["verdict"],
        report=row["report"],
        evidence=row["evidence"],
        findings=json.loads(row["findings"]),
        false_positives=json.loads(row["false_positives"]),
        model=row["model"],
        tokens=row["tokens"],
        caller=row["caller"],
        at=clock.stamp(row["at"]),
        agent=agent,
        identity=identity,
        commit=row["commit_hash"],
    )


def between(tx: Transaction, key: str, first: int, last: int) -> list[Deliberation]:
    """Every report and verdict of these rounds, in full."""
    return [show(row) for row in deliberation_rows.of_rounds(tx, key, first, last)]


def verdicts(tx: Transaction, key: str, round: int) -> list[Deliberation]:
    """A round's verdicts and findings, without the reports and evidence, which can be large."""
    return [show(row) for row in deliberation_rows.verdicts(tx, key, round)]


def latest(tx: Transaction, issue: Issue) -> tuple[Deliberation | None, list[Deliberation]]:
    """The plan, and a list of the latest creator's report and the verdicts since."""
    plan = None
    if issue.plan_round:
        plan = between(tx, issue.key, issue.plan_round, issue.plan_round)[0]
    since = between(tx, issue.key, issue.report_round or issue.round, issue.round)
    return plan, [entry for entry in since if entry != plan]


def first_build(tx: Transaction, issue: Issue) -> Deliberation | None:
    """The builder's report that the issue's present work began with."""
    if issue.report_round in (None, issue.plan_round):
        return None
    row = deliberation_rows.latest_report(tx, issue.key, "building")
    return show(row) if row else None


def failed_rounds(tx: Transaction, issue: Issue) -> list[FailedRound]:
    """The rounds before this one in which a fail stood, oldest first."""
    failed = []
    for row in deliberation_rows.rounds_with_a_fail(tx, issue.key, issue.round):
        if findings := standing(verdicts(tx, issue.key, row["round"])):
            fix = deliberation_rows.first_report_after(tx, issue.key, row["round"])
            findings = [check_findings.shrunk(finding, issue) for finding in findings]
            shown_fix = show(fix) if fix else None
            failed.append(FailedRound(round=row["round"], phase=row["phase"], findings=findings, fix=shown_fix))
    return failed


def standing(said: list[Deliberation]) -> list[Unresolved]:
    """The findings of one round's fails, less those that a role's own confirmer called false."""
    dismissed = {(roles.get(entry["role"]).confirms, name) for entry in said for name in entry["false_positives"]}
    return [
        {**finding, "role": entry["role"], "round": entry["round"]}
        for entry in said
        for finding in entry["findings"]
        if entry["verdict"] == "fail" and (entry["role"], finding["id"]) not in dismissed
    ]


def unresolved(tx: Transaction, issue: Issue) -> list[Unresolved]:
    """This round's standing findings. While it is open and has none, those of the last failed round."""
    found = standing(verdicts(tx, issue.key, issue.round))
    if not found and issue.failed_round and rounds.outcome(issue) == "open":
        return standing(verdicts(tx, issue.key, issue.failed_round))
    return found


def diagnosis(tx: Transaction, issue: Issue) -> str:
    """What was tried: each of the last failed rounds, and the report that followed it."""
    said = [show(row) for row in deliberation_rows.recent(tx, issue.key, 14)]
    lines = []
    for entry in said:
        its_round = [other for other in said if other["round"] == entry["round"]]
        if line := _attempt_line(entry, its_round):
            lines.append(line)
    return "\n".join([issue.reason or "", *lines[-8:]])


def _attempt_line(entry: Deliberation, its_round: list[Deliberation]) -> str | None:
    faults = [finding["summary"] for finding in standing(its_round) if finding["role"] == entry["role"]]
    if entry["verdict"] and not faults:
        return None
    if faults:
        what = f"found: {'; '.join(faults)}"
    else:
        what = f"reported: {entry['report']}"
    return f"Round {entry['round']}, the {entry['role']} {paging.excerpt(' '.join(what[:1000].split()), 220)}"
