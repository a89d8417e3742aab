"""Running guesses on the base, in the sandbox, to find one whose tests run."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from jkz.checks import running
from jkz.config import policy as policies
from jkz.config.policy import Declared
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.operations.onboarding.guess import Guess
from jkz.pipeline.proofs import Counts
from jkz.text.command_lines import as_text
from runa import CommandError

NAMED_FAILURES = 10
# `uncounted` has passed, but gave no sign of a test. `empty` is a test runner that found none.
Outcome = Literal["passed", "red", "uncounted", "empty", "broken"]
# How runners that give jkz no results sum up a run: mocha, ava, TAP, Jasmine, RSpec, Minitest, PHPUnit and .NET.
_SUMMARY = re.compile(
    r"^\s*(\d+) (?:passing|failing|tests? passed|tests? failed|specs?,|examples?,|runs,)"
    r"|^(?:# tests|Tests:|OK \()\s*(\d+)|\bTotal(?: tests)?:\s+(\d+)",
    re.MULTILINE,
)


class Trial(TypedDict):
    """One guess's run on the base. `output` is the end of it, where it did not pass."""

    check: str
    run: str
    setup: str | None
    outcome: Outcome
    kept: bool
    tests: NotRequired[Counts]
    failing: NotRequired[list[str]]
    output: NotRequired[str]


class Site(NamedTuple):
    """Where guesses run. `should_continue` is told what is running several times a second, and False stops it."""

    workspace: Workspace
    declared: Declared
    commit: str
    should_continue: Callable[[str], bool]


def as_table(guess: Guess) -> Declared:
    table: Declared = {"run": list(guess.run)}
    if guess.junit:
        table["junit"] = guess.junit
    return table


def best_of(site: Site, check: str, guesses: Sequence[Guess]) -> tuple[Guess | None, list[Trial]]:
    """The guess with the most passing tests. A red one may only lack a build or a package, so the next is tried too."""
    tried: list[tuple[Guess, Trial]] = []
    failed_setups = set()
    for guess in guesses:
        has_run_tests = any(trial["outcome"] == "red" for _, trial in tried)
        if guess.setup in failed_setups or (guess.last_resort and has_run_tests):
            continue
        trial = run(site, check, guess)
        tried.append((guess, trial))
        if trial["outcome"] == "passed":
            break
        if trial.get("output", "").startswith("The setup failed."):
            failed_setups.add(guess.setup)
    trials = [trial for _, trial in tried]
    working = [(guess, trial) for guess, trial in tried if trial["outcome"] in ("passed", "red", "uncounted")]
    if not working:
        return None, trials
    guess, trial = max(working, key=lambda pair: _merit(pair[1]))
    trial["kept"] = True
    return guess, trials


def _merit(trial: Trial) -> tuple[bool, int, int, bool]:
    counts = trial.get("tests", Counts(passed=0, failed=0, skipped=0))
    return trial["outcome"] != "uncounted", counts["passed"], -counts["failed"], trial["outcome"] == "passed"


def run(site: Site, check: str, guess: Guess) -> Trial:
    policy = policies.parse({**site.declared, "setup": list(guess.setup), "checks": {check: as_table(guess)}})
    repository = Repository(site.workspace, policy)
    doing = f"Trying {as_text(guess.run)}"
    result = running.run(repository, policy.checks[0], site.commit, lambda: site.should_continue(doing))
    if not site.should_continue(doing):
        raise CommandError("The set-up was interrupted.", hint="Run `jkz setup` again. It goes on from here.")
    outcome = _outcome(result)
    trial = Trial(check=check, run=as_text(guess.run), setup=as_text(guess.setup) or None, outcome=outcome, kept=False)
    if result.tests:
        trial["tests"] = result.tests.counts()
        trial["failing"] = result.tests.failures[:NAMED_FAILURES]
    if result.status != "passed":
        trial["output"] = result.output
    return trial


def _outcome(result: running.Result) -> Outcome:
    if not result.is_conclusive:
        return "broken"
    if result.tests:
        if not result.tests.ran:
            return "broken" if result.tests.failures else "empty"
    else:
        totals = [int("".join(groups)) for groups in _SUMMARY.findall(result.output)]
        if not totals:
            return "uncounted" if result.status == "passed" else "broken"
        if not any(totals):
            return "empty"
    return "passed" if result.status == "passed" else "red"
