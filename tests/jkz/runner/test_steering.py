"""Each steering command beside `jkz run --watch`, and under kills. The agents are the scripted stand-in."""

import shutil
from pathlib import Path

import pytest

from tests import processes
from tests.jkz.crew import Crew
from tests.jkz.driver import JKZ, ends, git
from tests.processes import until

pytestmark = pytest.mark.slow
STRIDE = 5  # calls of git, from the point of one kill to that of the next


@pytest.fixture
def crew(jkz):
    return Crew(jkz)


def test_a_person_steers_an_issue_that_a_watching_run_works_on(crew, line):
    jkz = crew.jkz
    waits = f"hold({line.getsockname()[1]})"
    crew.plays(
        builder=[f"write('half.txt', 'agent'); {waits}; note(refusal=report(), brief=BRIEF); {waits}"],
        judge=[f"note(brief=BRIEF); {waits}; succeed()"],
    )
    with crew.running("--watch") as runner:
        crew.add(route="light")
        until(lambda: crew.waits_for() == "approve")
        jkz("approve", issue="1", note="Use semicolons.")
        with line.accept()[0]:
            jkz("tell", issue="1", text="Keep the header.")
        builder = line.accept()[0]
        folder = Path(jkz("take", issue="1")["folder"])
        assert ends(builder)
        assert (folder / "half.txt").read_text() == "agent"
        until(lambda: "was taken" in runner.log)
        assert [each["issue"] for each in jkz("digest")["waiting"]] == ["1"]
        (folder / "rest.txt").write_text(" and person")
        jkz("hand_back", issue="1", report="Finish the export")
        with line.accept()[0]:
            assert jkz.run("try", "1", "--", "cat", "half.txt", "rest.txt").stdout == "agent and person"
        until(lambda: crew.waits_for() == "approve")

    assert crew.turns() == ["architect done", "builder stopped", "judge done"]
    built, judged = crew.notes("brief")
    assert "Use semicolons." in built["brief"]
    assert built["refusal"]["error"]["code"] == "not_ready"
    assert "Keep the header." in built["refusal"]["error"]["message"]
    assert all(note in judged["brief"] for note in ("Use semicolons.", "Keep the header.", "Finish the export"))


def killed_until_it_ends(crew, *words):
    """Run a command again and again, each time killed at a later call of git. Returns the number of kills."""
    shim = crew.stage / "bin/git"
    shim.parent.mkdir(exist_ok=True)
    calls = crew.stage / "calls"
    env = crew.jkz.env | {"PATH": f"{shim.parent}:{processes.child_env()['PATH']}"}
    for kills in range(100):
        calls.write_text("")
        kill = f'echo >> {calls}; [ "$(wc -l < {calls})" = {1 + kills * STRIDE} ] && kill -9 "$COMMAND_PID"'
        shim.write_text(f'#!/bin/sh\n{shutil.which("git")} "$@"\nstatus=$?\n{kill}\nexit $status\n')
        shim.chmod(0o755)
        done = processes.run(["sh", "-c", 'COMMAND_PID=$$ exec "$@"', "sh", *JKZ, *words], env=env, cwd=crew.root)
        if done.returncode != -9:
            # The last kill may have come after a hand-back's write.
            assert done.returncode == 0 or "Nobody has taken" in done.stderr, done.stderr
            return kills
    raise AssertionError("It never came to its end.")


def test_no_kill_of_the_runner_or_of_the_command_loses_a_note_or_work(crew, line):
    jkz = crew.jkz
    waits = f"hold({line.getsockname()[1]})"
    crew.plays(builder=[f"write('half.txt', 'agent'); {waits}"], judge=[waits, "note(brief=BRIEF); succeed()"])

    def kill_a_run(text):
        with crew.running("--watch") as runner:
            agent = line.accept()[0]
            jkz("tell", issue="1", text=text)
            runner.process.kill()
        assert ends(agent)

    crew.add(route="light")
    crew.run()
    jkz("approve", issue="1", note="Use semicolons.")
    kill_a_run("Keep the header.")
    assert killed_until_it_ends(crew, "take", "1") > 2
    folder = Path(jkz("take", issue="1")["folder"])
    assert git(folder, "status", "--short", "--branch").splitlines() == ["## jkz/1", "A  half.txt"]
    (folder / "rest.txt").write_text(" and person")
    assert killed_until_it_ends(crew, "hand-back", "1", "--report", "Finish the export") > 2
    crew.age_leases()
    kill_a_run("Mind the commas.")
    assert jkz.run("try", "1", "--", "cat", "half.txt", "rest.txt").stdout == "agent and person"
    assert jkz("digest")["merged"] == []
    crew.age_leases()
    crew.run()

    assert crew.turns() == ["architect done", "builder lost", "judge lost", "judge done"]
    assert crew.git("log", "--format=%s", "main..jkz/1") == "Finish the export"
    brief = crew.notes("brief")[0]["brief"]
    assert all(note in brief for note in ("Use semicolons.", "Keep the header.", "Mind the commas."))
    assert (crew.waits_for(), crew.job_folders()) == ("approve", [])
