"""What comes of a check's results: at the gate, in briefs, on a base that fails, and in the number of runs."""

import sys

import pytest

from jkz.checks import running
from tests.jkz.checks.projects import PYTEST, PYTHON, Project, warnings_of
from tests.jkz.shop import check, python

FILES = {
    "cart.py": PYTHON.files["cart.py"],
    "test_cart.py": """import unittest

from cart import total


class Cart(unittest.TestCase):
    def test_adds(self):
        self.assertEqual(total(10, 2, 0), 12)

    def test_free(self):
        self.assertEqual(total(0, 0, 0), 0)
""",
}
ADDS = "test_cart.Cart.test_adds"
UNITTEST = check(sys.executable, "-m", "unittest")
SKIPPED = {"test_cart.py": FILES["test_cart.py"].replace("    def test_adds", "    @unittest.skip\n    def test_adds")}
NEW_TEST = "\n    def test_discount(self):\n        self.assertEqual(total(10, 0, 3), 7)\n"
FIX = PYTHON.fixed | {"test_cart.py": FILES["test_cart.py"] + NEW_TEST}
NOTE = {"notes.txt": "A note\n"}
slow = pytest.mark.slow


@pytest.fixture
def runs(monkeypatch):
    """Each run of a check in this process."""
    made = []
    run_in = running.run_in
    monkeypatch.setattr(running, "run_in", lambda *arguments: made.append(1) or run_in(*arguments))
    return made


def brief(jkz, key, role):
    return jkz("get_deliberation_state", issue=key, role=role, brief=True)["brief"]


def test_a_warning_about_tests_is_never_passed_unread(jkz):
    project = Project(jkz, FILES, UNITTEST)
    entry = project.checked(PYTHON.broken | SKIPPED)
    assert entry["checks"][0]["tests"] == {"passed": 1, "failed": 0, "skipped": 1}
    assert [each["tests"] for each in entry["warnings"]] == [[ADDS], [ADDS]]
    assert f"tests_changed: The base's tests fail on the new code: {ADDS}." in brief(jkz, "1", "judge")
    project.shop.do("judge", "1")

    jkz.configure(auto_approve=True)
    assert jkz.status("1")["next"][0]["command"] == "jkz approve 1"
    jkz.refused("approval_required", "transition_phase", issue="1", to="approved")

    assert "despite 2 warnings (tests_changed, tests_skipped)" in jkz.run("approve", "1").stderr
    half = jkz.run("approve", "1", "--yes", "--accept", "tests_changed")
    assert (half.returncode, jkz.status("1")["phase"]) == (1, "reviewing")
    assert "--accept tests_changed --accept tests_skipped" in half.stderr
    assert jkz.run("approve", "1", "--yes", "--accept", "tests_changed", "--accept", "tests_skipped").returncode == 0
    assert jkz.status("1")["phase"] == "approved"


def test_a_fix_is_proven_with_one_further_run_and_the_base_runs_once(jkz, runs):
    project = Project(jkz, FILES, UNITTEST)
    key = project.at_gate(FIX, "bug")
    assert "test_cart.Cart.test_discount fails without the change, and passes" in project.shop.screen(key)
    assert len(runs) == 3
    assert warnings_of(project.checked(PYTHON.fixed, "bug")).keys() == {"fix_unproven"}
    assert len(runs) == 4
    assert not warnings_of(project.checked({"test_more.py": FILES["test_cart.py"]}))
    assert len(runs) == 5


def test_a_base_that_fails_uses_no_attempt_and_waits_for_a_person(jkz):
    project = Project(jkz, FILES | PYTHON.broken, UNITTEST)
    entry = project.checked(NOTE)
    assert (entry["checks"][0]["status"], entry["outcome"], entry["attempts"]) == ("failed", "open", {})
    assert warnings_of(entry)["base_failing"]["tests"] == [ADDS]
    assert [step["command"] for step in entry["next"]] == ["jkz check 1 --accept base_failing"]
    assert "fails on the base too" in jkz.refused("not_ready", "set_agent", **project.shop.work("judge", "1"))
    assert jkz("check", issue="1", accept="base_failing")["passed"]
    project.shop.do("judge", "1")
    assert "base_failing: " in project.shop.screen("1")
    jkz("approve", issue="1")

    worse = project.checked(PYTHON.edited("cart.py", "price + tax", "1"))
    assert (worse["outcome"], "base_failing" in warnings_of(worse)) == ("failed", False)
    assert not jkz("check", issue="2", accept="base_failing")["passed"]
    project.checked({"notes.txt": "Another\n"})
    assert jkz("reject", issue="3", reason="Mend the base first.")["outcome"] == "failed"

    project.shop.git("checkout", "-q", "main")
    project.commit({"later.txt": "The base moves.\n"})
    [merged] = jkz("merge", issues=["1"])["issues"]
    assert (merged["status"], "apart from what the base fails" in merged["message"]) == ("merged", True)


@slow
def test_a_linter_runs_once_unless_it_fails_and_a_red_base_counts_for_it(jkz, runs):
    lint = "import glob, sys\nbad = glob.glob('*.bad')\nfor name in bad: print(f'{name}:1: bad')\nsys.exit(bool(bad))"
    project = Project(jkz, FILES | {"old.bad": "\n"}, python(lint, name="lint"))
    entry = project.checked({"old.bad": None, **NOTE})
    assert ("tests" in entry["checks"][0], warnings_of(entry), len(runs)) == (False, {}, 1)
    assert "base_failing" in warnings_of(project.checked(NOTE))
    assert project.checked({"new.bad": "\n"})["outcome"] == "failed"


@slow
def test_issues_with_one_tree_are_each_compared_as_what_they_are(jkz):
    project = Project(jkz, FILES, UNITTEST)
    assert not warnings_of(project.checked(PYTHON.fixed))
    assert "fix_unproven" in warnings_of(project.checked(PYTHON.fixed, "bug"))
    assert not warnings_of(jkz.status("1"))


@slow
def test_a_comparison_that_cannot_be_made_says_so(jkz):
    project = Project(jkz, FILES, 'setup = ["test", "-e", "notes.txt"]\n' + UNITTEST)
    found = warnings_of(project.checked(FIX | NOTE, "bug"))
    assert found.keys() == {"tests_skipped", "fix_unproven"}
    assert all("could not tell" in each["text"] and "The setup failed" in each["text"] for each in found.values())


@slow
def test_a_test_of_a_new_name_proves_less_and_says_so(jkz):
    project = Project(jkz, PYTHON.files, check(*PYTEST))
    test = "from cart import rebate\n\n\ndef test_rebate():\n    assert rebate == 1\n"
    key = project.at_gate({"cart.py": FILES["cart.py"] + "rebate = 1\n", "tests/test_new.py": test}, "bug")
    assert "test_rebate fails without the change (it does not load" in project.shop.screen(key)


@slow
def test_each_run_of_a_script_counts_and_a_run_inside_a_test_does_not(jkz):
    inner = "def test_meant_to_fail():\n    assert False\n"
    outer = (
        f"import subprocess\n\n\ndef test_outer():\n    assert subprocess.run({[*PYTEST, 'inner.py']!r}).returncode\n"
    )
    script = (
        f"{' '.join(PYTEST)} outer.py && {' '.join(PYTEST)} tests --junitxml=own.xml && {sys.executable} -m unittest"
    )
    files = PYTHON.files | FILES | {"inner.py": inner, "outer.py": outer}
    project = Project(jkz, files, f'[sandbox]\nread = ["{sys.prefix}"]\n' + check("sh", "-c", script))
    assert project.checked(NOTE)["checks"][0]["tests"] == {"passed": 5, "failed": 0, "skipped": 0}


@slow
def test_junit_names_any_other_runners_report_and_the_policy_its_files(jkz):
    passing = '<testsuite><testcase classname="cart" name="adds"/></testsuite>'
    files = {"cases/cart.xml": passing, "out/stale.xml": passing, "run.sh": "cp cases/*.xml out\n"}
    project = Project(jkz, files, 'test_files = ["cases/"]\n' + check("sh", "run.sh", junit="out/*.xml"))
    entry = project.checked({"cases/cart.xml": passing.replace("/>", "><skipped/></testcase><testcase name='b'/>")})
    assert entry["checks"][0]["tests"] == {"passed": 1, "failed": 0, "skipped": 1}
    assert warnings_of(entry)["tests_skipped"]["tests"] == ["cart::adds"]
    assert "wrote no report at out/*.xml" in project.checked({"run.sh": "true\n"})["checks"][0]["output"]
    assert "out/cart.xml cannot be read" in project.checked({"cases/cart.xml": "<testsu"})["checks"][0]["output"]


ENDINGS = {
    "import os; os.kill(os.getpid(), 9)": ("error", "killed by signal 9"),
    "print('x', file=open('/dev/full', 'w'), flush=True)": ("error", "The disk was full."),
    "import os; os.abort()": ("failed", "ended by signal 6"),
    "import unittest; unittest.main()": ("failed", "ran no test"),
}


@slow
@pytest.mark.parametrize("code", ENDINGS)
def test_what_is_the_machines_fault_and_what_is_not(shop, jkz, code):
    shop.trust(python(code))
    shop.to_review()
    [ran] = jkz("check", issue="7")["checks"]
    status, said = ENDINGS[code]
    assert (ran["status"], said in ran["output"]) == (status, True), ran["output"]


@slow
def test_output_has_no_colour_and_a_fixed_failure_shrinks_to_its_error(jkz):
    project = Project(jkz, PYTHON.files, check(*PYTEST, "--color=yes"))
    project.checked(PYTHON.broken)
    project.shop.move("fixing", "1")
    for_the_doctor = brief(jkz, "1", "doctor")
    assert "def test_adds():" in for_the_doctor
    assert "[31m" not in for_the_doctor
    project.commit(PYTHON.fixed)
    project.shop.do("doctor", "1")
    project.shop.move("reviewing", "1")
    jkz("check", issue="1")
    for_the_judge = brief(jkz, "1", "judge")
    project.shop.do("judge", "1")
    for shown in (for_the_judge, project.shop.screen("1")):
        assert "The check tests failed: FAILED tests/test_cart.py::test_adds - assert 8 == 12" in shown
        assert "def test_adds():" not in shown
