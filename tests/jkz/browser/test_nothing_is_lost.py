"""Two people, two tabs and a lost connection: nothing is overwritten, dropped or refused in silence."""

import getpass

import pytest

from tests.jkz.browser.steps import at_the_gate, button, no_news, pass_plan, says

pytestmark = pytest.mark.outside


def test_an_edit_saves_only_my_change_and_a_clash_shows_both_values(jkz, visit):
    jkz.move("ready", labels=["api"])
    page = visit("/edit/7")
    page.get_by_label("Labels").fill("mine")
    page.get_by_role("link", name="Metrics").click()
    jkz("edit", issue="7", priority=0)
    page.go_back()
    says(page, "Live")
    assert page.get_by_label("Priority").input_value() == "0"
    button(page, "Save").click()
    assert [jkz.status()[name] for name in ("labels", "priority")] == [["mine"], 0]

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Priority").select_option("1")
    jkz("edit", issue="7", priority=4, title="Their title")
    button(page, "Save").click()
    assert page.locator(".clash").inner_text().split() == f"{getpass.getuser()} has changed this to: 4".split()
    assert (page.get_by_label("Priority").input_value(), jkz.status()["priority"]) == ("1", 4)
    button(page, "Save").click()
    assert [jkz.status()[name] for name in ("title", "priority")] == ["Their title", 1]


def test_a_form_that_is_refused_twice_holds_what_was_last_typed(jkz, visit):
    page = visit("/new")
    page.get_by_label("Title", exact=True).fill("Stop the leak")
    page.get_by_label("Depends on").fill("99")
    for priority, labels in (("0", "api"), ("2", "")):
        page.get_by_label("Priority").select_option(priority)
        page.get_by_label("Labels").fill(labels)
        button(page, "Add the issue").click()
        says(page, "Live")
        assert "no issue 99" in page.locator("main .notice").inner_text()
        assert [page.get_by_label(name).input_value() for name in ("Priority", "Labels")] == [priority, labels]
    page.get_by_label("Depends on").fill("")
    page.reload()
    button(page, "Add the issue").click()
    assert [jkz.status("1")[name] for name in ("title", "priority", "labels")] == ["Stop the leak", 2, []]


def test_an_old_tab_follows_a_new_sign_in(jkz, visit):
    at_the_gate(jkz)
    page = visit("/issues/7")
    field = page.get_by_label("Or say what is wrong")
    field.fill("My draft")
    page.route("**/issues/7", no_news)
    other = page.context.new_page()
    other.goto("/sign-in")
    other.get_by_label("Your token").fill(jkz.token("writer", "admin"))
    button(other, "Sign in").click()
    button(page, "Reject").click()  # before the old tab has heard of it
    assert "you are now writer" in page.locator(".above .error").inner_text()
    assert (field.input_value(), jkz.status()["outcome"]) == ("My draft", "passed")
    page.unroute("**/issues/7")

    other.goto("/sign-in")
    jkz.run("token", "revoke", "ada")
    other.get_by_label("Your token").fill(jkz.token("ada", "admin"))
    button(other, "Sign in").click()
    page.locator("header .name", has_text="ada").wait_for()
    button(page, "Reject").click()
    assert [jkz.status()["timeline"][-1][name] for name in ("caller", "note")] == ["ada", "My draft"]
    page.evaluate("document.querySelector('#who [name=key]').remove()")
    button(page, "Sign out").click()
    assert page.locator(".notice").inner_text() == "You have signed out."
    other.get_by_text("open the link that it printed").wait_for()


def test_a_rejection_that_is_sent_offline_is_kept(jkz, visit):
    jkz.reach("qa")
    jkz.finish("qa")
    page = visit("/issues/7")
    button(page, "Approve").click()
    page.get_by_text("Done.").wait_for()
    field = page.get_by_label("Or say what is wrong")
    field.fill("Wait, it leaks")
    page.context.set_offline(True)
    says(page, "Offline")
    button(page, "Reject").click()
    assert page.get_by_text("Nothing was sent").is_visible()
    page.context.set_offline(False)
    says(page, "Live")

    address = page.url
    page.route("**/issues/7", lambda route: route.abort(), times=1)  # The page has had no time to notice.
    with page.expect_event("framenavigated"):  # to the browser's own page about the failure
        button(page, "Reject").click(no_wait_after=True)
    page.goto(address)
    says(page, "Live")
    assert (field.input_value(), jkz.status()["phase"]) == ("Wait, it leaks", "approved")


def test_starting_again_asks_first_and_drops_the_old_commit(jkz, shop, visit):
    commit = shop.to_review()
    shop.move("blocked", reason="The wrong approach")
    page = visit("/issues/7")
    page.get_by_label("A note for the agents").fill("Try\nanother way")
    button(page, "Start again").click()
    assert (page.locator("h1").inner_text(), jkz.status()["phase"]) == ("Start again?", "blocked")
    page.get_by_label("Set its work aside").check()
    button(page, "Start again").click()
    says(page, "Live")
    assert jkz.status()["timeline"][-1]["note"] == "Try\nanother way"
    assert not page.locator("#unsent").is_visible()
    shop.move("planning")
    for role in ("architect", "auditor", "curator"):
        shop.do(role)
    page.goto("/issues/7")
    assert (page.locator("#warnings").count(), button(page, "Approve").count()) == (0, 1)
    assert commit[:12] not in page.locator("main").inner_text()


def test_a_cancel_from_an_old_tab_is_refused_with_what_has_changed(jkz, visit):
    jkz.move("ready")
    old = visit("/issues/7")
    old.route("**/issues/7", no_news)
    new = old.context.new_page()
    new.goto("/issues/7")
    for page, fold, name in (
        (new, "Cancel this issue", "Cancel the issue"),
        (new, "Reopen this issue", "Reopen"),
        (old, "Cancel this issue", "Cancel the issue"),
    ):
        page.get_by_text(fold).click()
        button(page, name).click()
    assert old.locator("h1").inner_text() == "Nothing was done"
    assert [each.split()[0] for each in old.locator(".timeline li").all_inner_texts()] == ["cancelled", "reopened"]
    assert jkz.status()["phase"] == "ready"


def test_a_fresh_page_says_that_the_plan_was_replaced(jkz, visit):
    at_the_gate(jkz, plan="The first plan.")
    page = visit("/issues/7")
    says(page, "Live")
    assert not page.locator("#replaced-plan").is_visible()
    page.goto("/waiting")
    jkz("reject", issue="7", reason="No")
    jkz.move("planning")
    pass_plan(jkz, "The second plan.")
    fresh = page.context.new_page()
    fresh.goto("/issues/7")
    assert fresh.get_by_text("The plan has been replaced since you last read it.").is_visible()
