"""A person's decision reaching the stand-in for GitHub, whatever else fails."""

import signal
import threading

import pytest

from jkz.forge import decisions
from tests import processes
from tests.jkz.driver import JKZ, only
from tests.jkz.forge.github import Answer
from tests.jkz.forge.steps import (
    ENV,
    approved,
    fail_when,
    hand_in,
    health,
    nothing,
    outside,
    reject_with_no_token,
    sync,
    tick,
)


@outside
@only("sqlite")
@pytest.mark.parametrize("withdrawal", ["reject", "cancel", "reopen"])
def test_a_persons_decision_reaches_the_forge_at_once(jkz, shop, github, withdrawal):
    key, commit = hand_in(shop, github)
    shop.do("judge", key)
    other = github.open_issue()
    assert jkz("approve", issue=key)["notice"] == "GitHub has been told."
    assert github.states(commit) == ["success"] and github.issues[other]["labels"] == ["jkz"]
    if withdrawal == "reopen":
        jkz("complete", issue=key)
    jkz(withdrawal, issue=key, reason="No")
    assert github.states(commit) == ["success", "failure"]


@outside
@only("sqlite")
def test_a_decision_that_the_forge_has_not_got_stands_and_says_so(jkz, shop, github, monkeypatch):
    key, commit = hand_in(shop, github)
    shop.do("judge", key)
    jkz("approve", issue=key)
    done = jkz.run("reject", key, "--reason", "No")
    said = " ".join(done.stdout.split())
    assert done.returncode == 0 and "CAN STILL BE MERGED there. JKZ_FORGE_TOKEN is not set here." in said
    assert "Otherwise run `jkz sync` with it." in said
    github.before = fail_when("", 401, "Bad credentials")
    assert "MERGED there. GitHub does not accept the token." in jkz("cancel", issue=key)["notice"]

    monkeypatch.setattr(decisions, "PATIENCE_SECONDS", 0.2)
    answer = threading.Event()
    github.before = lambda *_: answer.wait(processes.PATIENCE)
    entry = jkz("reopen", issue=key)
    answer.set()
    assert entry["phase"] == "ready" and "MERGED there. It is slow" in entry["notice"]
    sync(jkz, github)
    assert github.states(commit) == ["success", "failure"]


@only("sqlite")
@pytest.mark.parametrize("seconds", [10, 86_400])
def test_a_status_that_lands_late_is_corrected(jkz, shop, github, clock, seconds):
    key, commit = hand_in(shop, github)
    shop.do("judge", key)
    github.before = fail_when("POST /statuses", 504, "Gateway Timeout")
    jkz("approve", issue=key)
    github.before = nothing
    assert "may still arrive" in jkz("reject", issue=key, reason="No")["notice"]
    sync(jkz, github)
    github.statuses[commit].append({"context": "jkz/approved", "state": "success"})
    clock.advance(seconds)
    tick(jkz)
    assert github.states(commit) == ["failure", "success", "failure"]

    clock.advance(3600)
    jkz("cancel", issue=key)
    sync(jkz, github)
    assert jkz("sync")["requests"] == 2


@outside
@only("sqlite")
def test_a_killed_passes_status_that_lands_late_is_corrected(jkz, shop, github):
    def kill(method, path):
        if method == "POST":
            running.process.kill()
            raise Answer(500)

    key, commit = hand_in(shop, github)
    shop.do("judge", key)
    jkz.run("approve", key, "--yes")
    github.before = kill
    with processes.Process([*JKZ, "sync"], env=ENV, cwd=jkz.root) as running:
        assert running.wait() < 0
    with jkz.workspace.store.write() as tx:  # in place of waiting for its lease to end
        tx.run("UPDATE job SET renewed_at = 0 WHERE kind = 'forge'")
    github.before = nothing
    jkz("reject", issue=key, reason="No")
    github.statuses[commit].append({"context": "jkz/approved", "state": "success"})
    sync(jkz, github)
    assert github.states(commit) == ["failure", "success", "failure"]


@outside
@only("sqlite")
def test_a_withdrawal_is_sent_while_the_list_of_issues_fails(jkz, shop, github, clock):
    key, commit = approved(shop, github)
    other, its_commit = approved(shop, github)
    github.before = fail_when("GET /issues", 500, "Oops")
    assert "CAN STILL" not in jkz("reject", issue=key, reason="No")["notice"]
    assert github.states(commit)[-1] == "failure"

    for _ in range(5):
        jkz.outcome("sync")
    reject_with_no_token(jkz, other)
    clock.advance(10)
    tick(jkz)
    assert github.states(its_commit)[-1] == "failure"


@outside
@only("sqlite")
def test_a_pass_that_its_command_gave_up_on_holds_back_no_withdrawal(jkz, shop, github, monkeypatch):
    key, commit = hand_in(shop, github)
    shop.do("judge", key)
    answer = threading.Event()

    def stall(method, path):
        if not answer.is_set() and method == "POST" and "labels" in path:
            github.before = nothing
            answer.wait(processes.PATIENCE)

    github.before = stall
    with monkeypatch.context() as patch:
        patch.setattr(decisions, "PATIENCE_SECONDS", 3)
        assert "It is slow" in jkz("approve", issue=key)["notice"]
    try:
        assert "CAN STILL" not in jkz("reject", issue=key, reason="No")["notice"]
    finally:
        answer.set()
    assert github.states(commit)[-1] == "failure"


@outside
@only("sqlite")
def test_an_unanswered_status_is_warned_of_only_once_it_could_do_harm(jkz, shop, github):
    key, commit = hand_in(shop, github)
    other, _ = hand_in(shop, github)
    sync(jkz, github)
    for each in (key, other):
        shop.do("judge", each)
        github.before = fail_when("POST /statuses", 502, "Bad Gateway")
        jkz("approve", issue=each)
    github.before = nothing
    for _ in range(3):
        sync(jkz, github)
    assert jkz("sync")["requests"] == 2 + 2 * 3 and health(jkz).startswith("ok")

    jkz("reject", issue=key, reason="No")
    assert "warn" in health(jkz) and "may still arrive" in health(jkz)
    reject_with_no_token(jkz, other)
    github.requests.clear()
    sync(jkz, github)
    paths = [f"{each.method} {each.path}" for each in github.requests]
    assert paths[2].startswith("POST /statuses") and f"GET /commits/{commit}/status" in paths[3:]


@outside
@only("sqlite")
def test_a_withdrawal_waits_for_the_right_repository(jkz, shop, github):
    key, commit = approved(shop, github)
    github.repository_id = 2
    assert "CAN STILL" in jkz("reject", issue=key, reason="No")["notice"]
    assert github.states(commit) == ["success"]
    github.repository_id = 1
    sync(jkz, github)
    assert github.states(commit) == ["success", "failure"]


@outside
@only("sqlite")
def test_a_withdrawal_is_sent_while_the_repositorys_own_page_fails(jkz, shop, github):
    key, commit = approved(shop, github)
    github.before = lambda method, path: path or fail_when("GET", 500, "Oops")(method, path)
    assert "CAN STILL" not in jkz("reject", issue=key, reason="No")["notice"]
    assert github.states(commit) == ["success", "failure"]


@outside
@only("sqlite")
def test_ctrl_c_in_a_decision_says_that_it_stands_and_holds_back_no_withdrawal(jkz, shop, github):
    key, commit = hand_in(shop, github)
    shop.do("judge", key)
    asked = threading.Event()
    answer = threading.Event()

    def stall(method, path):
        if not asked.is_set() and method == "POST" and "statuses" in path:
            asked.set()
            answer.wait(processes.PATIENCE)

    github.after = stall
    try:
        with processes.Process([*JKZ, "approve", key, "--yes"], env=jkz.env | ENV, cwd=jkz.root) as approve:
            assert asked.wait(processes.PATIENCE)
            approve.process.send_signal(signal.SIGINT)
            assert approve.wait() == 130
        assert "CAN STILL" not in jkz("reject", issue=key, reason="No")["notice"]
    finally:
        answer.set()
    assert github.states(commit) == ["success", "failure"]
    assert "The decision stands" in approve.log
