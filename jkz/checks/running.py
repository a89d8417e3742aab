"""Running one check in a sandboxed clone of a commit."""

from collections.abc import Callable
from typing import NamedTuple

from jkz.config.git import GitError
from jkz.config.policy import Check
from jkz.git.repository import Repository
from jkz.jobs import clones, processes, sandbox
from jkz.pipeline.issue import CheckStatus

KEPT_CHARACTERS = 3500


class Result(NamedTuple):
    """How a run of a check ended, with the end of its output."""

    status: CheckStatus
    exit_code: int | None
    output: str


def run(repository: Repository, check: Check, commit: str, go_on: Callable[[], bool]) -> Result:
    """`go_on` is asked several times a second, and False stops the check."""
    try:
        with clones.prepared(repository, commit, go_on) as clone:
            outcome = clone.run(check.run, timeout=check.timeout)
    except sandbox.Unsafe as error:
        return Result("error", None, f"{error.message} {error.hint}")
    except clones.SetupFailed as error:
        return Result("error", error.outcome.exit_code, f"The setup failed.\n{_shown(error.outcome)}")
    except (GitError, OSError) as error:
        return Result("error", None, f"The checkout could not be made: {error}")
    if outcome.status == "timeout":
        return Result("failed", None, f"{_shown(outcome)}\nIt was stopped at its time limit of {check.timeout} s.")
    if outcome.exit_code is None:  # It never started, or its supervisor was killed.
        return Result("error", None, _shown(outcome))
    return Result("passed" if outcome.status == "ok" else "failed", outcome.exit_code, _shown(outcome))


def _shown(outcome: processes.Outcome) -> str:
    output = outcome.output[-KEPT_CHARACTERS:]
    if outcome.exit_code and outcome.exit_code < 0:
        return f"{output}\nIt was ended by signal {-outcome.exit_code}."
    return output
