"""Who is at a browser.

A cookie holds a random secret, never the token. The store ties the secret's digest to the token, so every replica knows
it, and revoking the token ends it. Only the operator's own sign-in, which has no token, lives in this process.
"""

import secrets
from typing import NamedTuple

from jkz import clock
from jkz.config.workspace import Workspace, actor
from jkz.store.tokens import StoredTokens
from runa import Context, Token

SECONDS = 14 * 86_400


class Person(NamedTuple):
    """Someone who is signed in."""

    name: str
    approver: bool
    form_key: str
    """Proves that a form came from a page of this sign-in."""


class SignIns:
    """Starts, looks up and ends sign-ins."""

    def __init__(self) -> None:
        self._invitations: dict[str, bool] = {}
        self._operators: set[str] = set()

    def invite(self) -> str:
        key = secrets.token_urlsafe(32)
        self._invitations[Token.digest_of(key)] = True
        return key

    def enter(self, key: str) -> str | None:
        """Trade an invitation for a cookie's secret."""
        if not self._invitations.pop(Token.digest_of(key), False):
            return None
        secret = secrets.token_urlsafe(32)
        self._operators.add(Token.digest_of(secret))
        return secret

    def start(self, workspace: Workspace, token_secret: str) -> str | None:
        """Trade a token for a cookie's secret."""
        if not (token := _valid(workspace, Token.digest_of(token_secret.strip()))):
            return None
        secret, now = secrets.token_urlsafe(32), clock.now()
        with workspace.store.write() as tx:
            tx.run("DELETE FROM sign_in WHERE until <= ?", now)
            tx.insert("sign_in", {"digest": Token.digest_of(secret), "token": token.digest, "until": now + SECONDS})
        return secret

    def end(self, workspace: Workspace, secret: str) -> None:
        self._operators.discard(Token.digest_of(secret))
        with workspace.store.write() as tx:
            tx.run("DELETE FROM sign_in WHERE digest = ?", Token.digest_of(secret))

    def person(self, workspace: Workspace, secret: str) -> Person | None:
        digest, form_key = Token.digest_of(secret), Token.digest_of(f"form {secret}")
        if digest in self._operators:
            return Person(actor(Context()).caller, True, form_key)
        with workspace.store.read() as tx:
            found = tx.row("SELECT token, until FROM sign_in WHERE digest = ?", digest)
        if not found or clock.has_passed(found["until"] - SECONDS, SECONDS):
            return None
        if not (token := _valid(workspace, found["token"])):
            return None
        # An agent may hold `admin` for its snapshots, so the scope alone is not enough.
        return Person(token.name, token.scope == "admin" and token.name in workspace.settings.approver_names, form_key)


def _valid(workspace: Workspace, digest: str) -> Token | None:
    token = StoredTokens(workspace.store).find(digest)
    return None if token is None or token.expired else token
