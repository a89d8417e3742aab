"""Snapshots."""

import json

from tests.jkz.driver import HOUR, git


def test_a_snapshot_holds_the_notes_git_and_the_issues_and_tells_what_changed(jkz):
    git(jkz.root, "init")
    git(jkz.root, "add", ".")
    git(jkz.root, "commit", "-m", "Start")
    (jkz.root / "new file é.py").write_text("x")
    jkz.reach("planning")
    jkz.reach("ready", "8")
    saved = jkz("save_session", session="ann", summary="So far", done=["Plan"], gotchas=["Slow disk"])
    head = git(jkz.root, "rev-parse", "HEAD")
    assert saved["git"] == {"branch": "main", "head": head, "changed_files": ["new file é.py"], "changed_count": 1}
    assert [(each["issue"], each["phase"]) for each in saved["issues"]] == [("8", "ready"), ("7", "planning")]
    assert jkz("restore_session") == saved | {"changes": [], "renewed": []}

    git(jkz.root, "checkout", "-b", "side")
    jkz("cancel", issue="7")
    jkz.move("ready", "9")
    assert jkz("restore_session", session="ann")["changes"] == [
        {"what": "branch", "was": "main", "now": "side"},
        {"what": "issue", "issue": "9", "was": None, "now": "ready, round 1"},
        {"what": "issue", "issue": "7", "was": "planning, round 2", "now": "cancelled, round 3"},
    ]
    assert (jkz.status()["phase"], git(jkz.root, "branch", "--show-current")) == ("cancelled", "side")


def test_the_latest_snapshot_is_restored_and_earlier_ones_are_kept(jkz):
    jkz.refused("not_found", "restore_session")
    for session, summary in (("ann", "First"), ("ann", "Second"), ("bob", "Third")):
        assert jkz("save_session", session=session, summary=summary)["git"] is None
    assert (jkz("restore_session", session="ann")["summary"], jkz("restore_session")["summary"]) == ("Second", "Third")
    assert len(jkz.contents()["snapshot"]) == 3
    assert [each["name"] for page in jkz.pages("list_sessions", limit=1) for each in page["sessions"]] == ["bob", "ann"]
    assert "Second" not in json.dumps([jkz("list_sessions"), jkz("log")])
    jkz.refused("not_found", "restore_session", session="cy")


def test_restoring_renews_the_holds_that_nobody_has_taken(jkz, clock):
    for issue in "78":
        jkz.move("ready", issue, session="ann")
    jkz("save_session", session="ann", summary="So far")
    assert jkz("list_sessions")["sessions"] == [
        {"name": "ann", "saved_at": "2027-01-15T08:00:00Z", "issues_held": ["8", "7"]}
    ]
    clock.advance(HOUR)
    assert jkz("list_sessions")["sessions"][0]["issues_held"] == []
    jkz.move("planning", "8", session="bob")
    assert jkz("restore_session", session="ann")["renewed"] == ["7"]
    assert (jkz.status("7")["held_by"], jkz.status("8")["held_by"]) == ("ann", "bob")
