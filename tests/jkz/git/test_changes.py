"""What a change is measured against, and the ways in which an agent could hide a part of it."""

import pytest

from tests.jkz.driver import only
from tests.jkz.shop import BROKEN, STRICT, codes, python

pytestmark = only("sqlite")


@pytest.mark.parametrize("named_later", [False, True])
def test_a_commit_after_the_review_is_seen_on_a_detached_head(shop, jkz, named_later):
    shop.trust(STRICT)
    shop.git("checkout", "-q", "--detach")
    shop.to_gate()
    assert codes(jkz.status()) == ["not_checked"]
    later = shop.commit({"export.py": BROKEN})
    if named_later:
        shop.git("checkout", "-qb", "late")
    said = jkz.refused("unproven", "approve", issue="7")
    assert ("branch_moved" in said, later[:12] in said, "None" in said) == (True, True, False)
    shop.move("fixing")
    assert shop.do("doctor")["change"]["commit"] == later


def test_renaming_the_branch_does_not_hide_a_later_commit(shop, jkz):
    shop.trust(STRICT)
    shop.to_gate()
    shop.git("branch", "-m", "renamed")
    assert codes(jkz.status()) == ["not_checked"]
    shop.commit({"export.py": BROKEN})
    assert "branch_moved" in jkz.refused("unproven", "approve", issue="7")


@pytest.mark.parametrize("how", ["merged", "approved"])
def test_work_that_builds_on_a_finished_and_deleted_branch_is_not_its_move(shop, jkz, how):
    shop.to_gate()
    if how == "merged":
        shop.git("branch", "-f", "main")
    else:
        jkz("approve", issue="7")
    shop.git("checkout", "-qb", "next")
    shop.git("branch", "-qD", "work")
    shop.commit()
    assert codes(jkz.status()) == ["not_checked"]


def test_a_fix_that_only_takes_in_a_newer_base_is_shown(shop):
    shop.to_fixing()
    shop.git("checkout", "-q", "main")
    shop.commit({"theirs.py": "x\n"})
    shop.git("checkout", "-q", "work")
    shop.git("rebase", "-q", "main")
    (warning,) = shop.do("doctor", report="Addressed review feedback")["warnings"]
    assert (warning["code"], "round 3 of issue 7" in warning["text"]) == ("failed_before", True)
    shop.commit()
    assert shop.do("doctor")["warnings"] == []


def test_attributes_cannot_hide_a_file_from_the_diff(shop, jkz):
    shop.to_review({".gitattributes": "*.py -diff\n", "export.py": BROKEN, "logo.png": "\0"})
    diff = jkz("diff", issue="7")
    assert "+    return 3" in diff["diff"]
    assert [file["added"] for file in diff["files"]] == [1, 1, None]


@pytest.mark.parametrize("base", ["main", "origin/main"])
def test_a_local_base_that_lags_does_not_count_the_work_of_others(shop, base):
    fetched = shop.commit({"CLAUDE.md": "Theirs\n"})
    shop.git("update-ref", "refs/remotes/origin/main", fetched)
    assert shop.trust(STRICT + f'base = "{base}"')["notes"] == []
    shop.start()
    assert "in origin/main already" in shop.refused("empty_change", "builder", commit=fetched)
    shop.commit()
    entry = shop.do("builder")
    assert (entry["warnings"], entry["change"]["merge_base"], entry["change"]["file_count"]) == ([], fetched, 1)


def test_a_local_base_that_is_ahead_stays_the_base(shop):
    shop.git("update-ref", "refs/remotes/origin/main", shop.base)
    shop.git("branch", "-f", "main", ahead := shop.commit({"theirs.py": "x\n"}))
    shop.start()
    shop.commit()
    change = shop.do("builder")["change"]
    assert (change["base"], change["merge_base"]) == ("main", ahead)


def test_trust_names_a_missing_base_before_it_asks(shop, jkz):
    shop.write_policy('base = "mian"')
    assert "mian has no commit" in jkz.outcome("trust", confirm=False).printed


def test_honest_citations_of_unusual_names_count(shop, jkz):
    shop.trust(STRICT)
    shop.to_review({"routes/users.$id.tsx": "a\n", "app/[id]/page.tsx": "a\n", "src/a.py": "a\n"})
    for cited in ("routes/users.$id.tsx:1", "app/[id]/page.tsx:1", "见src/a.py:1"):
        # A verdict that is refused for another reason leaves the round open for the next.
        said = shop.refused("self_review", "judge", session="builder", evidence=f"{cited}, and not nope.py:1")
        assert "bad_citation" not in said
    for cited in ("routes/users.$id.tsx:2", "port.py:1", f"{shop.root}/nope.py:9999"):
        shop.refused("bad_citation", "judge", evidence=cited)
    shop.do("judge", evidence=f"{shop.root}/export.py:1")


def test_a_check_that_a_signal_ends_says_so(shop, jkz):
    shop.trust(python("import os; os.kill(os.getpid(), 9)"))
    shop.to_review()
    assert "signal 9" in jkz("check", issue="7")["checks"][0]["output"]
