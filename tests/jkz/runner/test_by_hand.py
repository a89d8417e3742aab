"""`jkz take` and `jkz hand-back`, with real git. The agents are the scripted stand-in."""

import shutil
from pathlib import Path

import pytest

from tests.jkz.crew import Crew
from tests.jkz.driver import git, only
from tests.jkz.shop import BROKEN, codes

pytestmark = only("sqlite")


@pytest.fixture
def crew(jkz):
    return Crew(jkz)


def take(crew, issue="1"):
    return Path(crew.jkz("take", issue=issue)["folder"])


def test_a_persons_work_is_checked_and_reviewed_like_any_other(crew):
    jkz = crew.jkz
    (crew.root / ".env.test").write_text("SECRET=1\n")
    crew.hire('copy = [".env.test"]\n')
    crew.add(route="standard")
    assert "Nobody has taken issue 1" in jkz.refused("wrong_phase", "hand_back", issue="1", report="Done")
    folder = take(crew)
    (crew.root / "export.py").write_text("An edit in the person's own checkout")
    (folder / "committed.txt").write_text("mine")
    git(folder, "add", "committed.txt")
    git(folder, "commit", "-qm", "My own commit")
    (folder / "export.py").write_text(BROKEN)

    assert (take(crew), (folder / ".env.test").read_text()) == (folder, "SECRET=1\n")
    assert "jkz hand-back 1" in jkz.refused("contested", "transition_phase", issue="1", to="planning")
    assert "jkz hand-back 1 --report TEXT" in crew.run()
    assert crew.jobs() == []

    entry = jkz("hand_back", issue="1", report="Export by hand\n\nIt has no header yet.")
    assert (entry["phase"], codes(entry)) == ("reviewing", ["not_checked"])
    assert crew.git("log", "--format=%s", "main..jkz/1").splitlines() == ["Export by hand", "My own commit"]
    assert crew.git("diff", "--name-only", "main", "jkz/1").split() == ["committed.txt", "export.py"]
    assert not folder.exists()
    assert "failed" in jkz.run("check", "1").stdout


def test_a_refused_hand_back_loses_nothing_and_no_work_leaves_the_issue_where_it_was(crew):
    jkz = crew.jkz
    (crew.root / ".git/info/exclude").write_text("notes.md\n")
    crew.add(route="light")
    jkz.move("planning", "1")
    jkz.agent("architect", "1", report="The plan", session="ann")
    take(crew)
    assert "contested" in jkz.run("approve", "1", "--yes").stderr
    entry = jkz("hand_back", issue="1", report="I only looked")
    assert (entry["phase"], entry["waits_for"]) == ("planning", "approve")

    shutil.rmtree(take(crew))
    assert "jkz take 1" in jkz.refused("not_found", "hand_back", issue="1", report="Done")
    folder = take(crew)
    (folder / "cloud.py").write_text(f'KEY = "AKIA{"Z7Q4M2XW" * 2}"\n')
    assert "key_added" in jkz.refused("unproven", "hand_back", issue="1", report="Done")
    assert git(folder, "status", "--short", "--branch").splitlines() == ["## jkz/1", "?? cloud.py"]
    assert crew.git("rev-parse", "jkz/1") == crew.git("rev-parse", "main")
    assert crew.waits_for() == "hand-back"

    (folder / "cloud.py").write_text("KEY = None\n")
    (folder / "notes.md").write_text("What git ignores")
    assert "leaves out notes.md" in jkz("hand_back", issue="1", report="Done")["notice"]
    assert (folder / "notes.md").read_text() == "What git ignores"
    assert git(folder, "status", "--short", "--branch") == "## HEAD (no branch)"
    assert take(crew) != folder
    jkz("cancel", issue="1")
    assert "jkz reopen 1" in jkz.refused("wrong_phase", "take", issue="1")


@pytest.mark.slow
def test_a_person_resolves_a_conflict_and_the_result_is_pushed(crew):
    jkz = crew.jkz
    remote = crew.add_remote()
    crew.hire('remote = "origin"\n')
    crew.plays(builder=["write('rows.txt', 'theirs\\n'); report()"])
    crew.add()
    crew.run()
    jkz("approve", issue="1")
    (crew.root / "rows.txt").write_text("ours\n")
    crew.git("add", "rows.txt")
    crew.git("commit", "-qm", "Rows")
    crew.git("push", "-q", "origin", "main")

    taken = jkz("take", issue="1")
    assert "conflicts in rows.txt" in taken["notice"]
    assert "markers remain in rows.txt" in jkz.refused("conflict", "hand_back", issue="1", report="Merge")
    Path(taken["folder"], "rows.txt").write_text("both\n")
    done = jkz.run("hand-back", "1", "--report", "Merge", cwd=taken["folder"])
    assert "you are in it" in " ".join(done.stdout.split()), done.stderr
    assert git(remote, "show", "jkz/1:rows.txt") == "both"
    assert git(remote, "rev-parse", "jkz/1^2") == crew.git("rev-parse", "main")
    crew.run()
    assert (crew.turns(), crew.waits_for()) == (["builder done", "judge done", "judge done"], "approve")
