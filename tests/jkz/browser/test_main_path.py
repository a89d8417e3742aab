"""A lead's day: in Chromium, in Firefox, and on PostgreSQL behind two replicas."""

import shutil

import pytest

from tests.jkz.browser.steps import at_the_gate, pass_plan, says
from tests.jkz.dashboard.visitors import serve
from tests.jkz.store.test_replicas import nginx
from tests.processes import until

pytestmark = pytest.mark.outside
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
}


def watch_read_approve_and_reject(jkz, page, halfway=lambda: None):
    page.evaluate("window.loadedOnce = true")
    jkz.move("ready", "7", title="Export as CSV")
    page.locator(".column.ready", has_text="Export as CSV").wait_for()
    jkz.move("planning", "7")
    page.locator(".column.planning", has_text="Export as CSV").wait_for()
    assert page.evaluate("window.loadedOnce")
    jkz.succeed("architect", report="# Steps\n\n1. Stream the **rows**")
    page.get_by_role("link", name="Export as CSV").click()
    page.get_by_text("As written").click()
    jkz.succeed("auditor")
    page.get_by_role("heading", name="Auditor").wait_for()
    assert page.locator("details[open]").count() == 1
    jkz.succeed("curator")
    halfway()
    at_the_gate(jkz, "8", "Import from XML")

    page.get_by_role("link", name="Waiting for me 2").click()
    page.get_by_role("link", name="Export as CSV").press("Enter")
    assert page.locator(".prose li strong").inner_text() == "rows"
    page.get_by_role("button", name="Approve").press("Enter")
    page.locator(".lead .tag.building").wait_for()
    assert jkz.status("7")["phase"] == "building"

    page.get_by_role("link", name="Waiting for me 1").click()
    page.get_by_role("link", name="Import from XML").click()
    page.get_by_label("Or say what is wrong").fill("Nobody uses XML")
    jkz.move("ready", "9")
    jkz.move("blocked", "9", reason="Stuck")
    page.get_by_role("link", name="Waiting for me 2").wait_for()
    page.get_by_role("button", name="Reject").click()
    page.get_by_role("heading", name="Unresolved").wait_for()
    assert [each["summary"] for each in jkz("get_deliberation_state", issue="8")["unresolved"]] == ["Nobody uses XML"]

    page.get_by_role("link", name="New issue").click()
    page.get_by_label("Title", exact=True).fill("Import from JSON")
    page.get_by_label("Labels").fill("api, billing")
    for dependency in ("77", "7"):  # The first is refused.
        page.get_by_label("Depends on").fill(dependency)
        page.get_by_role("button", name="Add the issue").click()
        page.wait_for_load_state()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Priority").select_option("0")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("It waits for 7 to be completed").wait_for()
    page.get_by_label("Search by key or title").press_sequentially("json\n")
    assert " ".join(page.locator(".row").inner_text().split()).startswith("10 P0 Import from JSON api billing after 7")
    page.get_by_role("link", name="New issue").click()
    page.locator("main.edit").wait_for()
    says(page, "Live")
    assert page.get_by_label("Title", exact=True).input_value() == ""

    jkz.run("token", "revoke", "ada")
    page.get_by_role("heading", name="Sign in").wait_for()


def test_in_chromium(jkz, visit):
    watch_read_approve_and_reject(jkz, visit())


class TestBehindTwoReplicas:
    @pytest.fixture
    def store(self):
        return "postgres"

    @pytest.fixture
    def site(self, jkz, server, tmp_path):
        with serve(jkz) as other, nginx(tmp_path, [server.port, other.port, other.port]) as port:
            yield f"https://127.0.0.1:{port}"

    def test_even_if_one_is_killed(self, jkz, visit, server):
        page = visit(ignore_https_errors=True)
        watch_read_approve_and_reject(jkz, page, halfway=lambda: (server.process.kill(), server.wait()))


@pytest.fixture
def firefox(monkeypatch):
    from selenium import webdriver

    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    assert program, "Firefox is not installed"
    assert driver, "put geckodriver on the PATH: conda-forge has it"
    for name in ("SE_OFFLINE", "SE_AVOID_STATS", "MOZ_HEADLESS", "MOZ_CRASHREPORTER_DISABLE"):
        monkeypatch.setenv(name, "true")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.preferences.update(QUIET_FIREFOX)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.set_window_size(1280, 800)
        yield browser


def test_in_firefox(jkz, site, firefox):
    from selenium.webdriver import ActionChains

    def find(selector, kind="css selector"):
        return until(lambda: firefox.find_elements(kind, selector), selector)[0]

    def button(form):
        found = find(f"#{form} button")
        until(lambda: found.value_of_css_property("pointer-events") == "auto", form)
        return found

    firefox.get(site)
    find("[name=token]").send_keys(jkz.token("ada", "admin"))
    find("main button").click()
    find(".empty")
    jkz.reach("planning", title="Export as CSV")
    jkz.succeed("architect", report="The first plan.")
    find(".column.planning .card").click()
    assert find("#plan .prose").text == "The first plan."
    jkz.succeed("architect", report="The second plan.\n\n" * 80)
    jkz.succeed("auditor")
    jkz.succeed("curator")
    fresh = find("#moved:not([hidden]) a")
    assert find("#plan .prose").text == "The first plan."
    fresh.click()

    find("#reject textarea").send_keys("Too\nlong")
    firefox.execute_script("scrollTo(0, 900)")
    at_the_gate(jkz, "8")
    find("//nav//span[.='2']", "xpath")
    assert firefox.execute_script("return [scrollY, document.activeElement.value]") == [900, "Too\nlong"]
    button("reject").click()
    assert find("#unresolved .text").text == "Too\nlong"

    firefox.get(f"{site}/edit/8")
    find("[name=labels]").send_keys("mine")
    find(".brand").click()
    find(".column.planning .card")
    jkz("edit", issue="8", priority=0)
    firefox.back()
    assert find("[name=labels]").get_property("value") == "mine"
    find("main .primary").click()
    find(".receipt")
    assert [jkz.status("8")[name] for name in ("labels", "priority")] == [["mine"], 0]

    firefox.get(f"{site}/issues/8")
    find(".brand").click()
    card = find("#issue-7 a")
    firefox.execute_script("arguments[0].focus()", card)
    jkz.move("blocked", "7", reason="Stuck")
    find(".blocked #issue-7")
    assert firefox.switch_to.active_element == card
    jkz("reject", issue="8", reason="No")
    jkz.move("planning", "8")
    pass_plan(jkz, "Another plan.", "8")
    firefox.back()
    fresh = find("#moved:not([hidden]) a")
    assert not find("#approve").is_displayed() or find("#plan .prose").text == "The plan."
    fresh.click()
    assert "has been replaced" in find("#replaced-plan:not([hidden])").text
    ActionChains(firefox).double_click(button("approve")).perform()
    find(".lead .tag.building")
    assert [event["kind"] for event in jkz.status("8")["timeline"]][-2:] == ["verdict", "approve"]
