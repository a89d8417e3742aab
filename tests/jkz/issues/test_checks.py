"""Checks are real programs, run on real checkouts."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from jkz.jobs import leases
from tests import processes
from tests.jkz.driver import DAY, JKZ, MINUTE, ends, only, payload
from tests.jkz.shop import BROKEN, GOOD, STRICT, check, codes, python

CALL = "import socket; socket.create_connection(('127.0.0.1', {port})).recv(1)"


def calling(line):
    return CALL.format(port=line.getsockname()[1])


def statuses(jkz, issue="7"):
    return [each["status"] for each in jkz.status(issue)["checks"]]


def runs(jkz):
    return [job["status"] for job in jkz.contents()["job"]]


def test_a_verdict_waits_for_the_checks_which_a_stdio_server_runs(shop, jkz):
    shop.trust(check())
    commit = shop.to_review()
    assert "jkz check 7" in jkz.refused("not_ready", "set_agent", **shop.work("judge"))
    (step,) = (entry := jkz.status())["next"]
    assert (statuses(jkz), codes(entry)) == (["pending"], ["not_checked"])
    with jkz.stdio() as server:
        (entry,) = payload(server.call(step["tool"], step["arguments"]))["issues"]
    (ran,) = entry["checks"]
    assert (ran["name"], ran["status"], ran["commit"], ran["output"].strip()) == ("tests", "passed", commit, "1 test")
    assert (ran["duration_seconds"] > 0, entry["warnings"], entry["next"][0]["arguments"]["role"]) == (
        True,
        [],
        "judge",
    )


def test_a_failed_check_fails_the_round_whatever_the_agents_folder_holds(shop, jkz):
    shop.trust(check())
    shop.to_review({"export.py": BROKEN})
    (shop.root / "export.py").write_text(GOOD)
    done = jkz.run("check", "7")
    assert (done.returncode, "rows() is wrong" in done.stdout) == (1, True)
    entry = jkz.status()
    assert (entry["outcome"], entry["awaited"], entry["next"][0]["arguments"]["to"]) == ("failed", [], "fixing")
    jkz.refused("conflict", "set_agent", **shop.work("judge"))
    assert shop.move("fixing")["attempts"] == {"review": 1}
    assert "rows() is wrong" in jkz("get_deliberation_state", issue="7")["unresolved"][0]["summary"]
    shop.git("checkout", "-q", "export.py")
    shop.do("doctor")
    assert shop.move("reviewing")["outcome"] == "failed"  # The same tree is not run twice.
    assert runs(jkz) == ["failed"]


def test_a_flaky_check_is_repeated_and_both_runs_stay_on_record(shop, jkz, tmp_path):
    shop.trust(f'{STRICT}sandbox.read = ["{tmp_path}"]\n' + python(f"import os; os.stat({str(tmp_path / 'mood')!r})"))
    shop.to_review()
    assert not jkz("check", issue="7")["passed"]
    shop.move("fixing")
    shop.refused("empty_change", "doctor")
    (tmp_path / "mood").touch()
    assert not jkz("check", issue="7")["passed"]
    assert jkz("check", issue="7", again=True)["checks"][0]["earlier_runs"] == ["failed"]
    shop.do("doctor")
    shop.move("reviewing")
    shop.do("judge")
    assert "earlier runs: failed" in shop.screen()
    assert (jkz("approve", issue="7")["phase"], runs(jkz)) == ("approved", ["failed", "passed"])


def test_a_passing_repeat_does_not_answer_a_judges_finding(shop, jkz):
    shop.trust(STRICT + check())
    shop.to_review()
    jkz("check", issue="7")
    shop.do("judge", verdict="fail", findings=[{"summary": "Slow"}])
    shop.move("fixing")
    assert jkz("check", issue="7", again=True)["passed"]
    shop.refused("empty_change", "doctor")


def test_a_check_that_is_added_at_the_gate_must_pass_too(shop, jkz):
    shop.trust(STRICT)
    shop.to_gate({"export.py": BROKEN})
    shop.trust(STRICT + check())
    assert "not_checked" in jkz.refused("unproven", "approve", issue="7")
    jkz("check", issue="7")
    assert jkz.status()["outcome"] == "failed"


@only("sqlite")
@pytest.mark.parametrize(
    ("policy", "said"),
    [
        (check("./missing.sh"), "could not be started"),
        (f"setup = ['{sys.executable}', '-c', 'exit(\"No network\")']\n" + check(), "No network"),
        ("copy = ['.env.test']\n" + check(), ".env.test"),
    ],
    ids=["start", "setup", "copy"],
)
def test_a_check_that_cannot_run_waits_for_a_person_and_uses_no_attempt(shop, jkz, policy, said):
    shop.trust(policy)
    shop.to_review()
    (ran,) = jkz("check", issue="7")["checks"]
    entry = jkz("get_status")["issues"][0]
    assert (ran["status"], said in ran["output"]) == ("error", True)
    assert (entry["waits_for"], entry["next"][0]["tool"], entry["next"][0]["command"]) == ("check", None, "jkz check 7")
    jkz.refused("not_ready", "set_agent", **shop.work("judge"))
    jkz("check", issue="7")
    assert runs(jkz) == ["error", "error"]
    jkz("reject", issue="7", reason="You broke the setup")
    assert shop.move("fixing")["attempts"] == {}


def test_a_check_that_nobody_takes_is_an_error_until_it_is_tried_again(shop, jkz, clock):
    shop.trust(check())
    shop.to_review()
    clock.advance(10 * MINUTE)
    assert (statuses(jkz), jkz.status()["waits_for"]) == (["error"], "check")
    assert jkz("check", issue="7")["passed"]
    assert runs(jkz) == ["error", "passed"]


@only("sqlite")
def test_a_check_gets_its_setup_its_copies_and_a_port_but_no_secret(shop, jkz):
    (shop.root / ".env.test").write_text("copied")
    code = "import os; print([k for k in os.environ if 'JKZ' in k or 'PGP' in k or 'GH_' in k], "
    code += "open('.env.test').read(), open('made').read())"
    setup = f"setup = ['{sys.executable}', '-c', 'open(\"made\", \"w\").write(\"set-up\")']\n"
    shop.trust(f"{setup}copy = ['.env.test']\n" + python(code))
    shop.to_review()
    secrets = {"JKZ_TOKEN": "x", "JKZ_STATE_KEY": "k" * 40, "JKZ_SESSION": "me", "PGPASSWORD": "x", "GH_TOKEN": "x"}
    shown = jkz.json("check", "7", env=secrets)["checks"][0]["output"].split()
    assert shown == ["['JKZ_PORT']", "copied", "set-up"]
    assert not (shop.root / "made").exists()
    assert not list(shop.root.glob(".git/jkz/jobs/*"))


@only("sqlite")
def test_a_check_that_floods_its_output_fails_at_its_time_limit(shop, jkz):
    shop.trust(python("while True: print('é' * 100_000)", timeout="2s"))
    shop.to_review()
    (ran,) = jkz("check", issue="7")["checks"]
    assert (ran["status"], ran["output"].endswith("time limit of 2 s."), len(ran["output"]) < 4000) == (
        "failed",
        True,
        True,
    )


@only("sqlite")
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux and Windows find a child that has left its group.")
def test_a_daemon_that_a_check_leaves_behind_is_ended(shop, jkz, line):
    daemon = calling(line).replace(".recv(1)", "; print(flush=True); s.recv(1)").replace("; socket.", "; s = socket.")
    start = f"subprocess.Popen([sys.executable, '-c', {daemon!r}], start_new_session=True, stdout=subprocess.PIPE)"
    shop.trust(python(f"import subprocess, sys; {start}.stdout.readline()"))
    shop.to_review()
    assert jkz("check", issue="7")["passed"]
    assert ends(line.accept()[0])


@pytest.mark.slow
def test_an_http_server_runs_checks_only_with_the_operators_switch(shop, jkz):
    shop.trust(check())
    shop.to_review()
    token = jkz.token("agent", "read")
    with jkz.http() as server:
        payload(server.client(token).call("get_status", {"issue": "7", "wait": 1.5}))
        assert runs(jkz) == ["pending"]
    with jkz.http(env={"JKZ_AUTOMATIONS_ENABLED": "true"}):
        processes.until(lambda: runs(jkz) == ["passed"])


@pytest.mark.slow
def test_several_servers_and_commands_run_each_check_once(shop, jkz, tmp_path):
    log = tmp_path / "logs/log"
    log.parent.mkdir()
    shop.trust(
        f'sandbox.write = ["{log.parent}"]\n'
        + "".join(
            python(f"open({str(log)!r}, 'a').write('{name}' + open('notes.txt').read())", name=name) for name in "ab"
        )
    )
    for issue in "123":
        shop.to_review(issue=issue)
    shop.start("4")  # It shares the tree of the third.
    shop.do("builder", "4")
    shop.move("reviewing", "4")
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        servers = [pool.submit(jkz.stdio) for _ in range(2)]
        commands = list(pool.map(lambda issue: jkz.run("check", issue).returncode, "34"))
        for server in servers:
            stack.enter_context(server.result())
        processes.until(lambda: runs(jkz) == ["passed"] * 6)
    lines = log.read_text().splitlines()
    assert (commands, len(lines), len(set(lines))) == ([0, 0], 6, 6)


@pytest.mark.parametrize("jump", [MINUTE, -365 * DAY], ids=["a minute later", "after the clock is set back"])
def test_a_killed_run_takes_its_program_along_and_is_taken_over(shop, jkz, line, clock, tmp_path, jump):
    clock.now, scratch = int(time.time()), tmp_path / "scratch"
    scratch.mkdir()
    shop.trust('sandbox.env = ["WAIT"]\n' + python(f"import os\nif 'WAIT' in os.environ: {calling(line)}"))
    shop.to_review()
    with processes.Process([*JKZ, "check", "7"], env=jkz.env | {"TMPDIR": scratch, "WAIT": 1}, cwd=jkz.root) as runner:
        call = line.accept()[0]
        clock.now = int(time.time())
        assert statuses(jkz) == ["running"]
        runner.process.kill()
        assert ends(call)
    assert len(list(scratch.iterdir())) == 1
    clock.advance(jump)
    assert (jkz("check", issue="7")["passed"], runs(jkz)) == (True, ["passed"])
    assert not list(scratch.iterdir())


def test_a_server_that_stops_or_a_command_that_is_interrupted_hands_the_check_back(shop, jkz, line):
    shop.trust(python(calling(line)))
    shop.to_review()
    with jkz.stdio():
        call = line.accept()[0]
    assert (ends(call), runs(jkz)) == (True, ["pending"])
    with processes.Process([*JKZ, "check", "7"], env=jkz.env, cwd=jkz.root) as runner:
        call = line.accept()[0]
        runner.process.send_signal(signal.SIGINT)
        assert (runner.wait(), ends(call), runs(jkz)) == (130, True, ["pending"])


def test_a_runner_keeps_its_lease_while_it_lives_and_records_nothing_once_it_has_lost_it(
    shop, jkz, line, clock, monkeypatch
):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.05)
    shop.trust(python(calling(line)))
    shop.to_review()
    with ThreadPoolExecutor(1) as pool:
        slow, call = pool.submit(jkz, "check", issue="7"), line.accept()[0]
        clock.advance(5 * MINUTE)
        processes.until(lambda: statuses(jkz) == ["running"])
        with jkz.workspace.store.write() as tx:
            other = leases.take(tx, 1)
        assert ends(call)
        with jkz.workspace.store.write() as tx:
            assert leases.update(tx, other, status="passed", output="the other's")
        assert slow.result()["checks"][0]["output"] == "the other's"
    assert (runs(jkz), jkz.status()["outcome"]) == (["passed"], "open")
