"""Refusals, limits, wrong repositories and killed passes, against the stand-in for GitHub."""

import socket
import threading
import time

import pytest

from jkz.forge import client, repeating
from tests import processes
from tests.jkz.driver import JKZ, only
from tests.jkz.forge.github import TOKEN
from tests.jkz.forge.steps import ENV, approved, fail_when, hand_in, health, nothing, outside, sync, tick
from tests.jkz.shop import codes


@outside
@only("sqlite")
def test_each_mishap_is_named_and_stops_no_other_issue(jkz, shop, github):
    def refusal():
        outcome = jkz.outcome("sync")
        assert outcome.code == "forge_unavailable" and TOKEN not in repr(outcome) + health(jkz)
        return f"{outcome.message} {outcome.hint}"

    key, commit = hand_in(shop, github)
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        moved = {"Location": f"http://127.0.0.1:{elsewhere.getsockname()[1]}/repositories/1/issues"}
        for hook, said in [
            (fail_when("", 401, "Bad credentials"), "does not accept the token. Set JKZ_FORGE_TOKEN"),
            (fail_when("", 404), "no repository acme/shop with issues. Check `repo`"),
            (fail_when("", 301, "Moved", moved), "was renamed or has moved. Correct `repo`"),
            (fail_when("", 500, f"Oops \x1b[2J {TOKEN}"), "500 (Oops [2J ***)"),
            (fail_when("", 500, cut=True), "is cut off"),
        ]:
            github.before = hook
            assert said in refusal() and said.partition(".")[0] in health(jkz)
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()

    github.before = fail_when("POST /statuses", 403, "Resource not accessible by personal access token")
    others = [github.open_issue() for _ in range(2)]
    said = sync(jkz, github)
    assert 'The token needs the permission "Commit statuses: read and write"' in said and "Commit statuses" in health(
        jkz
    )
    assert "jkz:reviewing" in github.issues[1]["labels"] and "jkz:ready" in github.issues[others[0]]["labels"]

    github.before = nothing
    github.comments.clear()
    del github.issues[others[0]]
    shop.do("judge", key)
    for number in others:
        jkz.move("planning", str(number))
    said = sync(jkz, github)
    assert "1: Its comment had been deleted" in said and "! 2: The issue was deleted on GitHub" in said
    assert len(github.said(1)) == 1 and github.states(commit) == ["pending"] and "3: Wrote the comment" in said
    assert codes(jkz.status("2")) == ["gone_from_forge"] and sync(jkz, github) == ""

    github.repository_id = 2
    shop.trust((shop.root / "jkz.toml").read_text().replace("127.0.0.1", "localhost"))
    said = sync(jkz, github)
    assert "another repository than before" in said and "! 1: A local issue has this number" in said


@outside
@only("sqlite")
def test_a_rate_limit_is_waited_out_or_else_ends_the_pass(jkz, github, clock, monkeypatch):
    pauses = []
    monkeypatch.setattr(client.Client, "pause", lambda self, seconds: seconds > 0 and pauses.append(seconds))
    for headers, status, seconds in [
        ({"Retry-After": 120}, 403, 120),
        ({"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": github.now + 900}, 403, 840),
        ({}, 429, 60),
    ]:
        github.requests.clear()
        github.before = fail_when("", status, "Slow down", headers)
        for _ in range(2):
            assert "rate limit is reached, until" in jkz.outcome("sync").message
            clock.advance(seconds - 15)
        assert len(github.requests) == 1
        clock.advance(900)

    github.requests.clear()
    github.before = lambda *request: github.requests or fail_when("", 429, "Slow down", {"Retry-After": 2})(*request)
    github.headers = {"X-RateLimit-Limit": 5000}
    for _ in range(23):
        github.open_issue()
    assert sync(jkz, github).count("Set the label") == 23 and pauses == [3, 1, 1, 1, 1]  # and jkz:store


@outside
@only("sqlite")
def test_a_pass_that_is_killed_at_each_write_makes_nothing_twice(jkz, shop, github):
    key, commit = hand_in(shop, github)
    killed = []

    def kill(method, path):
        if method != "GET" and (method, path) not in killed:
            killed.append((method, path))
            running.process.kill()
            running.process.wait()

    def run_until_done():
        nonlocal running
        while True:
            github.wait()
            with processes.Process([*JKZ, "sync"], env=ENV, cwd=jkz.root) as running:
                if (status := running.wait()) >= 0:
                    return status
            with jkz.workspace.store.write() as tx:  # in place of waiting for its lease to end
                assert tx.run("UPDATE job SET renewed_at = 0 WHERE kind = 'forge'") == 1

    running = None
    github.after = kill
    assert run_until_done() == 0 and len(killed) == 6
    assert (len(github.said(1)), list(github.pulls), github.states(commit)) == (1, [2], ["pending"])
    assert github.issues[1]["labels"] == ["jkz", "jkz:reviewing"]

    # The forge has taken a success, the pass has not heard so, and then the approval is withdrawn.
    shop.do("judge", key)
    jkz("cancel", issue=key)
    github.after = nothing
    sync(jkz, github)
    jkz("reopen", issue=key)
    shop.move("building", key)
    shop.do("builder", key, commit=commit)
    shop.move("reviewing", key)
    shop.do("judge", key)
    github.after = fail_when("POST /statuses", 500, cut=True)
    jkz("approve", issue=key)
    jkz.configure()
    assert "CAN STILL BE MERGED" in jkz("reject", issue=key, reason="No")["notice"]
    jkz.configure(forge_token=TOKEN)
    github.after = nothing
    sync(jkz, github)
    assert github.states(commit) == ["pending", "failure", "success", "failure"]


@outside
def test_passes_take_turns(jkz, shop, github):
    _, commit = hand_in(shop, github)
    github.before = lambda method, path: time.sleep(0.1 * (method == "POST"))
    results = []
    passes = [threading.Thread(target=lambda: results.append(jkz.run("sync", env=ENV))) for _ in range(2)]
    for each in passes:
        each.start()
    for each in passes:
        each.join()
    assert [(done.returncode, done.stderr) for done in results if done.returncode] == [] and len(results) == 2
    assert (len(github.said(1)), list(github.pulls), github.states(commit)) == (1, [2], ["pending"])
    assert github.issues[1]["labels"] == ["jkz", "jkz:reviewing"]


@outside
@only("sqlite")
@pytest.mark.parametrize("answer", [("", 401), ("", 429), ("POST", 403)], ids=["expired", "limited", "read-only"])
def test_one_tokens_failures_hold_up_no_other_token(jkz, shop, github, clock, answer):
    key, commit = hand_in(shop, github)
    shop.do("judge", key)
    github.tokens.add("another")
    jkz.configure(forge_token="another")
    github.before = fail_when(*answer)
    jkz("approve", issue=key)
    for _ in range(3):
        jkz.outcome("sync")
    github.before = nothing
    asked = len(github.requests)
    clock.advance(2)
    tick(jkz)
    assert len(github.requests) == asked

    jkz.configure(forge_token=TOKEN)
    tick(jkz)
    assert github.states(commit) == ["success"]


@outside
@only("sqlite")
def test_a_wrong_repository_in_the_policy_loses_nothing(jkz, shop, github):
    key, commit = approved(shop, github)
    right = (shop.root / "jkz.toml").read_text()
    before = jkz.contents()["forge_link"]
    github.repository_id = 2
    shop.trust(right.replace("127.0.0.1", "localhost"))
    github.requests.clear()
    assert jkz.outcome("sync", confirm=False).code == "declined"
    assert "another repository than" in jkz.outcome("sync", dry_run=True).message
    assert "another repository than" in jkz.outcome("reject", issue=key, from_pr=True).message
    repeating.tick(jkz.workspace, lambda: False, print, "first")
    assert "another repository than" in health(jkz) and jkz.contents()["forge_link"] == before
    assert "another repository than" in jkz("reject", issue=key, reason="No")["notice"]
    assert {request[:2] for request in github.requests} == {("GET", "")}

    github.repository_id = 1
    shop.trust(right)
    assert "!" not in sync(jkz, github)
    assert github.states(commit) == ["success", "failure"] and github.issues[1]["labels"] == ["jkz", "jkz:fixing"]


@outside
@only("sqlite")
@pytest.mark.parametrize(
    ("answer", "said"),
    [((302, "Found", {"Location": "/login?to=/api/v3/repos/acme"}), "a login page"), ((404,), "`kind`")],
    ids=["login", "kind"],
)
def test_a_reply_that_is_not_the_apis_names_its_cause(jkz, github, answer, said):
    github.before = fail_when("", *answer)
    outcome = jkz.outcome("sync")
    assert said in f"{outcome.message} {outcome.hint}" and "renamed" not in outcome.message


@outside
@only("sqlite")
def test_a_passing_404_makes_no_second_comment(jkz, shop, github):
    key, _ = hand_in(shop, github)
    sync(jkz, github)
    shop.do("judge", key)
    github.before = fail_when("PATCH", 404)
    sync(jkz, github)
    github.before = nothing
    sync(jkz, github)
    [comment] = github.said(1)
    assert "waits for a person to approve" in comment["body"]


@outside
@only("sqlite")
def test_another_repository_at_the_same_address_is_not_taken_for_the_old_one(jkz, github):
    github.open_issue("Ours")
    sync(jkz, github)
    github.repository_id = 2
    github.edit(1, title="A stranger's")
    assert "is not the repository that this store" in jkz.outcome("sync", dry_run=True).message
    assert jkz.outcome("sync", confirm=False).code == "declined"
    assert jkz.status("1")["title"] == "Ours"
