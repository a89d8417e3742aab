"""Sending a person's decision at once, since a withdrawn approval leaves the merge open until the forge knows."""

import logging
import threading

from jkz.config.forge import Forge
from jkz.config.workspace import Workspace
from jkz.forge import statuses, sync
from jkz.issues import links
from runa import CommandError

PATIENCE_SECONDS = 10
ELSEWHERE = (
    "`jkz run --watch` or a server that has the token sends it within seconds. Otherwise run `jkz sync` with it."
)
INTERRUPTED = "The decision stands, but the forge may not have it yet. `jkz sync` sends it."
IN_DOUBT = (
    "An earlier status got no answer, and may still arrive there and replace this one. "
    "A later pass corrects that: keep `jkz run --watch` going, or run `jkz sync` in a few minutes."
)


def send(workspace: Workspace, forge: Forge, key: str) -> str | None:
    """Returns what the person should know. The decision is in the store already, and stands whatever happens here."""
    with workspace.store.read() as tx:
        if key not in links.due(tx, retry=True):
            return None
    has_token = workspace.settings.forge_token
    problems = _short_pass(workspace, key) if has_token else [f"JKZ_FORGE_TOKEN is not set here. {ELSEWHERE}"]
    with workspace.store.read() as tx:
        is_behind, is_open = key in links.due(tx, retry=True), statuses.is_withdrawal_unsent(tx, key)
        is_in_doubt = any(entry["issue"] == key for entry in links.in_doubt(tx).values())
    problems += [IN_DOUBT] * (is_in_doubt and not is_behind)
    if not is_behind:
        return " ".join([f"{forge.name} has been told.", *problems])
    danger = ", so the commit that was approved CAN STILL BE MERGED there" * is_open
    why = problems or ["It is slow, or another pass is running. `jkz sync` sends what is left."]
    return " ".join([f"{forge.name} is not up to date yet{danger}.", *why])


def _short_pass(workspace: Workspace, key: str) -> list[str]:
    """The problems of a pass for this issue alone. It has a thread, so that a silent forge cannot hold the command."""
    problems, stopped, ended = list[str](), threading.Event(), threading.Event()

    def work() -> None:
        try:
            found = sync.once(workspace, stopped.is_set, only=key)["problems"]
            said = [each["text"] for each in found if each["issue"] in (None, key)]
        except CommandError as error:
            said = [f"{error.message} {error.hint}"]
        problems.extend([] if stopped.is_set() else said)
        ended.set()

    threading.Thread(target=work, name="jkz sync", daemon=True).start()
    try:
        ended.wait(PATIENCE_SECONDS)  # Ctrl-C in `Thread.join` would make the thread look ended.
    except KeyboardInterrupt:
        logging.getLogger("jkz").warning(INTERRUPTED)
        raise
    finally:
        stopped.set()
        ended.wait(1)  # for the pass to give up its lease
    return problems
