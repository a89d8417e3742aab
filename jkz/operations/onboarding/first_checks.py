"""The checks that `jkz setup` adds: which it will try, and what the policy gets once it has."""

import json
import shutil
from collections.abc import Mapping
from typing import NamedTuple

from jkz.config import discovery
from jkz.config.policy import Declared
from jkz.operations.onboarding import guesses, trials
from jkz.operations.onboarding.guess import Guess
from jkz.operations.onboarding.project_files import ProjectFiles
from jkz.operations.onboarding.trials import Site, Trial
from jkz.text.command_lines import in_sequence
from jkz.text.names import first_few

TESTS = "tests"
PRE_COMMIT = "pre-commit"
HOW_TO_ADD = f'Add [checks.tests] to {discovery.FILE}, with run = ["./your-tests"], and run `jkz trust`.'
HOW_TO_ADD_PRE_COMMIT = (
    f"To have it as a check, add [checks.{PRE_COMMIT}] to {discovery.FILE}, with "
    f"run = {json.dumps(guesses.PRE_COMMIT.run)}, and run `jkz trust`."
)


class Candidates(NamedTuple):
    """The guesses for each check, by its name, and the files that look like tests."""

    guesses: dict[str, list[Guess]] = {}  # noqa: RUF012 (it is never changed)
    test_files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def likeliest(self) -> Declared:
        return _as_policy({name: found[0] for name, found in self.guesses.items()})


class Chosen(NamedTuple):
    """The keys to add to the policy. The project is not ready if it has tests, and no check runs them."""

    keys: Declared
    trials: list[Trial]
    notes: list[str]
    is_ready: bool


def candidates(files: ProjectFiles, declared: Declared) -> Candidates:
    """None, if the policy has a check already."""
    if declared.get("checks") or declared.get("forge", {}).get("checks"):
        return Candidates()
    found: dict[str, list[Guess]] = {}
    for language, each in guesses.by_language(files).items():
        if "setup" in declared:
            each = list(dict.fromkeys(guess._replace(setup=tuple(declared["setup"])) for guess in each))
        check_name = f"{TESTS}-{language}" if found else TESTS
        found[check_name] = each
    test_files = guesses.test_files(files)
    notes = files.malformed()
    if not found and test_files:
        notes.append(f"No test command was found, though there is {first_few(test_files, 2)}. {HOW_TO_ADD}")
    elif not found:
        notes.append("No test command was found, and no tests. Once some are committed, run `jkz setup` again.")
    if guesses.PRE_COMMIT_FILE in files:
        if shutil.which("pre-commit"):
            found[PRE_COMMIT] = [guesses.PRE_COMMIT._replace(setup=tuple(declared.get("setup", ())))]
        else:
            notes.append(f"jkz runs no git hooks, and pre-commit is not installed. {HOW_TO_ADD_PRE_COMMIT}")
    return Candidates(found, tuple(test_files), tuple(notes))


def choose(found: Candidates, site: Site | None) -> Chosen:
    """Choose the project's first checks. `site` is None while the base has no commit."""
    suites = {name: each for name, each in found.guesses.items() if name != PRE_COMMIT}
    if not site:
        return Chosen({}, [], [], is_ready=not (suites or found.test_files))
    kept: dict[str, Guess] = {}
    tried: list[Trial] = []
    for name, each in suites.items():
        best, runs = trials.best_of(site, name, each)
        tried += runs
        if best:
            kept[name] = best
    notes = [f"About the check {name}: {guess.caveat}" for name, guess in kept.items() if guess.caveat]
    has_tests = found.test_files or any(trial["outcome"] != "empty" for trial in tried)
    if has_tests and not kept:
        return Chosen({}, tried, notes, is_ready=False)
    if suites and not kept:
        notes.append("The project has no tests, so jkz runs none. Once there are some, run `jkz setup` again.")
    elif left_out := [name for name in suites if name not in kept]:
        notes.append(f"No guess ran the tests of {first_few(left_out)}, so these have no check yet.")
    if PRE_COMMIT in found.guesses:
        hooks = found.guesses[PRE_COMMIT][0]
        hooks = hooks._replace(setup=tuple(_as_policy(kept).get("setup", hooks.setup)))  # A hook may need its tools.
        trial = trials.run(site, PRE_COMMIT, hooks)
        if "output" in trial:
            notes.append(f"jkz runs no git hooks, and pre-commit does not pass on the base. {HOW_TO_ADD_PRE_COMMIT}")
        else:
            trial |= {"outcome": "passed", "kept": True}
            kept[PRE_COMMIT] = guesses.PRE_COMMIT
        tried.append(trial)
    return Chosen(_as_policy(kept), tried, notes, is_ready=True)


def _as_policy(chosen: Mapping[str, Guess]) -> Declared:
    keys: Declared = {}
    if setup := in_sequence(*dict.fromkeys(guess.setup for guess in chosen.values())):
        keys["setup"] = list(setup)
    if chosen:
        keys["checks"] = {name: trials.as_table(guess) for name, guess in chosen.items()}
    return keys
