"""Two runners that are killed and suspended at seeded moments lose no work, and leave nothing behind."""

import random
import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests import processes
from tests.jkz.driver import JKZ, only

ISSUES = 5
UPSETS = 10
WRITES = """
import time
for _ in range(4):
    write(name := f"part-{ISSUE}-{os.urandom(4).hex()}", "work")
    note(wrote=name)
    time.sleep(0.2)
subprocess.Popen(["sleep", "600"], start_new_session=True)
succeed()
"""
NEVER_ENDS = WRITES.replace("succeed()", "note(waits=True); time.sleep(600)")


def processes_with(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if text.encode() in path.read_bytes():
                found.append(path.parent.name)
    return found


@only("sqlite")
@pytest.mark.slow
def test_no_work_is_lost_and_nothing_is_left(crew, kind, tmp_path):
    choose = random.Random(19)
    (temporary := tmp_path / "temporary").mkdir()
    env = {"TMPDIR": temporary, "SOAK": f"soak in {tmp_path}"}
    crew.hire(sandbox=f'{kind}env = ["SOAK"]')
    # The upsets may all miss the other jobs, but one of them or the last kill must hit this one.
    crew.plays({"1 builder": [NEVER_ENDS, *[WRITES] * 99]}, builder=[WRITES] * 99)
    keys = [crew.add() for _ in range(ISSUES)]

    with ExitStack() as stack:

        def start():
            return stack.enter_context(processes.Process([*JKZ, "run", "--watch"], env=env, cwd=crew.root))

        runners = [start(), start()]
        processes.until((crew.stage / "notes.jsonl").exists, "the first job")
        processes.until(lambda: crew.notes("waits"), "the job that never ends")
        for _ in range(UPSETS):
            time.sleep(choose.uniform(0.5, 2.5))
            index = choose.randrange(2)
            if choose.random() < 0.5:
                runners[index].process.kill()
                runners[index].wait()
                crew.age_leases()
                runners[index] = start()
            else:
                crew.suspend(runners[index])
                crew.age_leases()
                time.sleep(choose.uniform(1, 4))
                runners[index].process.send_signal(signal.SIGCONT)
        for runner in runners:
            runner.process.kill()
            runner.wait()
    crew.age_leases()
    with processes.Process([*JKZ, "run", "--jobs", "2"], env=env, cwd=crew.root) as last:
        assert last.wait(300) == 0, last.log

    assert [crew.waits_for(key) for key in keys] == ["approve"] * ISSUES
    assert "lost" in {job["status"] for job in crew.jobs()}
    for key in keys:
        written = {note["wrote"] for note in crew.notes("wrote") if note["issue"] == key}
        assert written <= set(crew.git("ls-tree", "--name-only", f"jkz/{key}").split())
    assert processes_with(env["SOAK"]) == []
    assert (list(temporary.iterdir()), list((crew.root / ".git/jkz/jobs").iterdir())) == ([], [])
    assert list(crew.root.glob(".git/jkz/scratch/*/draft")) == []
