"""What `jkz setup` guesses from a project's files. Nothing is run here."""

import json
import shutil
from typing import NamedTuple

import pytest

from jkz.operations.onboarding import first_checks, guesses
from jkz.operations.onboarding.project_files import ProjectFiles
from jkz.text.command_lines import as_text

PYTEST = {"tests/test_shop.py": "def test_price(): ..."}
UNITTEST = "import unittest\nclass Shop(unittest.TestCase): ..."
VENV = "python3 -m venv .venv && "
PIP = ".venv/bin/python -m pip install -q"
OWN_PYTEST = ".venv/bin/python -m pytest -q"


def package(**scripts):
    return json.dumps({"scripts": scripts, "devDependencies": {"vitest": "*"}})


class Case(NamedTuple):
    name: str
    files: dict[str, str]
    run: str | None
    setup: str = ""
    place: int = 0
    lacking: str = ""


CASES = [
    Case("npm", {"package.json": package(test="vitest"), "package-lock.json": ""}, "npm test", "npm ci"),
    Case(
        "pnpm with a BOM",
        {"package.json": "\ufeff" + package(test="vitest"), "pnpm-lock.yaml": ""},
        "pnpm test",
        "pnpm install --frozen-lockfile",
    ),
    Case(
        "pnpm is missing",
        {"package.json": package(test="vitest"), "pnpm-lock.yaml": ""},
        "npx --yes pnpm test",
        "npx --yes pnpm install --frozen-lockfile",
        lacking="pnpm",
    ),
    Case(
        "pnpm is missing, and its version is pinned",
        {"package.json": '{"packageManager": "pnpm@10.33.0+sha512.0a", "scripts": {"test": "vitest"}}'},
        "npx --yes pnpm@10.33.0 test",
        "npx --yes pnpm@10.33.0 install",
        lacking="pnpm",
    ),
    Case(
        "tests of the build",
        {"package.json": package(test="node --test dist", build="tsc")},
        "npm run build && npm test",
        "npm install --no-package-lock",
    ),
    Case(
        "a build as the second guess",
        {"package.json": package(test="vitest", build="tsc")},
        "npm run build && npm test",
        "npm install --no-package-lock",
        place=1,
    ),
    Case("npm init", {"package.json": package(test='echo "Error: no test specified"')}, None),
    Case("broken JSON", {"package.json": "[1", "go.mod": "", "a_test.go": ""}, "go test ./..."),
    Case("Go with no tests", {"go.mod": "", "a.go": ""}, None),
    Case(
        "two Go modules",
        {"go.mod": "", "a_test.go": "", "sub/go.mod": "", "sub/b_test.go": ""},
        "go test ./... && go test -C sub ./...",
    ),
    Case("a crate", {"Cargo.toml": "[package]"}, "cargo test"),
    Case("a workspace", {"Cargo.toml": "[package]\n[workspace]"}, "cargo test --workspace"),
    Case("make", {"Makefile": "all:\r\ntest: all\r\n"}, "make test"),
    Case("a make variable", {"Makefile": "test := 1\n"}, None),
    Case("unittest", {"tests/test_a.py": UNITTEST}, "python3 -m unittest discover -s tests"),
    Case(
        "unittest in a package", {"tests/test_a.py": UNITTEST, "tests/__init__.py": ""}, "python3 -m unittest discover"
    ),
    Case("two folders", {"tests/test_a.py": UNITTEST, "more/test_b.py": UNITTEST}, OWN_PYTEST, f"{VENV}{PIP} pytest"),
    Case(
        "an extra",
        {"pyproject.toml": "[project.optional-dependencies]\ntest = []\ndocs = []", **PYTEST},
        OWN_PYTEST,
        f"{VENV}{PIP} -e '.[test]' pytest",
    ),
    Case(
        "a group",
        {"pyproject.toml": "[project]\n[dependency-groups]\ndev = []", **PYTEST},
        OWN_PYTEST,
        f"{VENV}{PIP} 'pip>=25.1' && {PIP} -e . --group dev pytest",
    ),
    Case(
        "tox",
        {"setup.py": "", "tox.ini": "[testenv]\ndeps =\n  mock>=4 # why\n  py27: six\n  {[a]b}", **PYTEST},
        OWN_PYTEST,
        f"{VENV}{PIP} -e . 'mock>=4' pytest",
    ),
    Case(
        "a command of its own",
        {"pyproject.toml": '[project.scripts]\nshop = "shop:main"', **PYTEST},
        ". .venv/bin/activate && python -m pytest -q",
        f"{VENV}{PIP} -e . pytest",
    ),
    Case("uv", {"uv.lock": 'name = "pytest"', **PYTEST}, OWN_PYTEST, "uv sync --frozen"),
    Case("Poetry", {"poetry.lock": "", **PYTEST}, OWN_PYTEST, "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install -n"),
    Case(
        "Django",
        {"manage.py": "", "requirements.txt": "Django", "shop/tests.py": ""},
        ".venv/bin/python manage.py test --noinput",
        f"{VENV}{PIP} -r requirements.txt",
    ),
    Case("others' tests", {"vendor/test_a.py": "", ".venv/lib/test_b.py": ""}, None),
    Case("Maven", {"pom.xml": "", "src/test/ShopTest.java": ""}, "mvn -B test"),
    Case(".NET", {"Shop.sln": "", "t/T.csproj": "Microsoft.NET.Test.Sdk"}, "dotnet test Shop.sln"),
    Case(
        "PHP",
        {"composer.json": "{}", "phpunit.xml.dist": ""},
        "vendor/bin/phpunit --log-junit .phpunit.junit.xml",
        "composer install --no-interaction",
    ),
    Case(
        "RSpec",
        {"Gemfile": "", "spec/a_spec.rb": ""},
        "bundle exec rspec",
        "bundle config set --local path vendor/bundle && bundle install",
    ),
]


def project(files):
    return ProjectFiles(files, lambda name: files[name].encode())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_guess(case, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name != case.lacking)
    found = list(guesses.by_language(project(case.files)).values())
    if case.run is None:
        assert found == []
    else:
        guess = found[0][case.place]
        assert (as_text(guess.run), as_text(guess.setup)) == (case.run, case.setup)


def test_each_language_gets_a_check_and_their_installs_are_joined(monkeypatch):
    monkeypatch.setattr(shutil, "which", bool)
    files = {"package.json": package(test="vitest"), "package-lock.json": "", "uv.lock": 'name = "pytest"', **PYTEST}
    policy = first_checks.candidates(project(files), {}).likeliest()
    assert list(policy["checks"]) == ["tests", "tests-python"]
    assert policy["setup"] == ["sh", "-c", "npm ci && uv sync --frozen"]
