"""Automations run real programs."""

import json
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from tests import processes
from tests.jkz.driver import HOUR, JKZ, MINUTE, ends, payload

ON = {"JKZ_AUTOMATIONS_ENABLED": "true"}
RECORD = "import sys; open('seen', 'a').write(sys.stdin.read())"
# The program's child calls the test, and stays on the line until it is ended or the test hangs up.
CALL = "import socket; socket.create_connection(('127.0.0.1', {port})).recv(1)"
WITH_CHILD = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {CALL!r}])"


def declare(jkz, program, *arguments, switch=True, **keys):
    keys = {"run": [sys.executable, "-c", program, *arguments], **keys}
    lines = (f"{key} = {json.dumps(value)}" for key, value in keys.items())
    jkz.configure("\n".join(["[automations.job]", *lines]), automations_enabled=switch)


def listed(jkz):
    return next(each for each in jkz("list_automations")["automations"] if each["name"] == "job")


def seen(jkz):
    path = jkz.root / "seen"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def calling(line):
    return WITH_CHILD.format(port=line.getsockname()[1])


def test_no_program_runs_without_the_operators_switch(jkz):
    declare(jkz, RECORD, on="phase.ready", switch=False)
    jkz.move("ready")
    assert "JKZ_AUTOMATIONS_ENABLED" in jkz.refused("disabled", "trigger_automation", name="job")
    assert (jkz("automation tick")["runs"], listed(jkz)["enabled"], seen(jkz)) == ([], False, [])
    declare(jkz, RECORD, on="phase.ready", enabled=False)
    jkz.refused("disabled", "trigger_automation", name="job")
    assert "backup" in jkz.refused("not_found", "trigger_automation", name="other")


def test_events_arrive_on_stdin_in_order_and_once_and_stay_text(jkz):
    title = "$(touch made); `touch made` {title} %s"
    declare(jkz, RECORD + "; print(sys.argv[1:])", "$(touch made)", on="phase.planning")
    jkz.reach("planning", title=title)
    jkz.reach("planning", "8")
    jkz.refused("not_ready", "transition_phase", issue="8", to="planning")
    assert (seen(jkz), listed(jkz)["queued"]) == ([], 2)
    assert [run["output"].strip() for run in jkz("automation tick")["runs"]] == ["['$(touch made)']"] * 2
    assert jkz("automation tick")["runs"] == []
    assert seen(jkz) == [
        {"issue": "7", "title": title, "from": "ready", "to": "planning"},
        {"issue": "8", "title": "Issue 8", "from": "ready", "to": "planning"},
    ]
    assert not (jkz.root / "made").exists()


def test_a_failure_is_recorded_with_the_end_of_its_output_and_undoes_nothing(jkz):
    declare(jkz, "import sys; print('é' * 5_000_000, flush=True); sys.exit('The end')", on="phase.ready")
    jkz.move("ready")
    (run,) = jkz("automation tick")["runs"]
    assert (run["status"], run["exit_code"], run["output"].split()[-2:]) == ("failed", 1, ["The", "end"])
    assert len(run["output"]) <= 2000
    assert (jkz.status()["phase"], listed(jkz)["run_count"], listed(jkz)["last_result"]["status"]) == (
        "ready",
        1,
        "failed",
    )
    assert next(c for c in jkz("health_report")["checks"] if c["name"] == "automations")["status"] == "warn"
    jkz.configure("[automations.job]\nrun = ['./missing.sh']", automations_enabled=True)
    assert "./missing.sh could not be started" in jkz("trigger_automation", name="job")["output"]


def test_a_program_runs_in_the_root_and_gets_none_of_jkzs_secrets(jkz):
    code = "import os; print(os.getcwd(), [k for k in os.environ if k.startswith('JKZ_')], 'https://a:hush@b/c')"
    declare(jkz, code)
    (jkz.root / "deep").mkdir()
    env = ON | {"JKZ_TOKEN": "x", "JKZ_STATE_KEY": "k" * 40}
    output = jkz.json("trigger-automation", "job", env=env, cwd=jkz.root / "deep")["output"]
    assert output.strip() == f"{jkz.root} ['JKZ_AUTOMATIONS_ENABLED'] https://a:***@b/c"


def test_a_timeout_ends_the_programs_children_too(jkz, line):
    declare(jkz, calling(line), timeout="3s")
    assert jkz("trigger_automation", name="job")["status"] == "timeout"
    assert ends(line.accept()[0])


def test_a_schedule_runs_when_its_time_has_come(jkz, clock):
    declare(jkz, "pass", every="24h")
    counts = []
    for seconds in (0, 24 * HOUR - 1, 1):
        clock.advance(seconds)
        counts.append(len(jkz("automation tick")["runs"]))
    assert (counts, listed(jkz)["last_run"]) == ([1, 0, 1], "2027-01-16T08:00:00Z")


def test_a_server_runs_events_by_itself_as_they_were_declared_at_its_start(jkz):
    declare(jkz, RECORD, on="phase.ready", switch=False)
    with jkz.stdio(env=ON) as server:
        jkz.move("ready")
        processes.until(lambda: listed(jkz)["run_count"] == 1)
        declare(jkz, "open('other', 'w')", on="phase.ready")
        payload(server.call("transition_phase", {"issue": "8", "to": "ready"}))
        processes.until(lambda: listed(jkz)["run_count"] == 2)
    assert ([event["issue"] for event in seen(jkz)], (jkz.root / "other").exists()) == (["7", "8"], False)


def test_processes_that_tick_at_once_never_run_one_automation_twice_at_a_time(jkz):
    declare(jkz, f"import os, time; os.mkdir('busy'); {RECORD}; time.sleep(0.05); os.rmdir('busy')", on="phase.ready")
    for issue in range(12):
        jkz.move("ready", str(issue))
    with ThreadPoolExecutor(4) as pool:
        ticks = list(pool.map(lambda _: jkz.json("automation", "tick", env=ON), range(4)))
    assert [run["status"] for tick in ticks for run in tick["runs"]] == ["ok"] * 12
    assert [event["issue"] for event in seen(jkz)] == [str(issue) for issue in range(12)]


def test_a_killed_server_takes_its_program_along_and_the_event_runs_again(jkz, line, clock):
    clock.now = int(time.time())
    declare(jkz, calling(line), on="phase.ready")
    jkz.move("ready")
    with jkz.stdio(env=ON) as server:
        call = line.accept()[0]
        jkz.refused("conflict", "trigger_automation", name="job")
        server.process.kill()
        assert ends(call)
    declare(jkz, RECORD, on="phase.ready")
    assert jkz("automation tick")["runs"] == []  # Nobody can know that the run is over until its time is up.
    clock.advance(3 * MINUTE)
    assert (len(jkz("automation tick")["runs"]), seen(jkz)[0]["issue"]) == (1, "7")


def test_a_server_that_stops_or_a_tick_that_is_interrupted_hands_the_event_back_at_once(jkz, line):
    declare(jkz, calling(line), on="phase.ready", timeout="10m")
    jkz.move("ready")
    with jkz.stdio(env=ON):
        call = line.accept()[0]
    assert ends(call)
    with processes.Process([*JKZ, "automation", "tick"], env=jkz.env | ON, cwd=jkz.root) as tick:
        call = line.accept()[0]
        tick.process.send_signal(signal.SIGINT)
        assert (tick.wait(), ends(call)) == (130, True)
    assert (listed(jkz)["running"], listed(jkz)["queued"]) == (False, 1)


def test_cancelling_a_triggered_run_ends_its_program(jkz, line):
    declare(jkz, calling(line), timeout="10m")
    with jkz.stdio(env=ON) as server:
        request = {"name": "trigger_automation", "arguments": {"name": "job"}, "_meta": {"progressToken": 1}}
        key, call = server.start("tools/call", request), line.accept()[0]
        assert json.loads(server.lines.get(timeout=processes.PATIENCE))["params"]["message"] == "Running job"
        server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": key}})
        assert ends(call)
        processes.until(lambda: not listed(jkz)["running"])
    assert listed(jkz)["last_result"]["status"] == "failed"


def test_stale_scan_clears_only_agents_that_were_idle_for_thirty_minutes(jkz, clock):
    jkz.reach("qa")
    jkz.agent("sentinel")
    jkz.agent("lens")
    clock.advance(20 * MINUTE)
    jkz.agent("lens")
    clock.advance(10 * MINUTE)
    assert jkz("trigger_automation", name="stale-scan")["output"] == "Idle agents cleared: 1."
    assert (jkz.status()["active_agents"], jkz.status()["timeline"][-1]["kind"]) == (["lens"], "stale")
