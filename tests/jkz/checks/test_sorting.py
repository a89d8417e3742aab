"""Telling tests, their configuration and code apart, and an added test from a changed one."""

import json
from typing import NamedTuple

import pytest

from jkz.checks import comparing, edits, manifests, scripts, touched
from jkz.checks.results import Results
from jkz.config.policy import Policy
from jkz.git.repository import Repository
from tests.jkz.checks.projects import GO, NODE, PYTHON, RUST
from tests.jkz.driver import only

SCRIPTS = {"test": "npm run unit && eslint index.js", "unit": "node --require ./boot.js run.js", "docs": "./docs.sh"}
FILES = {
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "Makefile": "VERSION = 1\nFLAGS = -q\n\ncheck: lint\n\t@sh ci/test.sh $(FLAGS)\n\n"
    "lint:\n\tmypy app.py\n\ndocs:\n\t./docs.sh\n",
    "ci/test.sh": "set -e\n. ./ci/env.sh\nCI=1 python -m pytest -c ci/fast.ini app.py\n",
}


def test_the_scripts_behind_a_command_are_followed_and_what_they_only_read_is_not():
    npm = scripts.used_by([["npm", "test"]], FILES.get)
    assert npm.files == {".npmrc", "boot.js", "run.js"}
    assert npm.parts == {"package.json": {f"test: {SCRIPTS['test']}", f"unit: {SCRIPTS['unit']}"}}
    make = scripts.used_by([["sh", "-ec", "ruff check . && make -s"]], FILES.get)
    assert make.files == {"ci/test.sh", "ci/env.sh", "ci/fast.ini"}
    assert make.parts == {"Makefile": {"FLAGS = -q", "check: lint\n\t@sh ci/test.sh $(FLAGS)", "lint:\n\tmypy app.py"}}


class Edit(NamedTuple):
    path: str
    old: str | None
    new: str
    holds: bool


MANIFESTS = [
    Edit("pyproject.toml", "[project]\nversion = '1'", "[project]\nversion = '2'\ndependencies = ['pytest']", False),
    Edit("pyproject.toml", None, "[tool.pytest.ini_options]\naddopts = '-k a'", True),
    Edit("pyproject.toml", "[tool.pytest]\na = 1", "# Why\r\n[tool.pytest]\r\na=1", False),
    Edit("pyproject.toml", "", "[tool.pytest", True),
    Edit("web/package.json", '{"devDependencies": {"jest": "1"}}', '{"devDependencies": {"jest": "2"}}', False),
    Edit("web/package.json", "{}", '{"jest": {"testMatch": []}}', True),
    Edit("setup.cfg", "[metadata]\nversion = 1", "[metadata]\nversion = 1\n[tool:pytest]\naddopts = -k a", True),
    Edit("Cargo.toml", "", "[[test]]\nname = 'more'", False),
    Edit("Cargo.toml", "", "[[test]]\nname = 'old'\ntest = false", True),
]


@pytest.mark.parametrize("edit", MANIFESTS)
def test_whether_a_manifest_configures_the_tests_differently(edit):
    assert (manifests.test_settings(edit.path, edit.old) != manifests.test_settings(edit.path, edit.new)) == edit.holds


def replacing(language, old, new, *, holds):
    text = language.files[language.tests]
    assert old in text
    return Edit(language.tests, text, text.replace(old, new, 1), holds)


def appending(language, text, *, holds):
    return Edit(language.tests, language.files[language.tests], language.with_test(text)[language.tests], holds)


ADDITIONS = [
    *(appending(language, language.new_test, holds=True) for language in (PYTHON, NODE, GO)),
    replacing(PYTHON, "import total", "import rebate, total", holds=True),
    replacing(NODE, "{ total }", "{ rebate, total }", holds=True),
    replacing(NODE, "test('free'", f"{NODE.new_test}\ntest('free'", holds=True),
    replacing(RUST, "    #[test]\n", f"{RUST.new_test}\n    #[test]\n", holds=True),
    replacing(PYTHON, "import total", "import total\nfrom fake import total", holds=False),
    replacing(PYTHON, "def test_adds():\n", "def test_adds():\n    return\n", holds=False),
    appending(PYTHON, "\n\ndef test_adds():\n    pass\n", holds=False),
    appending(PYTHON, "\ntotal = lambda *_: 12\n", holds=False),
    appending(PYTHON, "\ndef (", holds=False),
    replacing(NODE, "  assert.equal(total(10", "  return;\n  assert.equal(total(10", holds=False),
    appending(NODE, f"{NODE.new_test}assert.equal = () => {{}};\n", holds=False),
    replacing(RUST, "    fn adds", "    #[should_panic]\n    fn adds", holds=False),
]


@pytest.mark.parametrize("edit", ADDITIONS, ids=range(len(ADDITIONS)))
def test_whether_an_edit_only_adds_tests(edit):
    assert edits.only_adds_tests(edit.path, edit.old, edit.new) == edit.holds


def run(status, *names):
    return Results(dict.fromkeys(names, status))


def test_a_parameter_that_differs_in_each_run_is_no_lost_test():
    base = run("passed", "t::when[10:01]", "t::when[10:02]")
    commit = run("passed", "t::when[11:01]")
    assert comparing.gone(base, commit, run("passed", "t::when[12:01]", "t::when[12:02]")) == []
    assert comparing.gone(base, commit, run("passed", "t::when[12:01]")) == ["t::when[10:02]"]


def test_a_skipped_test_that_moves_does_not_arrive_skipped():
    base = run("skipped", "a.py::windows")
    assert comparing.arrived_skipped(base, run("skipped", "b.py::on_windows")) == []
    assert comparing.arrived_skipped(base, run("skipped", "b.py::windows", "b.py::hard")) == ["b.py::hard"]


def sorted_change(shop, before, after):
    base = shop.commit(before)
    return touched.between(Repository(shop.jkz.workspace, Policy()), base, shop.commit(after))


@only("sqlite")
def test_a_file_that_only_gains_a_test_is_not_named_beside_a_rewritten_one(shop):
    old = "def test_old():\n    assert 1\n"
    after = {"test_a.py": old.replace("1", "True"), "test_b.py": f"{old}\n\ndef test_new():\n    assert 2\n"}
    found = sorted_change(shop, dict.fromkeys(after, old), after)
    assert [file.path for file in found.rewritten] == ["test_a.py"]


@only("sqlite")
@pytest.mark.parametrize(("key", "is_config"), [("test", True), ('"test"', True), ("latest", False)])
def test_only_the_key_test_makes_vites_file_configuration(shop, key, is_config):
    before, after = ({"vite.config.js": f"export default {{ {key}: {value} }}"} for value in (1, 2))
    assert bool(sorted_change(shop, before, after).config) == is_config
