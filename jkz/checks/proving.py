"""Running a check on a change, with the further runs that show what the change did to the tests.

Each further run mixes the files of the base and of the commit. Runs are cached by their tree, so none is made twice.
If only tests changed, putting the base's tests back gives the base's tree, whose run is reused.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from jkz.checks import comparing, edits, running, touched
from jkz.checks.results import Results
from jkz.checks.running import Result
from jkz.config.git import GitError
from jkz.config.policy import Check
from jkz.git import trees
from jkz.git.repository import Repository
from jkz.git.trees import Difference, Entry
from jkz.jobs.clones import Overlay
from jkz.pipeline import proofs
from jkz.pipeline.issue import Warning
from jkz.pipeline.proofs import Proof

NO_TESTS = Results({})
RUNNER_WORDS = ("test", "--test", "pytest", "unittest", "tox", "nox", "jest", "vitest")
_FILE_NAME = re.compile(r"""[\w-]\.[a-z]{1,5}(:|\(\d|", line|$)""", re.MULTILINE)
_RUNS_TESTS = re.compile(r"test|jest|\bspec\b|\b(tox|nox|mocha|ava|rspec|phpunit)\b")


class Subject(NamedTuple):
    """The change that a check is run on. `base` is its merge base, and `context` goes into the proof."""

    commit: str
    base: str
    is_bug: bool
    context: str


class Cache(Protocol):
    """Earlier runs of one check, by tree."""

    def get(self, tree: str) -> Result | None: ...

    def put(self, tree: str, result: Result) -> None: ...


def run(
    repository: Repository, check: Check, subject: Subject, cache: Cache, should_continue: Callable[[], bool]
) -> tuple[Result, Proof]:
    prover = _Prover(repository, check, subject, cache, should_continue)
    if prover.result.is_conclusive:
        try:
            prover.compare()
        except GitError as error:
            prover.unknown("tests_changed", "what the change did to the tests", str(error).rstrip("."))
    return prover.result, prover.proof


def fails_only_as_base_does(result: Result, run_base: Callable[[], Result]) -> bool:
    """Whether the base has the same failures.

    If no test failed, the outputs are compared. That needs a whole output that names a file, as a linter's does.
    """
    if not result.is_conclusive:
        return False
    if result.tests and result.tests.failures:
        return comparing.fails_only_what_base_fails(run_base().tests or NO_TESTS, result.tests)
    has_no_tests = result.tests is not None and not result.tests.ran
    if has_no_tests or len(result.output) >= running.KEPT_CHARACTERS or not _FILE_NAME.search(result.output):
        return False
    base = run_base()
    return base.status == "failed" and comparing.complains_only_as_base_does(base.output, result.output)


class _Prover:
    def __init__(
        self, repository: Repository, check: Check, subject: Subject, cache: Cache, should_continue: Callable[[], bool]
    ) -> None:
        self.repository = repository
        self.check = check
        self.subject = subject
        self.cache = cache
        self.should_continue = should_continue
        self.runs: dict[str, Result] = {}
        self.result = running.run(repository, check, subject.commit, should_continue)
        self.proof = Proof(context=subject.context, warnings=[])
        if self.result.tests:
            self.proof["tests"] = self.result.tests.counts()

    def compare(self) -> None:
        self._keep(self.repository.tree(self.subject.commit), self.result)
        if self.result.status == "failed":
            if not fails_only_as_base_does(self.result, lambda: self.base):
                return
            self._warn_of_red_base()
        self.proof["files"] = touched.files_of(self.repository, self.touched)
        if self.result.tests is None:
            if self.result.status == "passed" and self._may_have_lost_its_report() and self.base.tests:
                why = "The check left no report of its tests, and on the base it leaves one."
                self.result = self.result.failing(why)
                return
            if not self._seems_to_run_changed_tests():
                return
        self.proof["is_compared"] = True
        self._compare_old_tests()
        if self.touched.config:
            self.proof["under_base_config"] = self._under_base_config()
        if self.subject.is_bug:
            self._prove_fix()

    def _may_have_lost_its_report(self) -> bool:
        """Whether the check should have left a report of its tests. If not, as for a linter, the base need not run."""
        names_a_runner = any(word.rpartition("/")[2] in RUNNER_WORDS for word in self.check.run)
        return names_a_runner or self.result.runner_started or bool(self.touched.config or self.touched.rewritten)

    def _seems_to_run_changed_tests(self) -> bool:
        """Whether a check with no report seems to run tests that the change has touched.

        It is then compared by its exit status. A linter is not, since old tests may well fail new rules.
        """
        words = [self.check.name, *(word.rpartition("/")[2] for word in self.check.run)]
        return bool(self.touched.config or self.touched.rewritten) and any(map(_RUNS_TESTS.search, words))

    # The runs

    @cached_property
    def touched(self) -> touched.Touched:
        return touched.between(self.repository, self.subject.base, self.subject.commit)

    @cached_property
    def base(self) -> Result:
        return self._run(self.subject.base, {})

    def _with_base_version(self, files: Sequence[Difference]) -> Result:
        mixed = {file.path: self._mixed_entry(file, code=file.new, tests=file.old) for file in files}
        return self._run(self.subject.commit, mixed)

    def _without_the_change(self) -> Result:
        files = [*self.touched.tests, *self.touched.config] if self.touched.tests else []
        mixed = {file.path: self._mixed_entry(file, code=file.old, tests=file.new) for file in files}
        return self._run(self.subject.base, mixed)

    def _mixed_entry(self, file: Difference, *, code: Entry | None, tests: Entry | None) -> Entry | None:
        """The version of a file for a mixed tree: `tests`, or for Rust's inline tests, those joined to `code`."""
        if not (code and tests and file.path in self.touched.inline and file in self.touched.code):
            return tests
        code_part = edits.split_rust(trees.text(self.repository, code.hash) or "")[0]
        tests_part = edits.split_rust(trees.text(self.repository, tests.hash) or "")[1]
        return trees.store(self.repository, code.mode, f"{code_part}\n{tests_part}")

    def _run(self, commit: str, files: dict[str, Entry | None]) -> Result:
        mixed = trees.with_files(self.repository, commit, files)
        tree = self.repository.tree(mixed)
        if known := self.runs.get(tree) or self.cache.get(tree):
            return known
        overlay = Overlay(mixed, list(files)) if files else None
        result = running.run(self.repository, self.check, commit, self.should_continue, overlay)
        self._keep(tree, result, is_mixed=bool(files))
        return result

    def _keep(self, tree: str, result: Result, *, is_mixed: bool = False) -> None:
        """A mixed run is not cached: its `setup` ran before its files were swapped, so a clean checkout may differ."""
        self.runs[tree] = result
        if result.is_conclusive and not is_mixed and self.should_continue():
            self.cache.put(tree, result)

    # What they show

    def unknown(self, code: str, question: str, why: str) -> None:
        self.proof["warnings"].append(proofs.could_not_tell(code, question, why))

    def _warn(self, code: str, text: str, tests: Sequence[str]) -> None:
        if tests:
            self.proof["warnings"].append(proofs.about_tests(code, text, tests))

    def _warn_of_red_base(self) -> None:
        text = f"The check {self.check.name} fails only as it does on the base"
        if self.result.tests and self.result.tests.failures:
            self._warn(proofs.BASE_FAILING, text, self.result.tests.failures)
        else:
            self.proof["warnings"].append(Warning(code=proofs.BASE_FAILING, text=f"{text}."))

    def _compare_old_tests(self) -> None:
        commit_tests = self.result.tests
        base_tests = self.base.tests or NO_TESTS
        old_run = None
        if self._calls_for_old_tests():
            old_run = self._with_base_version([*self.touched.tests, *self.touched.config])
            self._warn_of_broken_tests(old_run)
        if commit_tests is None:
            return
        if not self.base.is_conclusive:
            self.unknown(
                "tests_skipped", "whether a test was skipped or removed", f"on the base, {self._why(self.base)}"
            )
            return
        code = "tests_skipped"
        self._warn(
            code, "Skipped or expected to fail, but ran on the base", comparing.newly_skipped(base_tests, commit_tests)
        )
        self._warn(
            code, "Gone, and not seen to pass", comparing.gone(base_tests, commit_tests, old_run and old_run.tests)
        )
        self._warn(code, "New, and skipped", comparing.arrived_skipped(base_tests, commit_tests))

    def _calls_for_old_tests(self) -> bool:
        if self.touched.rewritten or self.touched.config:
            return True
        if comparing.gone(self.base.tests or NO_TESTS, self.result.tests or NO_TESTS):
            return True
        # A change that only adds tests gets one further run. The fix of a bug uses it for its proof.
        return not self.subject.is_bug and any(file.old for file in self.touched.tests)

    def _warn_of_broken_tests(self, old_run: Result) -> None:
        text = "The base's tests fail on the new code"
        question = "whether the base's tests pass on the new code"
        if not old_run.is_conclusive:
            self.unknown("tests_changed", question, self._why(old_run))
        elif old_run.tests:
            self._warn("tests_changed", text, comparing.broken(old_run.tests, self.result.tests or NO_TESTS))
        elif old_run.status == "failed" and self.base.status == "passed":
            self.proof["warnings"].append(
                Warning(code="tests_changed", text=f"{text}, in the check {self.check.name}.")
            )
        elif self.base.tests or (old_run.status == "failed" and self.touched.rewritten):
            self.unknown("tests_changed", question, self._why(old_run))

    def _under_base_config(self) -> str:
        run = self._with_base_version(self.touched.config)
        name = self.check.name
        if not run.is_conclusive:
            return f"jkz could not tell whether the commit passes under the base's: {self._why(run)}."
        if run.status == "passed":
            return f"Under the base's, the commit still passes the check {name}."
        failures = run.tests.failures if run.tests else []
        named = f": {proofs.some(failures)}" if failures else ""
        return f"Under the base's, the commit fails the check {name}{named}."

    def _prove_fix(self) -> None:
        commit_tests = self.result.tests
        if commit_tests is None:
            self.proof["why_proof_is_unknown"] = self._why(self.result)
            return
        run = self._without_the_change()
        if not run.is_conclusive or run.tests is None:
            self.proof["why_proof_is_unknown"] = f"on the base's code, {self._why(run)}"
            return
        names = comparing.proving(self.base.tests, run.tests, commit_tests)
        if not names and (names := comparing.proving_by_not_loading(self.base.tests, run.tests, commit_tests)):
            self.proof["proven_by_not_loading"] = True
        if comparing.has_unnamed([*names, *run.tests.failures]):
            self.proof["why_proof_is_unknown"] = f"the check {self.check.name} counts its tests, but does not name them"
        elif names:
            self.proof["proven_by"] = names[: proofs.LISTED]

    def _why(self, run: Result) -> str:
        if run.is_conclusive:
            return f"the check {self.check.name} gave no result for each test"
        if run.status == "failed":
            return f"the check {self.check.name} reached its time limit"
        return f"the check {self.check.name} could not run ({run.output.partition(chr(10))[0][:100].rstrip('.')})"
