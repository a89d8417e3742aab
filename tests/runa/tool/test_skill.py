"""`runa skill`."""

import sys
from pathlib import Path

import yaml

from tests.processes import run

EXAMPLES = Path(__file__).parents[3] / "docs/examples"


def test_a_skill_has_its_front_matter_and_each_commands_line():
    done = run([Path(sys.executable).with_name("runa"), "skill", EXAMPLES / "helpdesk.py"])
    _, front, body = done.stdout.split("---\n", 2)
    header = yaml.safe_load(front)
    assert header["name"] == "helpdesk"
    assert header["description"].startswith("Keep customers and their tickets. Use it to run the helpdesk command")
    assert body.count("\n### `helpdesk ") == 12
    assert "### `helpdesk ticket attach NUMBER [FILES...]`" in body
    assert '  - `--plan` (one of "free", "paid"; default "free") What they pay for.' in body
    assert "- `SHEET` (a file's path, or - for standard input) CSV with" in body
    assert "It is destructive. It asks for confirmation." in body
