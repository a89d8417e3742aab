"""The board, timelines and deliberations: their order, their pages, and the way to the rest of a long text."""

import json

from tests.jkz.driver import faults

PAGE = 10_000


def test_the_board_has_open_issues_latest_change_first_with_one_step_each(jkz):
    for issue in "123":
        jkz.move("ready", issue, route="quick")
    jkz.move("planning", "1")
    jkz("cancel", issue="2")
    board = jkz("get_status")
    assert [(entry["issue"], len(entry["next"])) for entry in board["issues"]] == [("1", 1), ("3", 1)]
    assert {phase: count for phase, count in board["counts"].items() if count} == {
        "ready": 1,
        "planning": 1,
        "cancelled": 1,
    }
    assert [entry["issue"] for entry in jkz("get_status", phase="cancelled")["issues"]] == ["2"]
    assert [event["kind"] for event in jkz.status("2")["timeline"]] == ["registered", "cancel"]


def test_default_pages_stay_under_10_kb_and_miss_nothing(jkz):
    for issue in range(40):
        jkz.move("ready", str(issue), title="导" * 500 if issue % 7 == 0 else "Export")
    pages = list(jkz.pages("get_status"))
    assert len(pages) > 1
    assert all(len(json.dumps(page)) < PAGE for page in pages)
    assert [entry["issue"] for page in pages for entry in page["issues"]] == [str(n) for n in reversed(range(40))]
    assert len(jkz("get_status", limit=35)["issues"]) == 35
    for bad in ({"cursor": "x"}, {"cursor": "9" * 30}, {"limit": 0}, {"limit": 1001}):
        jkz.refused("invalid_arguments", "get_status", **bad)


def test_a_long_timeline_is_paged_back_from_the_latest_event(jkz):
    jkz.reach("planning")
    for _ in range(80):
        jkz.agent("architect")
    pages = list(jkz.pages("get_status", issue="7"))
    assert all(len(json.dumps(page)) < PAGE for page in pages)
    assert [event["id"] for page in reversed(pages) for event in page["issues"][0]["timeline"]] == list(range(2, 84))


def test_deliberations_tell_who_said_what_and_who_is_awaited(jkz):
    jkz.reach("reviewing", description="Users want CSV.")
    jkz.agent("judge", verdict="fail", findings=[{"summary": "No tests", "severity": "high"}], model="beta")
    state = jkz("get_deliberation_state", issue="7")
    said = [(entry["round"], entry["role"], entry["verdict"]) for entry in state["deliberations"]]
    assert said == [
        (2, "architect", None),
        (2, "auditor", "pass"),
        (2, "curator", "pass"),
        (3, "builder", None),
        (4, "judge", "fail"),
    ]
    assert (state["awaited"], state["description"]) == (["inspector"], "Users want CSV.")
    assert state["unresolved"] == [
        {"id": "judge-4.1", "summary": "No tests", "severity": "high", "role": "judge", "round": 4}
    ]
    assert [entry["role"] for entry in jkz("get_deliberation_state", issue="7", round=3)["deliberations"]] == [
        "builder"
    ]


def test_every_long_field_comes_as_an_excerpt_with_a_way_to_all_of_it(jkz):
    def whole(holder, field, pick):
        value, cursor = holder[field], holder["more"][field]
        while cursor:
            page = jkz("get_deliberation_state", issue="7", cursor=cursor)
            assert len(json.dumps(page)) < PAGE
            value, cursor = value + pick(page)[field], page["next_cursor"]
        return value

    text, found = (
        "".join(f'line {n} "é" 导\n' for n in range(2500)).strip(),
        faults(*(f"Fault {n} " * 20 + "!" for n in range(200))),
    )
    jkz.reach("planning", description=text)
    jkz.agent("architect", report=text)
    jkz.agent("auditor", verdict="fail", evidence=text, findings=found)
    pages = list(jkz.pages("get_deliberation_state", issue="7"))
    assert all(len(json.dumps(page)) < PAGE for page in pages)
    plan, audit = [entry for page in pages for entry in page["deliberations"]]
    first = lambda page: page["deliberations"][0]  # noqa: E731
    assert (
        whole(plan, "report", first) == whole(audit, "evidence", first) == whole(pages[0], "description", dict) == text
    )
    for findings in (whole(audit, "findings", first), whole(pages[0], "unresolved", dict)):
        assert faults(*(finding["summary"] for finding in findings)) == found


def test_a_plan_of_a_few_pages_comes_whole_when_asked_for_by_role(jkz):
    jkz.reach("planning")
    jkz.agent("architect", report="step " * 1500)
    assert jkz("get_deliberation_state", issue="7", role="architect")["deliberations"][0]["report"] == "step " * 1500


def test_a_finding_too_long_for_the_page_still_shows_as_unresolved(jkz):
    jkz.reach("reviewing")
    jkz.agent("judge", verdict="fail", findings=[{"summary": "s" * 4000, "fix_hint": "h" * 4000}])
    state = jkz("get_deliberation_state", issue="7")
    assert state["unresolved"][0]["summary"] == "s" * 1200 + "…"
    rest = jkz("get_deliberation_state", issue="7", cursor=state["more"]["unresolved"])
    assert rest["unresolved"][0]["fix_hint"] == "h" * 4000
