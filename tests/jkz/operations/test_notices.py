"""Notices go through the real Apprise to a real webhook on loopback."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests import processes
from tests.jkz.crew import Crew
from tests.jkz.driver import MINUTE, only

SECRET = "hook-secret-4711"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages, server.status = [], 200
        server.url = f"json://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def sent(jkz, hook):
    before = len(hook.messages)
    jkz("automation tick")
    return hook.messages[before:]


def test_a_message_goes_out_when_an_issue_starts_to_wait_and_only_then(jkz, hook):
    jkz.configure(notify=hook.url)
    jkz.reach("planning", title="Tell @everyone <!channel>")
    jkz.succeed("architect")
    jkz.succeed("auditor")
    assert sent(jkz, hook) == []
    jkz.succeed("curator")
    (message,) = sent(jkz, hook)
    assert message["title"] == "project: issue 7 waits for your approval"
    assert message["message"].replace("\u200b", "").splitlines() == [
        "Issue 7 waits for your approval: Tell @everyone <!channel>",
        "jkz approve 7",
    ]
    assert "@everyone" not in message["message"] and "<!" not in message["message"]
    assert sent(jkz, hook) == []

    jkz("approve", issue="7")
    jkz.reach("building", "8")  # Its gate was passed before anyone was told.
    assert sent(jkz, hook) == []

    jkz.move("blocked", reason="Which currency?")
    jkz.reach("qa", "9")
    jkz.finish("qa", "9")
    (message,) = sent(jkz, hook)
    assert message["title"] == "project: 2 issues wait for you"
    assert "Which currency?\njkz unblock 7" in message["message"].replace("\r", "")
    jkz("approve", issue="9")
    assert sent(jkz, hook) == []


@only("sqlite")
def test_a_refused_message_is_tried_again_and_its_address_is_never_shown(jkz, hook, clock):
    jkz.configure(notify=hook.url)
    jkz.move("ready")
    jkz.move("blocked", reason="Why?")
    hook.status = 500
    (run,) = jkz("automation tick")["runs"]
    assert run["status"] == "failed" and "check its URL in JKZ_NOTIFY" in run["output"]
    assert SECRET not in json.dumps([run, jkz("list_automations"), jkz("query_env"), jkz("health_report")])
    hook.status = 200
    assert sent(jkz, hook) == []
    clock.advance(MINUTE + 1)
    assert len(sent(jkz, hook)) == 1

    jkz.configure(notify=f"nothing-{SECRET}")
    jkz.move("ready", "8")
    jkz.move("blocked", "8", reason="Why?")
    (run,) = jkz("automation tick")["runs"]
    assert "not an Apprise URL" in run["output"] and SECRET not in run["output"]


@pytest.mark.slow
@only("sqlite")
def test_a_server_tells_of_what_a_process_without_the_address_did(jkz, hook):
    with jkz.stdio(env={"JKZ_NOTIFY": hook.url}):
        jkz.move("ready")
        jkz.move("blocked", reason="Why?")
        processes.until(lambda: hook.messages)
    assert [message["title"] for message in hook.messages] == ["project: issue 7 is blocked"]


@only("sqlite")
def test_the_event_waiting_runs_a_program(jkz):
    run = json.dumps([sys.executable, "-S", "-c", "print(input())"])
    jkz.configure(f'[automations.tell]\non = "waiting"\nrun = {run}', automations_enabled=True)
    jkz.reach("building")
    (run,) = jkz("automation tick")["runs"]
    assert json.loads(run["output"]) == {"issue": "7", "title": "Issue 7", "phase": "planning", "waits_for": "approve"}


@only("sqlite")
@pytest.mark.slow
def test_a_run_does_not_end_before_its_notices_are_out(jkz, hook):
    crew = Crew(jkz)
    crew.hire(checks="")
    crew.plays({"2 builder": ["jkz('transition-phase', '2', 'blocked', '--reason=Which format?')"]})
    crew.add(), crew.add()
    assert "Which format?\n  jkz unblock 2" in crew.run(status=1, env={"JKZ_NOTIFY": hook.url})
    said = [line for message in hook.messages for line in message["message"].splitlines()]
    assert [line for line in said if line.startswith("jkz ")] == ["jkz approve 1", "jkz unblock 2"]


@only("sqlite")
@pytest.mark.slow
def test_a_run_says_once_that_a_notice_was_not_sent(jkz):
    crew = Crew(jkz)
    crew.hire(checks="")
    crew.add()
    said = crew.run(env={"JKZ_NOTIFY": f"nothing-{SECRET}"})
    assert (said.count("A notice was not sent."), "not an Apprise URL" in said, SECRET in said) == (1, True, False)
