"""Repeating the pass, in a server or beside a command. The store says when one is due, so replicas add no requests."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from jkz import clock
from jkz.config import policy as policies
from jkz.config.forge import Forge
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.forge import claim, loading, lock, reconcile, sync
from jkz.forge.passes import token_mark, token_note
from jkz.issues import checks, links
from jkz.store import Transaction, forge_rows, job_rows
from runa import CommandError

IDLE_SECONDS = 30
HURRIED_SECONDS = 10  # while a check is awaited, or a status there may be wrong
SENDING_SECONDS = 2  # once something waits to be sent
PATIENCE_SECONDS = 20  # for which a command waits for its first pass, and for its last

Moment = Literal["first", "later", "last"]
WHOLE = sync.Options(by_hand=False)
CHANGES = sync.Options(by_hand=False, changed_only=True)


def tick(
    workspace: Workspace, cancelled: Callable[[], bool], say: Callable[[str], object], moment: Moment = "later"
) -> None:
    """Make a pass if one is due. `say` gets each problem. It raises nothing, so whatever repeats it lives on."""
    with suppress(CommandError):  # Every call reports a store that is missing or down, so this need not.
        try:
            problems = _pass_if_due(workspace, cancelled, moment)
        except CommandError:
            raise
        except Exception as error:
            logging.getLogger("jkz").debug("A pass has crashed.", exc_info=True)
            say(f"A pass has crashed, with {type(error).__name__}. jkz tries again, and `jkz sync` shows more.")
            _note_crash(workspace)
            return
        if not cancelled():
            for problem in problems:
                say(problem)


def _pass_if_due(workspace: Workspace, cancelled: Callable[[], bool], moment: Moment) -> list[str]:
    with workspace.store.read() as tx:
        policy = policies.read_trusted(tx).policy
        options = None
        if policy.forge:
            options = _due(workspace, tx, policy, policy.forge, moment)
    if not options:
        return []
    try:
        problems = sync.once(workspace, options, cancelled)["problems"]
    except CommandError as error:
        with workspace.store.read() as tx:
            is_raised_later = moment == "first" and forge_rows.recall(tx, links.OTHER_STORE)
        if error.code == "conflict" or is_raised_later:
            return []
        return [f"{error.message} {error.hint}"]
    return [f"Issue {each['issue']}: {each['text']}" if each["issue"] else each["text"] for each in problems]


def _note_crash(workspace: Workspace) -> None:
    with workspace.store.write() as tx:
        own = forge_rows.recall(tx, token_note(workspace))
        forge_rows.remember(tx, token_note(workspace), own | {"at": clock.now(), "crashes": own.get("crashes", 0) + 1})


def _due(workspace: Workspace, tx: Transaction, policy: Policy, forge: Forge, moment: Moment) -> sync.Options | None:
    """A command's first pass is made even after failures, since its network may be another."""
    other_pass = lock.current(tx)
    if moment == "first":
        return WHOLE
    own = forge_rows.recall(tx, token_note(workspace))
    if clock.now() < own.get("resume_at", 0) or (other_pass and lock.seems_alive(other_pass)):
        return None
    if other_pass:  # It may have died.
        return WHOLE
    if crashes := own.get("crashes"):
        if clock.has_passed(own["at"], min(2**crashes, IDLE_SECONDS)):
            return WHOLE
        return None
    if own.get("failures"):
        start = own["at"]
        pause = reconcile.retry_after(own["failures"])
    else:
        start = forge_rows.recall(tx, "pass").get("done_at", 0)
        pause = HURRIED_SECONDS if _awaits_a_check(tx) else IDLE_SECONDS
    if clock.has_passed(start, pause):
        return WHOLE
    if clock.has_passed(start, HURRIED_SECONDS) and (links.in_doubt(tx) or loading.withdrawals(tx, policy, forge)):
        return WHOLE
    if own.get("failures") or not reconcile.queue(tx, token_mark(workspace)):
        return None
    ended_at = forge_rows.recall(tx, "pass").get("ended_at", 0)
    if moment == "last" or clock.has_passed(ended_at, SENDING_SECONDS):
        return CHANGES
    return None


def _awaits_a_check(tx: Transaction) -> bool:
    jobs = job_rows.unfinished(tx, checks.KIND)
    return any(checks.is_on_forge(job) and not checks.is_unattended(job) for job in jobs)


@contextmanager
def in_background(workspace: Workspace, say: Callable[[str], object]) -> Iterator[None]:
    """Make a pass, and repeat it while the block lasts. Unless it raises, one more sends what it has left."""
    begun = threading.Event()
    ending = threading.Event()
    stopped = threading.Event()
    ended = threading.Event()
    said: set[str] = set()

    def say_once(text: str) -> None:
        if text not in said:
            said.add(text)
            with suppress(OSError):  # The terminal may be gone.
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
        claim.check_not_lost(workspace)
        yield
        ending.set()
        ended.wait(PATIENCE_SECONDS)  # Ctrl-C in `Thread.join` would make the thread look ended.
    finally:
        stopped.set()
        ending.set()
        ended.wait(2)
