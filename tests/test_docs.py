"""The manual's examples and links."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.examples import has_examples, run_page

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
WITH_EXAMPLES = [page for page in PAGES if has_examples(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_do_what_the_page_says(page, tmp_path):
    for step in run_page(page.read_text("utf-8"), ROOT / "docs", tmp_path):
        assert step.as_shown, f"$ {step.command}\n{step.output}"


@each_page
def test_links_lead_somewhere(page):
    inline = [child for token in MarkdownIt().parse(page.read_text("utf-8")) for child in token.children or ()]
    targets = [
        token.attrs.get("href") or token.attrs["src"] for token in inline if token.type in ("link_open", "image")
    ]
    assert [each for each in targets if "://" not in each and not leads_somewhere(page, each)] == []


def leads_somewhere(page, target):
    name, _, anchor = target.partition("#")
    file = page.parent / name if name else page
    if not (file.exists() and anchor):
        return file.exists()
    headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8"))
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
