"""`runa docs` shows both surfaces, as Markdown that renders as it should."""

import pytest
from markdown_it import MarkdownIt

from tests.processes import run

APP = '''
from dataclasses import dataclass, field
from typing import Annotated, Literal
from pydantic import BaseModel, Field
from runa import App, Param, command

@dataclass
class Settings:
    """Settings.

    Attributes:
        key: Opens the door.
    """
    key: str = field(default="default-secret", repr=False)

class Node(BaseModel):
    name: str = Field(description="What it is called.")
    below: list["Node"] = []

@command("tree grow", scope="write", destructive=True, confirm="Sure?")
def grow(
    name: str, *more: int, kind: Literal["a|b", "`c`"],
    text: Annotated[str, Param(short="-t", env="TEXT", file=True)] = "x"
) -> Node:
    """Grow <name>, as in `<b>`.

    A second paragraph.

    Args:
        name: One | two.
    """

@command(mcp=False)
def rest() -> None:
    """Rest."""

app = App("garden", description="A garden.", settings=Settings)
'''


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    file = tmp_path_factory.mktemp("docs") / "garden.py"
    file.write_text(APP)
    return run(["runa", "docs", file]).stdout


@pytest.mark.parametrize(
    "line",
    [
        "# garden reference",
        "| [`rest`](#rest) | people only |  | Rest. |",
        "| `--key`, `$GARDEN_KEY` | text | Opens the door. |",
        "### tree grow",
        "A second paragraph.",
        "garden tree grow NAME [MORE...] --kind KIND [OPTIONS]",
        "Tool `tree_grow`, scope `write`. Destructive. Asks for confirmation.",
        '| `--text`, `-t`, `$TEXT` (`@path` or `-` reads it) | `text` | text | `"x"` |  |',
        "| `below` | list of object, optional |  |",
        "| `below[].name` | text | What it is called. |",
    ],
)
def test_the_page_has_the_line(page, line):
    assert line in page.splitlines()


def test_the_apps_text_stays_text_in_the_rendered_page(page):
    html = MarkdownIt("commonmark").enable("table").render(page)
    assert "<p>Grow &lt;name&gt;, as in <code>&lt;b&gt;</code>.</p>" in html
    assert "<td>One | two.</td>" in html
    assert "<td><code>a|b</code> or <code>`c`</code></td>" in html


def test_a_secrets_default_is_not_shown(page):
    assert "default-secret" not in page
