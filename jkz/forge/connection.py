"""Reaching the forge outside a pass."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from jkz.config.forge import Forge
from jkz.config.workspace import Workspace
from jkz.forge import repo_identity, vendors
from jkz.forge.api import Api
from jkz.forge.client import ForgeError, Halt
from jkz.forge.passes import token_note
from jkz.store import forge_rows
from runa import CommandError


@contextmanager
def opened(workspace: Workspace, forge: Forge) -> Iterator[Api]:
    """It heeds a rate limit that a pass has met. A request that fails raises CommandError."""
    api = vendors.connect(forge, workspace.settings.forge_token, {}, lambda: False)
    try:
        with closing(api.client):
            with workspace.store.read() as tx:
                api.client.resume_at = forge_rows.recall(tx, token_note(workspace)).get("resume_at", 0)
                place = forge_rows.recall(tx, "place")
            repo_identity.check(api, place)
            yield api
    except (ForgeError, Halt) as error:
        raise CommandError(error.message, code="forge_unavailable", hint=error.hint) from None
