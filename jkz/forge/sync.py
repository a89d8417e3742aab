"""One pass, from its lease to its record. Passes take turns, on whichever machines they run."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from typing_extensions import TypedDict

from jkz import clock
from jkz.config import policy as policies
from jkz.config.forge import Forge
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.forge import identity, incoming, kinds, outgoing, results, statuses
from jkz.forge.client import ForgeError, Halt
from jkz.forge.passes import Line, Pass
from jkz.issues import links
from jkz.jobs import leases
from jkz.store import Transaction
from runa import CommandError

KIND = "forge"
TURN_SECONDS = 120  # that a pass waits for another
ROUND_SECONDS = 20  # of sending, after which a long pass reads the forge again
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


def once(
    workspace: Workspace,
    cancelled: Callable[[], bool],
    progress: Progress = lambda *_: None,
    *,
    dry_run: bool = False,
    by_hand: bool = True,
    only: str | None = None,
    confirm: identity.Confirm | None = None,
) -> Synced:
    """A pass by hand waits for its turn, and tries at once whatever has failed before.

    With `only`, it sends that issue alone, and asks for no checks. `confirm` asks a person, and raises on a no.
    """
    with workspace.store.read() as tx:
        policy, forge = _trusted(workspace, tx)
        cached = links.recall(tx, "replies")
    remote = kinds.connect(forge, workspace.settings.forge_token, cached, cancelled)
    with closing(remote.client), _turn(workspace, cancelled, progress, dry_run, by_hand) as lease:
        run, halt = Pass(workspace, policy, remote, lease), None
        with workspace.store.read() as tx:
            remote.client.resume_at = links.recall(tx, f"token {run.mark}").get("resume_at", 0)
        try:
            _rounds(run, _begin(run, only, confirm), progress, by_hand, only)
        except Halt as error:
            halt = error
        if not cancelled():
            _record(run, halt, cached)
    if halt and not (run.done or run.problems):
        raise CommandError(halt.message, code="forge_unavailable", hint=halt.hint)
    with workspace.store.read() as tx:
        waiting = links.backlog(tx)[0]
        if by_hand and not dry_run:
            for key, entry in links.left_out(tx).items():
                run.complain(key, entry["text"])
    if halt:
        run.complain(None, str(halt))
    requests = remote.client.requests
    return Synced(
        repo=forge.repo, dry_run=dry_run, done=run.done, problems=run.problems, waiting=waiting, requests=requests
    )


def _trusted(workspace: Workspace, tx: Transaction) -> tuple[Policy, Forge]:
    policy, _, drift = policies.in_force(workspace, tx)
    if not policy.forge:
        hint = 'Give jkz.toml a [forge] with `kind = "github"` and `repo = "OWNER/NAME"`, and run `jkz trust`.'
        raise CommandError(f"No [forge] is trusted. {drift or ''}".strip(), code="disabled", hint=hint)
    return policy, policy.forge


def is_running(tx: Transaction) -> bool:
    return any(map(leases.is_leased, leases.unfinished(tx, KIND)))


@contextmanager
def _turn(
    workspace: Workspace, cancelled: Callable[[], bool], progress: Progress, dry_run: bool, wait: bool
) -> Iterator[leases.Lease | None]:
    store, start, lease = workspace.store, time.monotonic(), None
    if dry_run:
        yield None
        return
    while True:
        with store.write() as tx:
            if not is_running(tx):
                tx.run("DELETE FROM job WHERE kind = ?", KIND)
                lease = leases.take(tx, leases.add(tx, KIND, KIND, "sync"))
                break
        if not wait or cancelled() or time.monotonic() > start + TURN_SECONDS:
            raise CommandError("Another pass is running.", code="conflict", hint="It sends all that waits.")
        progress(round(time.monotonic() - start), None, "Waiting for another pass")
        time.sleep(0.5)
    ended = threading.Event()

    def release() -> None:
        """Also for a cancelled pass that is stuck in a request: its process may exit, and the next must not wait."""
        while not (ended.wait(0.1) or cancelled()):
            pass
        with suppress(CommandError), store.write() as tx:  # Otherwise the lease runs out.
            leases.remove(tx, lease)

    (releasing := threading.Thread(target=release, name="jkz sync lease", daemon=True)).start()
    try:
        with leases.heartbeat(store, lease):
            yield lease
    finally:
        ended.set()
        releasing.join(leases.LEASE_SECONDS)


def _begin(run: Pass, only: str | None, confirm: identity.Confirm | None) -> dict[str, Any]:
    """Withdrawals go first, so that no failure holds them back. Only a sign of the wrong repository does."""
    tried: set[str] = set()
    try:
        place = identity.settle(run, confirm)
    except Halt as halt:
        if not (isinstance(halt, identity.AnotherRepository) or identity.has_new_address(run)):
            _withdraw(run, only, tried)
        raise
    _withdraw(run, only, tried)
    if not only:
        statuses.verify(run)
        _withdraw(run, only, tried)
    return place


def _withdraw(run: Pass, only: str | None, tried: set[str]) -> None:
    """The issue's own turn reports a failure."""
    with run.workspace.store.read() as tx:
        keys = [] if run.is_dry else [key for key in statuses.withdrawals(tx) if only in (None, key)]
    for key in [key for key in keys if key not in tried]:
        tried.add(key)
        with suppress(ForgeError):
            statuses.send(run, key)


def _rounds(run: Pass, place: dict[str, Any], progress: Progress, by_hand: bool, only: str | None) -> None:
    """Each round reads and then sends. The last only reads, so that the next pass does not meet jkz's own writes."""
    client, store = run.api.client, run.workspace.store
    asked: dict[str, float] = {}
    passed_over: set[str] = set()
    rounds_left, sent, has_looked_again = MOST_ROUNDS, 0, False

    def due() -> list[str]:
        with store.read() as tx:
            queue = dict.fromkeys([*run.unsaved, *outgoing.due(tx, run.mark, retry=by_hand)])
        return [key for key in queue if key not in passed_over and only in (None, key)]

    while rounds_left:
        incoming.receive(run, place, lambda count: progress(count, None, f"Reading issues from {run.forge.name}"))
        with store.read() as tx:
            awaited = {} if only else results.awaited(tx, run.policy)
        for commit, jobs in awaited.items():
            if time.monotonic() >= asked.get(commit, 0):
                asked[commit] = time.monotonic() + ROUND_SECONDS
                results.receive(run, jobs)
        if not (only or has_looked_again):
            results.look_again(run)
            has_looked_again = True
        queue = due()
        writes, end, total = client.writes, time.monotonic() + ROUND_SECONDS, sent + len(queue)
        for key in queue:
            progress(sent, total, f"Sending to {run.forge.name}")
            if not outgoing.send(run, key):
                passed_over.add(key)
            sent += 1
            if time.monotonic() > end and not run.is_dry:
                break
        else:
            rounds_left -= 1
            if run.is_dry or (client.writes == writes and not due()):
                return
            if client.writes > max(writes, MANY_WRITES):  # or the next pass would read pages of them again
                client.pause(run.api.overlap + 1)


def _record(run: Pass, halt: Halt | None, cached: dict[str, Any]) -> None:
    """A dry run keeps only when a rate limit ends."""
    client, name = run.api.client, f"token {run.mark}"
    with run.workspace.store.write() as tx:
        own, now = links.recall(tx, name) | {"resume_at": client.resume_at}, clock.now()
        if not run.is_dry:
            own |= {"at": now, "failures": own.get("failures", 0) + 1 if halt else 0}
            last = links.recall(tx, "pass") | {"error": halt and halt.message, "hint": halt and halt.hint}
            links.remember(tx, "pass", last if halt else last | {"done_at": now})
            if not halt and client.cache != cached:
                links.remember(tx, "replies", client.cache)
        if not run.is_dry or client.resume_at:
            links.remember(tx, name, own)
