"""A doctor that has only resolved a conflict gets one reviewer. Anything more gets them all."""

from typing import NamedTuple

import pytest

from jkz.config import policy
from jkz.git import resolutions
from jkz.git.repository import Repository
from tests import processes
from tests.jkz.driver import only
from tests.jkz.shop import STRICT, check

pytestmark = only("sqlite")
MIDDLE = "".join(f"line {number}\n" for number in range(12))
ROUTE = '[routes.full]\nreviewing = ["judge", "inspector"]\nqa = ["sentinel"]\n'


def text(first, last="last"):
    return f"top\n{first}\n{MIDDLE}{last}\n"


def diverge(shop, ours, theirs):
    """Leaves the work checked out. Returns its commit and the base's."""
    shop.git("checkout", "-q", "main")
    shop.commit({"list.txt": text("first"), "logo.bin": "\0old"})
    shop.git("checkout", "-qB", "work")
    reviewed = shop.commit(ours)
    shop.git("checkout", "-qb", "later", "main")
    base = shop.commit(theirs)
    shop.git("checkout", "-q", "work")
    return reviewed, base


def resolve(shop, files):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    assert processes.run(["git", *identity, "merge", "later"], cwd=shop.root).returncode == 1
    return shop.commit(files)


class Case(NamedTuple):
    name: str
    files: dict[str, str]
    is_mere: bool


CASES = [
    Case("both sides", {"list.txt": text("ours\ntheirs", "both"), "logo.bin": "\0ours"}, True),
    Case("neither side", {"list.txt": f"top\n{MIDDLE}", "logo.bin": "\0theirs"}, True),
    Case("a new binary", {"list.txt": text("ours"), "logo.bin": "\0third"}, False),
    Case("another file", {"list.txt": text("ours"), "logo.bin": "\0ours", "export.py": "x = 1\n"}, False),
    Case("another line", {"list.txt": text("ours").replace("line 6", "line six"), "logo.bin": "\0ours"}, False),
    Case("a line between", {"list.txt": text("ours").replace("line 6", "x\nline 6"), "logo.bin": "\0ours"}, False),
    Case("a line commented out", {"list.txt": text("ours").replace("line 0", "#line 0"), "logo.bin": "\0ours"}, False),
    Case("a line on top", {"list.txt": "x\n" + text("ours"), "logo.bin": "\0ours"}, False),
]


def test_only_the_places_in_conflict_may_differ_from_gits_merge(shop, jkz):
    ours = {"list.txt": text("ours", "our end"), "logo.bin": "\0ours"}
    theirs = {"list.txt": text("theirs", "their end"), "logo.bin": "\0theirs", "new.txt": "New\n"}
    reviewed, base = diverge(shop, ours, theirs)
    with jkz.workspace.store.read() as tx:
        repository = Repository(jkz.workspace, policy.read_trusted(tx).policy)
    for case in CASES:
        shop.git("reset", "-q", "--hard", reviewed)
        found = resolutions.find(repository, reviewed, base, resolve(shop, case.files))
        assert (found and found.files) == (["list.txt", "logo.bin"] if case.is_mere else None), case.name


@pytest.fixture
def sent_back(shop, jkz):
    """An issue that passed review and QA, and then met a base that it conflicts with."""
    shop.trust(STRICT + check() + ROUTE)
    _, base = diverge(shop, {"list.txt": text("ours")}, {"list.txt": text("theirs")})
    jkz.move("ready", route="full")
    shop.move("building")
    review(shop, "builder")
    shop.do("judge")
    shop.do("inspector")
    shop.move("qa")
    shop.do("sentinel")
    jkz("approve", issue="7")
    shop.git("branch", "-f", "main", base)
    jkz("reject", issue="7", reason="It conflicts.")


def review(shop, creator):
    shop.do(creator)
    shop.move("reviewing")
    shop.jkz("check", issue="7")
    return shop.jkz.status()["awaited"]


def test_the_first_reviewer_alone_reads_a_resolution_after_all_checks(shop, jkz, sent_back):
    resolve(shop, {"list.txt": text("ours\ntheirs")})
    shop.do("doctor")
    assert shop.move("reviewing")["awaited"] == ["judge"]
    jkz.refused("not_ready", "set_agent", **shop.work("judge"))
    jkz("check", issue="7")
    assert "| -=======" in jkz("brief", issue="7").partition("Only the resolution of a conflict is new")[2]
    assert shop.do("judge")["waits_for"] == "approve"
    assert "only a conflict was resolved, in list.txt" in shop.screen()
    assert jkz("approve", issue="7")["phase"] == "approved"


def test_a_resolution_that_fails_its_review_is_followed_by_a_whole_one(shop, jkz, sent_back):
    resolve(shop, {"list.txt": text("ours")})
    review(shop, "doctor")
    shop.do("judge", verdict="fail", findings=[{"summary": "Their line is lost"}])
    shop.move("fixing")
    shop.commit({"list.txt": text("ours\ntheirs")})
    assert review(shop, "doctor") == ["judge", "inspector"]
    shop.do("judge")
    assert shop.do("inspector")["next"][0]["arguments"]["to"] == "qa"
