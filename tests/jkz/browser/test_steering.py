"""From a split plan to a revert, without a terminal."""

import pytest

from tests.jkz.browser.busy import ROUTE
from tests.jkz.browser.steps import button, next_poll, says
from tests.jkz.checks.projects import Project
from tests.jkz.checks.test_gate import FILES, SKIPPED, UNITTEST
from tests.jkz.dashboard.test_review import fix
from tests.jkz.shop import BROKEN, GOOD, check

pytestmark = pytest.mark.outside


@pytest.fixture
def variables():
    return {"JKZ_AUTOMATIONS_ENABLED": "true"}


def test_a_route_of_ones_own_a_word_to_an_agent_and_a_split_with_a_note(jkz, shop, visit):
    shop.trust(ROUTE)
    page = visit("/new")
    page.get_by_label("Title", exact=True).fill("Export everything")
    page.get_by_label("Route").select_option(label="careful: architect, builder, judge, security")
    button(page, "Add the issue").click()
    shop.move("planning", "1")
    jkz.agent("architect", "1", session="architect", take_over=True)
    page.locator(".lead .working").wait_for()
    page.get_by_text("Tell the agents something").click()
    page.get_by_label("What they must know").fill("No XML")
    button(page, "Tell them").click()
    assert "The architect cannot finish without reading it" in page.locator(".receipt").inner_text()
    assert "No XML" in jkz.outcome("set_agent", **shop.work("architect", "1")).message

    parts = [{"title": "Orders", "description": "As `CSV`."}, {"title": "Refunds", "after": [1]}]
    shop.do("architect", "1", parts=parts)
    assert page.locator(".split").inner_text().split("\n\n") == ["1. Orders", "As CSV.", "2. Refunds after part 1"]
    page.get_by_label("A note (optional)").fill("Orders first")
    button(page, "Approve").click()
    assert page.locator("#notes .text").all_inner_texts() == ["No XML", "Orders first"]
    assert jkz.status("1")["depends_on"] == ["2", "3"]


def test_comments_go_back_together_and_the_work_is_merged_and_reverted(jkz, shop, visit):
    shop.trust(check())
    shop.to_gate({"export.py": GOOD + "LIMIT = 5\n", "notes.txt": "A note\n"})
    page = visit("/diff/7")
    page.get_by_title("Comment on line 3").click()
    page.keyboard.insert_text("Why 5?")
    jkz("edit", issue="7", priority=0)
    next_poll(page)
    page.get_by_role("link", name="Finish the review").click()
    assert page.get_by_label("Comment on export.py:3").input_value() == "Why 5?"
    page.locator('[data-path="notes.txt"]').get_by_title("Comment on line 1").click()
    page.keyboard.insert_text("Drop this")
    assert "2 comments will go back" in page.locator("#my-comments").inner_text()
    button(page, "Reject").click()
    says(page, "Live")
    findings = [(each["location"], each["summary"]) for each in jkz("get_deliberation_state", issue="7")["unresolved"]]
    assert findings == [("export.py:3", "Why 5?"), ("notes.txt:1", "Drop this")]
    assert not page.locator("#unsent").is_visible()

    fix(shop, {"first.txt": "1\n", "export.py": BROKEN})
    shop.git("checkout", "-q", "main")
    shop.commit({"another_issue.txt": "theirs\n"})
    shop.git("checkout", "-q", "work")
    shop.git("merge", "-q", "main")
    fix(shop, {"export.py": GOOD + "LIMIT = 500\n"})
    shop.do("judge")
    page.goto("/issues/7")
    page.get_by_role("link", name="Since the last review").click()
    assert page.locator(".file summary code").all_inner_texts() == ["export.py", "first.txt"]
    assert "LIMIT = 500" in page.locator(".answer", has_text="Why 5?").inner_text()
    assert "does not touch" in page.locator(".answer", has_text="Drop this").inner_text()

    page.locator(".back").click()
    button(page, "Approve").click()
    page.get_by_text("Merge this issue").click()
    button(page, "Merge").click()
    assert shop.git("show", "main:first.txt") == "1"
    page.get_by_text("Revert this issue").click()
    page.get_by_label("What is wrong with it").fill("Too many")
    button(page, "Show the revert").click()
    assert "-LIMIT = 500" in page.locator("pre").inner_text()
    page.get_by_label("Undo the issue").check()
    button(page, "Revert").click()
    assert (jkz.status()["phase"], "LIMIT" in shop.git("show", "main:export.py")) == ("ready", False)


def test_a_warning_about_tests_is_accepted_before_the_approval(jkz, visit):
    key = Project(jkz, FILES, UNITTEST).at_gate(SKIPPED)
    page = visit(f"/issues/{key}")
    button(page, "Approve").click()
    assert jkz.status(key)["phase"] == "reviewing"
    page.get_by_label("I accept tests_skipped").check()
    button(page, "Approve").click()
    assert jkz.status(key)["phase"] == "approved"
