"""Metrics, SLOs and health, against values worked out by hand."""

import json
import os
import time

import pytest

from jkz.operations import health
from tests.jkz.driver import DAY, HOUR, MINUTE, git


def slos(jkz, **arguments):
    return {name: (slo["actual"], slo["status"]) for name, slo in jkz("get_metrics", **arguments)["slos"].items()}


def checks(jkz):
    return {check["name"]: check for check in jkz("health_report")["checks"]}


def warnings(jkz):
    return {name for name, check in checks(jkz).items() if check["status"] != "ok"} - {"mcp_json"}


def test_a_new_project_has_no_data(jkz):
    assert set(slos(jkz).values()) == {(None, "no_data")}
    jkz.refused("invalid_arguments", "get_metrics", days=0)


def test_the_slos_cover_the_issues_registered_in_the_window(jkz, clock):
    jkz.reach("planning", "OLD")
    clock.advance(31 * DAY)
    jkz("cancel", issue="OLD")
    jkz.reach("approved", "CLEAN")
    jkz("complete", issue="CLEAN")
    jkz.reach("reviewing", "FIXED")
    for _ in range(2):
        jkz.fail("judge", issue="FIXED")
        jkz.succeed("inspector", "FIXED")
        jkz.fix("FIXED")
    jkz.finish("reviewing", "FIXED")
    jkz.move("qa", "FIXED")
    jkz.reach("qa", "STUCK")
    jkz.fail("sentinel", issue="STUCK")
    jkz.succeed("lens", "STUCK")
    jkz.fix("STUCK")
    jkz.move("blocked", "STUCK", reason="No data")
    jkz.reach("building", "BUSY")
    jkz.reach("ready", "NEW")
    assert slos(jkz) == {
        "pipeline_completion_rate": (0.5, "violation"),  # CLEAN, of CLEAN and STUCK
        "review_first_pass_rate": (0.6667, "ok"),  # CLEAN and STUCK, of those and FIXED
        "avg_fix_iterations": (0.75, "ok"),  # 2 + 1, over all but NEW
        "max_pipeline_duration_hours": (0, "ok"),
    }
    assert slos(jkz, days=32)["pipeline_completion_rate"] == (0.3333, "violation")
    throughput = jkz("get_metrics")["throughput"]
    assert throughput.pop("periods")[-1] == {"start": "2027-02-15", "registered": 5, "approved": 1, "completed": 1}
    assert throughput == {"registered": 5, "approved": 1, "completed": 1, "blocked": 1, "cancelled": 1}
    jkz.configure(slos={"pipeline_completion_rate": 0.5, "avg_fix_iterations": 0.7})
    assert [status for _, status in slos(jkz).values()] == ["ok", "ok", "violation", "ok"]


def test_the_duration_leaves_out_ready_and_every_wait_for_a_person(jkz, clock):
    def after(seconds, step, *arguments, **more):
        clock.advance(seconds)
        step(*arguments, **more)

    jkz.move("ready", issue_type="bug")
    after(9 * HOUR, jkz.move, "planning")
    after(30 * MINUTE, jkz.finish, "planning")
    after(5 * HOUR, jkz, "reject", issue="7", reason="Too wide")
    after(6 * MINUTE, jkz.move, "planning")
    after(24 * MINUTE, jkz.finish, "planning")
    after(2 * HOUR, jkz, "approve", issue="7")
    after(15 * MINUTE, jkz.move, "blocked", reason="No access")
    after(7 * HOUR, jkz, "unblock", issue="7")
    after(45 * MINUTE, jkz.finish, "building")
    jkz.move("reviewing")
    jkz.finish("reviewing")
    after(15 * MINUTE, jkz.move, "qa")  # It stood at a gate, but it was an agent that it waited for.
    jkz.finish("qa")
    after(3 * HOUR, jkz, "approve", issue="7")
    assert slos(jkz)["max_pipeline_duration_hours"] == (2.25, "violation")  # 30 + 6 + 24 + 15 + 45 + 15 minutes
    phases = jkz("get_metrics")["phases"]
    assert phases["planning"] == {"visits": 2, "mean_hours": 4, "max_hours": 5.6}
    assert phases["building"] == {"visits": 2, "mean_hours": 0.5, "max_hours": 0.75}


def test_verdicts_and_tokens_are_counted_by_role_and_model(jkz):
    jkz.reach("planning")
    jkz.succeed("architect", model="alpha", tokens=1000)
    for _ in range(2):  # the second is a retry
        jkz.fail("auditor", model="beta", tokens=200)
    jkz.succeed("curator", model="alpha", tokens=30)
    metrics = jkz("get_metrics")
    assert metrics["by_model"] == {
        "alpha": {"pass": 1, "fail": 0, "reports": 1, "tokens": 1030},
        "beta": {"pass": 0, "fail": 1, "reports": 0, "tokens": 200},
    }
    assert {role: tally["tokens"] for role, tally in metrics["by_role"].items()} == {
        "architect": 1000,
        "auditor": 200,
        "curator": 30,
    }
    assert len(json.dumps(jkz("get_metrics", days=36_500))) < 10_000


def test_health_names_each_thing_that_needs_a_person(jkz, clock):
    git(jkz.root, "init")
    assert warnings(jkz) == set()
    jkz.reach("planning", "IDLE")
    jkz.agent("architect", "IDLE")
    jkz.reach("planning", "GATE")
    jkz.finish("planning", "GATE")
    jkz.reach("ready", "STUCK")
    jkz.move("blocked", "STUCK", reason="No access")
    clock.advance(30 * MINUTE - 1)
    assert warnings(jkz) == {"approvals", "blocked_issues", "slos"}
    clock.advance(1)
    found = checks(jkz)
    for name, issue, fix in (
        ("idle_agents", "IDLE", "stale-scan"),
        ("approvals", "GATE", "approve"),
        ("blocked_issues", "STUCK", "unblock"),
    ):
        assert (found[name]["status"], issue in found[name]["detail"], fix in found[name]["fix"]) == (
            "warn",
            True,
            True,
        )
    assert jkz("health_report")["status"] == "warn"


def test_a_worktree_is_stale_after_four_untouched_hours(jkz, clock, tmp_path):
    git(jkz.root, "init")
    git(jkz.root, "commit", "--allow-empty", "-m", "Start")
    git(jkz.root, "worktree", "add", tmp_path / "side")
    clock.now = int(time.time()) + 3 * HOUR
    assert warnings(jkz) == set()
    clock.advance(2 * HOUR)
    assert "side" in checks(jkz)["worktrees"]["detail"]
    (tmp_path / "side/new.py").touch()
    os.utime(tmp_path / "side/new.py", (clock.now, clock.now))
    assert warnings(jkz) == set()


def test_mcp_json_is_checked_for_programs_keys_and_syntax(jkz):
    servers = {"fred": {"command": "no-such-program", "env": {"KEY": "${NO_SUCH_KEY}"}}}
    (jkz.root / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    assert all(name in checks(jkz)["mcp_json"]["detail"] for name in ("no-such-program", "NO_SUCH_KEY", "jkz-pipeline"))
    (jkz.root / ".mcp.json").write_text("{broken")
    assert (checks(jkz)["mcp_json"]["status"], jkz.run("health-report").returncode) == ("error", 1)


def test_a_check_that_breaks_is_reported_and_the_others_still_run(jkz, monkeypatch):
    monkeypatch.setitem(health.CHECKS, "git", lambda _: 1 / 0)
    found = checks(jkz)
    assert (found["git"]["status"], "division by zero" in found["git"]["detail"], found["slos"]["status"]) == (
        "error",
        True,
        "ok",
    )


def test_an_agent_that_started_under_a_clock_that_ran_ahead_counts_as_idle(jkz, clock):
    jkz.reach("planning")
    jkz.agent("architect")
    clock.advance(-365 * DAY)
    assert "idle_agents" in warnings(jkz)


@pytest.mark.no_policy
def test_health_and_the_settings_follow_the_trusted_policy(jkz):
    git(jkz.root, "init")
    git(jkz.root, "commit", "--allow-empty", "-m", "Start")
    assert "policy" not in checks(jkz)
    jkz.configure("attempts = 2\nquick_route = false")
    assert "jkz trust" in checks(jkz)["policy"]["fix"]
    jkz("trust")
    assert checks(jkz)["policy"]["status"] == "ok"
    (setting,) = jkz("query_env", name="quick_route")["settings"]
    assert (setting["value"], setting["source"]) == (False, "trusted policy")
