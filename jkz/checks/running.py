"""Running one check in a sandboxed clone of a commit."""

import re
import shutil
from collections.abc import Callable
from typing import NamedTuple

from jkz.checks.collecting import Collector, UnreadableReport
from jkz.checks.results import Results
from jkz.config.git import GitError
from jkz.config.policy import Check
from jkz.git.repository import Repository
from jkz.jobs import clones, sandbox
from jkz.jobs.clones import Clone, Overlay
from jkz.jobs.processes import Outcome
from jkz.pipeline import proofs
from jkz.pipeline.issue import CheckStatus
from jkz.text.output import without_colour

KEPT_CHARACTERS = 3500
READ_BYTES = 16 << 20  # of the output, in which go and cargo report
FULL_DISK_BYTES = 1 << 20
KILLED = (-9, 128 + 9)  # by SIGKILL, as the program's status and as a shell passes it on
# How make, go and cargo say that their child was killed.
_CHILD_KILLED = re.compile(r"\*\*\* \[.*\] (Killed|Error 137)$|^signal: killed$|\(signal: 9, SIGKILL", re.MULTILINE)
# As the system words it, and not as a test's source would quote it.
_DISK_FULL = re.compile(r"""(: |\] |message: ")(no space left on device|disk quota exceeded)""", re.IGNORECASE)


class Result(NamedTuple):
    """How a run of a check ended, with the end of its output. `tests` is None if no test runner reported."""

    status: CheckStatus
    exit_code: int | None
    output: str
    tests: Results | None = None
    runner_started: bool = False

    @property
    def is_conclusive(self) -> bool:
        """Whether it ran to its end."""
        return self.status != "error" and self.exit_code is not None

    def failing(self, why: str) -> "Result":
        return self._replace(status="failed", output=_ending_with(self.output, why))


def run(
    repository: Repository,
    check: Check,
    commit: str,
    should_continue: Callable[[], bool],
    overlay: Overlay | None = None,
) -> Result:
    """`should_continue` is asked several times a second, and False stops the check."""
    try:
        with clones.prepared(repository, commit, should_continue, overlay) as clone:
            return run_in(clone, check)
    except sandbox.Unsafe as error:
        return Result("error", None, f"{error.message} {error.hint}")
    except clones.SetupFailed as error:
        output = _ending_with(without_colour(error.outcome.output))
        return Result("error", error.outcome.exit_code, f"The setup failed.\n{output}")
    except (GitError, OSError) as error:
        return Result("error", None, f"The checkout could not be made: {error}")


def run_in(clone: Clone, check: Check) -> Result:
    collector = Collector(clone, check)
    outcome = clone.run(collector.command(), timeout=check.timeout, env=collector.variables(), keep=READ_BYTES)
    whole = clone.secrets.mask(without_colour(outcome.output))  # A colour code may have split a secret.
    output = _ending_with(collector.tidy(whole))
    if outcome.status == "timeout":
        return Result("failed", None, _ending_with(output, f"It was stopped at its time limit of {check.timeout} s."))
    if outcome.exit_code is None:  # It never started, or its supervisor was killed.
        return Result("error", None, output)
    if trouble := _trouble_of_the_machine(clone, outcome, whole):
        return Result("error", outcome.exit_code, _ending_with(output, trouble))
    result = Result("passed", outcome.exit_code, output, None, collector.runner_started())
    try:
        result = result._replace(tests=collector.results(whole))
    except UnreadableReport as error:
        return result.failing(str(error))
    return _judged(result, check)


def _trouble_of_the_machine(clone: Clone, outcome: Outcome, output: str) -> str | None:
    if outcome.status == "ok":
        return None
    if _DISK_FULL.search(output) or shutil.disk_usage(clone.tmp).free < FULL_DISK_BYTES:
        return "The disk was full."
    if outcome.exit_code in KILLED or _CHILD_KILLED.search(output):
        return "It was killed by signal 9, which the system sends when memory runs out."
    return None


def _judged(result: Result, check: Check) -> Result:
    tests = result.tests
    if result.exit_code and result.exit_code < 0:
        return result.failing(f"It was ended by signal {-result.exit_code}.")
    if tests and not tests.ran and not tests.failures:
        return result.failing("The test runner ran no test.")
    if result.exit_code:
        return result._replace(status="failed")
    if tests and tests.failures:
        return result.failing(f"It exited with 0, but its report has failures: {proofs.some(tests.failures)}.")
    if check.junit and tests is None:
        return result.failing(f"It wrote no report at {check.junit}, which its `junit` names.")
    return result


def _ending_with(output: str, sentence: str = "") -> str:
    if sentence:
        output = f"{output.rstrip()}\n{sentence}".lstrip("\n")
    return output[-KEPT_CHARACTERS:]
