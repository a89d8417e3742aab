"""One pass: take in the forge's list of changes, and reconcile each issue that has changed or is in progress."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from typing_extensions import TypedDict

from jkz import clock
from jkz.config.workspace import Workspace
from jkz.forge import claim, intake, loading, lock, reconcile, repo_identity, reverts, vendors
from jkz.forge.client import Halt
from jkz.forge.passes import Confirm, Line, Pass, token_mark, token_note
from jkz.issues import links
from jkz.store import forge_rows
from runa import CommandError

ROUND_SECONDS = 20  # after which a long pass looks for news again
MANY_WRITES = 100
MOST_ROUNDS = 4  # that empty the queue, in a project that keeps changing

Progress = Callable[[float, float | None, str], object]


class Synced(TypedDict):
    """What a pass did, or in a dry run would do. `waiting` counts the issues that still have something to send."""

    repo: str
    dry_run: bool
    done: list[Line]
    problems: list[Line]
    waiting: int
    requests: int


@dataclass(frozen=True)
class Options:
    """What kind of pass to make."""

    dry_run: bool = False
    by_hand: bool = True  # It waits for its turn, and tries at once whatever has failed before.
    only: str | None = None  # the one issue to reconcile
    changed_only: bool = False  # It leaves out the issues in progress that have not changed.
    take_over: bool = False
    confirm: Confirm | None = None

    @property
    def is_whole(self) -> bool:
        return not (self.only or self.changed_only)


def once(
    workspace: Workspace, options: Options, cancelled: Callable[[], bool], progress: Progress = lambda *_: None
) -> Synced:
    with workspace.store.read() as tx:
        policy, forge = loading.trusted(workspace, tx)
        cached = forge_rows.recall(tx, "replies")
    api = vendors.connect(forge, workspace.settings.forge_token, cached, cancelled)
    run = Pass(workspace, policy, api, lease=None)
    halt = None

    def waiting(seconds: int) -> None:
        progress(seconds, None, "Waiting for another pass")

    with closing(api.client), ExitStack() as stack:
        if not options.dry_run:
            run.lease = stack.enter_context(lock.taken(workspace.store, cancelled, waiting, patient=options.by_hand))
        with workspace.store.read() as tx:
            api.client.resume_at = forge_rows.recall(tx, token_note(workspace)).get("resume_at", 0)
        try:
            _rounds(run, options, _begin(run, options), progress)
        except Halt as error:
            halt = error
        if not cancelled():
            _record(run, options, halt, cached)
    if halt and not (run.done or run.problems):
        code = "forge_unavailable"
        if isinstance(halt, claim.AnotherStore):
            code = "disabled"
        raise CommandError(halt.message, code=code, hint=halt.hint)
    return _summary(run, options, halt)


def _begin(run: Pass, options: Options) -> dict[str, Any]:
    """Withdrawals go first, so that no failure holds them back. Only a sign of the wrong repository does."""
    try:
        place = repo_identity.settle(run, options.confirm)
    except Halt as halt:
        if not (isinstance(halt, repo_identity.AnotherRepository) or repo_identity.has_new_address(run)):
            _withdraw(run, options)
        raise
    _withdraw(run, options)
    with run.workspace.store.read() as tx:
        has_lost_claim = forge_rows.recall(tx, links.OTHER_STORE)
    if options.take_over:
        claim.take_over(run, options.confirm)
    elif has_lost_claim:
        claim.hold(run, phase_label=has_lost_claim["sign"])
    if options.is_whole:
        reverts.follow(run)
    return place


def _withdraw(run: Pass, options: Options) -> None:
    if run.is_dry:  # The issue's own plan has the same steps.
        return
    with run.workspace.store.read() as tx:
        keys = loading.withdrawals(tx, run.policy, run.forge)
    for key in keys:
        if options.only in (None, key):
            reconcile.withdraw(run, key)


def _rounds(run: Pass, options: Options, place: dict[str, Any], progress: Progress) -> None:
    """Each round reads and then sends. The last only reads, so that the next pass does not meet jkz's own writes."""
    client = run.api.client
    name = run.forge.name
    visited: set[str] = set()
    failed: set[str] = set()
    rounds_left = MOST_ROUNDS
    while rounds_left:
        intake.receive(
            run, place, lambda count: progress(count, None, f"Reading issues from {name}"), may_relist=options.is_whole
        )
        keys = _due(run, options, visited, failed)
        writes = client.writes
        end = time.monotonic() + ROUND_SECONDS
        total = len(visited.union(keys))
        for key in keys:
            progress(len(visited), total, f"Sending to {name}")
            visited.add(key)
            if not reconcile.reconcile(run, key):
                failed.add(key)
            if time.monotonic() > end and not run.is_dry:
                _withdraw(run, options)
                break
        else:
            rounds_left -= 1
            if run.is_dry or (client.writes == writes and not _due(run, options, visited, failed)):
                return
            if client.writes > max(writes, MANY_WRITES):
                # Wait out the overlap, so that the next pass need not read pages of these writes again.
                client.pause(run.api.overlap + 1)


def _due(run: Pass, options: Options, visited: set[str], failed: set[str]) -> list[str]:
    """The issues that have changed or are watched. The backlog comes last, since labelling it can take long."""
    with run.workspace.store.read() as tx:
        if options.by_hand:
            changed = links.queued(tx)
        else:
            changed = reconcile.queue(tx, token_mark(run.workspace))
        in_progress = forge_rows.in_progress(tx)
        doubtful = [request["issue"] for request in forge_rows.recall(tx, links.UNANSWERED).values()]
    changed += run.unsaved
    watched = [key for key in (*doubtful, *in_progress) if options.is_whole and key not in visited]
    urgent = set(in_progress).intersection(changed)
    keys = dict.fromkeys([*(key for key in changed if key in urgent), *watched, *changed])
    return [key for key in keys if key not in failed and options.only in (None, key)]


def _record(run: Pass, options: Options, halt: Halt | None, cached: dict[str, Any]) -> None:
    """A dry run keeps only when a rate limit ends."""
    client = run.api.client
    name = token_note(run.workspace)
    with run.workspace.store.write() as tx:
        now = clock.now()
        own = forge_rows.recall(tx, name) | {"resume_at": client.resume_at}
        if run.is_dry:
            if client.resume_at:
                forge_rows.remember(tx, name, own)
            return
        failures = own.get("failures", 0) + 1 if halt else 0
        forge_rows.remember(tx, name, own | {"at": now, "failures": failures, "crashes": 0})
        last = forge_rows.recall(tx, "pass") | {"error": halt and halt.message, "hint": halt and halt.hint}
        if not halt:
            last["ended_at"] = now
        if not halt and options.is_whole:
            last["done_at"] = now
        forge_rows.remember(tx, "pass", last)
        if isinstance(halt, claim.AnotherStore):
            claim.note_loss(tx, halt)
        # Only a whole pass knows which replies are not needed any more.
        cache = client.cache if options.is_whole and not halt else cached | client.cache
        if cache != cached:
            forge_rows.remember(tx, "replies", cache)


def _summary(run: Pass, options: Options, halt: Halt | None) -> Synced:
    with run.workspace.store.read() as tx:
        waiting = forge_rows.queue_size(tx)[0]
        if options.by_hand and not run.is_dry:
            for key, entry in links.left_out(tx).items():
                run.complain(key, entry["text"])
    if halt:
        run.complain(None, str(halt))
    return Synced(
        repo=run.forge.repo,
        dry_run=run.is_dry,
        done=run.done,
        problems=run.problems,
        waiting=waiting,
        requests=run.api.client.requests,
    )
