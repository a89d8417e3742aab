"""jkz's public surface: it suits every client, breaks nobody, and is documented as it is."""

import json
from pathlib import Path

from runa.tool.diff import breaking
from tests.processes import run

DOCS = Path(__file__).parents[3] / "docs" / "jkz"
JKZ = "jkz.app:app"


def test_check_finds_nothing(tmp_path):
    report = json.loads(run(["runa", "check", JKZ, "--json"], cwd=tmp_path).stdout)
    assert (report["findings"], report["tools"] > 0) == ([], True)


def test_no_change_breaks_the_recorded_surface():
    result = run(["runa", "diff", DOCS / "surface.json", JKZ])
    assert result.returncode == 0, f"These would break scripts or agents:\n{result.stdout}{result.stderr}"


def test_what_is_new_has_been_recorded():
    """Or it could go again unnoticed. An addition is what it would break to go back."""
    now, recorded = json.loads(run(["runa", "schema", JKZ]).stdout), json.loads((DOCS / "surface.json").read_bytes())
    assert not list(breaking(now, recorded)), f"Once `runa diff` passes, run: runa schema {JKZ} > docs/jkz/surface.json"


def test_the_reference_is_fresh():
    fresh = run(["runa", "docs", JKZ]).stdout == (DOCS / "reference.md").read_text(encoding="utf-8")
    assert fresh, f"It is stale. Run: runa docs {JKZ} > docs/jkz/reference.md"
