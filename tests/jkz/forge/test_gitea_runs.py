"""What `jkz run` leaves alone on a real Gitea, and what jkz itself opens there. The agents are scripted."""

import re

import pytest

from tests import processes
from tests.jkz.driver import only
from tests.jkz.forge.steps import lines
from tests.jkz.shop import Shop

pytestmark = pytest.mark.outside


@only("sqlite")
def test_a_run_leaves_an_issue_that_has_lost_its_label_or_is_deleted(jkz, team):
    unlabelled = team.open_issue()
    deleted = team.open_issue()
    team.sync()
    team.call("DELETE", f"/issues/{unlabelled}/labels/{team.label}")
    team.call("DELETE", f"/issues/{deleted}")
    said = team.run(env=team.env)
    assert "Issue 1 has lost the label jkz on Gitea" in said and "Issue 2 was deleted on Gitea" in said
    assert team.jobs() == [] and jkz("get_status")["counts"]["ready"] == 2


@only("sqlite")
def test_a_second_store_stops_until_it_takes_over(jkz, team, new_project):
    team.open_issue()
    team.sync()
    other = new_project("sqlite", "other")
    other("init_project")
    Shop(other).trust(f'[forge]\nkind = "gitea"\nrepo = "{team.repo}"\nurl = "{team.gitea.url}"\n')
    done = other.run("run", env=team.env)
    said = " ".join(done.stderr.split())
    assert done.returncode == 1 and "Another jkz store works on" in said and "jkz sync --take-over" in said
    assert other("get_status")["issues"] == []

    other.configure(forge_token=team.env["JKZ_FORGE_TOKEN"])
    assert "1: Registered" in lines(other("sync", take_over=True))
    assert "Another jkz store works on" in team.run(env=team.env, status=1) and team.jobs() == []


@only("sqlite")
def test_an_approval_stands_while_the_forge_is_frozen(jkz, team, gitea):
    team.link('checks = ["ci/tests"]')
    commit = team.hand_in(key := team.open_issue())
    team.sync()
    team.call("POST", f"/statuses/{commit}", context="ci/tests", state="success")
    team.sync()
    team.do("judge", key)
    with gitea.frozen():
        done = jkz.run("approve", key, "--yes", env=team.env)
    waits = re.findall(r"Waiting for Gitea, for up to (\d+) seconds", done.stderr)
    assert done.returncode == 0 and len(waits) == 2 and sum(map(int, waits)) < 20
    assert "Gitea is not up to date yet" in done.stdout and jkz.status(key)["phase"] == "approved"
    team.sync()
    assert team.states(commit)[-1] == "success"


@only("sqlite")
def test_no_commit_of_an_agents_closes_or_mentions_anything(jkz, team):
    key = team.open_issue("Closes #2")
    team.open_issue("Another")
    team.sync()
    jkz("edit", issue=key, route="quick")
    own_commit = "write('new.py', ''); git('add', '.'); git('commit', '-m', 'closes #2, @stranger')"
    team.plays(builder=[f"{own_commit}; report('closes #2, @stranger')"])
    team.run(key, env=team.env)
    jkz("approve", issue=key)
    assert team.merge(3) == "merged"
    processes.until(lambda: "1: Completed" in team.sync(), "a pass that sees the merge")
    team.git("fetch", "-q")
    messages = team.git("log", "--format=%B", "main..origin/main")
    assert "Jkz-Role: builder" in messages and "#2" not in messages and "@stranger" not in messages
    assert team.call("GET", "/issues/2")["state"] == "open"


@only("sqlite")
def test_a_splits_parts_become_issues(jkz, team):
    key = team.open_issue()
    team.sync()
    jkz("edit", issue=key, route="light")
    team.move("planning", key)
    team.do("architect", key, parts=[{"title": "Read", "description": "Parse it."}, {"title": "Write", "after": [1]}])
    jkz("approve", issue=key)
    team.sync()
    parts = [team.call("GET", f"/issues/{number}") for number in (2, 3)]
    assert sorted(part["title"] for part in parts) == ["Read", "Write"] and team.labels(2) == ["jkz", "jkz:ready"]
    assert team.sync() == "" and len(jkz("get_status")["issues"]) == 3


@only("sqlite")
def test_a_revert_is_a_pull_request_that_the_protected_branch_takes(jkz, team):
    team.hand_in(key := team.open_issue())
    team.do("judge", key)
    jkz("approve", issue=key)
    assert team.merge(2) == "merged"
    processes.until(lambda: "Completed" in team.sync(), "a pass that sees the merge")
    assert jkz("revert", issue=key, reason="It leaks.")["pull_url"].endswith("/pulls/3")
    team.sync()
    assert jkz.status(key)["phase"] == "completed" and team.merge(3) == "merged"
    processes.until(lambda: "Ready again" in team.sync(), "a pass that sees the revert's merge")
    assert (jkz.status(key)["phase"], team.call("GET", "/issues/1")["state"]) == ("ready", "open")
    assert "notes.txt" not in [each["name"] for each in team.call("GET", "/contents")]
