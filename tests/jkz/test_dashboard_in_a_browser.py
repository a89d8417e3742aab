"""The dashboard as a person meets it, in Chromium."""

import http.server
import shutil
import threading

import pytest

from tests.jkz.test_dashboard import serve

pytestmark = pytest.mark.outside
MARKUP = (
    '<img src=x onerror="document.title=1"><script>document.title=1</script>[a](javascript:1)![b](//other.example/b)'
)
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not installed"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        yield browser


@pytest.fixture
def site(jkz):
    with serve(jkz) as server:
        yield f"http://127.0.0.1:{server.port}"


@pytest.fixture
def visit(browser, jkz, site):
    """Signs a person in, with the keyboard alone."""
    contexts, faults = [], []

    def sign_in(name="ada", scope="admin", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        page.goto(site)
        page.locator("input:focus").wait_for()
        page.keyboard.type(jkz.token(name, scope) + "\n")
        page.get_by_role("heading", name="Board").wait_for()
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert not faults


def at_the_gate(jkz, issue, title, plan="The plan."):
    jkz.reach("planning", issue, title=title)
    jkz.succeed("architect", issue, report=plan)
    jkz.succeed("auditor", issue)
    jkz.succeed("curator", issue)


def test_a_person_watches_reads_approves_and_rejects(jkz, visit):
    page = visit()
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

    jkz.run("token", "revoke", "ada")
    page.get_by_role("heading", name="Sign in").wait_for()


def test_a_page_that_shows_an_old_round_cannot_approve(jkz, visit, site):
    at_the_gate(jkz, "7", "Export as CSV", "The first plan.")
    page = visit()
    page.goto(f"{site}/issues/7")
    jkz("reject", issue="7", reason="No")
    jkz.move("planning")
    jkz.finish("planning")
    page.get_by_text("This issue has moved on").wait_for()
    assert "The first plan." in page.locator("main").inner_text()
    page.get_by_role("button", name="Approve").click()
    page.get_by_text("not in round 2").wait_for()
    assert jkz.status()["phase"] == "planning"


@pytest.mark.parametrize(("name", "scope"), [("reader", "read"), ("agent", "admin")])
def test_whoever_is_no_approver_cannot_approve(jkz, visit, site, name, scope):
    at_the_gate(jkz, "7", "Export as CSV")
    page = visit(name, scope)
    page.goto(f"{site}/issues/7")
    assert page.get_by_role("button").all_inner_texts() == ["Sign out"]
    page.evaluate("""() => {
        const form = document.forms[0];
        form.insertAdjacentHTML("beforeend", '<input name=action value=approve><input name=round value=2>');
        form.setAttribute("action", "/issues/7");
    }""")
    page.get_by_role("button").click()
    page.get_by_text(f"{name} is not an approver").wait_for()
    assert jkz.status()["phase"] == "planning"


def test_another_sites_form_cannot_approve_even_with_the_key(jkz, visit, site):
    at_the_gate(jkz, "7", "Export as CSV")
    page = visit()
    fields = {"key": page.locator("[name=key]").input_value(), "action": "approve", "round": 2}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())

    class Other(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(
                f'<form method="post" action="{site}/issues/7">{inputs}<button>Go</button></form>'.encode()
            )

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        page.get_by_role("button").click()
        page.get_by_text("sent from another site").wait_for()
        other.shutdown()
    assert jkz.status()["phase"] == "planning"


def test_markup_is_shown_as_text_and_no_page_is_wider_than_a_phone(jkz, visit, site):
    text = f"{MARKUP} \u202e {'w' * 200}"
    jkz.reach("planning", title=text, description=text)
    jkz.succeed("architect", report=text, model=MARKUP)
    jkz.fail("auditor", text, model=MARKUP)
    page = visit(viewport={"width": 360, "height": 700})
    for path, least in {"/": 1, "/phases/planning": 1, "/issues/7": 5, "/charts": 1, "/waiting": 0}.items():
        page.goto(site + path)
        shown = page.locator("main").inner_text()
        assert shown.count(MARKUP) >= least
        assert "\u202e" not in shown
        assert page.locator("main img, main script, .prose a").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
