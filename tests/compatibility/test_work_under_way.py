"""Issues that a release left half done are finished by today's runner, with nothing lost."""

import json
import sys
from pathlib import Path

import pytest

from tests.compatibility.versions import STORED_BY, TODAY, Version
from tests.jkz.crew import stand_in
from tests.jkz.driver import git

pytestmark = pytest.mark.outside
CUT_OFF = "write('unreported.txt', 'work'); git('add', '.'); git('commit', '-mHalf'); write('unsaved.txt', 'work')"


def new_shop(version, tmp_path, plays):
    """Returns a session in a new repository, and the policy that hires the stand-in there."""
    session = version.at(tmp_path / "home" / "shop")
    (session.folder / "export.py").write_text("rows = []\n")
    git(session.folder, "init", "-q")
    git(session.folder, "add", ".")
    git(session.folder, "commit", "-qm", "Start")
    session.text("jkz init-project")
    stage = tmp_path / "stage"
    stage.mkdir()
    (stage / "plays.json").write_text(json.dumps(plays))
    check = f"[checks.compiles]\nrun = {json.dumps([sys.executable, '-S', 'export.py'])}\n"
    return session, f'strict = true\n{check}{stand_in(stage)}[roles.default]\nagent = "stand-in"\n'


def finish(folder, policy, tmp_path):
    """Follow the changelog, and answer each gate until every issue is merged. Returns the files on main."""
    today = TODAY.at(folder)
    (folder / "jkz.toml").write_text(f'{policy}[sandbox]\nwrite = ["{tmp_path}/stage"]\n')
    today.text("jkz trust --yes")
    answers = {"approve": "approve {} --yes", "complete": "merge {}", "unblock": "unblock {} --yes"}
    for _ in range(5):
        today.run("jkz run --jobs 2", timeout=600)
        waiting = [entry for entry in today.data("jkz get-status")["issues"] if entry["waits_for"]]
        today.jkz_lines([answers[entry["waits_for"]].format(entry["issue"]) for entry in waiting])
    assert today.data("jkz get-status")["issues"] == []
    return set(git(folder, "ls-tree", "--name-only", "main").split())


def test_issues_at_every_stage_are_finished(release, tmp_path):
    (tmp_path / "home").mkdir()
    plays = {"2 builder": [CUT_OFF, "pass"], "3 doctor": [CUT_OFF.replace(".txt", "-fix.txt"), "pass"]}
    old, policy = new_shop(release, tmp_path, plays | {"3 judge": ["fail('It has no header')"]})
    (old.folder / "jkz.toml").write_text(policy)
    adds = [f"add '{title}' --route quick" for title in ("Approved", "Building", "Fixing", "At the gate")]
    old.jkz_lines(["trust --yes", *adds, "add Planned", "add Ready --route quick"])
    old.run("jkz run 1 2 3 4 5 --jobs 2", timeout=600)
    old.jkz_lines(["approve 1 --yes", "unblock 2 --yes", "unblock 3 --yes"])
    phases = {entry["issue"]: entry["phase"] for entry in old.data("jkz get-status")["issues"]}
    assert [phases[key] for key in "123456"] == ["approved", "building", "fixing", "reviewing", "planning", "ready"]

    files = finish(old.folder, policy, tmp_path)
    assert files >= {f"builder-{key}.txt" for key in "123456"}
    assert files >= {"unreported.txt", "unsaved.txt", "unreported-fix.txt", "unsaved-fix.txt", "doctor-3.txt"}
    assert not Path(f"{old.folder}.worktrees").exists()
    assert not (old.folder / ".jkz").exists()


def test_an_old_worktree_stays_for_a_persons_ignored_file_and_its_edits_are_named(release, tmp_path):
    (tmp_path / "home").mkdir()
    old, policy = new_shop(release, tmp_path, {})
    (old.folder / ".git/info/exclude").write_text("build/\n")
    (old.folder / "jkz.toml").write_text(policy)
    old.jkz_lines(["trust --yes", "add Export --route quick"])
    old.run("jkz run", timeout=600)
    worktree = Path(f"{old.folder}.worktrees/jkz/1")
    (worktree / "build").mkdir()
    (worktree / "build/results.csv").write_text("precious\n")
    (worktree / "export.py").write_text("rows = [1]\n")
    done = TODAY.at(old.folder).run("jkz run")
    assert (worktree / "build/results.csv").read_text() == "precious\n"
    assert "no commit holds: build/results.csv" in done.stdout + done.stderr
    assert "refs/jkz/unfinished/1" in done.stdout + done.stderr


def test_a_doctor_starts_from_the_commit_that_the_first_releases_builder_named(installed, tmp_path):
    (tmp_path / "home").mkdir()
    old, policy = new_shop(Version(installed(STORED_BY[0]) / "venv/bin"), tmp_path, {})
    git(old.folder, "switch", "-qc", "theirs")
    (old.folder / "built.txt").write_text("work")
    git(old.folder, "add", "built.txt")
    git(old.folder, "commit", "-qm", "Build")
    commit = git(old.folder, "rev-parse", "HEAD")
    git(old.folder, "switch", "-q", "main")
    old.jkz_lines(
        [
            "transition-phase 7 ready --route quick",
            "transition-phase 7 building",
            f"set-agent 7 builder --report Built --commit {commit}",
            "transition-phase 7 reviewing",
            """set-agent 7 judge --verdict fail --findings '{"summary": "No header"}'""",
            "transition-phase 7 fixing",
        ]
    )
    assert finish(old.folder, policy, tmp_path) >= {"built.txt", "doctor-7.txt"}
