"""Waiting for a change. One thread asks the store on behalf of all waiters, so it sees what any process writes."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from jkz.store import Store, event_log, issue_rows
from runa import CommandError, Context

POLL_SECONDS = 0.15
MOST_WAITERS = 1500  # below the app's `max_calls`, so that the awaited write always gets in
REPORTS_PER_SECOND = 5  # of progress, for all waiters together

T = TypeVar("T")


class Change:
    """One observed change. The waiters that it wakes share the answers that they compute."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answers: dict[Hashable, Any] = {}

    def answer(self, question: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if question not in self._answers:
                try:
                    self._answers[question] = compute()
                except CommandError as error:
                    if error.code != "store_unavailable":
                        raise
                    self._answers[question] = error  # The other waiters need not wait for a store that is down.
        answer: T | CommandError = self._answers[question]
        if isinstance(answer, CommandError):
            raise CommandError(answer.message, code=answer.code, hint=answer.hint)
        return answer


class _Waiter:
    """A call that waits until an issue's version, or with no issue the project's, is no longer `seen`."""

    def __init__(self, issue: str | None, seen: int, ctx: Context) -> None:
        self.issue = issue
        self.seen = seen
        self.ctx = ctx
        self.compared_at: int | None = None
        self.change: Change | None = None
        self.woken = threading.Event()


class Watcher:
    """Polls the store while anyone waits, and wakes those whose issue has changed or whose caller has left."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._waiters: set[_Waiter] = set()
        self._polling = False

    def wait(self, issue: str | None, seen: int, seconds: float, ctx: Context) -> Change:
        """Return after a change, after `seconds`, or once the caller has left."""
        start = time.monotonic()
        with self._registered(_Waiter(issue, seen, ctx)) as waiter:
            while not ctx.cancelled and (waited := time.monotonic() - start) < seconds:
                ctx.progress(int(waited), seconds, "Waiting for a change")
                if waiter.woken.wait(min(seconds - waited, max(1, len(self._waiters) / REPORTS_PER_SECOND))):
                    break
        return waiter.change or Change()

    @contextmanager
    def _registered(self, waiter: _Waiter) -> Iterator[_Waiter]:
        with self._lock:
            if len(self._waiters) >= MOST_WAITERS:
                raise _busy(f"The server has its limit of {MOST_WAITERS} waiting calls.")
            if not self._polling:
                try:
                    threading.Thread(target=self._poll, name="jkz watcher", daemon=True).start()
                except RuntimeError:
                    raise _busy("The server cannot start a thread.") from None
                self._polling = True
            self._waiters.add(waiter)
        try:
            yield waiter
        finally:
            with self._lock:
                self._waiters.remove(waiter)

    def _poll(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                self._polling = bool(self._waiters)
                if not self._polling:
                    return
                waiters = list(self._waiters)
            try:
                woken = self._due(waiters)
            except Exception:  # Each waiter now reads the store itself, and reports the failure to its caller.
                woken = waiters
            change = Change()
            for waiter in woken:
                waiter.change = change
                waiter.woken.set()

    def _due(self, waiters: list[_Waiter]) -> list[_Waiter]:
        with self._store.read() as tx:
            latest = event_log.latest_id(tx)
            unsure = [waiter for waiter in waiters if waiter.compared_at != latest]
            keys = list({waiter.issue for waiter in unsure if waiter.issue})
            versions = issue_rows.versions(tx, keys)
        changed = []
        for waiter in unsure:
            waiter.compared_at = latest
            current = versions.get(waiter.issue) if waiter.issue else latest
            if current != waiter.seen:
                changed.append(waiter)
        return changed + [waiter for waiter in waiters if waiter.ctx.cancelled]


def _busy(message: str) -> CommandError:
    return CommandError(message, code="busy", hint="Call again in a few seconds, or without `wait`.")
