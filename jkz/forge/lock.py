"""Passes take turns, on whichever machines they run. One that has died is followed within seconds."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from jkz import clock
from jkz.jobs import leases
from jkz.store import Record, Store, Transaction, forge_rows, job_rows
from runa import CommandError

KIND = "forge"
RENEW_SECONDS = 1
SILENT_SECONDS = 5  # without a renewal, after which a pass counts as dead. The waiter times it: clocks may differ.
TURN_SECONDS = 120  # that a pass waits for another


def current(tx: Transaction) -> Record | None:
    """The job of a pass that is running, or has died."""
    return next(iter(job_rows.unfinished(tx, KIND)), None)


def seems_alive(job: Record) -> bool:
    return bool(0 <= clock.now() - job["renewed_at"] <= 2 * RENEW_SECONDS)


@contextmanager
def taken(
    store: Store, cancelled: Callable[[], bool], waiting: Callable[[int], object], *, patient: bool
) -> Iterator[leases.Lease]:
    """`waiting` gets the seconds waited. Unless it is `patient`, it gives up as soon as the other pass shows life."""
    lease = _wait(store, cancelled, waiting, patient)
    ended = threading.Event()

    def keep() -> None:
        """It also lets go for a cancelled pass that is stuck in a request."""
        renewed = time.monotonic()
        while not (ended.wait(0.1) or cancelled()):
            if time.monotonic() - renewed >= RENEW_SECONDS:
                renewed = time.monotonic()
                with suppress(CommandError), store.write() as tx:
                    leases.update(tx, lease)
        with suppress(CommandError), store.write() as tx:
            leases.remove(tx, lease)

    keeper = threading.Thread(target=keep, name="jkz sync lease", daemon=True)
    keeper.start()
    try:
        yield lease
    finally:
        ended.set()
        keeper.join(leases.LEASE_SECONDS)


def _wait(store: Store, cancelled: Callable[[], bool], waiting: Callable[[int], object], patient: bool) -> leases.Lease:
    start = time.monotonic()
    silent_since = start
    watched = None
    while True:
        with store.write() as tx:
            job = current(tx)
            is_silent = job == watched and time.monotonic() - silent_since >= SILENT_SECONDS
            if not (job and leases.is_leased(job)) or is_silent:
                forge_rows.delete_jobs(tx, KIND)
                return leases.take(tx, leases.add(tx, KIND, KIND, "sync"))
        shows_life = watched is not None and job != watched
        if job != watched:
            watched = job
            silent_since = time.monotonic()
        if (shows_life and not patient) or cancelled() or time.monotonic() > start + TURN_SECONDS:
            raise CommandError("Another pass is running.", code="conflict", hint="It sends all that waits.")
        waiting(round(time.monotonic() - start))
        time.sleep(0.25)
