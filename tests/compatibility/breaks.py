"""The changelog's breaks, as the checks of programs meet them. Any other difference from the release is a failure."""

import re
from typing import NamedTuple

from tests.compatibility.versions import ROOT


class Break(NamedTuple):
    """`changelog` is a part of the break's row there, and `finding` a pattern for what a check reports."""

    changelog: str
    finding: str


BREAKS = [
    Break("have no `paged`", r"^(save|restore)-session: .*\bpaged\b"),
    Break("`brief: true` in its `arguments`", r"\.arguments\.\* .*(boolean|true or false)"),
    Break("`jkz setup` runs its guess", r"^setup\.md: \$ jkz setup"),
    Break("can be `base_rewritten`", r'^merge: .*status may now be "base_rewritten"'),
]
PAGES_WITHOUT_COMMITS = ("pipeline.md", "tools.md")
STRICT_OFF = "echo 'strict = false' > jkz.toml && jkz init-project && jkz trust --yes"


def upgraded(name, page):
    """A page of the release's manual, after the changelog's step for work that is not commits."""
    if name in PAGES_WITHOUT_COMMITS:
        return page.replace("$ jkz init-project", f"$ ({STRICT_OFF}) > /dev/null; jkz init-project", 1)
    return page


def unannounced(findings):
    """The findings for which the changelog has no upgrade step."""
    changelog = (ROOT / "docs/changelog.md").read_text("utf-8")
    announced = [each.finding for each in BREAKS if each.changelog in changelog]
    return [finding for finding in findings if not any(re.search(pattern, finding) for pattern in announced)]
