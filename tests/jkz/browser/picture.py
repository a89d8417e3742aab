"""`python -m tests.jkz.browser.picture`: take the manual's picture of the board again."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.jkz.browser.busy import Busy
from tests.jkz.browser.conftest import QUIET
from tests.jkz.dashboard.visitors import serve
from tests.jkz.driver import Driver
from tests.jkz.shop import Shop

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    (root := Path(folder).resolve() / "shop").mkdir()
    with closing(Driver(root, None)) as jkz:
        jkz("init_project")
        jkz.relax()
        Busy(Shop(jkz), 300)
        with (
            serve(jkz) as site,
            playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET) as web,
        ):
            page = web.new_page(viewport={"width": 1440, "height": 700})
            page.goto(f"http://127.0.0.1:{site.port}")
            page.get_by_label("Your token").fill(jkz.token("ada", "admin"))
            page.keyboard.press("Enter")
            page.locator(".live").wait_for()
            page.screenshot(path=Path(__file__).parents[3] / "docs/jkz/board.png")
