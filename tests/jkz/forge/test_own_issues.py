"""What jkz itself brings to the stand-in for GitHub: warnings about tests, a split's parts, and reverts."""

import sys

from tests.jkz.driver import only
from tests.jkz.forge.steps import approved, fail_when, hand_in, nothing, sync, trust
from tests.jkz.shop import check, codes

TESTS = (
    "import unittest\n\n\nclass Rows(unittest.TestCase):\n    def test_one(self): ...\n    def test_two(self): ...\n"
)
PARTS = [{"title": "Read", "description": "Parse it, @ada."}, {"title": "Write", "after": [1]}]


@only("sqlite")
def test_the_warnings_about_tests_are_in_the_comment(jkz, shop, github):
    shop.git("checkout", "-q", "main")
    shop.git("rm", "-q", "test.py")
    shop.commit({"test_rows.py": TESTS})
    shop.git("push", "-q", "origin", "main")
    trust(shop, github, check(sys.executable, "-m", "unittest"))
    skipped = TESTS.replace("    def test_two", "    @unittest.skip\n    def test_two")
    key, _ = hand_in(shop, github, files={"test_rows.py": skipped})
    sync(jkz, github)
    jkz("check", issue=key)
    sync(jkz, github)
    [comment] = github.said(1)
    assert "tests_skipped: " in comment["body"] and "test_rows.Rows.test_two" in comment["body"]


def test_a_splits_parts_become_issues_once_even_if_a_reply_is_lost(jkz, shop, github):
    key = str(github.open_issue())
    sync(jkz, github)
    jkz("edit", issue=key, route="light")
    shop.move("planning", key)
    shop.do("architect", key, parts=PARTS)
    jkz("approve", issue=key)
    github.after = lambda method, path: path == "/issues" and fail_when("POST", 500, cut=True)(method, path)
    assert "is cut off" in sync(jkz, github)
    github.after = nothing
    sync(jkz, github)
    parts = {issue["title"]: issue for number, issue in github.issues.items() if number != 1}
    assert len(github.issues) == 3 and parts["Write"]["labels"] == ["jkz", "jkz:ready"]
    assert "A part of #1.\n\n    Parse it, @ada." in parts["Read"]["body"]
    assert sync(jkz, github) == "" and len(jkz("get_status")["issues"]) == 3
    assert jkz.status(jkz.status(key)["waits_on"][0])["description"] == "Parse it, @ada."


def test_a_revert_returns_the_issue_to_ready_only_once_it_is_merged(jkz, shop, github):
    key, commit = approved(shop, github)
    shop.git("push", "-q", "origin", f"{commit}:main")
    github.merge(2, closes=1)
    sync(jkz, github)
    first = jkz("revert", issue=key, reason="It leaks. Closes #9")
    assert first["pull_url"] == github.issues[3]["html_url"] and "#9" not in github.issues[3]["body"]
    assert "has a revert on GitHub already" in jkz.outcome("revert", issue=key, reason="Again").message
    github.edit(3, state="closed")
    assert "so it is not reverted" in sync(jkz, github)
    assert github.states(first["commit"]) == ["success", "failure"] and jkz.status(key)["phase"] == "completed"

    jkz("revert", issue=key, reason="It does leak.")
    github.merge(4)
    assert "1: Ready again." in sync(jkz, github)
    sync(jkz, github)
    entry = jkz.status(key)
    assert (entry["phase"], codes(entry), github.issues[1]["state"]) == ("ready", [], "open")
