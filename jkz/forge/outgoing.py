"""Bringing the forge up to date with one issue. Each step can be cut off anywhere, and be repeated."""

import secrets
from collections.abc import Callable
from functools import partial

from jkz.config.workspace import Workspace
from jkz.forge import incoming, pulls, statuses, texts
from jkz.forge.api import MISSING
from jkz.forge.client import ForgeError
from jkz.forge.passes import Pass
from jkz.issues import links, people, records
from jkz.issues.inspection import Inspection
from jkz.issues.links import Link
from jkz.issues.people import Story
from jkz.pipeline import guards
from jkz.pipeline.table import CLOSED
from jkz.store import Transaction
from jkz.text.digests import digest

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 30, 900


def retry_after(failures: int) -> int:
    return int(min(FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 10), LONGEST_RETRY_SECONDS))


def due(tx: Transaction, mark: str, *, retry: bool) -> list[str]:
    """The issues to send with the token that has this mark. Only the tokens that have failed on one wait."""
    queue = links.due(tx, retry=True)
    waiting = set() if retry else set(queue) - set(links.due(tx, retry=False))
    return [key for key in queue if not (key in waiting and (link := links.find(tx, key)) and mark in link.failed_with)]


def send(run: Pass, key: str) -> bool:
    """A step that fails holds up no other. Returns whether all succeeded, or else the issue stays in the queue."""
    errors: list[str] = []

    def attempt(step: Callable[[], object]) -> bool:
        try:
            step()
        except ForgeError as error:
            errors.append(str(error))
            run.complain(key, str(error))
            return False
        return True

    _drop_warnings(run, key)
    # The wall comes first. The version is read before it, so that a change meanwhile leaves the issue in the queue.
    link, (version, story, waits_for) = run.link(key), read_story(run.workspace, key)
    is_pushed = attempt(lambda: statuses.send(run, key))
    attempt(lambda: pulls.look(run, link))
    if link.edits:
        run.write(lambda inspection: incoming.follow_edits(run, inspection, key))
    if link.pull_is_due or link.edits:
        link, (_, story, waits_for) = run.link(key), read_story(run.workspace, key)
    if is_pushed and not (link.pull_is_due and errors):
        attempt(lambda: pulls.open_if_due(run, link, story, statuses.own_name(run.workspace)))
    if (number := link.number) and "gone_from_forge" not in link.warnings:
        attempt(lambda: _unless_gone(run, key, number, lambda: _label(run, link, number, story)))
        attempt(lambda: _unless_gone(run, key, number, lambda: _comment(run, link, number, story, waits_for)))

    def finish(inspection: Inspection) -> None:
        if errors:
            failures = link.failures + 1 if run.mark in link.failed_with else 1
            marks, error = sorted({*link.failed_with, run.mark}), " ".join(dict.fromkeys(errors))
            retry_at = inspection.now + retry_after(failures)
            links.update(
                inspection.tx, key, failures=failures, failed_with=marks, error=error, tried=version, retry_at=retry_at
            )
        else:
            links.update(inspection.tx, key, failures=0, failed_with=[], error=None, retry_at=0, sent=version)

    run.write(finish)
    return not errors


def _drop_warnings(run: Pass, key: str) -> None:
    """Those whose advice the issue's phase has overtaken."""
    with run.workspace.store.read() as tx:
        phase, known = records.load(tx, key).phase, {each["code"] for each in links.warnings(tx, key)}
    stale = {"pull_closed", "pull_retargeted", "merged_elsewhere", "other_store"} if phase in CLOSED else set()
    for code in sorted(known & (stale if phase in incoming.HALTED else {"reopened_on_forge"})):
        run.write(partial(run.warn, key=key, code=code, text=None))


def read_story(workspace: Workspace, key: str) -> tuple[int, Story, str | None]:
    """With the issue's version, and what it waits for."""
    inspection = Inspection(workspace)

    def read() -> tuple[int, Story, str | None]:
        row, issue = inspection.load(key)
        return row["version"], people.story(inspection, issue, None), guards.waits_for(issue)

    return inspection.run(read)


def _unless_gone(run: Pass, key: str, number: int, step: Callable[[], None]) -> None:
    try:
        if "gone_from_forge" not in run.link(key).warnings:
            step()
    except ForgeError as error:
        if error.status not in MISSING or not run.api.is_gone(number):
            raise
        text = f"The issue was deleted on {run.forge.name}, or moved. If the work should stop, run `jkz cancel {key}`."
        run.write(lambda inspection: run.warn(inspection, key, "gone_from_forge", text))
        run.complain(key, text)


def _label(run: Pass, link: Link, number: int, story: Story) -> None:
    if (name := f"jkz:{story['phase']}") == link.label:
        return
    if not run.is_dry:
        run.update(link.issue, label=None)
        run.api.set_phase_label(number, name)
        run.update(link.issue, label=name)
    run.say(link.issue, f"Set the label {name}.")


def _comment(run: Pass, link: Link, number: int, story: Story, waits_for: str | None) -> None:
    """An issue that nobody has worked on gets none, so that a first pass does not notify a whole backlog."""
    key, text = link.issue, texts.comment(story, waits_for)
    is_untouched = story["phase"] == "ready" or (story["phase"] == "cancelled" and story["round"] == 2)
    if digest(text) == link.comment_digest or (is_untouched and not link.marker):
        return
    done = "Updated the comment." if link.comment else "Wrote the comment."
    if not run.is_dry:
        word = link.marker or secrets.token_hex(8)
        body = f"{texts.marker(word)}\n{text}"
        run.update(key, marker=word, comment_digest=None)
        comment = link.comment or (run.api.find_comment(number, texts.marker(word)) if link.marker else None)
        if comment and not _edit(run, number, comment, word, body):
            # A new word, or a comment that somebody has copied the old one into could pass for jkz's after a crash.
            comment, word, done = None, secrets.token_hex(8), "Its comment had been deleted, so jkz wrote it again."
            body = f"{texts.marker(word)}\n{text}"
            run.update(key, marker=word, comment=None)
        run.update(key, comment=comment or run.api.add_comment(number, body), comment_digest=digest(text))
    run.say(key, done)


def _edit(run: Pass, number: int, comment: int, word: str, body: str) -> bool:
    """False if the comment is gone. A proxy can answer 404 too, so the list of comments has to agree."""
    try:
        run.api.edit_comment(comment, body)
    except ForgeError as error:
        if error.status not in MISSING or run.api.find_comment(number, texts.marker(word)) == comment:
            raise
        return False
    return True
