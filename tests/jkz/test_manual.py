"""The tour runs, and the manual keeps up with the code."""

import dataclasses
import sys
from pathlib import Path

import pytest

from jkz.app import app
from jkz.config.settings import Settings
from jkz.pipeline.diagram import diagram
from tests import processes

DOCS = Path(__file__).parents[2] / "docs"


def assert_shows(example, folder, texts):
    done = processes.run([sys.executable, DOCS / "examples" / example], cwd=folder, timeout=180)
    assert done.returncode == 0, done.stderr
    rest = done.stdout
    for text in texts:
        assert text in rest
        rest = rest.partition(text)[2]
    assert list(folder.iterdir()) == []


@pytest.mark.slow
def test_the_tour_runs_the_readmes_five_commands(tmp_path):
    readme = (DOCS.parent / "README.md").read_text(encoding="utf-8")
    section = readme.partition("\n## jkz\n")[2]
    lines = section.partition("```sh\n")[2].partition("```")[0].splitlines()
    setup, add, run, approve, merge = (f"$ {line.partition('#')[0].strip()}" for line in lines)
    built = ["All 541 tests pass.", "The check tests failed", "Next\n    jkz merge 1"]
    caught = ["empty_change", "cannot be the judge", "cannot use `approve`"]
    caught += ["The sandbox stopped it."] * 4 + ["bad_citation"]
    on_the_first_screen = [line.removesuffix(" ...") for line in readme.splitlines() if line.startswith("  ! ")]
    assert len(on_the_first_screen) == 2
    bug = ["jkz reject 2", *on_the_first_screen, "fails without the change", "merged and completed"]
    feature = [setup, add, "Next\n    jkz run 1", run, approve, approve, *built, merge, "merged and completed"]
    shown = [*feature, *bug, *caught]
    assert_shows("tour.py", tmp_path, shown)


@pytest.mark.slow
def test_agents_that_are_led_by_hand_complete_a_feature_over_three_surfaces(tmp_path):
    shown = [
        "16 tools",
        "unproven: unknown_commit",
        "jkz ran the check tests",
        ": failed",
        "fixing, round 5",
        "unproven: empty_change",
        ": passed",
        "unproven: bad_citation",
        "self_review",
        "approval_required",
        "200: in qa",
        "403: insufficient_scope",
        "given with --yes",
        "approved planning -> building",
        "approved qa -> approved",
        "completed approved -> completed",
    ]
    assert_shows("by_hand.py", tmp_path, shown)


def test_the_diagram_is_the_tables():
    page = (DOCS / "jkz/pipeline.md").read_text(encoding="utf-8")
    assert f"```mermaid\n{diagram()}\n```" in page, "paste in the output of: python -m jkz.pipeline.diagram"


def test_every_command_and_setting_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("jkz/*.md") if page.stem != "reference")
    assert [
        c.name for c in app.commands.values() if f"`{c.tool}`" not in manual and f"jkz {c.name}" not in manual
    ] == []
    assert [field.name for field in dataclasses.fields(Settings) if f"`{field.name}`" not in manual] == []
