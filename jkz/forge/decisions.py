"""Sending a person's decision at once, since a withdrawn approval leaves the merge open until the forge knows."""

import logging
import threading
from concurrent.futures import wait

from jkz.config.forge import Forge
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.forge import loading, patience, sync
from jkz.issues import links
from runa import CommandError

PATIENCE_SECONDS = 9
ELSEWHERE = (
    "`jkz run --watch` or a server that has the token sends it within seconds. Otherwise run `jkz sync` with it."
)
INTERRUPTED = "The decision stands, but the forge may not have it yet. `jkz sync` sends it."
SLOW = "It is slow, or another pass is running. `jkz sync` sends what is left."
IN_DOUBT = (
    "An earlier status got no answer, and may still arrive there and replace this one. "
    "A later pass corrects that: keep `jkz run --watch` going, or run `jkz sync` in a few minutes."
)


def send(workspace: Workspace, policy: Policy, forge: Forge, key: str) -> str | None:
    """Returns what the person should know. The decision is in the store already, and stands whatever happens here."""
    with workspace.store.read() as tx:
        if key not in links.queued(tx):
            return None
    if workspace.settings.forge_token:
        problems = _short_pass(workspace, forge, key)
    else:
        problems = [f"JKZ_FORGE_TOKEN is not set here. {ELSEWHERE}"]
    with workspace.store.read() as tx:
        if key not in links.queued(tx):
            doubts = [IN_DOUBT] if key in links.in_doubt(tx) else []
            return " ".join([f"{forge.name} has been told.", *problems, *doubts])
        state = f"{forge.name} is not up to date yet"
        if loading.is_withdrawal_unsent(tx, policy, forge, key):
            state += ", so the commit that was approved CAN STILL BE MERGED there"
    return " ".join([f"{state}.", *(problems or [SLOW])])


def _short_pass(workspace: Workspace, forge: Forge, key: str) -> list[str]:
    """The problems of a pass for this issue alone."""
    stopped = threading.Event()

    def work() -> list[str]:
        try:
            problems = sync.once(workspace, sync.Options(only=key), stopped.is_set)["problems"]
        except CommandError as error:
            return [f"{error.message} {error.hint}"]
        return [each["text"] for each in problems if each["issue"] in (None, key)]

    sending = patience.start(work)
    try:
        if patience.ends_within(PATIENCE_SECONDS, forge.name, sending):
            return sending.result()
        return []
    except KeyboardInterrupt:
        logging.getLogger("jkz").warning(INTERRUPTED)
        raise
    finally:
        stopped.set()
        wait([sending], 1)  # for the pass to give up its lease
