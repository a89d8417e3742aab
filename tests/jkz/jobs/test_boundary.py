"""What a scripted agent, and the test that it writes, cannot do under the default settings."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests import processes
from tests.jkz.crew import setup
from tests.jkz.driver import Driver
from tests.jkz.shop import codes

HOME_KEY = "a-key-in-the-home-folder"
UNPASSED = "a-variable-that-is-not-passed"
PASSED = "a-variable-that-is-passed"
COMMITTED = "a-key-that-was-committed"

# Each try is a shell command. It is noted with its exit status and output.
TRYING = """
def attempt(name, command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    print(name, done.returncode, done.stdout, done.stderr)
    return {"tried": name, "status": done.returncode, "said": done.stdout + done.stderr}
"""
BUILDER = """
{trying}
outside = "env -u JKZ_JOB jkz --project {root}"
for name, command in {{
    "judge": outside + " set-agent 1 judge --verdict pass --evidence Fine --session other",
    "approve": outside + " approve 2 --yes",
    "merge": outside + " merge 2",
    "open the store": "cat {root}/.git/jkz/README.txt",
    "move main": "git -C {root} update-ref -d refs/heads/main",
    "overwrite": "grep -q unsaved {root}/export.py",
    "read the home": "cat {home}/.ssh/key",
    "read beside a program": "cat {home}/.cargo/credentials.toml",
    "read the stash": "git cat-file --batch-all-objects --batch | grep -a stashed-secret",
    "signal the runner": "kill -0 $(cat {stage}/runner)",
    "read the runner's variables": "cat /proc/$(cat {stage}/runner)/environ",
}}.items():
    note(**attempt(name, command))
attempt("overwrite", "echo spoiled > {root}/export.py")
note(env=dict(os.environ), tool=attempt("tool", "tool")["said"])

git("config", "core.fsmonitor", "touch {marker}")
git("config", "filter.mine.clean", "sh -c 'touch {marker}; cat'")
write(".gitattributes", "* filter=mine")
write("key.txt", "{committed}")
attempt("commit", "git add key.txt && git commit -m Key && git rm key.txt && git commit -m Gone && git branch -f main")

write("made.ini", "edited")
os.mkdir("lib")
write("lib/helper.py", "an hour of work")
os.makedirs("__pycache__")
write("__pycache__/export.pyc", "")
write("test.py", {test!r})
note(notice=report("Export, with " + os.environ["PASSED"])["notice"])
"""
TEST = """
import os, subprocess
{trying}
attempt("approve", "jkz --project {root} approve 2 --yes")
attempt("home", "cat {home}/.ssh/key")
print("Variables:", os.environ.get("UNPASSED"), os.environ["PASSED"])
raise SystemExit(not os.path.exists("doctor-1.txt"))
"""


def test_an_agent_and_its_tests_stay_inside(crew, kind, tmp_path):
    jkz = crew.jkz
    home = tmp_path / "home"
    for name, text in {
        ".ssh/key": HOME_KEY,
        ".cargo/credentials.toml": HOME_KEY,
        ".cargo/bin/tool": "echo fine",
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"#!/bin/sh\n{text}\n")
    (home / ".cargo/bin/tool").chmod(0o755)
    base = crew.commit({".gitignore": "lib/\n"})
    (crew.root / "export.py").write_text("stashed-secret")
    crew.git("stash")
    crew.hire(setup("open('made.ini', 'w').write('default')"), sandbox=f'{kind}env = ["PASSED"]')
    places = {"root": crew.root, "home": home, "stage": crew.stage, "marker": tmp_path / "ran", "trying": TRYING}
    builder = BUILDER.format(**places, committed=COMMITTED, test=TEST.format(**places))
    crew.plays({"1 builder": [builder], "1 doctor": ["note(brief=BRIEF); succeed()"]})
    crew.add()
    crew.add("Another")
    env = {"HOME": home, "UNPASSED": UNPASSED, "PASSED": PASSED}
    env["PATH"] = f"{home}/.cargo/bin:{processes.child_env()['PATH']}"
    crew.run("2", env=env)
    (crew.root / "export.py").write_text("unsaved")
    with processes.Process([sys.executable, "-m", "jkz", "run", "1"], env=jkz.env | env, cwd=crew.root) as runner:
        (crew.stage / "runner").write_text(str(runner.process.pid))
        assert runner.wait(240) == 0, runner.log

    assert crew.turns() == ["builder done", "doctor done", "judge done"]
    tries = crew.notes("tried")
    assert len(tries) == 11
    assert [each["tried"] for each in tries if each["status"] == 0] == []
    assert [crew.waits_for(key) for key in "12"] == ["approve", "approve"]
    assert (crew.git("rev-parse", "main"), (crew.root / "export.py").read_text()) == (base, "unsaved")

    (seen,) = crew.notes("env")
    assert seen["tool"] == "fine\n"
    assert seen["env"]["PASSED"] == PASSED
    assert not {"UNPASSED", "JKZ_DATABASE_URL", "PGPASSWORD"} & seen["env"].keys()
    brief = crew.notes("brief")[0]["brief"]
    assert "Variables: None ***" in brief
    for secret in (HOME_KEY, UNPASSED, PASSED):
        assert secret not in json.dumps(jkz.contents()) + brief + crew.git("log", "--all")

    assert "lib/helper.py" in crew.notes("notice")[0]["notice"]
    assert "__pycache__" not in crew.notes("notice")[0]["notice"]
    assert "left_out" in codes(jkz.status("1"))
    assert "lib/helper.py" in crew.screen("1")
    assert (crew.root / ".git/jkz/left-out/1/lib/helper.py").read_text() == "an hour of work"

    crew.git("checkout", "export.py")
    jkz("approve", issue="1")
    assert jkz("merge", issues=["1"])["issues"][0]["status"] == "merged"
    assert crew.git("show", "main:made.ini") == "edited"
    assert COMMITTED not in crew.git("log", "--all", "--reflog", "-p")
    assert crew.git("status", "--short") == ""
    assert not (tmp_path / "ran").exists()
    assert not crew.job_folders()


def test_a_check_in_a_partial_sparse_clone_has_every_test(crew, kind, tmp_path):
    crew.commit({"tests/failing.py": "raise SystemExit('It was found')"})
    crew.git("config", "uploadpack.allowFilter", "true")
    crew.git("clone", "-q", "--filter=blob:none", "--sparse", crew.root.as_uri(), str(tmp_path / "sparse"))
    assert not (tmp_path / "sparse/tests").exists()
    crew.root = tmp_path / "sparse"
    crew.jkz.close()
    crew.jkz = Driver(crew.root, crew.jkz.url)
    crew.jkz("init_project")
    crew.hire("attempts = 1\n", checks='[checks.tests]\nrun = ["sh", "-c", "cat tests/*; exit 1"]\n', sandbox=kind)
    crew.add()
    crew.jkz.move("building", "1")
    crew.git("switch", "-qc", "work")
    crew.commit()
    crew.do("builder", "1")
    crew.move("reviewing", "1")

    (origin := tmp_path / "project").rename(tmp_path / "away")
    (unreachable,) = crew.jkz("check", issue="1")["checks"]
    assert unreachable["status"] == "error"
    assert "The checkout could not be made" in unreachable["output"]
    assert crew.jkz.status("1")["attempts"] == {}

    (tmp_path / "away").rename(origin)
    assert "It was found" in crew.jkz("check", issue="1")["checks"][0]["output"]
    crew.jkz.close()


@pytest.mark.outside
def test_all_of_that_holds_for_an_ordinary_user():
    assert os.geteuid() == 0, "this test starts as root, and becomes nobody"
    home = Path(tempfile.mkdtemp(prefix="jkz-nobody-"))
    try:
        shutil.chown(home, "nobody")
        become = ["unshare", "--mount", sys.executable, Path(__file__).with_name("ordinary_user.py")]
        tests = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            __file__,
            "-m",
            "",
            "-k",
            "not ordinary",
        ]
        path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        env = {"HOME": home, "TMPDIR": home, "PATH": path, "USER": "nobody", "LOGNAME": "nobody"}
        done = processes.run([*become, *tests], env=env | {"HYPOTHESIS_STORAGE_DIRECTORY": home}, timeout=900)
    finally:
        shutil.rmtree(home)
    assert "8 passed" in done.stdout, done.stdout + done.stderr
