"""The finding that a failed check leaves."""

from typing import TypeVar

from jkz import limits
from jkz.pipeline.contributions import Finding
from jkz.pipeline.issue import Issue
from jkz.text.output import error_line

AnyFinding = TypeVar("AnyFinding", bound=Finding)


def summary(name: str, output: str) -> str:
    return f"{_heading(name)}{output}"[: limits.NOTE]


def _heading(name: str) -> str:
    return f"The check {name} failed. Its output ends:\n"


def shrunk(finding: AnyFinding, issue: Issue) -> AnyFinding:
    """Once the check passes, its old output shrinks to the line of the error. The store keeps it whole."""
    if not str(finding.get("id")).startswith("check-"):
        return finding
    for name, status in issue.checks.items():
        if status == "passed" and finding["summary"].startswith(_heading(name)):
            short = finding.copy()
            short["summary"] = f"The check {name} failed: {error_line(finding['summary'].removeprefix(_heading(name)))}"
            return short
    return finding
