"""What keeps `jkz run` from an issue, and how a pass follows one that has died, against the stand-in for GitHub."""

import pytest

from jkz.forge import intake, lock
from tests import processes
from tests.jkz.driver import JKZ, only
from tests.jkz.forge.github import Answer
from tests.jkz.forge.steps import ENV, hand_in, nothing, sync, tick, trust
from tests.jkz.shop import python


@only("sqlite")
def test_a_run_leaves_an_issue_that_has_lost_its_label_or_is_deleted(jkz, shop, github):
    trust(shop, github, '[agents.idle]\nrun = ["true"]\n[roles.default]\nagent = "idle"\n' + python("pass"))
    github.open_issue()
    github.open_issue()
    sync(jkz, github)
    github.edit(1, labels=["jkz:ready"])
    del github.issues[2]
    said = jkz.run("run", env=ENV).stderr
    assert "Issue 1 has lost the label jkz on GitHub" in said and "Issue 2 was deleted on GitHub" in said
    assert jkz("jobs")["jobs"] == [] and jkz("get_status")["counts"]["ready"] == 2


def test_a_store_stops_when_another_has_the_repository_until_it_takes_over(jkz, github):
    github.open_issue()
    sync(jkz, github)
    github.labels["jkz:store"]["description"] = "The jkz store 0123456789abcdef works on this repository."
    github.open_issue()
    for command in ("sync", "run"):
        outcome = jkz.outcome(command)
        assert outcome.code == "disabled" and "jkz sync --take-over" in outcome.hint
    assert github.issues[2]["labels"] == ["jkz"]
    assert jkz.outcome("sync", take_over=True, confirm=False).code == "declined"
    assert "2: Registered" in sync(jkz, github, take_over=True)
    assert "0123456789abcdef" not in github.labels["jkz:store"]["description"]


@only("sqlite")
def test_a_killed_pass_is_followed_before_its_lease_ends(jkz, shop, github, request, monkeypatch):
    def kill(method, path):
        if method == "POST":
            running.process.kill()
            raise Answer(500)

    _, commit = hand_in(shop, github)
    github.before = kill
    with processes.Process([*JKZ, "sync"], env=ENV, cwd=jkz.root) as running:
        assert running.wait() < 0
    github.before = nothing
    with jkz.workspace.store.read() as tx:
        renewed_at = lock.current(tx)["renewed_at"]
    request.getfixturevalue("clock").now = renewed_at + 3  # It stands still, so the lease never ends.
    monkeypatch.setattr(lock, "SILENT_SECONDS", 0.3)
    tick(jkz)
    assert github.states(commit) == ["pending"]


@only("sqlite")
def test_a_pass_that_crashes_is_followed_within_seconds(jkz, github, clock, capsys):
    github.open_issue()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intake, "receive", lambda *_, **__: 1 / 0)
        tick(jkz)
    assert "A pass has crashed, with ZeroDivisionError." in capsys.readouterr().out
    clock.advance(2)
    tick(jkz)
    assert github.issues[1]["labels"] == ["jkz", "jkz:ready"]
