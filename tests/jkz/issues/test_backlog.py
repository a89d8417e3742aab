"""Adding, editing and finding issues, their dependencies, and the work queue."""

import json
import random
from contextlib import ExitStack

import pytest

from jkz.issues import indexing, records
from jkz.pipeline import claims
from jkz.pipeline.table import CLOSED
from jkz.store import issue_lists
from jkz.store.tables import DERIVED
from tests import processes
from tests.jkz.driver import JKZ, MINUTE, PASSING, only
from tests.jkz.shop import codes


def found(jkz, **wanted):
    return [entry["issue"] for page in jkz.pages("get_status", **wanted) for entry in page["issues"]]


def claim(jkz, role, session, **more):
    outcome = jkz.outcome("set_agent", issue="*", role=role, session=session, **more)
    assert outcome.ok or outcome.code == "not_found", outcome
    return outcome.data["issue"] if outcome.ok else None


def complete(jkz, issue):
    """Take a ready issue on the quick route to completed."""
    jkz.move("building", issue)
    jkz.succeed("builder", issue)
    jkz.move("reviewing", issue)
    jkz.succeed("judge", issue)
    jkz("approve", issue=issue)
    jkz("complete", issue=issue)


def test_add_takes_the_number_after_the_highest_and_with_a_forge_its_own_series(jkz):
    for key in ("9", "10", "ENG-40", "007"):
        jkz.move("ready", key)
    entry = jkz("add", title=" Export ", labels=["API, db", "api"], priority=0, depends_on=["#9,eng-40"])
    assert [entry[name] for name in ("issue", "title", "labels", "priority", "depends_on")] == [
        "11",
        "Export",
        ["API", "db"],
        0,
        ["9", "ENG-40"],
    ]
    jkz.configure('[forge]\nkind = "github"\nrepo = "acme/shop"\n')
    jkz("trust")
    assert [jkz("add", title="Local")["issue"] for _ in range(2)] == ["L-1", "L-2"]


def test_an_edit_keeps_the_old_value_and_a_gate_says_that_the_description_changed(jkz):
    jkz.reach("ready", title="Exprot", description="As CSV.", labels=["api"])
    entry = jkz("edit", issue="7", title="Export", issue_type="bug", labels=[""], priority=0)
    assert (entry["title"], entry["issue_type"], entry["labels"], entry["priority"]) == ("Export", "bug", [], 0)
    notes = [event["note"] for event in jkz.status()["timeline"] if event["kind"] == "edit"]
    assert notes == ["title was Exprot", "issue_type was feature", "priority was 2", "labels was api"]
    assert (found(jkz, query="exprot"), found(jkz, query="export"), found(jkz, label="api")) == ([], ["7"], [])

    jkz.move("planning")
    jkz.refused("wrong_phase", "edit", issue="7", route="quick")
    assert codes(jkz("edit", issue="7", description="As CSV, with a header.")) == []
    jkz.finish("planning")
    jkz("edit", issue="7", description="As JSON.")
    assert "description_changed" in jkz.outcome("approve", issue="7", confirm=False).printed
    jkz("reject", issue="7", reason="Plan for JSON.")
    jkz.move("planning")
    assert "description_changed" not in codes(jkz.finish("planning"))


@pytest.mark.parametrize(
    ("route", "phase", "role"), [("standard", "planning", "architect"), ("quick", "building", "builder")]
)
def test_an_edit_while_a_creator_is_at_work_is_told_to_it_and_is_a_warning_too(jkz, route, phase, role):
    jkz.reach("ready", route=route)
    jkz.move(phase)
    jkz("set_agent", issue="7", role=role)
    jkz("edit", issue="7", description="As JSON.")
    told = jkz.outcome("set_agent", issue="7", role=role, report="Done")
    assert (told.code, "| As JSON." in told.message) == ("not_ready", True)
    assert "description_changed" in codes(jkz.finish(phase))


def test_a_dependency_that_comes_after_the_start_is_said_to_hold_nothing_back(jkz):
    jkz.move("ready", "8")
    jkz.reach("ready")
    assert "has started" not in jkz("edit", issue="8", depends_on=["7"])["notice"]
    jkz.move("ready", "9")
    jkz.move("planning")
    assert "has started" in jkz("edit", issue="7", depends_on=["9"])["notice"]


@only("sqlite")
def test_bad_input_names_its_cause_and_changes_nothing(jkz):
    jkz("add", title="A"), jkz("add", title="B", depends_on=["1"]), jkz("add", title="C", depends_on=["2"])
    queue = {"issue": "*", "role": "architect"}
    for code, command, arguments, said in [
        ("invalid_arguments", "edit", {"issue": "1", "depends_on": ["3"]}, "1 -> 3 -> 2 -> 1"),
        ("invalid_arguments", "edit", {"issue": "1", "depends_on": ["1"]}, "depend on itself"),
        ("not_found", "add", {"title": "D", "depends_on": ["9"]}, "no issue 9"),
        ("invalid_arguments", "add", {"title": "D", "depends_on": ["1 2"]}, "`depends_on` is not an issue's key"),
        ("invalid_arguments", "add", {"title": "D", "priority": 5}, "0 to 4"),
        ("invalid_arguments", "add", {"title": "D", "labels": ["x" * 51]}, "50"),
        ("invalid_arguments", "add", {"title": " "}, "`title`"),
        ("invalid_arguments", "edit", {"issue": "1", "title": " "}, "`title`"),
        ("invalid_arguments", "edit", {"issue": "1"}, "nothing to change"),
        ("not_found", "edit", {"issue": "9", "title": "D"}, "no issue 9"),
        ("conflict", "transition_phase", {"issue": "1", "to": "planning", "priority": 0}, "jkz edit"),
        ("invalid_arguments", "transition_phase", {"issue": "*", "to": "ready"}, "not an issue's key"),
        ("invalid_arguments", "set_agent", queue, "`session`"),
        ("invalid_arguments", "set_agent", queue | {"session": "ann", "report": "A plan"}, "no work can go with it"),
        ("invalid_arguments", "brief", {"issue": "1", "role": "jugde"}, "judge"),
    ]:
        assert said in jkz.refused(code, command, **arguments), arguments


def test_an_issue_starts_once_its_dependencies_are_completed_and_an_epic_closes_from_ready(jkz):
    for title in "AB":
        jkz("add", title=title, route="quick")
    jkz("add", title="Epic", depends_on=["1", "2"], priority=0)
    assert "depends on 1, 2" in jkz.refused("not_ready", "transition_phase", issue="3", to="planning")
    jkz.refused("illegal_transition", "complete", issue="1")
    complete(jkz, "1")
    jkz("cancel", issue="2")
    assert "depends on 2," in jkz.refused("not_ready", "complete", issue="3")
    assert (found(jkz, free=True), claim(jkz, "architect", "ann")) == ([], None)
    jkz("reopen", issue="2")
    complete(jkz, "2")
    assert (found(jkz, free=True), "complete" in jkz.status("3")["actions"]) == (["3"], True)
    jkz("reopen", issue="1")
    assert (jkz.status("3")["waits_on"], found(jkz, free=True)) == (["1"], ["1"])
    jkz("edit", issue="3", depends_on=["2"])
    assert jkz("complete", issue="3")["phase"] == "completed"


def test_issues_are_found_by_label_key_and_words_a_page_at_a_time(jkz):
    jkz("add", title="Export the orders", labels=["API"])
    jkz("add", title="Café order, 1 of 2", labels=["api"], priority=1)
    jkz("add", title="Ordering 注文履歴")
    jkz("cancel", issue="3")
    for wanted, keys in [
        ({"query": "ORDER"}, "213"),
        ({"query": "orders cafe"}, "2"),
        ({"query": "#1"}, "12"),
        ({"query": "履歴"}, "3"),
        ({"query": "%"}, ""),
        ({"query": "order", "phase": "cancelled"}, "3"),
        ({"query": "export", "label": "api", "free": True}, "1"),
        ({"label": "Api"}, "21"),
        ({"free": True}, "21"),
    ]:
        assert found(jkz, **wanted) == found(jkz, **wanted, limit=1) == [*keys], wanted


def test_a_search_reads_past_long_stretches_that_do_not_match(jkz, monkeypatch):
    monkeypatch.setattr("jkz.store.issue_lists.FIRST_BATCH", 1)
    for title in ["Export orders", *["Export", "Orders"] * 4, "Export orders"]:
        jkz("add", title=title)
    assert found(jkz, query="export orders", free=True) == found(jkz, query="export orders")[::-1] == ["1", "10"]


def test_the_board_reads_on_where_a_batch_ends(jkz, monkeypatch):
    monkeypatch.setattr("jkz.store.issue_rows.FIRST_BATCH", 1)
    keys = [jkz("add", title="Export")["issue"] for _ in range(7)]
    assert found(jkz) == found(jkz, limit=5) == keys[::-1]


def test_the_queue_goes_by_priority_and_age_and_passes_over_what_is_taken(jkz, clock):
    for priority, route in ((3, "standard"), (1, "standard"), (1, "standard"), (0, "quick")):
        jkz("add", title="Export", priority=priority, route=route)
    assert [claim(jkz, "architect", name) for name in ("ann", "bob", "cy", "di")] == ["2", "3", "1", None]
    assert (found(jkz, free=True), claim(jkz, "builder", "di"), jkz.status("4")["phase"]) == (["4"], "4", "building")
    clock.advance(29 * MINUTE)
    jkz.succeed("architect", "2", session="ann")
    assert [claim(jkz, "auditor", name) for name in ("ann", "eve", "fay")] == [None, "2", None]
    jkz.fail("auditor", issue="2", session="eve")
    assert [claim(jkz, "curator", name) for name in ("ann", "eve", "fay")] == [None, None, "2"]
    clock.advance(MINUTE)
    assert claim(jkz, "architect", "gus") == "3"  # Bob has been silent for half an hour.


def test_the_queue_takes_over_from_a_holder_whose_part_is_done_and_a_retry_takes_no_second_issue(jkz):
    for key in "78":
        jkz.reach("planning", key)
        jkz.succeed("architect", key, session="ann")
        jkz.succeed("auditor", key), jkz.succeed("curator", key)
        assert jkz("approve", issue=key)["held_by"] == "ann"
    assert [claim(jkz, "builder", "bob", request_id="a") for _ in range(2)] == ["7", "7"]
    assert (jkz.status("7")["held_by"], found(jkz, free=True)) == ("bob", ["8"])


@pytest.mark.slow
def test_twenty_processes_that_ask_at_once_get_twenty_different_issues(jkz):
    for number in range(24):
        jkz("add", title="Export", priority=4 if number < 4 else 2)
    with ExitStack() as stack:
        asking = [[*JKZ, "set-agent", "*", "architect", "--session", f"agent-{n}", "--json"] for n in range(20)]
        agents = [stack.enter_context(processes.Process(argv, env=jkz.env, cwd=jkz.root)) for argv in asking]
        answers = [json.loads(agent.lines.get(timeout=3 * processes.PATIENCE)) for agent in agents]
    assert sorted(int(answer["issue"]) for answer in answers) == [*range(5, 25)]
    assert [jkz.status(answer["issue"])["held_by"] for answer in answers] == [f"agent-{n}" for n in range(20)]


@only("sqlite")
@pytest.mark.slow
def test_the_lists_agree_with_the_issues_whatever_happens_to_them(jkz, clock):
    chance, keys, roles = random.Random(1), [str(n) for n in range(1, 9)], [*sum(PASSING.values(), []), "doctor"]  # noqa: RUF017
    fields = lambda: {"priority": chance.randrange(5), "labels": chance.sample("abc", chance.randrange(3))}  # noqa: E731
    given = {"report": "Done.", "verdict": "pass", "evidence": "It ran.", "session": "ann", "take_over": True}
    for _ in keys:
        jkz("add", title="Export", route=chance.choice(["quick", "standard"]), **fields())
    phases = set()
    for turn in range(400):
        key, kind = chance.choice(keys), chance.random()
        if kind < 0.1:
            jkz.outcome("edit", issue=key, depends_on=chance.sample(keys, chance.randrange(2)), **fields())
        elif kind < 0.2:
            claim(jkz, chance.choice(roles), f"agent-{turn}")
        elif kind < 0.25 or not (steps := jkz.status(key)["next"]):
            jkz.outcome(chance.choice(["cancel", "reopen", "reopen"]), issue=key)
        elif (step := steps[0])["tool"]:
            needed = {name: given[name] for name in step["needs"] if name != "session"}
            jkz.outcome(step["tool"], **step["arguments"], **needed, take_over=True)
        else:
            jkz(step["command"].split()[1], issue=key)
        clock.advance(MINUTE)
        with jkz.workspace.store.read() as tx:
            issues = sorted((records.load(tx, key) for key in keys), key=lambda issue: issue.priority)
        done = {issue.key for issue in issues if issue.phase == "completed"}
        phases |= {issue.phase for issue in issues}
        assert all({*issue.unmet} == {*issue.depends_on} - done for issue in issues)
        assert found(jkz, free=True) == [issue.key for issue in issues if claims.is_free(issue, clock.now)]
        assert {*found(jkz, label="a")} == {
            each.key for each in issues if "a" in each.labels and each.phase not in CLOSED
        }
    assert {"qa", "completed", "cancelled"} <= phases
    with jkz.workspace.store.write() as tx:  # as an import does
        kept = [tx.rows(f"SELECT * FROM {table} ORDER BY 1, 2") for table in ("issue", *issue_lists.TABLES)]
        for table in issue_lists.TABLES:
            tx.run(f"DELETE FROM {table}")
        tx.run(f"UPDATE issue SET {' = NULL, '.join(DERIVED)} = NULL")
        indexing.rebuild(tx)
        assert [tx.rows(f"SELECT * FROM {table} ORDER BY 1, 2") for table in ("issue", *issue_lists.TABLES)] == kept
