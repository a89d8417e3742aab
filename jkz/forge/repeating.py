"""Repeating the pass, in a server or beside a command. The store says when one is due, so replicas add no requests."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from jkz import clock
from jkz.config import policy as policies
from jkz.config.workspace import Workspace
from jkz.forge import outgoing, results, statuses, sync
from jkz.forge.passes import mark_of
from jkz.issues import links
from runa import CommandError

IDLE_SECONDS = 30
CHECKS_SECONDS = 10  # while a check is awaited, or a status there may be wrong
SENDING_SECONDS = 2  # once something waits to be sent
PATIENCE_SECONDS = 20  # for which a command waits for its first pass, and for its last

Moment = Literal["first", "later", "last"]


def tick(
    workspace: Workspace, cancelled: Callable[[], bool], say: Callable[[str], object], moment: Moment = "later"
) -> None:
    """Make a pass if one is due. `say` gets each problem."""
    with suppress(CommandError):  # Every call reports a store that is missing or down, so this need not.
        if not _is_due(workspace, moment):
            return
        try:
            problems = sync.once(workspace, cancelled, by_hand=False)["problems"]
        except CommandError as error:
            problems = [] if error.code == "conflict" else [{"issue": None, "text": f"{error.message} {error.hint}"}]
        for problem in [] if cancelled() else problems:
            say(f"Issue {problem['issue']}: {problem['text']}" if problem["issue"] else problem["text"])


def _is_due(workspace: Workspace, moment: Moment) -> bool:
    """A command's first pass is made even after failures, since its network may be another."""
    with workspace.store.read() as tx:
        policy = policies.read_trusted(tx)[1]
        if not policy.forge or sync.is_running(tx):
            return False
        if moment == "first":
            return True
        mark = mark_of(workspace)
        own, start = links.recall(tx, f"token {mark}"), links.recall(tx, "pass").get("done_at", 0)
        if clock.now() < own.get("resume_at", 0):
            return False
        if own.get("failures"):
            start, pause = own["at"], outgoing.retry_after(own["failures"])
        elif outgoing.due(tx, mark, retry=False):
            pause = 0 if moment == "last" else SENDING_SECONDS
        else:
            pause = CHECKS_SECONDS if results.awaited(tx, policy) else IDLE_SECONDS
        if pause > CHECKS_SECONDS and (links.in_doubt(tx) or statuses.withdrawals(tx)):
            pause = CHECKS_SECONDS
    return not pause or clock.has_passed(start, pause)


@contextmanager
def in_background(workspace: Workspace, say: Callable[[str], object]) -> Iterator[None]:
    """Make a pass, and repeat it while the block lasts. Unless it raises, one more sends what it has left."""
    begun, ending, stopped, ended = (threading.Event() for _ in range(4))
    said = set[str]()

    def say_once(text: str) -> None:
        if text not in said:
            said.add(text)
            say(text)

    def repeat() -> None:
        tick(workspace, stopped.is_set, say_once, "first")
        begun.set()
        while not ending.wait(1):
            tick(workspace, stopped.is_set, say_once)
        if not stopped.is_set():
            tick(workspace, stopped.is_set, say_once, "last")
        ended.set()

    threading.Thread(target=repeat, name="jkz sync", daemon=True).start()
    try:
        begun.wait(PATIENCE_SECONDS)
        yield
        ending.set()
        ended.wait(PATIENCE_SECONDS)  # Ctrl-C in `Thread.join` would make the thread look ended.
    finally:
        stopped.set()
        ending.set()
        ended.wait(2)
