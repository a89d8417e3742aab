"""The table of jobs. A process runs a job under a lease, so that no other runs it at the same time.

A job's `kind` says who reads it, and its `key` what must not run twice at once. A lease outlives a restart of the
database, which a lock would not.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from jkz import clock
from jkz.store import Record, Store, Transaction, job_rows
from runa import CommandError

LEASE_SECONDS = 30
RENEW_SECONDS = 5
UNFINISHED = ("pending", "running")


class Lease(NamedTuple):
    """One process's right to run a job and to record its result."""

    job: int
    owner: str


def add(tx: Transaction, kind: str, key: str, name: str, **about: object) -> int:
    now = clock.now()
    times = {"queued_at": now, "renewed_at": now, "lease": 0}
    return tx.append("job", {"kind": kind, "key": key, "name": name, "status": "pending", **times, **about})


def is_leased(job: Record) -> bool:
    return job["status"] == "running" and not clock.has_passed(job["renewed_at"], job["lease"])


def take(tx: Transaction, job: int, seconds: int = LEASE_SECONDS) -> Lease:
    """The caller has seen, in this transaction, that the job is not leased."""
    lease = Lease(job, os.urandom(16).hex())
    tx.update(
        "job", "id", job, {"status": "running", "owner": lease.owner, "lease": seconds, "renewed_at": clock.now()}
    )
    return lease


def update(tx: Transaction, lease: Lease, **changes: object) -> bool:
    """Renew the lease and change the job. False, with no change, if another process has taken the job over."""
    changes["renewed_at"] = clock.now()
    return job_rows.update_if_owned(tx, lease.job, lease.owner, changes)


def remove(tx: Transaction, lease: Lease) -> bool:
    """End a job that leaves no record. False if another process has taken it over."""
    return job_rows.delete_if_owned(tx, lease.job, lease.owner)


@contextmanager
def heartbeat(store: Store, lease: Lease) -> Iterator[threading.Event]:
    """Renew a lease for as long as the block lasts. The event is set if another process takes the job over."""
    lost = threading.Event()
    done = threading.Event()

    def renew() -> None:
        while not (lost.is_set() or done.wait(RENEW_SECONDS)):
            with suppress(CommandError), store.write() as tx:  # A store that is down does not end the job.
                if not update(tx, lease):
                    lost.set()
                # Jobs that queue behind this one are not unattended.
                job_rows.renew_pending_like(tx, lease.job, clock.now())

    threading.Thread(target=renew, name="jkz heartbeat", daemon=True).start()
    try:
        yield lost
    finally:
        done.set()
