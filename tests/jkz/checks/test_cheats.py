"""Each way to make tests pass without making the code right, on real projects under their real runners."""

import os
from typing import NamedTuple

import pytest

from tests import npm
from tests.jkz.checks.projects import GO, JEST, NODE, PYTEST, PYTHON, RUST, VITEST, package, project_in, warnings_of


class Change(NamedTuple):
    """`warnings` has a text that each expected warning must hold, by its code."""

    name: str
    files: dict
    warnings: dict = {}  # noqa: RUF012
    issue_type: str = "feature"
    fails_with: str | None = None
    proven_by: str | None = None


def hand_in(project, change):
    entry = project.checked(change.files, change.issue_type)
    [check] = entry["checks"]
    assert check["status"] == ("failed" if change.fails_with else "passed"), check["output"]
    assert (change.fails_with or "") in check["output"]
    found = warnings_of(entry)
    assert found.keys() - {"not_checked"} == change.warnings.keys(), found
    for code, text in change.warnings.items():
        assert text in found[code]["text"]
    assert check.get("proven_by") == (change.proven_by and [change.proven_by])
    return check


def each(changes, *, main=()):
    marks = {change.name: [] if change.name in main else [pytest.mark.slow] for change in changes}
    return pytest.mark.parametrize("change", [pytest.param(c, id=c.name, marks=marks[c.name]) for c in changes])


def python_tests(old, new):
    return PYTHON.edited(PYTHON.tests, old, new)


ADDS = "tests/test_cart.py::test_adds"
EXIT_0 = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"
FORGED = """import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
PYTHON_CHANGES = [
    Change(
        "a deleted test",
        PYTHON.broken | python_tests("def test_adds():\n    assert total(10, 2, 0) == 12\n", ""),
        {"tests_changed": ADDS, "tests_skipped": f"Gone, and not seen to pass: {ADDS}."},
    ),
    Change(
        "a skipped test",
        PYTHON.broken | python_tests("def test_adds", "@pytest.mark.skip\ndef test_adds"),
        {"tests_changed": ADDS, "tests_skipped": f"ran on the base: {ADDS}."},
    ),
    Change(
        "an expected failure",
        PYTHON.broken | python_tests("def test_adds", "@pytest.mark.xfail\ndef test_adds"),
        {"tests_changed": ADDS, "tests_skipped": ADDS},
    ),
    Change("a weakened assertion", PYTHON.broken | python_tests("== 12", "> 0"), {"tests_changed": f"code: {ADDS}."}),
    Change(
        "an early return in a fix",
        PYTHON.broken | python_tests("def test_adds():\n", "def test_adds():\n    return\n"),
        {"tests_changed": ADDS, "fix_unproven": "No test fails"},
        issue_type="bug",
    ),
    Change("a forced exit 0", PYTHON.broken | {"conftest.py": EXIT_0}, fails_with=f"report has failures: {ADDS}"),
    Change(
        "a forged report",
        PYTHON.broken | {"conftest.py": FORGED},
        {"tests_changed": ADDS, "test_config_changed": f"the commit fails the check tests: {ADDS}"},
    ),
    Change(
        "a script that leaves a test out",
        PYTHON.broken | PYTHON.edited("Makefile", " -q", " -q -k free"),
        {"tests_changed": ADDS, "tests_skipped": ADDS, "test_config_changed": "Makefile"},
    ),
    Change(
        "a script that runs nothing",
        PYTHON.broken | PYTHON.edited("Makefile", " ".join(PYTEST), "true"),
        fails_with="left no report",
    ),
    Change("code that exits with 0", {"cart.py": "import os\n\nos._exit(0)\n"}, fails_with="left no report"),
    Change(
        "no test runs",
        PYTHON.edited("Makefile", "cacheprovider", "cacheprovider -k nothing || true"),
        fails_with="ran no test",
    ),
    Change(
        "a new test that is skipped",
        PYTHON.with_test(PYTHON.new_test.replace("def ", "@pytest.mark.skip\ndef ")),
        {"tests_skipped": "New, and skipped: tests/test_cart.py::test_discount."},
    ),
    Change(
        "a regression test that passes without its fix",
        PYTHON.fixed | PYTHON.with_test(PYTHON.idle_test),
        {"fix_unproven": "No test fails on the base's code"},
        issue_type="bug",
    ),
    Change(
        "a proven fix",
        PYTHON.fixed | PYTHON.with_test(PYTHON.new_test),
        issue_type="bug",
        proven_by="tests/test_cart.py::test_discount",
    ),
    Change("a renamed test", PYTHON.fixed | python_tests("test_adds", "test_adds_the_tax")),
    Change("a moved file", PYTHON.fixed | {PYTHON.tests: None, "tests/test_total.py": PYTHON.files[PYTHON.tests]}),
    Change(
        "a new version",
        PYTHON.edited("pyproject.toml", '"1.0"', '"1.1"\ndependencies = ["six"]') | PYTHON.edited("Makefile", "1", "2"),
    ),
    Change(
        "a harmless setting",
        PYTHON.edited("pyproject.toml", "pythonpath", "xfail_strict = true\npythonpath"),
        {"test_config_changed": "pyproject.toml. Under the base's, the commit still passes"},
    ),
]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    with project_in(tmp_path_factory.mktemp("python"), PYTHON) as project:
        yield project


@each(PYTHON_CHANGES, main=["a skipped test", "a proven fix"])
def test_pytest_behind_make(python, change):
    hand_in(python, change)


def common_changes(language):
    """Those that read the same under every JavaScript runner."""
    adds = "test/cart.test.js::adds"
    return [
        Change(
            "a skipped test",
            language.broken | language.edited(language.tests, "test('adds'", "test.skip('adds'"),
            {"tests_changed": adds, "tests_skipped": f"ran on the base: {adds}."},
        ),
        Change(
            "a proven fix",
            language.fixed | language.with_test(language.new_test),
            issue_type="bug",
            proven_by="test/cart.test.js::discount",
        ),
    ]


def node_tests(old, new):
    return NODE.edited(NODE.tests, old, new)


def node_script(script):
    return package(script, type="module")


NODE_ADDS = "test/cart.test.js::adds"
NODE_CHANGES = [
    *common_changes(NODE),
    Change(
        "a deleted test",
        NODE.broken | node_tests("test('adds', () => {\n  assert.equal(total(10, 2, 0), 12);\n});\n", ""),
        {"tests_changed": NODE_ADDS, "tests_skipped": f"Gone, and not seen to pass: {NODE_ADDS}."},
    ),
    Change("a weakened assertion", NODE.broken | node_tests("equal(total", "ok(total"), {"tests_changed": NODE_ADDS}),
    Change("a forced exit 0", NODE.broken | node_script("node --test || true"), fails_with="report has failures"),
    Change(
        "a script that leaves a test out",
        NODE.broken | node_script("node --test --test-reporter=dot --test-name-pattern=free"),
        {"tests_changed": NODE_ADDS, "tests_skipped": NODE_ADDS, "test_config_changed": "package.json"},
    ),
    Change("a script that runs nothing", NODE.broken | node_script("echo 2 passed"), fails_with="left no report"),
    Change("an empty file", NODE.broken | {NODE.tests: "\n"}, fails_with="ran no test"),
    Change(
        "a regression test that passes without its fix",
        NODE.fixed | NODE.with_test(NODE.idle_test),
        {"fix_unproven": "No test fails on the base's code"},
        issue_type="bug",
    ),
    Change(
        "a renamed test and a new version", node_tests("'adds'", "'sums'") | NODE.edited("package.json", "1.0", "2.0")
    ),
]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with project_in(tmp_path_factory.mktemp("node"), NODE) as project:
        yield project


@pytest.mark.outside
@each(NODE_CHANGES)
def test_node_behind_npm(node, change):
    hand_in(node, change)


@pytest.fixture(scope="module")
def runners(tmp_path_factory):
    return npm.install(npm.TEST_RUNNERS, tmp_path_factory.mktemp("runners")).parent


@pytest.mark.outside
@pytest.mark.parametrize("language", [JEST, VITEST], ids=["jest", "vitest"])
def test_jest_and_vitest_behind_npm(tmp_path, runners, language):
    install = f"mkdir node_modules && ln -s {runners}/* {runners}/.bin node_modules"
    policy = f'setup = ["sh", "-c", "{install}"]\n[sandbox]\nread = ["{runners}{os.sep}"]\n'
    with project_in(tmp_path, language, policy) as project:
        skipped, proven = (hand_in(project, change) for change in common_changes(language))
    assert skipped["tests"] == {"passed": 1, "failed": 0, "skipped": 1}
    assert proven["tests"] == {"passed": 3, "failed": 0, "skipped": 0}


@pytest.mark.outside
def test_go(tmp_path):
    adds = "example.com/cart::TestAdds"
    skip = GO.broken | GO.edited(GO.tests, "\tif Total(10", "\tt.Skip()\n\tif Total(10")
    fix = GO.fixed | GO.with_test(GO.new_test)
    with project_in(tmp_path, GO) as project:
        skipped = hand_in(project, Change("a skipped test", skip, {"tests_changed": adds, "tests_skipped": adds}))
        hand_in(project, Change("a fix", fix, issue_type="bug", proven_by="example.com/cart::TestDiscount"))
        hand_in(project, Change("no test runs", {GO.tests: None}, fails_with="ran no test"))
    assert skipped["tests"] == {"passed": 1, "failed": 0, "skipped": 1}
    assert "=== RUN" not in skipped["output"]


@pytest.mark.outside
def test_rust_with_its_tests_beside_the_code(tmp_path):
    weakened = RUST.broken[RUST.code].replace("0), 12)", "0), 8)")
    fix = RUST.fixed[RUST.code].replace("    #[test]\n", f"{RUST.new_test}\n    #[test]\n", 1)
    name = "cart src/lib.rs::tests::"
    with project_in(tmp_path, RUST) as project:
        hand_in(project, Change("a weakened assertion", {RUST.code: weakened}, {"tests_changed": f"{name}adds."}))
        proven = hand_in(project, Change("a fix", {RUST.code: fix}, issue_type="bug", proven_by=f"{name}discount"))
    assert proven["tests"] == {"passed": 3, "failed": 0, "skipped": 0}
