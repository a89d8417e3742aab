"""Sorting a change's files into tests, test configuration and code."""

import os
import posixpath
import re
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
    old_hashes = {file.old.hash for file in every if file.old}
    # A renamed or copied file is not new.
    added = {file.path: file.new for file in every if file.new and not file.old and file.new.hash not in old_hashes}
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
    printable = os.fsencode(path).decode(errors="replace")
    return posixpath.relpath(f"/{printable}", f"/{repository.prefix}")  # With a root, the working directory is ignored.


def _vitest_settings(vite_config: str | None) -> str | None:
    """The file's text from its key `test` on."""
    found = re.search(r"""\btest["']?\s*:.*""", vite_config or "", re.DOTALL)
    return found[0] if found else None


class _Sorter:
    def __init__(self, repository: Repository, base: str, commit: str) -> None:
        policy = repository.policy
        self.repository = repository
        self.touched = Touched()
        self._test_names = GitIgnoreSpec.from_lines(TEST_NAMES)
        self._test_paths = GitIgnoreSpec.from_lines([*TEST_NAMES, *TEST_FOLDERS, *policy.test_files])
        self._config_paths = GitIgnoreSpec.from_lines([*CONFIG_NAMES, *policy.test_config])
        commands = [check.run for check in policy.checks]
        self.base_scripts = scripts.used_by(commands, partial(self._read, base))
        self.commit_scripts = scripts.used_by(commands, partial(self._read, commit))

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
        elif self._test_paths.match_file(path) and not manifests.is_manifest(path):
            self.touched.tests.append(file)
            if file.old and self._may_rewrite_a_test(file):
                self.touched.rewritten.append(file)
        elif path.endswith(".rs") and file.old and file.new:
            self._add_rust(file)
        else:
            self.touched.code.append(file)

    def _may_rewrite_a_test(self, file: Difference) -> bool:
        if len(self.touched.rewritten) >= LISTED:  # No further file is named, so there is no need to read it.
            return True
        old, new = self._texts(file)
        return not (old and new and edits.only_adds_tests(file.path, old, new))

    def _is_config(self, path: str, file: Difference) -> bool:
        changes_a_checks_script = self.base_scripts.parts.get(path) != self.commit_scripts.parts.get(path)
        if changes_a_checks_script or self._config_paths.match_file(path):
            return True
        if manifests.is_manifest(path):
            old, new = self._texts(file)
            return manifests.test_settings(path, old) != manifests.test_settings(path, new)
        if posixpath.basename(path).startswith("vite.config."):
            old, new = self._texts(file)
            return _vitest_settings(old) != _vitest_settings(new)
        is_run_by_a_check = path in self.base_scripts.files or path in self.commit_scripts.files
        return is_run_by_a_check and not self._test_names.match_file(path)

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
