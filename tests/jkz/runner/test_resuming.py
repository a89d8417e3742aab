"""Runners that are killed, and runners that share a project. Their agents are the scripted stand-in."""

import json
import sys

import pytest

from tests.jkz.crew import Crew
from tests.jkz.driver import ends, only
from tests.jkz.shop import python
from tests.processes import until

pytestmark = pytest.mark.slow


@pytest.fixture
def crew(jkz):
    return Crew(jkz)


def hold_once(crew, name, port):
    """Python that calls the test and waits, the first time that it runs."""
    mark = str(crew.stage / name)
    call = f"socket.create_connection(('127.0.0.1', {port})).recv(1)"
    return f"import os, socket; os.path.exists({mark!r}) or (os.mkdir({mark!r}), {call})"


@only("sqlite")
def test_a_run_that_is_killed_at_each_step_goes_on_and_repeats_no_finished_role(crew, line):
    port, remote = line.getsockname()[1], crew.add_remote()
    hook = remote / "hooks/pre-receive"
    hook.write_text(f"#!{sys.executable}\n{hold_once(crew, 'push', port)}\n")
    hook.chmod(0o755)
    setup = json.dumps([sys.executable, "-S", "-c", hold_once(crew, "setup", port)])
    crew.hire(f'remote = "origin"\nsetup = {setup}\n', checks=python(hold_once(crew, "check", port)))
    before, after = f"hold({port})", f"succeed(); hold({port})"
    crew.plays(builder=[f"write('half.txt', ''); {before}", after], judge=[before, after])
    crew.add()

    for step in ("setup", "building", "reported", "push", "check", "judging", "judged"):
        with crew.running() as runner:
            call = line.accept()[0]
            runner.process.kill()
            runner.wait()
        if step == "push":  # git is the remote's to end
            call.close()
            until(lambda: crew.git("branch", "--list", "jkz/1", folder=remote))
        else:
            assert ends(call), step
        crew.age_leases()
        assert "running" not in [job["status"] for job in crew.jobs()]
    assert "jkz approve 1" in crew.run()

    assert [each["role"] for each in crew.notes()] == ["builder", "builder", "judge", "judge"]
    status = crew.jkz.status("1")
    assert (status["waits_for"], status["active_agents"], status["warnings"]) == ("approve", [], [])
    assert [file["path"] for file in status["change"]["files"]] == ["builder-1.txt", "half.txt"]
    assert crew.git("rev-parse", "jkz/1", folder=remote) == status["change"]["commit"]


@only("postgres")
def test_runners_in_two_clones_share_the_work_and_one_takes_over_from_the_other(crew, line):
    port, remote, other = line.getsockname()[1], crew.add_remote(), crew.root.with_name("other")
    crew.git("clone", "-q", str(remote), str(other))
    crew.hire('remote = "origin"\n')
    (other / "jkz.toml").write_text((crew.root / "jkz.toml").read_text())
    crew.plays({"1 judge": [f"hold({port})", "fail('It has no header')"]})
    crew.add()
    with crew.running("1") as first, line.accept()[0], crew.running("1", cwd=other) as second:
        until(lambda: "is with another runner" in second.log)
        assert crew.turns() == ["builder done", "judge running"]
        first.process.kill()
        # The lease runs out in its own time here. Meanwhile two more runners race for other issues.
        keys = [crew.add() for _ in range(4)]
        with crew.running("--jobs", "2", *keys) as third, crew.running("--jobs", "2", *keys, cwd=other) as fourth:
            assert (third.wait(240), fourth.wait(240)) == (0, 0), third.log + fourth.log
        assert second.wait(240) == 0, second.log

    assert crew.turns() == ["builder done", "judge lost", "judge done", "doctor done", "judge done"]
    assert [crew.turns(key) for key in keys] == [["builder done", "judge done"]] * 4
    doctor = next(each for each in crew.notes() if each["role"] == "doctor")
    assert doctor["start"].endswith("/other")
    # The first clone's own branch lags behind, which is no reason to refuse the approval there.
    change = crew.jkz("approve", issue="1")["change"]
    assert [file["path"] for file in change["files"]] == ["builder-1.txt", "doctor-1.txt"]
    assert crew.git("rev-parse", "jkz/1", folder=remote) == change["commit"]


@only("sqlite")
def test_a_push_that_fails_waits_and_what_others_have_pushed_is_never_overwritten(crew):
    remote, other = crew.add_remote(), crew.root.with_name("other")
    crew.git("clone", "-q", str(remote), str(other))
    crew.hire('remote = "origin"\n')
    crew.plays(
        builder=["write('export.txt', 'ours'); report()", "note(said=report()); write('export.txt', 'both'); report()"]
    )
    crew.add()
    away = remote.rename(remote.with_name("away"))
    crew.git("update-ref", "refs/remotes/origin/main", "main")
    assert "could not be pushed" in crew.run(status=1)
    assert crew.jkz.status("1")["phase"] == "building"

    away.rename(remote)
    theirs = crew.commit({"export.txt": "theirs"}, folder=other)
    crew.git("push", "-q", "origin", "HEAD:refs/heads/jkz/1", folder=other)
    assert "origin/jkz/1 has commits that the reported one lacks" in crew.run(status=1)
    crew.jkz("unblock", issue="1")
    crew.run()
    assert "Conflict markers remain in export.txt" in crew.notes("said")[0]["said"]["error"]["message"]
    assert crew.git("rev-parse", "jkz/1^2", folder=remote) == theirs
    assert crew.git("show", "jkz/1:export.txt", folder=remote) == "both"
