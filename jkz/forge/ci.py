"""What the statuses and check runs of a commit say about each required check. It does no I/O."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jkz.forge import replies
from jkz.forge.states import Result
from jkz.pipeline.issue import CheckStatus

# The states of a status, and the conclusions of a check run. Any other says that the check did not run to its end.
MEANINGS: dict[str | None, CheckStatus] = {
    None: "running",
    "pending": "running",
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "failure": "failed",
    "timed_out": "failed",
}
WORST_FIRST: tuple[CheckStatus, ...] = ("failed", "running", "error", "passed")
SUMMARY_CHARACTERS = 700
ANNOTATION_CHARACTERS = 1000
LOG_CHARACTERS = 1800  # With the two above, it fits a finding.
_OWN_STATUS = re.compile(r"jkz/(.+/)?approved")
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Run(NamedTuple):
    """A status or a check run. The jobs of one `workflow` can need one another."""

    name: str
    state: str | None
    workflow: str = ""
    summary: str = ""
    url: str = ""
    check_run: int | None = None

    @property
    def status(self) -> CheckStatus:
        return MEANINGS.get(self.state, "error")


def runs_in(statuses: Sequence[replies.Status]) -> list[Run]:
    """Gitea's Actions name a status "WORKFLOW / JOB (EVENT)". Its older releases call a skipped job a success."""
    runs = []
    for status in statuses:
        if not _OWN_STATUS.fullmatch(status.context):
            state = status.state
            if (state, status.description) == ("success", "Has been skipped"):
                state = "skipped"
            workflow = status.context.partition(" / ")[0] if " / " in status.context else ""
            runs.append(Run(status.context, state, workflow, status.description, status.target_url))
    return runs


def deciding(name: str, runs: Sequence[Run]) -> Run:
    """The run that decides a check: the worst of those with its name.

    The forge does not say why a job was skipped, so that one is only as good as the worst job of its workflow.
    """
    named = [run for run in runs if run.name == name]
    skipped_in = {run.workflow for run in named if run.state == "skipped"}
    beside_skipped = [run for run in runs if run.workflow in skipped_in]
    return min([*named, *beside_skipped], key=lambda run: WORST_FIRST.index(run.status))


def result(name: str, run: Run, details: Sequence[str] = ()) -> Result:
    lines = []
    if run.name != name:
        lines.append(f"It was skipped, and {run.name[:100]} in the same workflow has not passed.")
    if run.status == "error":
        lines.append(f"It ended as `{run.state}`.")
    lines += [run.summary[:SUMMARY_CHARACTERS], run.url[:300]]
    return Result(run.status, _CONTROL.sub("", "\n".join(filter(None, [*lines, *details]))))


def annotations_text(annotations: Sequence[replies.Annotation]) -> str:
    """Failures come first."""
    ordered = sorted(annotations, key=lambda each: each.annotation_level != "failure")
    lines = [f"{each.path}:{each.start_line}: {each.annotation_level}: {each.message}" for each in ordered]
    if lines:
        return "\n".join(["Annotations:", *lines])[:ANNOTATION_CHARACTERS]
    return ""


def log_text(log: str) -> str:
    """The log up to its last error. What follows that is the runner's cleaning up."""
    lines = _CONTROL.sub("", _TIMESTAMP.sub("", log)).strip().splitlines()
    errors = [number for number, line in enumerate(lines) if line.startswith("##[error]") or "❌  Failure" in line]
    if errors:
        lines = lines[: errors[-1] + 1]
    if lines:
        return "The end of its log:\n" + "\n".join(lines)[-LOG_CHARACTERS:]
    return ""
