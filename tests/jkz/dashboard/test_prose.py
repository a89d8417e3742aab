"""An agent's text reads as it was written."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jkz.dashboard import prose
from jkz.text.quoting import visible
from tests.jkz.dashboard.rendered import text_of

HEAD = "| Step | Command |\n|---|---|\n"


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from([*"ab17*_+-.\\/<>&[]()~!", " ", " ", "\n", "\n\n", "__", "&lt;", "* * * * *"])))
def test_markdown_keeps_every_mark_in_its_order(pieces):
    source = "".join(pieces)
    rendered = prose.render(source)
    if not re.search("<(strong|hr|h4)>", rendered):  # These three stand for their marks.
        assert "".join(text_of(rendered).split()) == "".join(source.split())
    assert re.findall(r"[a-z\d]", text_of(rendered)) == re.findall(r"[a-z\d]", source)


def test_a_cron_line_is_no_rule():
    assert text_of(prose.render("Run it at:\n\n* * * * *")).endswith("* * * * *")


def test_only_characters_that_could_hide_something_are_spelled_out():
    flag = "\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"
    for ordinary in (flag, "שלום\u200f!", "ภาษา\u200bไทย"):
        assert visible(ordinary) == ordinary
    for hiding in ("\U0001f3f4\U000e0072\U000e006d\U000e007f", "1\u200f-2", "ad\u200bmin", "שלום\u202e"):
        assert visible(hiding).isprintable()
    heart_on_fire = "\u2764\ufe0f\u200d\U0001f525"
    assert visible(heart_on_fire) == heart_on_fire
    for run in ("\u200c\u200d" * 4, "\U000e0161\U000e0162\U000e0163\U000e0164"):
        assert visible(f"a{run}b").isascii()


@pytest.mark.parametrize(
    "source",
    [
        HEAD + r"| Find | `grep 'A\|B'` |",
        HEAD + "| Clean | ls | - |",
        HEAD + "| `ls | wc` |",
        "1. Run:\n\n   " + HEAD.replace("\n", "\n   ") + "| a | b | ; |",
        "# install it\nnpm ci",
        "Run this:\n\n# Install it\n\nnpm ci",
        "npm ci\n## then\nnpm test",
        "- # a comment",
        "## Use C #",
        "name: one\n---\nname: two",
        "Total\n=====",
    ],
)
def test_no_character_is_lost_to_a_table_or_a_heading(source):
    rendered = prose.render(source)
    assert text_of(rendered).split() == source.split()
    assert not re.search("<(h4|table)", rendered)


def test_plain_headings_tables_and_code_are_formatted():
    rendered = prose.render(
        f"# Plan\n\n## Steps\n{HEAD}| Test | `make` |\n| Rest |\n\n---\n\n- a\n  ```sh\n  ls\n  ```\n"
    )
    tags = re.findall("<(h4|table|code|hr|li|pre)", rendered)
    assert tags == ["h4", "h4", "table", "code", "hr", "li", "pre"]


def test_soft_hyphens_and_paired_isolates_stay_in_prose_but_not_in_code():
    for ordinary in ("Zahlungs\xadverkehr", "Hello, \u2068Ada\u2069!", "The \u2067שם\u2069 key"):
        assert text_of(prose.render(ordinary)) == ordinary
        assert text_of(prose.render(f"`{ordinary}`")).isprintable()
    for reordering in ("\u2066open", "\u20671 < 2\u2069", "שלום\u2069"):
        assert text_of(prose.render(reordering)).isprintable()
