"""Links in the format of jkz 0.1, with the values that it stored after these same steps."""

import json

from tests.jkz.driver import only
from tests.jkz.forge.steps import approved, hand_in, sync
from tests.jkz.shop import codes

SEEN = {
    "title": "d955abdaaf5bed1f279fe83fc4e95ef1",
    "description": "46e89d8b0a9d4e15c812a32f8f262461",
    "issue_type": "1ff4393bcd872405377779cd81a787a5",
    "priority": "d4735e3a265e16eee03f59718b9b5d03",
    "labels": "b9ddc126342bc34e727ec7570cca6821",
}
USUAL = {
    "failures": 0,
    "failed_with": [],
    "error": None,
    "warnings": {},
    "seen": SEEN,
    "edits": {},
    "closed": False,
    "closing": False,
    "label": "jkz:reviewing",
    "other_label": None,
    "other_label_at": 0,
    "comment_digest": "77d87c1da851efcbeb0691915c7d3dbe",
    "pull_ended": None,
    "pull_pushed": None,
    "pull_changed_at": 1798614909,
    "pull_is_due": False,
    "opening_at": None,
    "earlier_pulls": [],
    "merged": None,
    "reviews": [],
}


def store_first_format(jkz, github, number, **changes):
    [comment] = github.said(number)
    state = USUAL | {
        "url": github.issues[number]["html_url"],
        "marker": comment["body"].split()[2],
        "comment": comment["id"],
        "pull_url": github.issues[number + 1]["html_url"],
        "pull_branch": f"jkz/{number}",
    }
    with jkz.workspace.store.write() as tx:
        tx.update("forge_link", "issue", str(number), {"state": json.dumps(state | changes)})


@only("sqlite")
def test_old_links_keep_their_warnings_and_nothing_is_made_twice(jkz, shop, github):
    approved(shop, github)
    _, commit = hand_in(shop, github)
    sync(jkz, github)
    github.edit(3, title="New")
    github.edit(4, state="closed")
    store_first_format(jkz, github, 1, label="jkz:approved")
    store_first_format(
        jkz,
        github,
        3,
        warnings={"edited_on_forge": "Its title changed", "pull_closed": "Pull request 4 was closed without a merge."},
        seen=SEEN | {"title": "e9f7cceb39860c56f09a3a0183afaaed"},
        edits={"title": "New"},
        pull_ended=commit,
    )
    github.labels.clear()  # It made no claim.
    expected = ["pull_closed", "edited_on_forge", "not_checked"]
    assert codes(jkz.status("3")) == expected

    github.requests.clear()
    assert "!" not in sync(jkz, github) and codes(jkz.status("3")) == expected
    assert [request.path for request in github.requests if request.method == "POST"] == ["/labels"]
    github.merge(2, closes=1)
    assert "1: Completed." in sync(jkz, github)
