"""After the clock has run a year ahead and been corrected, all that it dated goes on."""

import pytest

from jkz.dashboard.sign_ins import SignIns
from jkz.operations.automations import runs
from tests.jkz.driver import DAY, HOUR, MINUTE

YEAR = 365 * DAY


@pytest.fixture
def ahead(clock):
    """Puts the clock a year ahead, and gives the function that corrects it."""
    clock.advance(YEAR)
    return lambda: clock.advance(-YEAR)


def test_a_schedule_is_due_again_and_then_keeps_its_period(jkz, clock, ahead):
    jkz.configure('[automations.stale-scan]\nevery = "1h"')
    jkz("automation tick")
    ahead()
    counts = []
    for seconds in (0, HOUR - 1, 1):
        clock.advance(seconds)
        counts.append(len(jkz("automation tick")["runs"]))
    assert counts == [1, 0, 1]


def test_the_lease_of_a_run_that_died_ends(jkz, ahead):
    with jkz.workspace.store.write() as tx:
        runs.take(tx, jkz.workspace.automations["stale-scan"], None)
    jkz.refused("conflict", "trigger_automation", name="stale-scan")
    ahead()
    assert jkz("trigger_automation", name="stale-scan")["status"] == "ok"


def test_a_hold_ends_an_idle_agent_is_cleared_and_no_time_is_negative(jkz, ahead):
    jkz.reach("planning")
    jkz.agent("architect", session="ann")
    ahead()
    assert jkz.status()["held_by"] is None
    assert jkz("trigger_automation", name="stale-scan")["output"] == "Idle agents cleared: 1."
    jkz.move("blocked", reason="Stuck", session="bob")
    assert jkz.contents()["event"][-1]["seconds"] == 0


def test_a_clock_that_is_only_a_little_behind_ends_no_hold(jkz, clock):
    jkz.move("ready", session="ann")
    clock.advance(-MINUTE)
    assert jkz.status()["held_by"] == "ann"


def test_a_sign_in_does_not_last_the_year(jkz, ahead):
    sign_ins = SignIns()
    secret = sign_ins.start(jkz.workspace, jkz.token("ada", "read"))
    assert sign_ins.person(jkz.workspace, secret).name == "ada"
    ahead()
    assert sign_ins.person(jkz.workspace, secret) is None
