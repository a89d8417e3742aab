"""What only people do: look at a gate, approve, reject, unblock, complete, cancel and reopen. No hold stops them."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from typing_extensions import TypedDict

from jkz import limits
from jkz.config.workspace import Actor, Workspace
from jkz.issues import changes, checks, deliberations, links, notes, records, requests, splits, status
from jkz.issues.changes import ShownChange
from jkz.issues.checks import ShownCheck
from jkz.issues.deliberations import Deliberation, FailedRound
from jkz.issues.inspection import Inspection
from jkz.issues.status import Entry
from jkz.issues.wording import explained
from jkz.pipeline import casts, guards, moves, proofs, rounds, warnings
from jkz.pipeline.contributions import Finding
from jkz.pipeline.issue import PERSON, Event, Issue, Part, Refusal, Resolution, Warning
from jkz.pipeline.table import JUDGED, Action, Phase
from jkz.store import Transaction
from jkz.text.digests import digest
from runa import CommandError


class Story(TypedDict):
    """All that has happened to an issue's work, in full. `work` is what came after the reports that the rest shows."""

    issue: str
    title: str
    description: str | None
    issue_type: str
    route: str
    round: int
    phase: str
    to: str | None
    skipped: list[str]
    pr: str | None
    commit: str | None
    commit_is_old: bool
    warnings: list[Warning]
    change: ShownChange | None
    checks: list[ShownCheck]
    plan: Deliberation | None
    build: Deliberation | None
    failed_rounds: list[FailedRound]
    work: list[Deliberation]
    forge: links.ShownLink | None
    notes: list[notes.Note]
    parts: list[Part]
    resolution: Resolution | None


def gate(
    workspace: Workspace, issue: str, actor: Actor, *, round: int | None = None, commit: str | None = None
) -> Story:
    """What a person is about to approve. It is refused wherever the approval would be."""
    key = records.key_of(issue)
    inspection = Inspection(workspace, fetch=True)

    def read() -> Story:
        row, found = inspection.load(key)
        with _explained(inspection, found, actor):
            _check_shown(found, round, commit)
            inspection.queue_missing_checks(found, actor)
            moves.check_approval(found, inspection.rules, inspection.facts(found))
        return story(inspection, found, row["description"])

    return inspection.run(read)


def story(inspection: Inspection, issue: Issue, description: str | None) -> Story:
    tx = inspection.tx
    facts = inspection.facts(issue)
    plan, work = deliberations.latest(tx, issue)
    build = deliberations.first_build(tx, issue)
    failed = deliberations.failed_rounds(tx, issue)
    shown = [build, *(each["fix"] for each in failed)]
    return Story(
        issue=issue.key,
        title=issue.title,
        description=description,
        issue_type=issue.issue_type,
        route=issue.route,
        round=issue.round,
        phase=issue.phase,
        to=guards.gate_target(issue),
        skipped=_skipped(issue),
        pr=issue.pr,
        commit=issue.change["commit"] if issue.change else issue.commit,
        commit_is_old=bool(not issue.change and issue.commit and issue.commit_round not in (None, issue.report_round)),
        warnings=warnings.current(issue, facts),
        change=changes.show(tx, issue, whole=True),
        checks=checks.show(tx, inspection.policy, issue, whole=True),
        plan=plan,
        build=build,
        failed_rounds=failed,
        work=[entry for entry in work if entry not in shown],
        forge=links.show(tx, issue.key),
        notes=notes.of_issue(tx, issue.key),
        parts=issue.parts,
        resolution=issue.resolution,
    )


def _skipped(issue: Issue) -> list[str]:
    """The phases that the work has not been through, and the reviewers whose `paths` it does not touch."""
    skipped = [] if issue.plan_round else ["planning"]
    if issue.phase not in JUDGED:
        return skipped
    route = casts.route_of(issue)
    if issue.phase != "qa" and not (issue.been_in_qa and casts.judges(issue, "qa")):
        skipped.append("qa")
    left_out = [role for role in (*route.reviewing, *route.qa) if not casts.touches(issue, route.paths_of(role))]
    return skipped + [f"{role} (its paths are untouched)" for role in dict.fromkeys(left_out)]


def act(
    workspace: Workspace,
    action: Action,
    issue: str,
    actor: Actor,
    *,
    round: int | None,
    reason: str | None = None,
    to: Phase | None = None,
    commit: str | None = None,
    asked: bool = True,
    take_in: str | None = None,
    seen: str | None = None,
    from_pr: bool = False,
    accept: Collection[str] | None = None,
    comments: Sequence[Finding] = (),
) -> Entry:
    """`reject` needs a `reason`, `comments` on the diff or `from_pr`, and `to` is for `unblock`.

    `round`, `commit` and `seen`, the digest of a story, are what the person was shown. With `seen`, the same request
    can come twice, as from a double click: it acts once, and gets its first answer while that round lasts.
    `accept` has the codes of the warnings about tests that the person has read.
    None stands for all, if the person was asked.
    """
    key = records.key_of(issue)
    reason = limits.short("reason", reason, limits.NOTE)
    inspection = Inspection(workspace, fetch=action == "approve")

    def write() -> Entry:
        row, found = inspection.load(key)
        tx = inspection.tx
        now = inspection.now
        with _explained(inspection, found, actor):
            _check_shown(found, round, commit)
            if seen is not None and seen != digest(story(inspection, found, row["description"])):
                raise _has_changed(key)
            if action == "approve":
                inspection.queue_missing_checks(found, actor)
                if accept is not None or not asked:
                    proofs.check_accepted(found, accept or ())
                event = moves.approve(found, inspection.rules, inspection.facts(found), now, asked=asked)
                event = event._replace(note=reason)
            elif action == "reject":
                pull_findings = _from_pull(tx, key) if from_pr else []
                event = _reject(tx, found, reason, comments, pull_findings, actor, now)
                found.take_in = take_in
            else:
                event = moves.act(found, action, now, to=to, reason=reason)
        split = splits.create_parts(inspection, found, actor)
        checked = checks.apply(tx, inspection.policy, found, now)
        records.save(workspace, tx, found, [event, *split, *checked], actor, now)
        return status.for_a_person(inspection, key)

    def write_once() -> Entry:
        request = seen and digest([seen, actor, action, reason, to, comments])
        answer = requests.once(inspection.tx, request, key, write)
        if seen and answer["round"] != records.load(inspection.tx, key).round:
            raise _has_changed(key)
        return answer

    return inspection.run(write_once, write=True)


def check_seen(workspace: Workspace, issue: str, seen: str) -> Issue:
    """The issue, if `seen` is still the digest of its story."""
    key = records.key_of(issue)
    inspection = Inspection(workspace)

    def read() -> Issue:
        row, found = inspection.load(key)
        if seen != digest(story(inspection, found, row["description"])):
            raise _has_changed(key)
        return found

    return inspection.run(read)


def _has_changed(key: str) -> CommandError:
    message = f"Issue {key} has changed since it was shown."
    return CommandError(message, code="conflict", hint="Look at the issue afresh.")


def _check_shown(issue: Issue, round: int | None, commit: str | None) -> None:
    rounds.check_round(issue, round)
    current = issue.change["commit"] if issue.change else ""
    if commit is not None and not (len(commit) >= 4 and current.startswith(commit.lower())):
        message = f"The commit of issue {issue.key} is {current or 'unknown'}, not {commit[:64]!r}."
        raise Refusal("conflict", message, "Look at the issue afresh.")


def _from_pull(tx: Transaction, key: str) -> list[Finding]:
    link = links.show(tx, key)
    if not (link and link["review_comments"]):
        what = "no pull request"
        if link and link["pull_url"]:
            what = "no new review comment by anyone with write access"
        hint = "`jkz sync` looks again. Or say what is wrong with --reason."
        raise CommandError(f"Issue {key} has {what}.", code="not_found", hint=hint)
    findings = [Finding(id=each["id"], summary=f"{each['author']}: {each['text']}") for each in link["review_comments"]]
    for finding, comment in zip(findings, link["review_comments"], strict=True):
        if comment["location"]:
            finding["location"] = comment["location"]
    return findings


def _reject(
    tx: Transaction,
    issue: Issue,
    reason: str | None,
    comments: Sequence[Finding],
    reviews: list[Finding],
    actor: Actor,
    now: int,
) -> Event:
    """`comments` are the person's own, and `reviews` are from the pull request."""
    shown = replace(issue)
    own = [Finding(summary=reason), *comments] if reason else comments
    findings = [{"id": f"{PERSON}-{issue.round}.{number}", **each} for number, each in enumerate(own, 1)]
    if reviews and not reason:
        reason = f"The pull request has {_counted(reviews, 'review comment')}."
    if comments and not reason:
        reason = f"The diff has {_counted(comments, 'comment')}."
    event = moves.reject(issue, limits.required("reason", reason), now)
    deliberations.add(tx, shown, {"role": PERSON, "verdict": "fail", "findings": [*findings, *reviews]}, actor, now)
    return event


def _counted(findings: Sequence[Finding], noun: str) -> str:
    if len(findings) == 1:
        return f"1 {noun}"
    return f"{len(findings)} {noun}s"


def _explained(inspection: Inspection, issue: Issue, actor: Actor) -> AbstractContextManager[None]:
    return explained(actor.surface, inspection.steps(issue, None))
