"""A store in `.jkz/` moves into git's folder by itself."""

import shutil
import sys

import pytest

from tests import processes
from tests.jkz.driver import git, only, payload

pytestmark = only("sqlite")
# It runs `jkz get-status`, and is killed just before the Nth call of a function.
KILLED = """
import os, pathlib, shutil, sys
from jkz.store import moving
owner, name, count = eval(sys.argv[1]), sys.argv[2], [int(sys.argv[3])]
function = getattr(owner, name)
def counted(*arguments, **options):
    count[0] -= 1
    return function(*arguments, **options) if count[0] else os._exit(9)
setattr(owner, name, counted)
from jkz.app import app
app.run(["get-status"])
"""


def titles(jkz):
    return [entry["title"] for entry in jkz.json("get-status")["issues"]]


def test_it_moves_beside_a_running_server_and_outlives_git_clean(jkz):
    with jkz.stdio() as server:
        payload(server.call("transition_phase", {"issue": "1", "to": "ready", "title": "Before"}))
        jkz("trigger_automation", name="backup")
        git(jkz.root, "init", "-q")
        assert titles(jkz) == ["Before"]
        payload(server.call("transition_phase", {"issue": "2", "to": "ready", "title": "After"}))
    assert not (jkz.root / ".jkz").exists()
    git(jkz.root, "clean", "-fdx")
    assert titles(jkz) == ["After", "Before"]
    assert (jkz.root / ".git/jkz").stat().st_mode & 0o777 == 0o700
    assert len(list((jkz.root / ".git/jkz/backups").iterdir())) == 1


@pytest.mark.parametrize(
    "moment",
    [("moving", "_is_fenced", 1), ("pathlib.Path", "replace", 1), ("moving", "_clear", 1), ("shutil", "move", 1)],
)
def test_a_kill_at_any_step_loses_nothing(jkz, moment):
    jkz("add", title="Kept")
    jkz("trigger_automation", name="backup")
    jkz.close()
    git(jkz.root, "init", "-q")
    assert processes.run([sys.executable, "-c", KILLED, *moment], cwd=jkz.root).returncode == 9
    assert titles(jkz) == ["Kept"]
    assert not (jkz.root / ".jkz").exists()


def test_a_store_that_git_tracks_is_not_taken_and_a_second_one_is_left_alone(jkz, tmp_path):
    jkz("add", title="Mine")
    jkz.close()
    shutil.copytree(jkz.root / ".jkz", tmp_path / "copy")
    git(jkz.root, "init", "-q")
    git(jkz.root, "add", "-f", ".jkz")
    assert "may be a stranger's" in jkz.run("get-status").stderr
    git(jkz.root, "rm", "-rq", "--cached", ".jkz")
    assert titles(jkz) == ["Mine"]

    shutil.copytree(tmp_path / "copy", jkz.root / ".jkz")
    assert "is a second store" in jkz.json("health-report")["checks"][0]["detail"]
    assert (jkz.root / ".jkz/jkz.db").exists()
