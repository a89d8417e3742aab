"""The pass between jkz and GitHub or Gitea, by hand and in a server."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from jkz.config import policy
from jkz.config.workspace import Workspace
from jkz.views.forge import format_synced
from runa import CommandError, Context, command

if TYPE_CHECKING:
    from jkz.forge import sync as syncing


@command(mcp=False, view=format_synced, exit_code=lambda result: int(bool(result["problems"])))
def sync(workspace: Workspace, ctx: Context, dry_run: bool = False, take_over: bool = False) -> syncing.Synced:
    """Exchange news with GitHub or Gitea.

    It takes in issues, checks and merges, and sends labels, pull requests and approvals.

    Args:
        dry_run: Show what a pass would do, and change nothing here or there.
        take_over: Take the repository over from another store, which then stops. It asks first.
    """
    from jkz.forge import sync as syncing

    options = syncing.Options(dry_run=dry_run, take_over=take_over, confirm=ctx.confirm)
    return syncing.once(workspace, options, lambda: ctx.cancelled, ctx.progress)


def repeat_sync(workspace: Workspace, ctx: Context) -> None:
    from jkz.forge import repeating

    if ctx.surface == "http" and workspace.settings.forge_token:
        repeating.tick(workspace, lambda: ctx.cancelled, _warn_once)


@lru_cache(maxsize=256)
def _warn_once(text: str) -> None:
    import logging

    logging.getLogger("jkz").warning("%s", text)


def tell(workspace: Workspace, key: str) -> str | None:
    """Send an issue's state now, if there is a forge, and say how that went."""
    from jkz.forge import decisions

    with suppress(CommandError):  # A store that has just gone down must not make a done command look failed.
        with workspace.store.read() as tx:
            trusted = policy.read_trusted(tx).policy
        if not trusted.forge:
            return None
        return decisions.send(workspace, trusted, trusted.forge, key)
    return None


def reread_checks(workspace: Workspace, issue: str) -> str | None:
    """Before an approval, fetch the branch and read the forge's checks. Returns what the person should know."""
    from jkz.forge import refresh

    with workspace.store.read() as tx:
        forge = policy.read_trusted(tx).policy.forge
    return refresh.before_approval(workspace, issue) if forge else None


def propose_revert(workspace: Workspace, key: str, commit: str, reason: str) -> str:
    from jkz.forge import reverts

    return reverts.propose(workspace, key, commit, reason)


def syncing_meanwhile(
    workspace: Workspace, say: Callable[[str], object], *, for_checks: bool = False
) -> AbstractContextManager[None]:
    """Repeat the pass beside a command, if there is a forge. With `for_checks`, only if the forge runs some."""
    from jkz.forge import repeating

    with workspace.store.read() as tx:
        forge = policy.read_trusted(tx).policy.forge
    if not forge or (for_checks and not forge.checks):
        return nullcontext()
    return repeating.in_background(workspace, say)
