"""What the tests of the forge share: reading results, and taking an issue forward beside the stand-in for GitHub."""

import pytest

from jkz.forge import repeating
from tests.jkz.forge.github import REPO, TOKEN, Answer

ENV = {"JKZ_FORGE_TOKEN": TOKEN}
outside = pytest.mark.outside  # The stand-in then checks its traffic against GitHub's description, which is on npm.


def lines(result):
    """A pass as text. The lines of problems start with `!`."""
    found = [*result["done"], *(each | {"issue": f"! {each['issue']}"} for each in result["problems"])]
    return "\n".join(f"{each['issue']}: {each['text']}" for each in found)


def health(jkz):
    check = next(each for each in jkz("health_report")["checks"] if each["name"] == "forge")
    return f"{check['status']}: {check['detail']} {check['fix']}"


def trust(shop, github, more=""):
    shop.trust(f'remote = "origin"\n[forge]\nkind = "github"\nrepo = "{REPO}"\nurl = "{github.url}"\n{more}')


def sync(jkz, github, **options):
    """A pass, a minute after the last."""
    github.wait()
    return lines(jkz("sync", **options))


def hand_in(shop, github, report="Done.", files=None):
    """A new issue comes in, and its work goes to review on its own branch. Returns its key and commit."""
    key = str(github.open_issue())
    sync(shop.jkz, github)
    shop.jkz("edit", issue=key, route="quick")
    shop.move("building", key)
    shop.git("checkout", "-qb", f"jkz/{key}", "main")
    commit = shop.commit(files)
    shop.do("builder", key, report=report)
    shop.move("reviewing", key)
    return key, commit


def approved(shop, github):
    key, commit = hand_in(shop, github)
    shop.do("judge", key)
    shop.jkz("approve", issue=key)
    return key, commit


def tick(jkz):
    """What a watching process does each second."""
    repeating.tick(jkz.workspace, lambda: False, print)


def reject_with_no_token(jkz, key):
    jkz.configure()
    jkz("reject", issue=key, reason="No")
    jkz.configure(forge_token=TOKEN)


def fail_when(wanted, *answer, **options):
    def hook(method, path):
        if wanted in f"{method} {path}":
            raise Answer(*answer, **options)

    return hook


def nothing(method, path):
    pass


def passing_at_the_gate(shop, github):
    key, commit = hand_in(shop, github)
    sync(shop.jkz, github)
    github.statuses[commit].append({"context": "ci/tests", "state": "success"})
    sync(shop.jkz, github)
    assert shop.do("judge", key)["waits_for"] == "approve"
    return key, commit
