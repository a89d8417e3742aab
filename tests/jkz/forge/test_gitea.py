"""Passes against a real Gitea, with its branch protection. The agents are the scripted stand-in."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from jkz.forge import lock
from tests import processes
from tests.jkz.driver import JKZ, only
from tests.jkz.forge.steps import health
from tests.jkz.shop import check, codes, python

pytestmark = pytest.mark.outside
# `jkz sync`, killed just before or just after the first write for which the file does not list that moment yet.
DYING_SYNC = """
import os, pathlib, sys
from jkz.app import app
from jkz.forge.client import Client

def die_once(moment):
    if moment not in (seen := file.read_text()).splitlines():
        file.write_text(f"{seen}{moment}\\n")
        os.kill(os.getpid(), 9)

def dying(self, method, path, needs, /, **body):
    die_once(f"before {method} {path} {body.get('labels')}")
    reply = write(self, method, path, needs, **body)
    die_once(f"after {method} {path} {body.get('labels')}")
    return reply

file = pathlib.Path(sys.argv[1])
write = Client.write
Client.write = dying
sys.argv[1:] = ["sync"]
app()
"""


@only("sqlite")
def test_an_issue_goes_from_the_forge_to_a_merge_that_waits_for_the_approval(jkz, team):
    token = team.env["JKZ_FORGE_TOKEN"]
    refused = "required status checks"
    team.link(checks=python("import os; print(os.environ)") + check(name="unit"))
    keys = [team.open_issue(f"Issue {number}") for number in range(11)]
    team.call("POST", "/issues", title="Not for jkz")
    assert jkz.run("sync", env=team.env).stdout.count("Registered") == 11
    assert sorted(each["issue"] for each in jkz("get_status")["issues"]) == sorted(keys)

    jkz("edit", issue="1", route="quick")
    team.plays(builder=["write('new.py', ''); print(os.environ); report('Fixes #2, says @stranger')"])
    said = team.run("1", env=team.env)
    [pull] = team.call("GET", "/pulls")
    first = jkz.status("1")["change"]["commit"]
    assert (pull["head"]["sha"], pull["html_url"]) == (first, jkz.status("1")["pr"])
    assert team.labels(1) == ["jkz", "jkz:reviewing"] and team.states(first) == ["pending"]
    assert refused in team.merge(pull["number"])

    assert "Gitea is not up to date yet. JKZ_FORGE_TOKEN is not set" in jkz.run("approve", "1", "--yes").stdout
    assert f"Merge its pull request: {pull['html_url']} First run `jkz sync`" in repr(jkz("merge", issues=["1"]))
    team.sync()
    assert team.states(first) == ["pending", "success"]
    team.git("checkout", "-q", "--detach", first)
    pushed = team.commit()
    team.git("push", "-q", "origin", "HEAD:jkz/1")
    team.git("checkout", "-q", "main")
    processes.until(lambda: team.call("GET", f"/pulls/{pull['number']}")["head"]["sha"] == pushed)
    assert refused in team.merge(pull["number"])

    with processes.Process([*JKZ, "run", "1", "--watch"], env=team.env, cwd=jkz.root) as running:
        processes.until(lambda: (entry := jkz.status("1"))["waits_for"] == "approve" and entry["round"] > 3)
        second = jkz.status("1")["change"]["commit"]
        processes.until(lambda: team.states(second) == ["pending"], running.log)
        assert refused in team.merge(pull["number"])
        jkz("approve", issue="1")
        processes.until(lambda: team.states(second)[-1] == "success")
        assert team.merge(pull["number"]) == "merged"
    processes.until(lambda: team.call("GET", "/issues/1")["state"] == "closed")
    team.age_leases()
    assert "is completed" in team.run("1", env=team.env)
    assert (jkz.status("1")["phase"], codes(jkz.status("1"))) == ("completed", [])
    [comment] = team.call("GET", "/issues/1/comments")
    assert "`completed`" in comment["body"] and team.labels(1) == ["jkz", "jkz:completed"]

    assert team.call("GET", "/issues/2")["state"] == "open"
    assert not any("ref" in each["type"] for each in team.call("GET", "/issues/2/timeline"))
    assert team.gitea.call("GET", "/notifications?all=true&sudo=stranger") == []
    stored = repr(jkz.contents())
    assert stored.count("JKZ_PORT") >= 2 and token not in stored + said + running.log
    assert "JKZ_FORGE_TOKEN" not in stored
    processes.until(lambda: jkz("sync")["requests"] == 2, "a pass that finds no change")


@only("sqlite")
def test_a_push_that_was_made_on_the_forge_is_noticed_here(jkz, team):
    approved = team.hand_in(key := team.open_issue())
    team.do("judge", key)
    jkz("approve", issue=key)
    team.call("POST", "/contents/more.txt", by="writer", branch="jkz/1", content="aGk=")
    processes.until(lambda: team.call("GET", "/pulls/2")["head"]["sha"] != approved)
    processes.until(lambda: "which jkz has not reviewed" in team.sync(), "a pass that sees the push")
    assert "branch_moved" in codes(jkz.status(key))
    assert "branch_moved" in team.call("GET", "/issues/1/comments")[0]["body"]
    assert "jkz reject 1" in jkz("merge", issues=[key])["issues"][0]["message"]
    team.call("POST", "/issues/2/comments", by="writer", body="Why?")
    assert "has not reviewed" not in team.sync()


@only("postgres")
def test_a_cis_status_passes_or_fails_the_round_on_a_server_that_runs_no_code(jkz, team):
    team.link('checks = ["ci/tests"]')
    commits = {key: team.hand_in(key) for key in [team.open_issue(), team.open_issue()]}
    team.sync()
    jkz.refused("not_ready", "set_agent", **team.work("judge", "1"))
    processes.until(lambda: jkz("sync")["requests"] == 2 + 2 * 3, "a pass that finds no change")
    for key, state in [("1", "success"), ("2", "failure")]:
        team.call("POST", f"/statuses/{commits[key]}", context="ci/tests", state=state, description="3 tests ran")
    with processes.Process([*JKZ, "dashboard", "--port", "0"], env=jkz.env | team.env, cwd=jkz.root) as server:
        processes.until(lambda: team.states(commits["2"]) == ["pending", "failure"], "the server's pass")
    assert team.env["JKZ_FORGE_TOKEN"] not in server.log and "/api/v1" not in server.log
    assert [jkz.status(key)["checks"][0]["status"] for key in commits] == ["passed", "failed"]
    assert team.do("judge", "1")["waits_for"] == "approve"
    assert "3 tests ran" in jkz("get_deliberation_state", issue="2")["unresolved"][0]["summary"]


@only("sqlite")
def test_passes_that_are_killed_at_each_step_or_run_at_once_make_nothing_twice(jkz, team, tmp_path):
    def assert_once(key, commit, pulls):
        assert len(team.call("GET", f"/issues/{key}/comments")) == 1 and team.states(commit) == ["pending"]
        assert len(team.call("GET", "/pulls?state=all")) == pulls and team.labels(key) == ["jkz", "jkz:reviewing"]

    commit = team.hand_in(team.open_issue())
    moments = tmp_path / "moments"
    moments.touch()
    while (done := processes.run([sys.executable, "-c", DYING_SYNC, moments], env=team.env, cwd=jkz.root)).returncode:
        assert done.returncode == -9, done.stdout + done.stderr
        with jkz.workspace.store.write() as tx:  # in place of waiting for its lease to end
            tx.run("UPDATE job SET renewed_at = 0 WHERE kind = 'forge'")
    assert len(moments.read_text().splitlines()) >= 12
    assert_once("1", commit, 1)

    commit = team.hand_in(key := team.open_issue())
    with ThreadPoolExecutor() as pool:
        assert [each.returncode for each in pool.map(lambda _: jkz.run("sync", env=team.env), "ab")] == [0, 0]
    assert_once(key, commit, 2)


@only("sqlite")
def test_a_killed_pass_is_followed_before_its_lease_ends(jkz, team, tmp_path, request):
    commit = team.hand_in(team.open_issue())
    (tmp_path / "moments").touch()
    done = processes.run([sys.executable, "-c", DYING_SYNC, tmp_path / "moments"], env=team.env, cwd=jkz.root)
    assert done.returncode == -9
    with jkz.workspace.store.read() as tx:
        renewed_at = lock.current(tx)["renewed_at"]
    request.getfixturevalue("clock").now = renewed_at  # It stands still, so the lease never ends.
    team.sync()
    assert team.states(commit) == ["pending"]


@only("sqlite")
def test_only_writers_comments_reach_the_gate(jkz, team, gitea):
    team.hand_in(key := team.open_issue())
    team.do("judge", key)
    team.sync()
    for user in ("writer", "stranger"):
        on_line = {"path": "notes.txt", "new_position": 1, "body": f"{user} on a line"}
        team.call("POST", "/pulls/2/reviews", by=user, event="COMMENT", body=f"{user} reviews", comments=[on_line])
        team.call("POST", "/issues/2/comments", by=user, body=f"{user} talks")
    assert "has 3 review comments" in team.sync()
    screen = team.screen(key)
    assert "writer, at notes.txt:1: | writer on a line" in screen and "stranger" not in screen
    jkz("reject", issue=key, from_pr=True)
    found = [each["summary"] for each in jkz("get_deliberation_state", issue=key)["unresolved"]]
    assert found == ["writer: writer reviews", "writer: writer on a line", "writer: writer talks"]

    # In an organisation, Gitea lets a team that may only read be assigned too.
    gitea.call("POST", "/orgs", username="acme")
    for user, level in [("bot", "write"), ("stranger", "read")]:
        units = dict.fromkeys(["repo.code", "repo.issues", "repo.pulls"], level)
        made = gitea.call("POST", "/orgs/acme/teams", name=level, permission=level, units_map=units)
        gitea.call("PUT", f"/teams/{made['id']}/members/{user}")
    team.repo = team.call("POST", "/transfer", new_owner="acme")["full_name"]
    for level in ("write", "read"):
        team.call("PUT", f"/teams/{level}")
    team.link()
    assert "must administer it" in jkz.refused("forge_unavailable", "reject", issue=key, from_pr=True)
    team.call("PUT", "/collaborators/bot", permission="admin")
    assert "no new review comment" in jkz.outcome("reject", issue=key, from_pr=True).message


@only("sqlite")
def test_mishaps_are_named(jkz, team, gitea):
    def said_with(token):
        done = jkz.run("sync", env={"JKZ_FORGE_TOKEN": token})
        assert done.returncode == 1 and token not in done.stdout + done.stderr
        return " ".join((done.stdout + done.stderr).split())

    key = team.open_issue()
    other = team.open_issue()
    team.hand_in(key)
    assert "does not accept the token" in said_with("0" * 40)
    assert "needs the scope write:repository" in said_with(gitea.token("bot", "write:issue", "read:repository"))
    assert "write:repository" in health(jkz)

    team.call("DELETE", f"/issues/comments/{team.call('GET', '/issues/1/comments')[0]['id']}")
    team.call("DELETE", f"/issues/{other}")
    team.move("planning", other)
    team.do("judge", key)
    said = team.sync()
    assert "1: Its comment had been deleted" in said and "! 2: The issue was deleted on Gitea" in said

    team.repo = team.call("PATCH", "", name="renamed")["full_name"]
    assert "was renamed or has moved. Correct `repo`" in said_with(gitea.tokens["bot"])
    team.link()
    assert jkz("approve", issue=key)["notice"] == "Gitea has been told."
    assert team.labels(key) == ["jkz", "jkz:approved"]


@only("sqlite")
@pytest.mark.parametrize("is_approved", [False, True], ids=["at the gate", "approved"])
def test_a_rebase_on_the_forge_gets_a_new_review(jkz, team, is_approved):
    key = team.open_issue()
    team.sync()
    jkz("edit", issue=key, route="quick")
    team.plays(builder=["write('new.py', ''); report('Done')"], doctor=["report('Nothing to add')"])
    team.run(key, env=team.env)
    first = jkz.status(key)["change"]["commit"]
    if is_approved:
        jkz("approve", issue=key)
    team.call("DELETE", "/branch_protections/main")
    team.call("POST", "/contents/more.txt", by="writer", branch="main", content="aGk=")
    team.call("POST", "/pulls/2/update?style=rebase", by="writer")
    rebased = processes.until(lambda: (head := team.call("GET", "/pulls/2")["head"]["sha"]) != first and head)
    if is_approved:
        processes.until(lambda: "which jkz has not reviewed" in team.sync(), "a pass that sees the push")
    else:
        assert "branch_moved" in jkz.refused("unproven", "approve", issue=key)
    assert "branch_moved" in codes(jkz.status(key))

    team.run(key, env=team.env)
    second = jkz.status(key)["change"]["commit"]
    assert team.git("rev-list", rebased, f"^{second}") == "" and "branch_moved" not in codes(jkz.status(key))
    jkz("approve", issue=key)
    processes.until(lambda: team.call("GET", "/pulls/2")["head"]["sha"] == second)
    assert team.merge(2) == "merged"
    processes.until(lambda: "Completed" in team.sync(), "a pass that sees the merge")


@only("sqlite")
def test_a_deleted_branch_is_pushed_again_and_its_new_pull_request_completes_the_issue(jkz, team):
    team.hand_in(key := team.open_issue())
    team.do("judge", key)
    jkz("approve", issue=key)
    team.call("DELETE", "/branches/jkz/1")
    said = processes.until(lambda: "closed without a merge" in (said := team.sync()) and said)
    team.git(*said.partition("`git ")[2].partition("`")[0].split())
    pull = {"head": "jkz/1", "base": "main", "title": "Again"}
    processes.until(lambda: team.gitea.request("POST", f"/repos/{team.repo}/pulls", by="writer", **pull).is_success)
    assert team.merge(3) == "merged"
    team.call("DELETE", "/branches/jkz/1")
    processes.until(lambda: "Completed. Pull request 3" in team.sync(), "a pass that sees the merge")
    assert codes(jkz.status(key)) == []


@only("sqlite")
def test_a_pull_request_that_conflicts_goes_to_a_doctor_and_then_merges(jkz, team):
    team.plays(builder=["write('a.txt', 'mine'); report()"], doctor=["write('a.txt', 'both'); report()"])
    key = team.open_issue()
    team.sync()
    jkz("edit", issue=key, route="quick")
    team.run(key, env=team.env)
    assert "Merge its pull request" in jkz("approve", issue=key)["next"][0]["why"]
    team.call("POST", "/contents/a.txt", content="dGhlaXJz", new_branch="theirs")
    theirs = team.call("POST", "/pulls", title="Theirs", head="theirs", base="main")
    team.call("POST", f"/statuses/{theirs['head']['sha']}", context="jkz/approved", state="success")
    assert team.merge(theirs["number"]) == "merged"

    assert (
        "conflicts with main in a.txt. `jkz run 1` has a doctor" in jkz("merge", issues=[key])["issues"][0]["message"]
    )
    team.run(key, env=team.env)
    jkz("approve", issue=key)
    [pull] = [each for each in team.call("GET", "/pulls") if each["number"] != theirs["number"]]
    processes.until(lambda: team.merge(pull["number"]) == "merged")
    team.sync()
    assert jkz.status(key)["phase"] == "completed"


@only("sqlite")
def test_a_run_says_when_it_starts_what_another_store_may_be_working_on(jkz, team):
    theirs = team.call("POST", "/labels", name="jkz:building", color="ededed")["id"]
    team.call("POST", "/issues", title="Export orders", labels=[team.label, theirs])
    assert "Another jkz store works on" in team.run(env=team.env, status=1)
    jkz("sync", take_over=True)
    assert "Issue 1: It had the label jkz:building already" in team.run("1")
