"""Bearer tokens through FastMCP's auth providers, and the caller that an access token stands for."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar

from fastmcp.server.auth import AccessToken, AuthProvider, TokenVerificationError, TokenVerifier
from fastmcp.server.dependencies import get_access_token, get_http_headers, get_http_request

from runa.core.context import Context
from runa.core.runtime import Runtime
from runa.core.scopes import ANONYMOUS, LOCAL, SCOPES, Caller
from runa.core.tokens import Token, TokenStore
from runa.mcp.workers import Workers

T = TypeVar("T")
STORE_SECONDS = 5
_STORED = "runa/stored"
SIGNED_IN = "sso:"
"""Stands before a subject that is also a stored token's name. No such name has a colon."""


class StoreUnavailable(TokenVerificationError):
    """The token store failed, or took too long."""


class StoredAccessToken(AccessToken):
    """An access token from the app's own store. Its `scopes` are its own and all below it."""


class StoredTokenVerifier(TokenVerifier):
    """The app's token store as a FastMCP verifier. It is asked each time, so a new or revoked token counts at once."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self._runtime = runtime
        self._turns = asyncio.Semaphore(16)
        self._workers = Workers(64)  # More than the turns, to allow for look-ups that hang.
        self._reported = float("-inf")

    async def verify_token(self, token: str) -> AccessToken | None:
        digest = Token.digest_of(token)
        return await self._ask(lambda store: _access_token(token, store.find(digest)))

    async def has_name(self, name: str) -> bool:
        return await self._ask(lambda store: any(token.name == name for token in store.all()))

    async def _ask(self, query: Callable[[TokenStore], T]) -> T:
        def run() -> T:
            return query(self._runtime.dependencies.get(TokenStore, Context("http")))

        try:
            if self._runtime.app.tokens is None:  # Reading the default file takes less time than changing threads.
                return run()
            async with asyncio.timeout(STORE_SECONDS), self._turns:
                return await self._workers.run(run)
        except Exception as error:
            if time.monotonic() - self._reported > 10:
                self._reported = time.monotonic()
                self._runtime.report("The token store cannot be reached", error)
            raise StoreUnavailable("The token store cannot be reached.") from None


def _access_token(secret: str, found: Token | None) -> AccessToken | None:
    if found is None or found.expired:
        return None
    scopes = SCOPES[: SCOPES.index(found.scope) + 1] if found.scope in SCOPES else ()
    return StoredAccessToken(token=secret, client_id=found.name, scopes=list(scopes), claims={_STORED: True})


class SignInAuth(AuthProvider):
    """Stored tokens, and beside them those of a sign-in provider, whose routes it serves.

    FastMCP's `MultiAuth` would show each stored secret to the provider first, and take an outage for a bad token.
    """

    def __init__(self, stored: StoredTokenVerifier, provider: AuthProvider) -> None:
        super().__init__(provider.base_url, resource_base_url=provider.resource_base_url)
        self._stored = stored
        self._provider = provider

    async def verify_token(self, token: str) -> AccessToken | None:
        if found := await self._stored.verify_token(token):
            return found
        found = await self._provider.verify_token(token)
        if found is None or (found.expires_at is not None and found.expires_at < time.time()):
            return None
        if _STORED in found.claims:  # It would pass for a stored token in a task.
            return None
        if not set(self._provider.required_scopes) <= set(found.scopes):
            found = found.model_copy(update={"scopes": []})
        if (subject := _subject(found)).startswith(SIGNED_IN) or await self._stored.has_name(subject):
            found = found.model_copy(update={"subject": SIGNED_IN + subject})
        return found

    def get_routes(self, mcp_path: str | None = None) -> list[Any]:
        return self._provider.get_routes(mcp_path)

    def get_challenge_scopes(self, required_scopes: list[str] | None = None) -> list[str]:
        return self._provider.get_challenge_scopes(required_scopes)


def caller_of(token: AccessToken | None) -> Caller:
    if token is None:
        return ANONYMOUS
    scope = next((scope for scope in reversed(SCOPES) if scope in token.scopes), None)
    if isinstance(token, StoredAccessToken):
        return Caller(token.client_id, scope)
    return Caller(_subject(token), scope, token.scopes, {"sub": _subject(token), **(token.claims or {})})


def current_caller() -> Caller:
    """Who makes the request that is being served. Only a caller that has not come over HTTP is trusted."""
    try:
        get_http_request()
    except RuntimeError:
        if get_http_headers(include_all=True):
            return _caller_of_task()
        return LOCAL
    return caller_of(get_access_token())


def _caller_of_task() -> Caller:
    """A task has no request. FastMCP restores the headers, and the token without its class, unless that has expired."""
    token = get_access_token()
    if token and token.claims.get(_STORED) is True:
        token = StoredAccessToken.model_validate(token.model_dump())
    return caller_of(token)


def principal(_: object) -> str | None:
    """Whom a pending question is sealed for. One who has signed in may have a fresh token by the time they answer."""
    if (token := get_access_token()) is None:
        return None
    if isinstance(token, StoredAccessToken):
        return Token.digest_of(token.token)
    return SIGNED_IN + _subject(token)


def _subject(token: AccessToken) -> str:
    return str(token.subject or (token.claims or {}).get("sub") or token.client_id)
