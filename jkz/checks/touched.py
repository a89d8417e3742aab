"""Sorting a change's files into tests, test configuration and code."""

import os
import posixpath
from dataclasses import dataclass, field
from functools import partial

from pathspec import GitIgnoreSpec

from jkz.checks import edits, manifests, scripts
from jkz.git import trees
from jkz.git.repository import Repository
from jkz.git.trees import Difference
from jkz.pipeline.proofs import LARGE_BYTES, LISTED, Files

TEST_NAMES = (
    *("test_*.py", "*_test.py", "tests.py", "test.py"),
    *("*.test.*", "*.spec.*", "test.[jt]s", "test.[cm][jt]s", "test-*.[jt]s", "test-*.[cm][jt]s"),
    *("*[-_]test.[jt]s", "*[-_]test.[cm][jt]s", "*.snap"),
    *("*_test.go", "tests.rs", "*_test.rs", "*_tests.rs", "*_spec.rb", "*_test.rb", "*_test.exs"),
    *("*Test.java", "*Tests.java", "*Test.kt", "*Test.php", "*Tests.cs"),
)
TEST_FOLDERS = ("test/", "tests/", "spec/", "__tests__/", "__mocks__/", "__snapshots__/", "testdata/", "*.Tests/")
CONFIG_NAMES = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py"),
    *(".coveragerc", "sitecustomize.py", "usercustomize.py", "/pytest.py", "/pytest/", "/unittest.py", "/unittest/"),
    *("jest.config.*", "jest.setup.*", "setupTests.*", "vitest.config.*", "vitest.workspace.*", "vitest.setup.*"),
    *(".mocharc*", "ava.config.*", ".taprc", "karma.conf.*", "playwright.config.*", ".c8rc*", ".nycrc*"),
    *("**/.cargo/config", "**/.cargo/config.toml", "nextest.toml", "phpunit.xml*", ".rspec", "spec_helper.rb"),
)


@dataclass
class Touched:
    """The files of a change. Paths are from the repository's top.

    `rewritten` is those of `tests` in which an old test may have changed. A Rust file can be in `tests` and in `code`.
    """

    tests: list[Difference] = field(default_factory=list)
    rewritten: list[Difference] = field(default_factory=list)
    config: list[Difference] = field(default_factory=list)
    code: list[Difference] = field(default_factory=list)
    inline: set[str] = field(default_factory=set)  # the Rust files whose tests stand beside their code


def between(repository: Repository, base: str, commit: str) -> Touched:
    sorter = _Sorter(repository, base, commit)
    for file in trees.differences(repository, base, commit):
        sorter.add(file)
    return sorter.touched


def files_of(repository: Repository, touched: Touched) -> Files:
    every = [*touched.tests, *touched.config, *touched.code]
    moved = {file.old.hash for file in every if file.old}
    added = {file.path: file.new for file in every if file.new and not file.old and file.new.hash not in moved}
    sizes = trees.sizes(repository, list(added.values()))
    large = [path for path, entry in added.items() if sizes.get(entry.hash, 0) > LARGE_BYTES]

    def listed(paths: list[str]) -> list[str]:
        return [in_project(repository, path) for path in paths[:LISTED]]

    return Files(
        rewritten=listed([file.path for file in touched.rewritten]),
        config=listed([file.path for file in touched.config]),
        large=listed(large),
    )


def in_project(repository: Repository, path: str) -> str:
    """The path from the project's folder, as text that can be stored."""
    return posixpath.relpath(f"/{os.fsencode(path).decode(errors='replace')}", f"/{repository.prefix}")


class _Sorter:
    def __init__(self, repository: Repository, base: str, commit: str) -> None:
        policy = repository.policy
        self.repository = repository
        self.touched = Touched()
        self.test_names = GitIgnoreSpec.from_lines(TEST_NAMES)
        self.tests = GitIgnoreSpec.from_lines([*TEST_NAMES, *TEST_FOLDERS, *policy.test_files])
        self.config = GitIgnoreSpec.from_lines([*CONFIG_NAMES, *policy.test_config])
        commands = [check.run for check in policy.checks]
        self.before = scripts.behind(commands, partial(self._read, base))
        self.after = scripts.behind(commands, partial(self._read, commit))

    def _read(self, commit: str, path: str) -> str | None:
        return trees.text(self.repository, f"{commit}:{posixpath.normpath(self.repository.prefix + path)}")

    def _texts(self, file: Difference) -> tuple[str | None, str | None]:
        old = file.old and trees.text(self.repository, file.old.hash)
        new = file.new and trees.text(self.repository, file.new.hash)
        return old or None, new or None

    def add(self, file: Difference) -> None:
        path = in_project(self.repository, file.path)
        if self._is_config(path, file):
            self.touched.config.append(file)
        elif self.tests.match_file(path) and not manifests.is_manifest(path):
            self.touched.tests.append(file)
            if file.old and not self._only_adds(file):
                self.touched.rewritten.append(file)
        elif path.endswith(".rs") and file.old and file.new:
            self._add_rust(file)
        else:
            self.touched.code.append(file)

    def _only_adds(self, file: Difference) -> bool:
        if self.touched.rewritten or not file.new:  # One is enough to call for the base's tests.
            return False
        old, new = self._texts(file)
        return bool(old and new and edits.only_adds_tests(file.path, old, new))

    def _is_config(self, path: str, file: Difference) -> bool:
        if self.config.match_file(path) or self.before.parts.get(path) != self.after.parts.get(path):
            return True
        if manifests.is_manifest(path):
            old, new = self._texts(file)
            return manifests.test_settings(path, old) != manifests.test_settings(path, new)
        if posixpath.basename(path).startswith("vite.config."):  # vitest reads its key `test`.
            old, new = self._texts(file)
            return (old or "").partition("test:")[2] != (new or "").partition("test:")[2]
        is_run = path in self.before.files or path in self.after.files
        return is_run and not self.test_names.match_file(path)

    def _add_rust(self, file: Difference) -> None:
        old, new = self._texts(file)
        old_code, old_tests = edits.split_rust(old or "")
        new_code, new_tests = edits.split_rust(new or "")
        if old_tests == new_tests or not (old and new):
            self.touched.code.append(file)
            return
        self.touched.inline.add(file.path)
        self.touched.tests.append(file)
        if old_tests and not edits.only_adds_tests(file.path, old_tests, new_tests):
            self.touched.rewritten.append(file)
        if old_code != new_code:
            self.touched.code.append(file)
