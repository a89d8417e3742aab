"""`jkz revert`, on real repositories."""

import pytest

from tests.jkz.driver import only
from tests.jkz.issues.test_merge import approve, merge, trailers
from tests.jkz.shop import STRICT, Shop, check

pytestmark = only("sqlite")
REASON = {"issue": "7", "reason": "It drops the last row."}


@pytest.fixture
def shop(jkz):
    shop = Shop(jkz)
    shop.trust(STRICT + check())
    return shop


def test_it_shows_asks_checks_commits_and_returns_the_issue_to_ready(shop, jkz):
    approve(shop, {"a.txt": "from seven\n"})
    approve(shop, {"b.txt": "b\n"}, "8")
    merge(shop, "7", "8")
    head = shop.git("rev-parse", "main")
    declined = jkz.outcome("revert", **REASON, confirm=False)
    assert (declined.code, shop.git("rev-parse", "main")) == ("declined", head)
    assert "| -from seven" in declined.printed and "b.txt" not in declined.printed
    result = jkz("revert", **REASON)
    assert result["checks"] == ["tests"]
    assert shop.git("rev-parse", "main", "main^").split() == [result["commit"], head]
    assert shop.git("diff", "--name-status", head, "main") == "D\ta.txt"
    assert shop.git("status", "--porcelain") == ""
    assert trailers(shop)[:2] == ["Jkz-Issue: 7", "Jkz-Role: person"]
    assert jkz.status()["phase"] == "ready"
    assert not jkz("verify", commit=f"{head}^")["approved"]
    shop.move("building")
    assert "reverted: It drops the last row." in jkz.run("brief", "7").stdout
    assert "only a completed issue" in jkz.refused("wrong_phase", "revert", **REASON)


@pytest.mark.parametrize("how", ["--squash", "--ff-only"])
def test_it_undoes_an_issue_that_was_merged_in_another_way(shop, jkz, how):
    shop.git("merge", "-q", how, approve(shop, {"a.txt": "a\n"}))
    shop.commit({"b.txt": "b\n"})
    jkz("complete", issue="7")
    jkz("revert", **REASON)
    assert shop.git("diff", "--name-only", shop.base, "main") == "b.txt"


def test_what_cannot_be_undone_changes_nothing(shop, jkz):
    approve(shop, {"helper.py": "ROWS = 2\n"})
    merge(shop)
    merged = shop.git("rev-parse", "main")
    head = shop.commit({"export.py": "import helper\ndef rows():\n    return helper.ROWS\n"})
    assert "No module named 'helper'" in jkz.refused("conflict", "revert", **REASON)
    assert shop.git("rev-parse", "main") == head
    shop.commit({"helper.py": "ROWS = 1 + 1\n"})
    said = jkz.refused("conflict", "revert", **REASON)
    assert "in helper.py" in said and f"git revert -m 1 {merged[:12]}" in said
    shop.git("reset", "-q", "--hard", merged)
    (shop.root / "helper.py").write_text("# Mine\n")
    assert "would overwrite helper.py" in jkz.refused("failed", "revert", **REASON)
    shop.git("reset", "-q", "--hard", shop.base)
    assert "nothing to undo" in jkz.refused("not_found", "revert", **REASON)
    jkz.refused("invalid_arguments", "revert", issue="7", reason=" ")
