"""An issue's pull request: opening it, and following its pushes, its review comments and its end."""

from dataclasses import replace
from functools import partial
from typing import Any

from jkz import limits
from jkz.forge import api, incoming, merges, texts
from jkz.forge.client import ForgeError
from jkz.forge.passes import Pass
from jkz.forge.replies import Pull
from jkz.git.repository import Repository
from jkz.issues import changes, links, records
from jkz.issues.inspection import Inspection
from jkz.issues.links import Link, ReviewComment
from jkz.issues.people import Story
from jkz.pipeline.table import CLOSED, JUDGED


def open_if_due(run: Pass, link: Link, story: Story, status: str) -> None:
    """One that has ended is followed by another only for a new commit."""
    change, key, remote = story["change"], link.issue, run.policy.remote
    if not (remote and change and story["phase"] in (*JUDGED, "fixing")):
        return
    if link.pull and link.pull_branch == change["branch"] and link.pull_ended in (None, change["commit"]):
        if link.pull_url and not story["pr"] and link.merged != link.pull:
            run.write(partial(_link_again, run, link))
        return
    if not (branch := change["branch"]):
        hint = "Put it on a branch, push that, and hand it in again."
        raise ForgeError(f"Commit {change['commit'][:12]} is on no branch, so it has no pull request.", hint)
    if run.is_dry:
        run.say(key, f"Opened a pull request for {branch}.")
        return
    pull = run.api.pull_since(branch, link.opening_at) if link.opening_at else None
    if not pull or pull.number == link.pull:
        run.update(key, opening_at=link.opening_at or run.api.client.time - 1)
        base, body = merges.base_of(run, change["base"]), texts.pull_body(story, link.number, status)
        pull = run.api.open_pull(branch, base, texts.pull_title(story), body)
    _adopt(run, link, pull, f"Opened pull request {pull.number}: {pull.html_url}", branch)


def _link_again(run: Pass, link: Link, inspection: Inspection) -> None:
    """`jkz reopen` clears the issue's own record of it."""
    links.update(inspection.tx, link.issue, pull_is_due=True)
    run.record(inspection, link.issue, f"It goes on with pull request {link.pull}.", pr=link.pull_url)


def _adopt(run: Pass, link: Link, pull: Pull, note: str, branch: str) -> Link:
    """Make it the issue's pull request."""
    key, url = link.issue, pull.html_url or None
    earlier = {*link.earlier_pulls, link.pull} - {pull.number, link.merged}
    fresh: dict[str, Any] = {
        "pull": pull.number,
        "earlier_pulls": sorted(filter(None, earlier)),
        "pull_url": url,
        "pull_branch": branch,
        "pull_ended": None,
        "pull_pushed": None,
        "pull_changed_at": 0,
        "opening_at": None,
        "reviews": [],
        "pull_is_due": True,
    }

    def record(inspection: Inspection) -> None:
        links.update(inspection.tx, key, **fresh)
        for code in ("pull_closed", "pull_retargeted", "merged_elsewhere"):
            run.warn(inspection, key, code, None)
        run.record(inspection, key, note, pr=url)

    run.write(record)
    run.say(key, note)
    return replace(link, **fresh)


def look(run: Pass, link: Link) -> None:
    """Take in what has become of the pull request, or of one that has replaced it, and only then a closing."""
    key, client = link.issue, run.api.client
    if not (link.pull and link.pull_is_due):
        return
    if client.time <= link.pull_changed_at:  # A further change within the same second would never be noticed.
        client.pause(1)
    pull = _find(run, link.pull)
    if pull and pull.merged_at and link.merged != pull.number:
        run.write(partial(merges.take_in, run, key, pull, run.api.merged_head(pull)))
        link = replace(link, merged=pull.number)
    base = _base(run, key)
    is_on_course = pull and pull.state == "open" and pull.base.branch == base
    if base and not is_on_course and (successor := _successor(run, link, base)):
        note = f"Pull request {successor.number} takes the place of {link.pull}: {successor.html_url}"
        look(run, _adopt(run, link, successor, note, successor.head.branch))
    elif pull and pull.state == "open":
        run.write(partial(_record_open, run, key, pull, base))
        _notice_push(run, link, pull.head.sha)
        comments = within_limits(run.api.review_comments(pull.number))
        run.write(lambda inspection: _keep_comments(run, inspection, link, comments))
    else:
        run.write(partial(_record_ended, run, link, pull))


def _base(run: Pass, key: str) -> str | None:
    """The branch that an open issue's change is for."""
    with run.workspace.store.read() as tx:
        issue = records.load(tx, key)
    return merges.base_of(run, issue.change["base"]) if issue.change and issue.phase not in CLOSED else None


def _successor(run: Pass, link: Link, base: str) -> Pull | None:
    """A later pull request into the base, or an earlier one that has come back."""
    if not (link.pull and link.pull_branch):
        return None
    earlier = filter(None, (_find(run, number) for number in link.earlier_pulls))
    is_back = (pull for pull in earlier if pull.base.branch == base and (pull.state == "open" or pull.merged_at))
    return run.api.pull_after(link.pull_branch, base, link.pull) or next(is_back, None)


def _find(run: Pass, number: int) -> Pull | None:
    """None if it was deleted."""
    try:
        return run.api.pull(number)
    except ForgeError as error:
        if error.status not in api.MISSING or not run.api.is_gone(number):
            raise
        return None


def _record_open(run: Pass, key: str, pull: Pull, base: str | None, inspection: Inspection) -> None:
    links.update(inspection.tx, key, pull_ended=None)
    run.warn(inspection, key, "pull_closed", None)
    text = (
        f"Pull request {pull.number} goes into {pull.base.branch}, and not into {base}. "
        f"Change its target back, or open another from {pull.head.branch} into {base}."
    )
    if run.warn(inspection, key, "pull_retargeted", None if base in (None, pull.base.branch) else text):
        run.say(key, text)
    incoming.follow_closing(run, inspection, key)


def _record_ended(run: Pass, link: Link, pull: Pull | None, inspection: Inspection) -> None:
    key, issue = link.issue, records.load(inspection.tx, link.issue)
    commit = issue.change["commit"] if issue.change else None
    links.update(inspection.tx, key, pull_ended=link.pull_ended or commit or "none", pull_is_due=False)
    run.warn(inspection, key, "pull_retargeted", None)
    text = (
        f"Pull request {link.pull} was {'closed without a merge' if pull else 'deleted'}. "
        f"Reopen it, open another from {link.pull_branch}, or run `jkz cancel {key}`. A new commit gets a new one."
    )
    if commit and (remote := run.policy.remote):
        text += (
            f" If the branch was deleted, `git push {remote} {commit[:12]}:refs/heads/{link.pull_branch}` restores it."
        )
    if run.warn(inspection, key, "pull_closed", None if (pull and pull.merged_at) or issue.phase in CLOSED else text):
        run.say(key, text)
    incoming.follow_closing(run, inspection, key)


def _notice_push(run: Pass, link: Link, head: str) -> None:
    """A commit that was made on the forge, as by "Update branch", is fetched, so that the pipeline sees it too."""
    key = link.issue
    with run.workspace.store.read() as tx:
        is_foreign = records.load(tx, key).phase in JUDGED and head not in changes.commits_of(tx, key)
    if (pushed := head if is_foreign else None) == link.pull_pushed:
        return
    if pushed and not run.is_dry:
        Repository(run.workspace, run.policy).fetch()

    def record(inspection: Inspection) -> None:
        links.update(inspection.tx, key, pull_pushed=pushed)
        if pushed:
            note = f"Pull request {link.pull} has gone on to {pushed[:12]}, which jkz has not reviewed."
            run.record(inspection, key, note)
            run.say(key, note)

    run.write(record)


def within_limits(comments: list[ReviewComment]) -> list[ReviewComment]:
    def short(comment: ReviewComment) -> ReviewComment:
        text, location = comment["text"], comment["location"]
        cut = text if len(text) <= limits.NOTE else f"{text[: limits.NOTE - 600]}… The rest is at {comment['url']}"
        return comment | {"text": cut, "location": location and location[-limits.TITLE :]}

    return [short(comment) for comment in comments[1 - limits.FINDINGS :]]


def _keep_comments(run: Pass, inspection: Inspection, link: Link, comments: list[ReviewComment]) -> None:
    links.update(inspection.tx, link.issue, reviews=comments, pull_is_due=False)
    if comments != link.reviews:
        note = f"Pull request {link.pull} has {len(comments)} review comment{'s' * (len(comments) != 1)}."
        run.record(inspection, link.issue, note)
        run.say(link.issue, note)
