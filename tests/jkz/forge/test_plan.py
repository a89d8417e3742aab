"""`plan` from random pairs of states. The store and the forge are a model, which applies each step as a pass would."""

import random
from collections import Counter
from dataclasses import replace
from typing import get_args

from jkz.config.forge import Forge
from jkz.forge import plan, statuses
from jkz.forge.reconcile import MOST_PLANS
from jkz.forge.states import (
    CheckJob,
    Incoming,
    Local,
    OpenIssue,
    OpenPull,
    Push,
    Remote,
    Result,
    SetLabel,
    SetStatus,
    Status,
    Step,
    WriteComment,
)
from jkz.issues import link_warnings
from jkz.issues.links import Link, RemoteIssue, RemotePull
from jkz.pipeline.issue import Change, CheckStatus, Issue
from jkz.pipeline.table import CLOSED, JUDGED, PHASES, WORKED
from jkz.text.digests import digest

PAIRS = 3000
FORGE = Forge("gitea", "acme/shop", checks=("tests", "lint"))
BRANCH = "jkz/1"
COMMITS = ["a" * 40, "b" * 40, "c" * 40]
STRANGERS_COMMIT = "f" * 40
OWN_STATUSES = [each for each in vars(statuses).values() if isinstance(each, Status) and each != statuses.UNKNOWN]
STRAY_STATUSES = [statuses.APPROVED, statuses.UNKNOWN, Status("success", "Somebody else has set it."), None]
MOSTLY_PASSED = ["passed"] * 8 + list(get_args(CheckStatus))


def sometimes(rng, value, otherwise=None, chance=0.15):
    return value if rng.random() < chance else otherwise


def random_local(rng):
    phase = rng.choice([*PHASES, "approved", "approved", "approved", "reviewing"])
    commits = {each: rng.choice(["person", "person", "automatic", None]) for each in COMMITS[: rng.randint(0, 3)]}
    issue = Issue("1", "Export", "feature", "quick", 0, 0, phase=phase, round=rng.randint(1, 5))
    issue.pr = rng.choice([None, "https://forge.test/2", "https://forge.test/3"])
    if phase == "blocked":
        issue.blocked_from = rng.choice(WORKED)
    checks = {}
    if commits and phase not in ("ready", "planning"):
        issue.change = Change(commit=[*commits][-1], tree="", base="origin/main", merge_base="", branch=BRANCH, ref="")
        issue.report_round = rng.randint(1, issue.round)
        for name in FORGE.checks[: rng.randint(0, 2)]:
            checks[name] = CheckJob(Result(rng.choice(MOSTLY_PASSED)), is_overdue=rng.random() < 0.3)
            issue.checks[name] = checks[name].result.status
    link = Link(
        "1",
        taken={"title": digest("Export")},
        closed=sometimes(rng, True, False),
        reopened_in=sometimes(rng, rng.randint(0, 5)),
        merged=sometimes(rng, rng.choice([2, 3])),
        alarm=sometimes(rng, "It was merged."),
        told={code: "old" for code in ("pull_closed", "branch_moved", "review_comments") if rng.random() < 0.15},
        marker=rng.choice([None, "word"]),
    )
    return Local(
        FORGE,
        sometimes(rng, None, "origin"),
        issue,
        link,
        commits=commits,
        ever_approved=frozenset(each for each in commits if rng.random() < 0.5),
        shared={each: rng.choice(OWN_STATUSES) for each in commits if rng.random() < 0.05},
        later_head=sometimes(rng, STRANGERS_COMMIT),
        checks=checks,
        epic=sometimes(rng, 9),
    )


def random_remote(rng, local):
    issue = RemoteIssue(
        1,
        state=rng.choice(["open", "open", "open", "closed", "gone"]),
        is_labelled=sometimes(rng, False, True),
        phase_labels=[f"jkz:{phase}" for phase in rng.sample(PHASES, rng.randint(0, 2))],
        edits=sometimes(rng, {"title": rng.choice(["Export", "New"]), "description": "Newer"}, {}, 0.3),
        stray_times=sometimes(rng, 2, 0),
    )
    number = rng.choice([2, 3])
    head = sometimes(rng, rng.choice([*COMMITS, STRANGERS_COMMIT]), local.commit or COMMITS[0], 0.3)
    comment = {"id": "pr-1", "author": "ada", "text": "Why?", "location": None, "url": ""}
    pull = RemotePull(
        number,
        f"https://forge.test/{number}",
        branch=sometimes(rng, "other", BRANCH),
        base=sometimes(rng, "release", "main"),
        state=rng.choice(["open", "open", "open", "merged", "merged", "closed", "deleted"]),
        head=head,
        commit=sometimes(rng, COMMITS[0], local.commit),
        is_foreign=head not in local.commits,
        conflicts=sometimes(rng, True, False),
        comments=sometimes(rng, [comment], []),
        earlier=[2] if number == 3 else [],
    )
    missing = frozenset(each for each in local.commits if rng.random() < 0.15)
    found = {each: rng.choice([*OWN_STATUSES, *STRAY_STATUSES]) for each in local.commits}
    return Remote(
        issue=sometimes(rng, None, issue),
        pull=sometimes(rng, None, pull),
        is_pull_current=sometimes(rng, False, True),
        statuses=found | dict.fromkeys(missing),
        missing=missing,
        checked=sometimes(rng, None, local.commit),
        results={name: Result(rng.choice(MOSTLY_PASSED)) for name in FORGE.checks if rng.random() < 0.8},
        results_problem=sometimes(rng, "They could not be read.", ""),
    )


def read(local, remote):
    """As the store gives an issue: with what was last seen of the forge, and with the text for its comment."""
    link = replace(local.link, remote_issue=remote.issue, remote_pull=remote.pull)
    warnings = link_warnings.derive(local.issue, local.description, link, FORGE, local.git_remote)
    return replace(local, link=link, comment=repr((local.issue.phase, local.issue.checks, warnings)))


def send(local, remote, step):
    match step:
        case Push():
            pull = remote.pull
            if pull and pull.state == "open" and pull.branch == step.branch:
                pull = replace(pull, head=step.commit, is_foreign=False, conflicts=False)
            remote = replace(remote, pull=pull, missing=remote.missing - {step.commit})
        case SetStatus():
            assert step.commit not in remote.missing
            remote = replace(remote, statuses=remote.statuses | {step.commit: step.status})
        case OpenPull():
            assert step.commit not in remote.missing
            earlier = [remote.pull.number] if remote.pull else []
            url = "https://forge.test/4"
            pull = RemotePull(4, url, step.branch, step.base, head=step.commit, commit=step.commit, earlier=earlier)
            remote = replace(remote, pull=pull)
        case OpenIssue():
            remote = replace(remote, issue=RemoteIssue(10))
        case SetLabel():
            remote = replace(remote, issue=replace(remote.issue, phase_labels=[step.name]))
        case WriteComment():
            local = replace(local, link=replace(local.link, marker="word", comment_digest=digest(local.comment)))
    return local, remote


def one_pass(local, remote):
    """It plans again after a change to the store, a push or an opening, as `reconcile` does."""
    done = []
    for _ in range(MOST_PLANS):
        local = read(local, remote)
        steps = plan.plan(local, remote)
        if incoming := [step for step in steps if isinstance(step, Incoming)]:
            for step in incoming:
                local = plan.apply_step(local, step)
            done += incoming
            continue
        for step in steps:
            local, remote = send(local, remote, step)
            done.append(step)
            if isinstance(step, Push | OpenPull | OpenIssue):
                break
        else:
            return local, remote, done
    raise AssertionError(f"It does not converge: {done}")


def may_be_merged(local, remote, commit):
    """The manual's rule for a success."""
    if commit != local.commit or local.commits[commit] != "person":
        return False
    if local.issue.phase != "approved":
        return local.issue.phase == "completed"
    pull = remote.pull
    has_gone_on = local.later_head or (pull and pull.state == "open" and pull.head not in local.commits)
    return not has_gone_on and all(status == "passed" for status in local.issue.checks.values())


def check_statuses(local, remote, done):
    for commit in local.commits.keys() - remote.missing:
        status = remote.statuses[commit]
        is_success = bool(status) and status.state == "success"
        if commit in local.shared:  # Another issue has the same commit, and sets its status.
            assert not is_success or local.shared[commit] == statuses.APPROVED
        else:
            assert is_success == may_be_merged(local, remote, commit)
    for step in done:  # Nor is there one on the way.
        if isinstance(step, SetStatus) and step.status.state == "success":
            assert step.commit == local.commit and local.commits[step.commit] == "person"


def check_the_rest(before, local, remote):
    if local.issue.phase == "completed" and before.issue.phase != "completed":
        pull = remote.pull
        assert (before.issue.phase, pull.state, pull.head, pull.base) == ("approved", "merged", local.commit, "main")
    assert local.issue.phase in (before.issue.phase, "blocked", *CLOSED)
    assert before.issue.phase == "ready" or local.issue.title == before.issue.title
    if remote.issue and remote.issue.state != "gone":
        assert remote.issue.phase_labels == [f"jkz:{local.issue.phase}"]
    if local.issue.phase in JUDGED and local.commit and local.git_remote and remote.is_pull_current:
        assert remote.pull.branch == BRANCH


def test_a_pass_converges_and_only_a_persons_approval_ends_as_success():
    seen = Counter()
    for seed in range(PAIRS):
        rng = random.Random(seed)
        before = random_local(rng)
        try:
            local, remote, done = one_pass(before, random_remote(rng, before))
            assert plan.plan(read(local, remote), remote) == []
            check_statuses(local, remote, done)
            check_the_rest(before, local, remote)
        except AssertionError as error:
            error.add_note(f"The seed is {seed}.")
            raise
        seen.update(type(step) for step in done)
        seen.update(step.status for step in done if isinstance(step, SetStatus))
    assert seen.keys() >= {*get_args(Step), *OWN_STATUSES}
