"""An action lands once, and only on what was read. What a person typed is never lost."""

import pytest

from jkz import limits
from tests.jkz.browser.steps import at_the_gate, button, middle, next_poll, pass_plan, says

pytestmark = pytest.mark.outside
GAPS = (0, 50, 300)  # ms between two clicks: from before the first is sent until after its answer is shown


def double_click(page, name, gap):
    """The second click goes to the same spot, whatever is there by then."""
    button(page, name).click(trial=True)
    spot = middle(button(page, name))
    page.mouse.click(*spot)
    page.wait_for_timeout(gap)
    page.mouse.click(*spot)
    page.wait_for_timeout(200)  # for whatever the second click has started
    page.locator(".receipt, main.error").wait_for()


def test_a_plan_is_never_swapped_under_its_reader(jkz, visit):
    def round_fails(key):
        jkz.fail("auditor", issue=key)
        jkz.succeed("curator", key)
        jkz.move("planning", key)

    def colleague_rejects(key):
        pass_plan(jkz, "The first plan.", key)
        jkz("reject", issue=key, reason="No")
        jkz.move("planning", key)

    page = visit()
    for key, meanwhile in {"1": lambda key: None, "2": round_fails, "3": colleague_rejects}.items():
        jkz.reach("planning", key)
        jkz.succeed("architect", key, report="The first plan.")
        page.goto(f"/issues/{key}")
        meanwhile(key)
        pass_plan(jkz, "The second plan.", key)
        page.get_by_text("This issue has changed").wait_for()
        next_poll(page)
        says(page, "Paused")
        assert page.locator("#plan .prose").inner_text() == "The first plan."
        if button(page, "Approve").count():  # The page may have seen the first plan pass.
            button(page, "Approve").click()
        assert jkz.status(key)["phase"] == "planning"
        page.get_by_role("link", name="as it stands").click()
        assert page.locator("#plan .prose").inner_text() == "The second plan."
        button(page, "Approve").click()
        assert jkz.status(key)["phase"] == "building"


def test_nor_is_it_swapped_behind_the_back_button(jkz, visit):
    at_the_gate(jkz, plan="The first plan.")
    page = visit("/issues/7")
    page.get_by_role("link", name="Metrics").click()
    page.go_back()
    says(page, "Live")
    assert button(page, "Approve").is_visible()

    page.get_by_role("link", name="Metrics").click()
    jkz("reject", issue="7", reason="No")
    jkz.move("planning")
    pass_plan(jkz, "The second plan.")
    page.go_back()
    next_poll(page)
    assert page.get_by_text("This issue has changed").is_visible()
    assert not button(page, "Approve").is_visible()
    page.get_by_role("link", name="as it stands").click()
    says(page, "Live")
    assert page.locator("#plan .prose").inner_text() == "The second plan."
    assert button(page, "Approve").is_visible()


def test_nor_is_a_title_which_may_be_all_that_an_issue_asks(jkz, visit):
    jkz.reach("planning", title="Export the orders")
    page = visit("/issues/7")
    jkz("edit", issue="7", title="Delete the orders")
    pass_plan(jkz, "As the title says.")
    next_poll(page)
    assert page.locator("h1").inner_text() == "7 Export the orders"
    assert page.get_by_text("This issue has changed").is_visible()


@pytest.mark.parametrize("scripts", [True, False])
def test_both_clicks_on_a_stale_approve_are_refused(jkz, visit, scripts):
    at_the_gate(jkz)
    page = visit(java_script_enabled=scripts)
    for gap in GAPS:
        page.goto("/issues/7")
        jkz("reject", issue="7", reason="No")
        jkz.move("planning")
        pass_plan(jkz, f"Plan {gap}")
        double_click(page, "Approve", gap)
        assert page.locator("h1").inner_text() == "Nothing was done"
        assert jkz.status()["phase"] == "planning"


@pytest.mark.parametrize(("scripts", "width"), [(True, 1280), (False, 1280), (True, 390)])
def test_a_double_click_acts_once_and_says_so(jkz, visit, scripts, width):
    page = visit(java_script_enabled=scripts, viewport={"width": width, "height": 720})
    for gap in GAPS:
        jkz.reach("qa", key := str(gap + 1))
        jkz.finish("qa", key)
        for name, phase in {"Approve": "approved", "Complete": "completed"}.items():
            page.goto(f"/issues/{key}")
            double_click(page, name, gap)
            assert jkz.status(key)["phase"] == phase
            assert "Done" in page.locator(".receipt").inner_text()


@pytest.mark.parametrize("scripts", [True, False])
def test_a_click_meant_for_what_was_there_before_does_not_act(jkz, visit, scripts):
    """Such as the second half of a double click on a list's row. The page's clock stands still meanwhile."""
    at_the_gate(jkz)
    page = visit(java_script_enabled=scripts)
    clock = page.context.new_cdp_session(page)
    clock.send("Animation.enable")
    clock.send("Animation.setPlaybackRate", {"playbackRate": 0})
    page.get_by_role("link", name="Export as CSV").click()
    page.wait_for_load_state()
    page.mouse.click(*middle(button(page, "Approve")))
    clock.send("Animation.setPlaybackRate", {"playbackRate": 1})
    page.get_by_label("Or say what is wrong").fill("Now I have read it")
    button(page, "Reject").click()
    assert page.locator("#unresolved .text").text_content() == "Now I have read it"


def test_a_rejection_outlives_an_update_and_the_end_of_the_sign_in(jkz, visit):
    at_the_gate(jkz)
    page = visit("/issues/7")
    field = page.get_by_label("Or say what is wrong")
    field.fill("Nobody uses\nXML")
    jkz("edit", issue="7", priority=0)
    page.get_by_text("P0", exact=True).wait_for()
    assert field.input_value() == "Nobody uses\nXML"

    jkz.run("token", "revoke", "ada")
    page.get_by_text("Your sign-in has ended").wait_for()
    button(page, "Reject").click()
    assert page.get_by_label("What you wrote").input_value() == "Nobody uses\nXML"
    page.locator("main").get_by_role("link", name="Sign in again").click()
    page.get_by_label("Your token").fill(jkz.token("ada", "admin"))
    assert "Its token was revoked" in page.locator(".notice").inner_text()
    button(page, "Sign in").click()
    says(page, "Live")
    assert field.input_value() == "Nobody uses\nXML"

    jkz("reject", issue="7", reason="A colleague was quicker")
    jkz.move("planning")
    pass_plan(jkz, "Another plan.")
    page.get_by_role("link", name="Show it as it stands").click()
    says(page, "Live")
    button(page, "Reject").click()
    assert page.locator("#unresolved .text").last.text_content() == "Nobody uses\nXML"


def test_a_text_outlives_its_form_until_it_is_discarded(jkz, visit):
    at_the_gate(jkz)
    page = visit("/issues/7")
    unsent = page.get_by_label("What you wrote")
    page.get_by_label("Or say what is wrong").fill("Nobody uses\nXML")
    jkz("approve", issue="7")
    page.get_by_role("link", name="Show it as it stands").click()
    says(page, "Live")
    assert unsent.is_visible()
    assert unsent.input_value() == "Nobody uses\nXML"
    button(page, "Discard").click()
    page.reload()
    assert not unsent.is_visible()

    page.goto("/edit/7")
    page.get_by_label("Description").fill("My long description")
    page.get_by_label("Title", exact=True).fill("My title")
    jkz("edit", issue="7", description="A colleague's")
    page.reload()
    button(page, "Save").click()
    assert page.get_by_label("Description").input_value() == "My long description"
    assert page.locator(".clash .text").inner_text() == "A colleague's"


def test_a_draft_keeps_its_choices_too(visit):
    page = visit("/new")
    page.get_by_label("Title", exact=True).fill("Stop the leak")
    page.get_by_label("Priority").select_option("0")
    page.reload()
    button(page, "Add the issue").click()
    assert page.locator(".about .priority").inner_text() == "P0"


def test_the_form_and_the_server_count_a_rejection_alike(jkz, visit):
    at_the_gate(jkz)
    page, longest = visit("/issues/7"), "\N{THUMBS DOWN SIGN}\n" + "Too wordy\n" * (limits.NOTE // 10 - 1) + "Try less"
    field = page.get_by_label("Or say what is wrong")
    field.fill(longest + "!")
    assert field.evaluate("field => field.validationMessage") == "This has 4001 characters, and the limit is 4000."
    field.fill(longest)
    button(page, "Reject").click()
    assert page.locator("#unresolved .text").text_content() == longest

    jkz.move("planning")
    pass_plan(jkz, "Another plan.")
    page.goto("/issues/7")
    says(page, "Live")
    assert field.input_value() == ""
