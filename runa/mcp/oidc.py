"""Sign-in through an OpenID Connect issuer. FastMCP verifies the tokens; this finds the keys and notices an outage."""

import asyncio
import re
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

import httpx2
from fastmcp.server.auth import AccessToken, RemoteAuthProvider, TokenVerificationError, TokenVerifier
from fastmcp.server.auth.providers.jwt import JWTVerifier
from fastmcp.utilities.auth import decode_jwt_header

from runa.core.errors import invalid
from runa.core.log import log
from runa.core.scopes import SCOPES, SignIn
from runa.mcp.grants import Grants

ISSUER_SECONDS = 5
_REFETCH_SECONDS = 1
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA", "Ed25519"]


def oidc_provider(issuer: str, options: SignIn, required: Iterable[str]) -> RemoteAuthProvider:
    """`required` are the scopes that commands need beyond the three."""
    public_url = options.public_url
    if not public_url:
        raise invalid("--oidc-issuer needs --public-url.", "Give the address at which clients reach this server.")
    for flag, url in (("--oidc-issuer", issuer), ("--public-url", public_url)):
        if not _is_secure(url) or set(url) & set('?#@" \\'):
            raise invalid(f"{flag}: expected an https URL with no query, or an http one on the loopback address")
    public_url = public_url.rstrip("/").removesuffix("/mcp")
    servers: list[Any] = [issuer]  # As text: a URL object would add a slash, and clients compare issuers exactly.
    prefix = options.scope_prefix or ""
    if not re.fullmatch(r"[!#-\[\]-~]*", prefix):
        raise invalid("--oidc-scope-prefix: expected ASCII with no space or quote, such as api://my-tool/")
    verifier = OidcVerifier(issuer, Grants(options.grants, prefix, options.audience or f"{public_url}/mcp"))
    scopes = [*SCOPES, *sorted({*required} - {*SCOPES})]
    return RemoteAuthProvider(verifier, servers, public_url, scopes_supported=verifier.get_challenge_scopes(scopes))


class OidcVerifier(TokenVerifier):
    """A verifier of one issuer's signed tokens. Discovery waits for the first token, so a server starts without it."""

    def __init__(self, issuer: str, grants: Grants) -> None:
        super().__init__()
        self._issuer = issuer.rstrip("/")
        self._grants = grants
        self._has_advised = False
        self._client: Any = _IssuerClient()
        self._verifiers: dict[str, JWTVerifier] = {}

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            algorithm = decode_jwt_header(token)["alg"]
        except (ValueError, KeyError, TypeError):
            return None
        if algorithm not in _ALGORITHMS:  # Never "none", and never one with a shared secret.
            return None
        if algorithm not in self._verifiers:
            metadata = await self._client.metadata(self._issuer)
            self._verifiers[algorithm] = JWTVerifier(
                jwks_uri=metadata["jwks_uri"],
                issuer=metadata["issuer"],
                audience=self._grants.audience,
                algorithm=algorithm,
                http_client=self._client,
                jwks_refresh_interval=0,  # Its own pause would turn an outage into 401s.
            )
        found = await self._verifiers[algorithm].verify_token(token)
        names_someone = found and any(found.claims.get(claim) for claim in ("sub", "client_id", "azp"))
        if not (found and names_someone and found.expires_at is not None):
            return None
        scopes = self._grants.scopes(found.scopes, found.claims)
        withheld = set(self._grants.names(found.scopes)) - set(scopes)
        if "write" not in scopes and withheld & {"write", "admin"}:
            self._advise()
        return found.model_copy(update={"scopes": scopes})

    def get_challenge_scopes(self, required_scopes: list[str] | None = None) -> list[str]:
        return [self._grants.prefix + scope for scope in required_scopes or ()]

    def _advise(self) -> None:
        if not self._has_advised:
            self._has_advised = True
            if self._grants.claim:
                claim = f"the claim {self._grants.claim}"
            else:
                claim = "a claim for roles, groups or permissions"
            log(f"A token asks for write or admin, and only reads: {claim} grants neither. See --oidc-grants.")


def _fault_of_keys(document: dict[str, Any]) -> str | None:
    return None if "keys" in document else "it has no keys"


class _IssuerClient:
    """An HTTP client for the issuer's documents. It asks for each at most once a second, and raises an outage."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._latest: dict[str, tuple[float, httpx2.Response | None]] = {}

    async def metadata(self, issuer: str) -> dict[str, Any]:
        def fault(document: dict[str, Any]) -> str | None:
            if str(document.get("issuer")).rstrip("/") != issuer:
                return f"it names another issuer, {document.get('issuer')!r}. Correct --oidc-issuer"
            if _is_secure(str(document.get("jwks_uri"))):
                return None
            return "it has no https jwks_uri"

        return dict((await self.get(f"{issuer}/.well-known/openid-configuration", fault)).json())

    async def get(self, url: str, fault: Any = _fault_of_keys) -> Any:
        async with self._lock:
            at, response = self._latest.get(url, (float("-inf"), None))
            if time.monotonic() - at >= _REFETCH_SECONDS:
                response = await _fetch(url, fault)
                self._latest[url] = time.monotonic(), response
        if response is None:
            raise TokenVerificationError("The issuer cannot be reached.")
        return response


async def _fetch(url: str, fault: Any) -> httpx2.Response | None:
    try:
        async with asyncio.timeout(ISSUER_SECONDS), httpx2.AsyncClient() as client:
            response = (await client.get(url)).raise_for_status()
        cause = fault(dict(response.json()))
        if not cause:
            return response
    except (httpx2.HTTPError, TimeoutError, ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0] or "no answer in time"
    log(f"Cannot check sign-ins with {url}: {cause}.", "error")
    return None


def _is_secure(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    return local or (parts.scheme == "https" and bool(parts.hostname))
