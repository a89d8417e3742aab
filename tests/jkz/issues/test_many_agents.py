"""Rounds, request ids, holds, waiting, and real processes that race and die."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from jkz.config.workspace import Actor
from jkz.issues import agent_writes, status
from jkz.issues.inputs import Move, Write
from runa import Context
from tests import processes
from tests.jkz.driver import EVIDENCE, MINUTE, code_of, payload


def start_servers(jkz, stack, amount):
    with ThreadPoolExecutor(amount) as pool:
        return [stack.enter_context(server) for server in pool.map(lambda _: jkz.stdio(), range(amount))]


def test_a_slow_agents_verdict_cannot_land_on_newer_work(jkz):
    slow = jkz.reach("reviewing")["next"][0]["arguments"]
    jkz.fail("judge")
    jkz.succeed("inspector")
    jkz.fix()
    assert "round 6" in jkz.refused("conflict", "set_agent", **slow, verdict="pass", evidence=EVIDENCE)


def test_a_repeated_request_gets_its_first_answer_even_after_a_restart(jkz):
    first = jkz.move("ready", request_id="a")
    jkz.move("planning")
    before = jkz.contents()
    assert jkz.json("transition-phase", "#7", "ready", "--request-id", "a") == first
    assert jkz.contents() == before
    jkz.refused("conflict", "transition_phase", issue="8", to="ready", request_id="a")
    jkz.refused("conflict", "set_agent", issue="7", role="architect", request_id="a")


def test_a_refused_request_does_not_use_up_its_id(jkz):
    jkz.reach("building")
    jkz.refused("not_ready", "transition_phase", issue="7", to="reviewing", request_id="a")
    jkz.succeed("builder")
    assert jkz.move("reviewing", request_id="a")["phase"] == "reviewing"


def test_a_session_holds_an_issue_for_thirty_minutes(jkz, clock):
    assert jkz.move("ready", session="ann")["next"][0]["arguments"]["session"] == "ann"
    assert jkz.status()["next"][0]["needs"] == ["session"]
    clock.advance(20 * MINUTE)
    jkz.move("planning", session="ann")
    clock.advance(30 * MINUTE - 1)
    for session in ("bob", None):
        assert "'ann'" in jkz.refused("contested", "set_agent", issue="7", role="architect", session=session)
        jkz.refused("contested", "transition_phase", issue="7", to="blocked", reason="x", session=session)
    clock.advance(1)
    assert jkz.status()["held_by"] is None
    assert jkz.succeed("architect", session="bob")["held_by"] == "bob"


def test_a_take_over_is_logged_and_a_hold_stops_no_judge_or_person(jkz):
    jkz.reach("ready", session="ann")
    entry = jkz.move("planning", session="bob", take_over=True)
    assert (entry["held_by"], entry["timeline"][-2]["note"]) == ("bob", "from ann, by bob")
    jkz.succeed("architect", session="bob")
    jkz.succeed("auditor", session="cy")
    assert jkz.succeed("curator")["held_by"] == "bob"
    assert jkz("approve", issue="7")["phase"] == "building"
    assert jkz("cancel", issue="7")["held_by"] is None


def test_the_default_session_is_ignored_over_http_and_events_name_the_caller(jkz):
    assert jkz.json("transition-phase", "7", "ready", env={"JKZ_SESSION": "ann"})["held_by"] == "ann"
    token = jkz.token("robot", "write")
    with jkz.http(env={"JKZ_SESSION": "ann"}) as server:
        client = server.client(token)
        assert code_of(client.call("transition_phase", {"issue": 7, "to": "planning"})) == "contested"
        payload(client.call("transition_phase", {"issue": 7, "to": "planning", "session": "ann"}))
    first, second = jkz("log", issue="7")["events"]
    assert (first["surface"], second["surface"], second["caller"]) == ("cli", "http", "robot")
    assert second["at"].endswith("Z")


def test_wait_reports_progress_and_returns_when_another_process_changes_the_issue(jkz):
    seen = jkz.reach("ready")["version"]
    with jkz.stdio() as server:
        call = {"name": "get_status", "arguments": {"issue": "7", "wait": 50}, "_meta": {"progressToken": 1}}
        waiting = server.start("tools/call", call)
        assert json.loads(server.lines.get(timeout=processes.PATIENCE))["method"] == "notifications/progress"
        jkz.move("ready", "8")
        jkz.move("planning")
        assert payload(server.answer(waiting)["result"])["issues"][0]["phase"] == "planning"
        assert max((note["params"]["progress"] for note in server.notifications), default=0) < 49
        # With the version that was seen, a change before the call is not missed.
        server.notifications.clear()
        call["arguments"]["after"] = seen
        server.request("tools/call", call)
        assert server.notifications == []
    assert jkz("get_status", issue="7", wait=0.05)["issues"][0]["phase"] == "planning"
    assert "50" in jkz.refused("invalid_arguments", "get_status", issue="7", wait=51)


def test_a_cancelled_wait_stops(jkz):
    jkz.reach("ready")
    context, reports = Context(), []
    context.progress = lambda *report: reports.append(report) or setattr(context, "cancelled", True)
    status.wait(jkz.workspace, "7", 50, None, context)
    assert len(reports) == 1


@pytest.mark.slow
def test_six_servers_race_for_a_hundred_transitions_and_each_has_one_winner(jkz):
    with ExitStack() as stack:
        servers = start_servers(jkz, stack, 6)
        for issue in range(50):
            for to in ("ready", "planning"):
                call = {"name": "transition_phase", "arguments": {"issue": issue, "to": to}}
                started = [(server, server.start("tools/call", call)) for server in servers]
                codes = [code_of(server.answer(key)["result"]) for server, key in started]
                assert sorted(codes, key=str) == [None, *["illegal_transition" if to == "ready" else "not_ready"] * 5]
    assert not any("locked" in server.log for server in servers)
    assert jkz("get_status")["counts"]["planning"] == 50
    assert len([event for event in jkz("log", limit=1000)["events"] if event["kind"] != "trust"]) == 100


@pytest.mark.slow
def test_servers_killed_in_mid_write_lose_no_answered_write_and_leave_no_half_of_one(jkz):
    answered, chance = [], random.Random(1)

    def write_until_killed(server, name, answers):
        """The server has ten writes in hand whenever the kill comes."""
        calls = ({"issue": f"{name}-{n}", "to": "ready", "request_id": f"{name}-{n}"} for n in range(10**6))
        send = lambda: server.start("tools/call", {"name": "transition_phase", "arguments": next(calls)})  # noqa: E731
        pending = [send() for _ in range(10)]
        for _ in range(answers):
            answered.append(payload(server.answer(pending.pop(0))["result"])["issue"])
            pending.append(send())
        server.process.kill()
        with suppress(AssertionError):  # the answers that were on their way
            answered.extend(payload(server.answer(key)["result"])["issue"] for key in pending)

    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        servers = start_servers(jkz, stack, 4)
        list(pool.map(write_until_killed, servers, "ABCD", [chance.randint(20, 80) for _ in servers]))
    rows = jkz.contents()
    stored = sorted(row["key"] for row in rows["issue"])
    assert len(answered) >= 80
    assert set(answered) <= set(stored)
    events = [row for row in rows["event"] if row["kind"] != "trust"]
    assert stored == sorted(row["issue"] for row in events) == sorted(row["id"] for row in rows["request"])
    assert jkz("get_status")["counts"]["ready"] == len(stored)


@pytest.mark.no_policy
def test_threads_that_repeat_one_request_apply_it_once(jkz):
    together = threading.Barrier(16)

    def register(_):
        together.wait()
        return agent_writes.transition(jkz.workspace, Write("7", request_id="a"), Move("ready"), Actor("a", "http"))

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(register, range(16)))
    assert answers == [answers[0]] * 16
    assert len(jkz("log")["events"]) == 1
