"""What the browser must not be able to do, and what it must not run."""

import http.server
import threading

import pytest

from tests.jkz.browser.steps import at_the_gate

pytestmark = pytest.mark.outside
MARKUP = (
    '<img src=x onerror="document.title=1"><script>document.title=1</script>[a](javascript:1)![b](//other.example/b)'
)


@pytest.mark.parametrize(("name", "scope"), [("reader", "read"), ("agent", "admin")])
def test_whoever_is_no_approver_cannot_approve(jkz, visit, name, scope):
    at_the_gate(jkz)
    page = visit("/issues/7", name, scope)
    assert page.get_by_role("button").all_inner_texts() == ["Sign out"]
    page.evaluate("""() => {
        const form = document.querySelector(".who");
        form.insertAdjacentHTML("beforeend", '<input name=action value=approve><input name=round value=2>');
        form.setAttribute("action", "/issues/7");
    }""")
    page.get_by_role("button").click()
    page.get_by_text(f"{name} is not an approver").wait_for()
    assert jkz.status()["phase"] == "planning"


def test_another_sites_form_cannot_approve_even_with_the_key(jkz, visit, site):
    at_the_gate(jkz)
    page = visit("/issues/7")
    fields = {"key": page.locator("[name=key]").first.input_value(), "action": "approve"}
    fields["seen"] = page.locator("[name=seen]").first.input_value()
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
