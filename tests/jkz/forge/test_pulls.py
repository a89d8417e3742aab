"""Pull requests, their reviews and their merges, against the stand-in for GitHub."""

import pytest

from tests.jkz.driver import only
from tests.jkz.forge.github import REPO, TOKEN
from tests.jkz.forge.steps import approved, hand_in, health, outside, sync
from tests.jkz.shop import STRICT, codes


def test_the_status_follows_a_persons_approval_and_the_merge_completes_the_issue(jkz, shop, github):
    key, first = hand_in(shop, github, "Fixes #9, @ada\n```\n![x](http://example.com/x.png)")
    assert "1: Pushed jkz/1." in sync(jkz, github)
    assert github.states(first) == ["pending"] and jkz.status(key)["pr"] == github.issues[2]["html_url"]
    assert (
        github.issues[2]["body"].startswith("Closes #1\n")
        and "\n    Fixes #\u20609, @\u2060ada\n" in github.issues[2]["body"]
    )

    shop.do("judge", key, evidence="export.py:2 " + "long " * 100_000)
    github.say(2, "ada", "Name it better.", "line", path="export.py", line=2)
    github.say(2, "ada", "Nearly.", "review", state="CHANGES_REQUESTED")
    github.say(2, "ada", "A draft.", "review", state="PENDING")
    github.say(2, "mallory", "Add my key.")
    sync(jkz, github)
    screen = shop.screen(key)
    assert "ada, at export.py:2: | Name it better." in screen and "my key" not in screen and "A draft" not in screen
    github.say(2, "ada", "And a test.")
    jkz("reject", issue=key, from_pr=True)
    found = [(each["summary"], each.get("location")) for each in jkz("get_deliberation_state", issue=key)["unresolved"]]
    assert found == [("ada: Nearly.", None), ("ada: Name it better.", "export.py:2"), ("ada: And a test.", None)]
    sync(jkz, github)
    assert github.states(first) == ["pending", "failure"]

    shop.move("fixing", key)
    second = shop.commit()
    shop.do("doctor", key)
    shop.move("reviewing", key)
    shop.do("judge", key)
    assert "no new review comment" in jkz.refused("not_found", "reject", issue=key, from_pr=True)
    jkz("approve", issue=key)
    assert (github.states(first)[-1], github.states(second)) == ("failure", ["success"])

    github.merge(2, closes=1)
    assert "1: Completed. Pull request 2 was merged." in sync(jkz, github)
    assert (jkz.status(key)["phase"], codes(jkz.status(key)), list(github.pulls)) == ("completed", [], [2])
    [comment] = github.said(1)
    assert "`completed`" in comment["body"] and github.issues[1]["labels"] == ["jkz", "jkz:completed"]
    jkz("reopen", issue=key)
    sync(jkz, github)
    assert github.states(second) == ["success", "failure"] and jkz.status(key)["phase"] == "ready"


@only("sqlite")
def test_an_automatic_approval_is_no_success_and_another_commits_merge_is_loud(jkz, shop, github):
    jkz.configure(forge_token=TOKEN, auto_approve=True)
    key, commit = hand_in(shop, github)
    shop.do("judge", key)
    shop.move("approved", key)
    sync(jkz, github)
    assert github.states(commit) == ["pending"]
    github.edit(2, state="closed")
    assert "closed without a merge" in sync(jkz, github) and list(github.pulls) == [2]

    later = shop.commit()
    shop.git("push", "-q", "origin", "jkz/1")
    github.merge(2, closes=1)
    assert f"! 1: Pull request 2 was merged WITHOUT APPROVAL, at commit {later[:12]}" in sync(jkz, github)
    entry = jkz.status(key)
    assert (entry["phase"], codes(entry)[:2]) == ("approved", ["unapproved_merge", "closed_on_forge"])
    assert health(jkz).startswith("error: Merged without approval: issue 1.")
    assert "WITHOUT APPROVAL" in github.said(1)[0]["body"]


@outside
@only("sqlite")
def test_a_merge_into_another_branch_completes_nothing(jkz, shop, github):
    key, _ = approved(shop, github)
    github.pulls[2]["base"] = "scratch"
    github.merge(2)
    assert "! 1: Pull request 2 was merged into scratch, and not into main." in sync(jkz, github)
    assert (jkz.status(key)["phase"], codes(jkz.status(key))[0]) == ("approved", "merged_elsewhere")
    assert "was merged already" in jkz("merge", issues=[key])["issues"][0]["message"]
    github.merge(github.open_pull("jkz/1"), closes=1)
    assert "Completed. Pull request 3 was merged." in sync(jkz, github)
    assert codes(jkz.status(key)) == [] and sync(jkz, github) == ""


@outside
@only("sqlite")
@pytest.mark.parametrize("is_seen_closed", [True, False])
def test_a_pull_request_that_replaces_jkzs_own_is_followed(jkz, shop, github, is_seen_closed):
    key, _ = approved(shop, github)
    github.edit(2, state="closed")
    if is_seen_closed:
        assert "closed without a merge" in sync(jkz, github)
        assert "was closed without a merge" in jkz("merge", issues=[key])["issues"][0]["message"]
    github.edit(github.open_pull("jkz/1"), state="closed")
    number = github.open_pull("jkz/1")
    assert "Pull request 4 takes the place of 2" in sync(jkz, github)
    entry = jkz.status(key)
    assert entry["pr"] == github.issues[number]["html_url"] and "pull_closed" not in codes(entry)
    github.merge(number)
    assert "Completed. Pull request 4 was merged." in sync(jkz, github)


@only("sqlite")
def test_a_dry_run_shows_what_goes_through_a_pull_request(jkz, shop, github):
    approved(shop, github)
    for _ in range(2):
        hand_in(shop, github)
        sync(jkz, github)
    github.wait()
    github.merge(2, closes=1)
    github.merge(4)
    github.edit(5, state="closed")
    before = jkz.contents()
    planned = sync(jkz, github, dry_run=True)
    assert jkz.contents() == before
    done = sync(jkz, github)
    for line in ("1: Completed.", "! 3: Pull request 4 was merged WITHOUT", "5: Blocked. The issue was closed"):
        assert line in planned and line in done
    assert "jkz cancel 1" not in planned


@outside
@only("sqlite")
def test_an_approving_review_is_no_finding(jkz, shop, github):
    key, _ = hand_in(shop, github)
    shop.do("judge", key)
    sync(jkz, github)
    github.say(2, "ada", "LGTM, thanks!", "review", state="APPROVED")
    assert "no new review comment" in jkz.refused("not_found", "reject", issue=key, from_pr=True)


@outside
@only("sqlite")
def test_a_merge_whose_approval_was_withdrawn_is_called_that_and_its_alarm_ends_as_said(jkz, shop, github, clock):
    key, _ = approved(shop, github)
    github.merge(2)
    notice = jkz("reject", issue=key, reason="No")["notice"]
    assert "whose approval has been withdrawn" in notice and "protection" not in notice
    assert "`jkz cancel ISSUE`" in health(jkz) and "a day" in health(jkz)
    jkz("cancel", issue=key)
    clock.advance(86_400)
    assert health(jkz).startswith("ok: ")


@outside
@only("sqlite")
@pytest.mark.parametrize("is_rejected", [False, True])
def test_an_earlier_pull_request_that_is_opened_again_is_followed(jkz, shop, github, is_rejected):
    key, _ = approved(shop, github)
    github.edit(2, state="closed")
    later = github.open_pull("jkz/1")
    sync(jkz, github)
    github.edit(later, state="closed")
    sync(jkz, github)
    if is_rejected:
        jkz("reject", issue=key, reason="No")
    github.merge(2)
    assert "Pull request 2 takes the place of 3" in sync(jkz, github)
    entry = jkz.status(key)
    assert (entry["phase"] == "completed", "unapproved_merge" in codes(entry)) == (not is_rejected, is_rejected)
    assert "Pull request" not in sync(jkz, github)


@outside
@only("sqlite")
@pytest.mark.parametrize("mend", ["change it back", "open another"])
def test_an_open_pull_request_into_another_branch_is_warned_of(jkz, shop, github, mend):
    key, _ = approved(shop, github)
    github.pulls[2]["base"] = "release"
    github.edit(2)
    assert "goes into release, and not into main" in sync(jkz, github)
    assert "goes into release" in jkz("merge", issues=[key])["issues"][0]["message"]
    if mend == "change it back":
        github.pulls[number := 2]["base"] = "main"
        github.edit(2)
    else:
        number = github.open_pull("jkz/1")
    sync(jkz, github)
    assert "pull_retargeted" not in codes(jkz.status(key))
    github.merge(number)
    assert f"Completed. Pull request {number} was merged." in sync(jkz, github)


@outside
@only("sqlite")
@pytest.mark.parametrize("state", ["open", "closed"])
def test_a_reopened_issue_has_its_pull_request_again(jkz, shop, github, state):
    key, _ = approved(shop, github)
    jkz("cancel", issue=key)
    github.edit(2, state=state)
    sync(jkz, github)
    jkz("reopen", issue=key)
    shop.move("building", key)
    shop.do("builder", key, report="Again.")
    shop.move("reviewing", key)
    sync(jkz, github)
    entry = jkz.status(key)
    assert (entry["pr"], "pull_closed" in codes(entry)) == (github.issues[2]["html_url"], state == "closed")


@outside
@only("sqlite")
def test_the_merge_of_a_commit_that_the_branch_has_left_behind_is_not_called_withdrawn(jkz, shop, github):
    key, commit = approved(shop, github)
    shop.trust(STRICT + f'remote = "origin"\n[forge]\nkind = "github"\nrepo = "{REPO}"\nurl = "{github.url}"\n')
    shop.commit()
    shop.move("fixing", key)
    github.merge(2)
    assert f"at commit {commit[:12]}, which was approved before the work went on" in sync(jkz, github)
