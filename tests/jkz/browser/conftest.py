"""The dashboard as a person meets it, in Chromium."""

import shutil

import pytest

from tests.jkz.dashboard.visitors import new_token, serve

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# A page asks for news every second. Here it asks ten times as often, so that a test meets many updates.
HURRY = "{ const later = setTimeout; window.setTimeout = (work, ms) => later(work, ms / 10); }"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not installed"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        yield browser


@pytest.fixture
def store():
    return "sqlite"


@pytest.fixture
def variables():
    return {}


@pytest.fixture
def server(jkz, variables):
    with serve(jkz, **variables) as server:
        yield server


@pytest.fixture
def site(server):
    return f"http://127.0.0.1:{server.port}"


@pytest.fixture
def visit(browser, jkz, site):
    """Opens a page, and signs a person in on the way, with the keyboard alone."""
    contexts = []
    faults = []

    def sign_in(path="/", name="ada", scope="admin", **options):
        contexts.append(browser.new_context(base_url=site, **options))
        contexts[-1].add_init_script(HURRY)
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("http://127.0.0.1:", "https://127.0.0.1:")) or faults.append(request.url)
            ),
        )
        page.goto(path)
        page.locator("input:focus").wait_for()
        page.keyboard.insert_text(new_token(jkz, name, scope))
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Sign out").wait_for()
        page.wait_for_load_state()
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert not faults
