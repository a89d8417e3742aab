"""Reviewing a real change: its diffs, what its tests prove, comments on its lines, and its merge."""

import re

import pytest

from jkz.dashboard import forms
from jkz.dashboard.fields import Question
from jkz.dashboard.pages import diff_page, issue_pages
from runa import CommandError
from tests.jkz.checks.projects import PYTHON, Project
from tests.jkz.checks.test_gate import ADDS, FILES, FIX, NOTE, SKIPPED, UNITTEST
from tests.jkz.dashboard.rendered import ADA, markup, shown, text_of
from tests.jkz.shop import BROKEN, GOOD, check

LINES = "".join(f"line {number}\n" for number in range(1, 61))


@pytest.fixture
def store():
    return "sqlite"


def form_of(jkz, action, key="7", **fields):
    page = issue_pages.issue(jkz.workspace, {"issue": key})
    assert f'name="action" value="{action}"' in markup(jkz, issue_pages.issue, issue=key)
    about = {"seen": page["seen"], "round": str(page["issue"].round), "commit": page["story"]["commit"] or ""}
    return {"issue": key, "action": action, **about, **fields}


def send(jkz, action, key="7", **fields):
    return forms.act(jkz.workspace, form_of(jkz, action, key, **fields), ADA)


def paths(jkz, **query):
    return [file.path for file in diff_page.diff(jkz.workspace, {"issue": "7", **query})["files"].shown]


def fix(shop, files, **more):
    shop.move("fixing")
    shop.commit(files)
    shop.do("doctor", **more)
    shop.move("reviewing")
    shop.jkz("check", issue="7")


def test_a_check_is_no_review_and_a_rejection_keeps_a_diff_of_its_own(shop, jkz):
    shop.trust(check())
    shop.to_gate()
    send(jkz, "reject", reason="More, please")
    fix(shop, {"first.txt": "1\n", "export.py": BROKEN})
    assert re.search(
        r'<pre class="output"[^<]*rows\(\) is wrong', markup(jkz, issue_pages.issue, issue="7").split("Unres")[1]
    )
    fix(shop, {"second.txt": "2\n", "export.py": GOOD})
    assert re.search(r'since=3"[^>]*>Since the last review', markup(jkz, issue_pages.issue, issue="7"))
    assert paths(jkz, since="3") == ["first.txt", "second.txt"]

    shop.do("judge", verdict="fail", findings=[{"summary": "Wrong"}])
    fix(shop, {"third.txt": "3\n"})
    tabs = re.findall(r'since=(\d+)"[^>]*>Since the last (\w+)', markup(jkz, diff_page.diff, issue="7"))
    assert tabs == [("3", "rejection"), ("7", "review")]


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_comments_come_back_beside_the_fix_which_holds_nothing_of_the_base(shop, jkz, how):
    shop.trust(check())
    shop.git("checkout", "-q", "main")
    shop.commit({"long.txt": LINES})
    shop.git("checkout", "-qB", "work")
    ours = LINES.replace("line 30\n", "ours 30\n").replace("line 50\n", "ours 50\n")
    commit = shop.to_gate({"long.txt": ours, "other.txt": "text\n"})
    comments = {"long.txt:30": "Say more", "long.txt:50": "And here", "other.txt:1": "Why?"}
    send(jkz, "reject", **{f"comment {commit} {place}": text for place, text in comments.items()})
    unresolved = jkz("get_deliberation_state", issue="7")["unresolved"]
    assert {each["location"]: each["summary"] for each in unresolved} == comments

    shop.git("checkout", "-q", "main")
    theirs = "theirs\n" * 20
    shop.commit({"long.txt": theirs + LINES, "another_issue.txt": "theirs\n"})
    shop.git("checkout", "-q", "work")
    shop.git(how, "-q", "main")
    report = "Say more\n\n- person-3.1: It now says more.\n- person-3.3: It is needed."
    fix(shop, {"long.txt": theirs + ours.replace("ours 30", "more 30")}, report=report)
    assert paths(jkz, since="3") == paths(jkz, since="3", until="4") == ["long.txt"]
    assert "theirs" not in jkz("diff", issue="7", since=3)["diff"]
    for page in (markup(jkz, diff_page.diff, issue="7"), markup(jkz, issue_pages.issue, issue="7")):
        first, second, third = map(text_of, page.partition('class="file"')[0].split('beside answer"')[1:])
        assert re.search(r"Say more.*It now says more.*-ours 30.*\+more 30", first, re.DOTALL)
        assert re.search("And here.*This line is as it was", second, re.DOTALL)
        assert re.search("Why.*It is needed.*does not touch this file", third, re.DOTALL)


def test_one_minified_file_folds_no_other_and_every_protected_file_is_marked(shop, jkz):
    shop.trust('protected = ["ci/**"]\n' + check())
    protected = {f"ci/{number}": "run\n" for number in range(7)}
    shop.to_review({"a.js": "x=1;" * 150_000 + "\n", **protected, "z.txt": "the last\n"})
    shop.move("blocked", reason="Stuck")
    for page in (diff_page.diff, issue_pages.issue):
        text = shown(jkz, page, issue="7")
        assert ("+the last" in text, "x=1;" in text) == (True, False)
        assert re.search(f"protected_path .* The files {' '.join(protected)}", text)
        assert re.findall(r"(\S+) new protected", text) == list(protected)


def test_the_gate_shows_what_the_tests_prove_and_takes_the_acceptance(jkz):
    project = Project(jkz, FILES, UNITTEST)
    page = shown(jkz, issue_pages.issue, issue=project.at_gate(FIX, "bug"))
    assert "3 passed, 0 failed, 0 skipped proof test_cart.Cart.test_discount fails without the change" in page

    key = project.at_gate(PYTHON.broken | SKIPPED)
    project.shop.move("blocked", key, reason="Stuck")
    assert re.search(f"tests_skipped .* The tests {ADDS}", shown(jkz, issue_pages.issue, issue=key))
    send(jkz, "unblock", key)
    project.shop.do("judge", key)
    assert "I accept tests_changed I accept tests_skipped" in shown(jkz, issue_pages.issue, issue=key)
    with pytest.raises(CommandError, match="tests_skipped"):
        send(jkz, "approve", key, accept_tests_changed="yes")
    assert send(jkz, "approve", key, accept_tests_changed="yes", accept_tests_skipped="yes")["phase"] == "approved"


def test_a_base_that_fails_is_accepted_on_the_page(jkz):
    Project(jkz, FILES | PYTHON.broken, UNITTEST).checked(NOTE)
    assert send(jkz, "accept_base", "1")["waits_for"] is None


def test_a_merge_and_a_revert_need_a_server_that_may_run_checks(shop, jkz):
    shop.trust(check())
    shop.to_gate({"new.txt": "new\n"})
    send(jkz, "approve")
    shop.git("checkout", "-q", "main")
    assert 'value="merge"' not in markup(jkz, issue_pages.issue, issue="7")
    for action in ("merge", "revert"):
        with pytest.raises(CommandError, match="may not do"):
            forms.act(jkz.workspace, form_of(jkz, "reject") | {"action": action}, ADA)

    jkz.configure(automations_enabled=True)
    merge = form_of(jkz, "merge")
    assert [forms.act(jkz.workspace, merge, ADA)["phase"] for _ in range(2)] == ["completed", "completed"]
    with pytest.raises(Question) as asked:
        send(jkz, "revert", reason="It leaks")
    assert "-new" in asked.value.output
    shop.commit({"later.txt": "The base moves.\n"})
    with pytest.raises(Question) as asked_again:
        send(jkz, "revert", reason="It leaks", anyway="yes", **asked.value.fields)
    assert (shop.root / "new.txt").exists()
    assert send(jkz, "revert", reason="It leaks", anyway="yes", **asked_again.value.fields)["phase"] == "ready"
    assert not (shop.root / "new.txt").exists()


def test_a_merge_whose_check_fails_changes_nothing_until_it_is_sent_back(shop, jkz):
    shop.trust(check())
    shop.to_gate()
    send(jkz, "approve")
    shop.git("checkout", "-q", "main")
    head = shop.commit({"export.py": BROKEN})
    jkz.configure(automations_enabled=True)
    with pytest.raises(Question) as asked:
        send(jkz, "merge")
    assert ("rows() is wrong" in asked.value.output, jkz.status()["phase"]) == (True, "approved")
    assert send(jkz, "merge", anyway="yes")["phase"] == "fixing"
    assert shop.git("rev-parse", "main") == head
