"""While agents work, a page stays current and never disturbs."""

import pytest

from tests.jkz.browser.steps import middle, next_poll, says
from tests.jkz.crew import Crew
from tests.processes import until

pytestmark = pytest.mark.outside
LONG = "".join(f"Step {number}.\n\n" for number in range(80))


def test_what_is_being_read_stays_put_and_so_do_the_focus_and_a_selection(jkz, visit):
    jkz.reach("planning")
    jkz.succeed("architect", report=LONG)
    page = visit("/issues/7")
    step = page.get_by_text("Step 40.", exact=True)
    link = page.get_by_role("link", name="Edit")
    link.focus()
    step.evaluate("step => { step.scrollIntoView({block: 'center'}); getSelection().selectAllChildren(step); }")
    for shown, change in {
        "#verdicts": lambda: jkz.succeed("auditor"),
        "#description": lambda: jkz("edit", issue="7", description="This comes above the plan.\n\n" * 5),
        "#approve": lambda: jkz.succeed("curator"),
    }.items():
        place = middle(step)
        change()
        page.locator(shown).wait_for()
        assert middle(step) == pytest.approx(place, abs=1)
        assert is_focused(link)
        assert page.evaluate("getSelection().toString().trim()") == "Step 40."


def is_focused(locator):
    return locator.evaluate("element => element === document.activeElement")


def test_a_card_shows_once_keeps_its_focus_and_a_resting_pointer_holds_nothing_for_long(jkz, visit):
    for key in range(1, 11):
        jkz.move("ready", str(key), title=f"Wish {key}, which has a title of several lines")
    page = visit(viewport={"width": 1280, "height": 500})
    card = page.locator("#issue-3 a")
    card.focus()
    page.evaluate("scrollTo(0, 0)")
    page.evaluate("""() => {
        window.seen = new Set();
        const all = (selector) => document.querySelectorAll(selector);
        new MutationObserver(() => {
            const [count, cards, twins] = [".column.ready .count", ".ready .card", "#issue-3"].map(all);
            seen.add([live.textContent, count[0].textContent, cards.length, twins.length].join(" "));
        }).observe(document.body, {subtree: true, childList: true, characterData: true});
    }""")
    says(page, "Live")
    page.mouse.move(*middle(page.locator("#issue-1")))
    jkz.move("planning", "3")
    page.locator(".planning #issue-3").wait_for()
    says(page, "Live")
    seen = page.evaluate("[...seen]")
    assert "Paused 10 10 1" in seen
    assert {each.partition(" ")[2] for each in seen} == {"10 10 1", "9 9 1"}
    assert (is_focused(card), page.evaluate("scrollY")) == (True, 0)


def test_a_scrolled_list_stays_put_and_its_next_page_follows_the_rows_shown(jkz, visit):
    for key in range(1, 61):
        jkz.move("ready", str(key))
    page = visit("/phases/ready", viewport={"width": 1280, "height": 500})
    row = page.locator("#issue-30 a")
    row.evaluate("row => { row.scrollIntoView({block: 'center'}); row.focus(); }")
    place = middle(row)
    for key in "123":
        jkz.move("planning", key)
    page.locator("#issue-53").wait_for()
    assert middle(row) == pytest.approx(place, abs=1)

    page.mouse.move(*middle(page.locator("#issue-28")))
    jkz("edit", issue="28", priority=0)  # The row under the pointer leaves for the top, and drags nothing along.
    page.locator("li:first-child#issue-28").wait_for()
    assert middle(row) == pytest.approx(place, abs=1)
    assert is_focused(row)

    page.get_by_role("link", name="Next page").scroll_into_view_if_needed()
    page.mouse.move(*middle(page.locator("#issue-52")))
    jkz.move("planning", "4")
    shown = "() => [[...document.querySelectorAll('.rows li')].at(-1).id, document.querySelector('.pager a').href]"
    states = {tuple(page.evaluate(shown))}
    until(lambda: states.add(state := tuple(page.evaluate(shown))) or state[0] == "issue-54")
    for last_row, next_page in states:
        page.goto(next_page)
        assert page.locator(".rows li").first.get_attribute("id") == f"issue-{int(last_row[6:]) + 1}"


def test_no_click_is_lost(jkz, visit):
    jkz.reach("planning")
    jkz.succeed("architect")
    page = visit("/issues/7")
    page.evaluate("""() => {
        window.seen = {clicks: 0, updates: 0};
        addEventListener("click", (event) => (seen.clicks += event.target.matches("#plan summary")));
        new MutationObserver(() => seen.updates++).observe(document.querySelector(".timeline"), {childList: true});
    }""")
    spot = middle(page.get_by_text("As written"))
    for number in range(100):
        jkz("edit", issue="7", priority=number % 2)
        page.mouse.click(*spot, delay=15)
        if number % 10 == 0:
            next_poll(page)
    seen = page.evaluate("seen")
    assert (seen["clicks"], seen["updates"] >= 10) == (100, True)


def test_a_page_says_where_it_is_seen_that_it_is_offline(jkz, visit):
    jkz.reach("planning")
    jkz.succeed("architect", report=LONG)
    page = visit("/issues/7")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 700})
        page.evaluate("scrollTo(0, 1500)")
        page.context.set_offline(True)
        says(page, "Offline")
        assert 0 < middle(page.locator("#live"))[1] < 700
        page.context.set_offline(False)
        says(page, "Live")


def test_a_running_jobs_output_follows_and_then_its_cost_shows(jkz, visit, line):
    crew = Crew(jkz)
    crew.plays(builder=[f"print('Reading <b>export.py'); hold({line.getsockname()[1]}); succeed()"])
    page = visit(f"/issues/{crew.add()}")
    with crew.running() as runner:
        with line.accept()[0]:
            page.get_by_role("group", name="Output of the builder").get_by_text("Reading <b>export.py").wait_for()
            assert page.locator(".lead .working").inner_text() == "builder"
        assert runner.wait() == 0
    page.locator("#approve").wait_for()
    assert "unknown for 2 jobs" in page.locator(".about").inner_text()
    assert page.locator("#change .plus").count() == 1
    page.get_by_role("link", name="Builder, round 2").click()
    assert "Reading <b>export.py" in page.locator(".output").inner_text()
