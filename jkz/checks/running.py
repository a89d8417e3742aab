"""Running one check on a clean checkout of a commit."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jkz.config import discovery, git
from jkz.config.git import GitError
from jkz.config.policy import Check
from jkz.git import checkouts
from jkz.git.repository import Repository
from jkz.jobs import processes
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
        # Outside the project, where a test runner that searches upward finds none of an agent's files.
        with tempfile.TemporaryDirectory(prefix="jkz-check-", ignore_cleanup_errors=True) as name:
            return _run_in(Path(name).resolve(), repository, check, commit, go_on)
    except (GitError, OSError) as error:
        return Result("error", None, f"The checkout could not be made: {error}")


def _run_in(scratch: Path, repository: Repository, check: Check, commit: str, go_on: Callable[[], bool]) -> Result:
    policy, top = repository.policy, scratch / repository.top.name
    folder = top / repository.prefix
    env = processes.environment_for_agents(("CLAUDE_PROJECT_DIR", *git.LOCATING_VARIABLES))
    env |= {"JKZ_PORT": str(processes.free_port()), "PWD": str(folder)}

    def start(argv: tuple[str, ...], cwd: Path = folder, timeout: int = check.timeout) -> processes.Outcome:
        outcome = processes.run(argv, cwd=cwd, env=env, timeout=timeout, go_on=go_on, scratch=scratch)
        ending = f"\nIt was stopped at its time limit of {timeout} s." * (outcome.status == "timeout")
        if (outcome.exit_code or 0) < 0:
            ending = f"\nIt was ended by signal {abs(outcome.exit_code or 0)}."
        return outcome._replace(output=(outcome.output + ending)[-KEPT_CHARACTERS:])

    if repository.git("ls-files", "--", f":(icase,literal){repository.prefix}{discovery.STATE}"):
        return Result("error", None, f"{discovery.STATE} is tracked by git, so its policy may be a stranger's.")
    repository.resolve(commit)  # which fetches it if it is missing
    checkouts.clone(repository, top)
    checkout = start(checkouts.checkout_command(commit), top, checkouts.CHECKOUT_SECONDS)
    if checkout.status != "ok":
        raise GitError(checkout.output)
    checkouts.copy_files(repository, top)
    if policy.setup and (setup := start(policy.setup)).status != "ok":
        return Result("error", setup.exit_code, f"The setup failed.\n{setup.output}")
    outcome = start(check.run)
    if outcome.exit_code is None and outcome.status != "timeout":  # It never started, or its supervisor was killed.
        return Result("error", None, outcome.output)
    return Result("passed" if outcome.status == "ok" else "failed", outcome.exit_code, outcome.output)
