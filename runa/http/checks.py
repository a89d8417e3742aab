"""What a request must pass. Each check raises a `Refusal`."""

import asyncio
import time
from collections.abc import Iterable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import Receive

from runa.core.command import Command
from runa.core.context import Context
from runa.core.errors import invalid
from runa.core.runtime import Runtime
from runa.core.scopes import Scope, allows, insufficient
from runa.core.tokens import Token, TokenStore
from runa.mcp.workers import Workers

MAX_BODY = 4 * 2**20
STORE_SECONDS = 5
INSUFFICIENT_SCOPE = -32003


class Refusal(Exception):
    def __init__(self, status: int, reason: str, message: str, headers: dict[str, str] | None = None) -> None:
        self.status = status
        self.reason = reason
        self.headers = headers
        self.body: dict[str, Any] = {"error": reason, "error_description": message}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body, self.status, self.headers)


class Hosts:
    """The names that this server goes by. Refusing all others keeps a web page from reaching it through its own."""

    def __init__(self, allowed: Iterable[str]) -> None:
        self._names = {"localhost", "127.0.0.1", "::1"}
        for name in allowed:
            if (
                not (
                    host := _host(f"[{name}]" if name.count(":") > 1 and "[" not in name and "/" not in name else name)
                )
                or "*" in host
            ):
                raise invalid(f"{name!r} is not the name of one host.", "Give it as in --allow-host mcp.example.com.")
            self._names.add(host)
        self._names -= {"0.0.0.0", "::"}

    def check_host(self, headers: Headers, own_address: str | None) -> None:
        host = _host(headers.get("host", ""))
        if host is None or (host not in self._names and host != own_address):
            raise Refusal(421, "foreign_host", "This server does not go by that name. Start it with --allow-host NAME.")

    def check_origin(self, headers: Headers, own_address: str | None) -> None:
        for origin in headers.getlist("origin"):
            if (host := _host(origin)) is None or (host not in self._names and host != own_address):
                raise Refusal(403, "foreign_origin", "Pages from that origin may not call this server.")


def _host(text: str) -> str | None:
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
    except ValueError:
        return None
    return parts.hostname.rstrip(".") if parts.hostname and "@" not in parts.netloc else None


class Doorkeeper:
    """Finds a request's token. The store is asked each time, so a new or revoked token counts at once."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._turns = asyncio.Semaphore(16)
        self._workers = Workers(64)  # More than the turns, to allow for look-ups that hang.
        self._reported = float("-inf")

    def store(self) -> TokenStore:
        store: TokenStore = self._runtime.resources.get(TokenStore, Context("http"))
        return store

    async def token(self, headers: Headers) -> Token:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            message = "Send a token in the header `Authorization: Bearer TOKEN`."
            raise Refusal(401, "unauthenticated", message, {"WWW-Authenticate": "Bearer"})
        token = await self._look_up(Token.digest_of(secret.strip()))
        if token is None or token.expired:
            challenge = {"WWW-Authenticate": 'Bearer error="invalid_token"'}
            raise Refusal(401, "invalid_token", "The token is unknown, revoked or expired.", challenge)
        return token

    async def _look_up(self, digest: str) -> Token | None:
        try:
            if self._runtime.app.tokens is None:  # Reading the default file takes less time than changing threads.
                return self._find(digest)
            async with asyncio.timeout(STORE_SECONDS), self._turns:
                return await self._workers.run(partial(self._find, digest))
        except Exception as error:
            if time.monotonic() - self._reported > 10:
                self._reported = time.monotonic()
                self._runtime.report("The token store cannot be reached", error)
            message = "The server cannot check tokens just now. Its log says why."
            raise Refusal(503, "store_unavailable", message, {"Retry-After": "5"}) from None

    def _find(self, digest: str) -> Token | None:
        return self.store().find(digest)


async def read_body(headers: Headers, receive: Receive) -> bytes:
    declared = headers.get("content-length", "")
    too_large = declared.isdecimal() and (len(declared) > 18 or int(declared) > MAX_BODY)
    body, more = bytearray(), True
    while more and not too_large:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        more, too_large = message.get("more_body", False), len(body) > MAX_BODY
    if too_large:
        raise Refusal(413, "too_large", "The body is over the limit of 4 MiB.")
    return bytes(body)


def called(body: bytes, commands: dict[str, Command]) -> tuple[Command | None, Any]:
    """The tool that a body calls, and the request's id. Headers could name another, so they are not looked at."""
    try:
        message = from_json(body, allow_inf_nan=True)
    except ValueError:
        return None, None  # FastMCP says what is wrong with it.
    match message:
        case {"method": "tools/call", "params": {"name": str(name)}}:
            return commands.get(name), message["id"] if isinstance(message.get("id"), str | int) else None
    return None, None


def check_scope(name: str, token: Token, needed: Scope, request_id: Any = None) -> None:
    if not allows(token.scope, needed):
        error = insufficient(name, token.scope, needed)
        challenge = {"WWW-Authenticate": f'Bearer error="insufficient_scope", scope="{needed}"'}
        refusal = Refusal(403, error.code, error.message, challenge)
        fault = {"code": INSUFFICIENT_SCOPE, "message": f"{error.code}: {error.message}", "data": {"hint": error.hint}}
        refusal.body = {"jsonrpc": "2.0", "id": request_id, "error": fault}
        raise refusal
