"""Every page says what was meant, all of it, to everyone and at every width."""

import pytest

from tests import npm
from tests.jkz.browser.busy import PLAN, Busy
from tests.jkz.browser.steps import at_the_gate, middle, no_news, pass_plan

pytestmark = pytest.mark.outside
SCOTLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
# Each text that stands on more than one line, though it has no space at which to break.
BROKEN = """selector => [...document.querySelectorAll(selector)].filter((element) => {
    const range = new Range();
    range.selectNodeContents(element);
    return !/\\s/.test(element.textContent) && new Set([...range.getClientRects()].map((box) => box.top)).size > 1;
}).map((element) => element.textContent)"""


def test_a_plan_keeps_its_meaning(jkz, visit):
    typed = [
        "Wait 2*60*1000 ms, then clear build/*/cache/* and src/**/*.py in pkg/__init__.py.",
        "1. First\n4. Fourth\n7. Seventh",
        "- old line\n+ new line",
        "# install it first\nnpm ci",
        f"{SCOTLAND} שלום\u200f! ภาษา\u200bไทย",
    ]
    at_the_gate(jkz, plan="\n\n".join(["# Steps", *typed, "**Only this** is bold."]))
    plan = visit("/issues/7").locator("#plan .prose")
    assert plan.inner_text().split() == " ".join(["Steps", *typed, "Only this is bold."]).split()
    assert (plan.locator("h4, strong").all_inner_texts(), plan.locator("pre").count()) == (["Steps", "Only this"], 0)


def test_a_table_that_would_lose_a_character_is_shown_as_written(jkz, visit):
    tables = [f"| Step | Command |\n|---|---|\n{row}" for row in (r"| Find | `grep 'A\|B'` |", "| Clean | ls | - |")]
    at_the_gate(jkz, plan="\n\n".join(tables))
    page = visit("/issues/7", viewport={"width": 320, "height": 600})
    assert page.locator("#plan .prose pre").all_inner_texts() == tables
    assert min(box.bounding_box()["width"] for box in page.locator(".docked textarea").all()) > 170


def test_a_long_note_an_earlier_rejection_and_a_question_are_all_within_reach(jkz, visit):
    rejection, note, question = (f"{'Some words. ' * 300}The {name} ends." for name in ("no", "note", "question"))
    at_the_gate(jkz)
    jkz("reject", issue="7", reason=rejection)
    jkz.move("planning", reason=note)
    pass_plan(jkz, "Another plan.")
    jkz.move("blocked", reason=question)
    page = visit("/waiting")
    page.get_by_role("link", name="Export as CSV").click()
    assert question in page.locator("#blocked").inner_text()
    for fold in page.locator("#timeline summary").all():
        fold.click()
    timeline = page.locator("#timeline").inner_text()
    assert (rejection in timeline, note in timeline) == (True, True)


def test_on_a_long_plan_the_actions_stay_in_reach_and_no_word_of_a_table_breaks(jkz, visit):
    at_the_gate(jkz, plan=PLAN * 6)
    page = visit("/issues/7")
    for width in (390, 1180, 1440):
        page.set_viewport_size({"width": width, "height": 700})
        page.get_by_role("button", name="Reject").click(trial=True)  # which waits until the actions take clicks
        page.evaluate("scrollTo(0, 1500)")
        for name in ("Approve", "Reject"):
            spot = middle(page.get_by_role("button", name=name))
            assert page.evaluate("([x, y]) => document.elementFromPoint(x, y)?.textContent", list(spot)) == name
        assert page.evaluate(BROKEN, ".prose :is(th, td) > div") == []


def test_bars_are_to_scale_however_large_the_figures(jkz, visit):
    jkz.reach("planning")
    for role, millions in {"architect": 200, "auditor": 90, "curator": 40}.items():
        jkz.succeed(role, tokens=millions * 10**6)
    page = visit("/charts")
    widths = [bar.bounding_box()["width"] for bar in page.locator("#tokens-by-role rect").all()]
    assert [200 * width / widths[0] for width in widths] == pytest.approx([200, 90, 40], abs=1)
    assert "issues per day" in page.locator("main").inner_text()


def test_the_board_needs_no_script_and_breaks_no_key_or_heading(jkz, visit):
    jkz.reach("reviewing", "PAYMENTS-12345", title="Export as CSV")
    page = visit(java_script_enabled=False, viewport={"width": 1180, "height": 700})
    assert len({column.bounding_box()["y"] for column in page.locator(".column").all()}) == 1
    assert page.evaluate(BROKEN, ".key, h2 a, time") == []
    assert page.locator(".card .key").evaluate("key => key.scrollWidth <= key.clientWidth")

    jkz.move("ready", "PLATFORM-INFRASTRUCTURE-12345")
    page.set_viewport_size({"width": 1000, "height": 700})
    page.reload()
    assert page.locator(".jump a").all_inner_texts()[:2] == ["Ready 1", "Planning 0"]
    page.goto("/phases/ready")
    box = page.locator(".row .key").bounding_box()
    text = page.locator(".row .key bdi").bounding_box()
    assert text["x"] < box["x"]  # Its start is cut, and its number is not.
    assert text["x"] + text["width"] == pytest.approx(box["x"] + box["width"], abs=1)


def test_every_page_fits_its_screen_and_axe_finds_nothing_serious(shop, visit, tmp_path):
    axe = (npm.install([npm.AXE], tmp_path).parent / "axe-core/axe.min.js").read_text("utf-8")
    page = visit()
    found = []
    page.context.route("**/*", no_news)

    def examine(path):
        page.goto(path)
        page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        page.evaluate(axe)
        for scheme, width in (("light", 1180), ("dark", 390)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width, path
            for fault in page.evaluate("axe.run({resultTypes: ['violations']}).then((all) => all.violations)"):
                if fault["impact"] in ("serious", "critical"):
                    found.append(
                        (path, scheme, fault["id"], fault["nodes"][0]["html"], fault["nodes"][0]["failureSummary"])
                    )

    for path in ("/", "/waiting", "/charts", "/sign-in"):
        examine(path)
    for path in Busy(shop, 1).pages():
        examine(path)
    assert found == []
