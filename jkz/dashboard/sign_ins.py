"""Who is at a browser.

A cookie holds a random secret, never the token. The store ties the secret's digest to the token, so every replica knows
it, and revoking the token ends it. Only the operator's own sign-in, which has no token, lives in this process.
"""

import secrets
from typing import NamedTuple

from jkz import clock
from jkz.config.workspace import Workspace, actor
from jkz.store import sign_in_rows
from jkz.store.tokens import StoredTokens
from runa import Context, Token

DAYS = 14
SECONDS = DAYS * 86_400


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
        secret = secrets.token_urlsafe(32)
        with workspace.store.write() as tx:
            sign_in_rows.remove_expired(tx, clock.now())
            sign_in_rows.add(tx, Token.digest_of(secret), token.digest, until=clock.now() + SECONDS)
        return secret

    def end(self, workspace: Workspace, secret: str) -> None:
        self._operators.discard(Token.digest_of(secret))
        with workspace.store.write() as tx:
            sign_in_rows.remove(tx, Token.digest_of(secret))

    def person(self, workspace: Workspace, secret: str) -> Person | None:
        digest = Token.digest_of(secret)
        form_key = Token.digest_of(f"form {secret}")
        if digest in self._operators:
            return Person(actor(Context()).caller, True, form_key)
        with workspace.store.read() as tx:
            found = sign_in_rows.find(tx, digest)
        if not found or _has_run_out(found["until"]):
            return None
        if not (token := _valid(workspace, found["token"])):
            return None
        # An agent may hold `admin` for its snapshots, so the scope alone is not enough.
        return Person(token.name, token.scope == "admin" and token.name in workspace.settings.approver_names, form_key)

    def why_ended(self, workspace: Workspace, secret: str) -> str:
        with workspace.store.read() as tx:
            found = sign_in_rows.find(tx, Token.digest_of(secret))
        if not found:
            return f"One by link ends when its dashboard stops, and one by token after {DAYS} days."
        if _has_run_out(found["until"]):
            return f"It has lasted its {DAYS} days."
        if StoredTokens(workspace.store).find(found["token"]):
            return "Its token has expired."
        return "Its token was revoked."


def _has_run_out(until: int) -> bool:
    return clock.has_passed(until - SECONDS, SECONDS)


def _valid(workspace: Workspace, digest: str) -> Token | None:
    token = StoredTokens(workspace.store).find(digest)
    return None if token is None or token.expired else token
