"""Long texts can be read in full, reading a little of them costs little, and what piles up is pruned."""

import json
import tracemalloc

import pytest

from tests.jkz.driver import DAY, git

PAGE = 10_000


def peak_memory(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_page_of_deliberations_does_not_load_their_reports(jkz):
    text = "word " * 200_000
    jkz.reach("planning")
    jkz.succeed("architect", report=text)
    jkz.fail("auditor", report=text, evidence=text)
    assert peak_memory(lambda: jkz("get_deliberation_state", issue="7")) < len(text) / 2


@pytest.mark.parametrize("action", ["unblock", "cancel"])
def test_a_persons_reason_is_shown_in_full(jkz, action):
    reason = "Do it this way. " * 240 + "Then stop."
    jkz.reach("planning")
    jkz.move("blocked", reason="Stuck")
    jkz(action, issue="7", reason=reason)
    assert jkz.status()["timeline"][-1]["note"] == jkz("log")["events"][-1]["note"] == reason
    assert reason in jkz.run("get-status", "7").stdout


def test_a_note_too_long_for_a_page_has_a_cursor_to_its_rest(jkz):
    reason = "导" * 4000
    jkz.reach("planning")
    event = jkz.move("blocked", reason=reason)["timeline"][-1]
    note, cursor = event["note"], event["more"]
    while cursor:
        page = jkz("get_status", issue="7", cursor=cursor)
        assert len(json.dumps(page)) < PAGE
        note, cursor = note + page["issues"][0]["timeline"][0]["note"], page["next_cursor"]
    assert note == reason


def test_a_snapshot_can_be_read_in_pages(jkz):
    git(jkz.root, "init")
    for number in range(40):
        jkz.move("ready", f"{number}{'x' * 90}", session="ann")
        (jkz.root / f"{number}{'y' * 200}").touch()
    notes = {
        "summary": "导 so far " * 1500,
        "done": [f"Step {n} " * 9 for n in range(200)],
        "gotchas": ["z" * 20_000, ""],
    }
    assert len(json.dumps(jkz("save_session", session="ann", **notes))) < PAGE
    read, continued = {"summary": [], "done": [], "gotchas": []}, None
    for page in jkz.pages("restore_session"):
        assert len(json.dumps(page)) < PAGE
        for name, texts in read.items():
            new = [page[name]] * bool(page[name]) if name == "summary" else page[name]
            texts += [texts.pop() + new[0], *new[1:]] if name == continued else new
        continued = page.get("continued")
    assert read == notes | {"summary": [notes["summary"]]}


def test_snapshots_are_pruned_by_count_whatever_the_clock_says(jkz, clock, monkeypatch):
    monkeypatch.setattr("jkz.store.saved_sessions.KEPT_SESSIONS", 2)
    for number, session in enumerate(["old", "old", "bob", *["ann"] * 12]):
        clock.advance(-DAY)
        jkz("save_session", session=session, summary=str(number))
    kept = [(row["session"], json.loads(row["body"])["summary"]) for row in jkz.contents()["snapshot"]]
    assert kept == [("bob", "2"), *(("ann", str(number)) for number in range(5, 15))]


def test_request_ids_are_pruned_after_thirty_days_but_the_latest_stay(jkz, clock, monkeypatch):
    monkeypatch.setattr("jkz.store.request_rows.ALWAYS_KEPT", 2)

    def kept_after(days, name):
        clock.advance(days * DAY)
        jkz.move("ready", name, request_id=name)
        return "".join(row["id"] for row in jkz.contents()["request"])

    assert [kept_after(days, name) for days, name in [(0, "a"), (1, "b"), (1, "c"), (29, "d")]] == [
        "a",
        "ab",
        "abc",
        "bcd",
    ]
    assert kept_after(365, "e") == "de"  # The clock runs a year ahead,
    assert [kept_after(days, name) for days, name in [(-364, "f"), (40, "g"), (1, "h")]] == ["def", "efg", "egh"]
