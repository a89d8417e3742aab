"""How a JavaScript project's tests are run: by its own script and its own package manager, where that works."""

import re
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from jkz.operations.onboarding.guess import Guess
from jkz.operations.onboarding.project_files import ProjectFiles
from jkz.text.command_lines import Argv, in_sequence, words

PACKAGE = "package.json"
TEST_FILE = r"(.*[./_-])?(test|spec)\.[cm]?[jt]sx?|(.*/)?(tests?|__tests__)/.*\.[cm]?[jt]sx?"
LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
UNIT_SCRIPTS = ("test:unit", "test-unit", "unit", "test:ci", "test-ci", "tests-only", "specs")
RUNNERS = {"vitest": "npx --no vitest run", "jest": "npx --no jest", "mocha": "npx --no mocha", "ava": "npx --no ava"}
UNLOCKED = words("npm install --no-package-lock")
NARROWER = "It runs the tests alone, since the project's `test` script is missing or did not get that far."


class _Manager(NamedTuple):
    """A package manager: how it is started, and how it installs."""

    name: str
    command: Argv
    install: Argv


def guesses(files: ProjectFiles) -> Iterator[Guess]:
    if not files.table(PACKAGE):
        return
    own = _manager(files)
    managers = [own]
    if own.install not in ((), UNLOCKED):  # The lock file may be out of date, or its manager may not start.
        managers.append(_Manager("npm", ("npm",), UNLOCKED))
    for manager in managers:
        for run in _whole_runs(files, manager):
            yield Guess(run, manager.install, last_resort=manager is not own)
    for manager in managers:
        for run in _narrow_runs(files, manager):
            yield Guess(run, manager.install, last_resort=True, caveat=NARROWER)


def _manager(files: ProjectFiles) -> _Manager:
    package = files.table(PACKAGE)
    declared = re.match(r"(pnpm|yarn|bun)@(\d+(?:\.\d+)*)", str(package.get("packageManager")))
    locked = [name for file, name in LOCK_FILES.items() if file in files]
    if not (declared or locked):
        if "package-lock.json" in files or "npm-shrinkwrap.json" in files:
            return _Manager("npm", ("npm",), ("npm", "ci"))
        has_packages = {"dependencies", "devDependencies", "workspaces"} & package.keys()
        return _Manager("npm", ("npm",), UNLOCKED if has_packages else ())
    name = declared[1] if declared else locked[0]
    is_new_yarn = name == "yarn" and ".yarnrc.yml" in files
    command: Argv = (name,)
    if not shutil.which(name):
        version = f"@{declared[2]}" if declared else ""
        if is_new_yarn:
            command = ("corepack", name)
        else:
            command = ("npx", "--yes", f"{name}{version}")
    install = (*command, "install")
    if name in locked:
        install += ("--immutable" if is_new_yarn else "--frozen-lockfile",)
    return _Manager(name, command, install)


def _whole_runs(files: ProjectFiles, manager: _Manager) -> list[Argv]:
    """The build is part of the check, so that a test never sees what an earlier commit built."""
    scripts = files.table(PACKAGE, "scripts")
    script = str(scripts.get("test", ""))
    if script and "no test specified" not in script:  # as `npm init` leaves it
        if manager.name == "bun":
            test = (*manager.command, "run", "test")
        else:
            test = (*manager.command, "test")
    elif not (test := _in_every_workspace(files, manager)):
        return []
    if "react-scripts" in script:  # It would watch for changes.
        test = ("env", "CI=true", *test)
    if "build" not in scripts or "build" in f"{script} {scripts.get('pretest')}".split():
        return [test]
    built = in_sequence((*manager.command, "run", "build"), test)
    tests_the_build = re.search(r"\b(dist|build|out)\b", script) or files.matching(r"dist/.*")
    return [built, test] if tests_the_build else [test, built]


def _in_every_workspace(files: ProjectFiles, manager: _Manager) -> Argv:
    if not any("test" in files.table(name, "scripts") for name in files.matching(r".+/package\.json")[:100]):
        return ()
    if manager.name == "pnpm":
        return (*manager.command, "--recursive", "test")
    if "workspaces" in files.table(PACKAGE):
        return words("npm test --workspaces --if-present")
    return ()


def _narrow_runs(files: ProjectFiles, manager: _Manager) -> Iterator[Argv]:
    scripts = files.table(PACKAGE, "scripts")
    yield from ((*manager.command, "run", name) for name in UNIT_SCRIPTS if name in scripts)
    tests = files.matching(TEST_FILE)
    if tests:
        packages = files.table(PACKAGE, "devDependencies")
        yield from (words(command) for name, command in RUNNERS.items() if name in packages)
    if any("node:test" in files.text(name) for name in tests[:20]):
        yield ("node", "--test")
