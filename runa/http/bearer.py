"""Bearer authentication, with the statuses and challenges that make an MCP client do the right thing."""

from typing import Any
from urllib.parse import urljoin

from fastmcp.server.auth import AuthProvider, TokenVerificationError
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.authentication import AuthCredentials
from starlette.datastructures import Headers
from starlette.types import Scope

from runa.core.errors import CommandError
from runa.core.log import log
from runa.core.scopes import Caller
from runa.http.http_error import HttpError
from runa.mcp.auth import StoreUnavailable, caller_of

# The JSON-RPC code of a 403. Protocol 2026-07-28 closes the range of the first to codes that it does not define.
_FORBIDDEN = -32003
_FORBIDDEN_SINCE_2026 = 403


class BearerAuth:
    """A FastMCP auth provider's part in the HTTP app: its `routes`, and the check of a request's token."""

    def __init__(self, provider: AuthProvider) -> None:
        self._provider = provider
        self.routes = provider.get_routes("/mcp")
        self.public_url = str(provider.resource_base_url or provider.base_url or "")
        paths = [each.path for each in self.routes if each.path.startswith("/.well-known/oauth-protected-resource")]
        self._metadata_url = urljoin(self.public_url, paths[0]) if paths else ""

    async def authenticate(self, scope: Scope) -> Caller:
        """The caller. The access token goes into `scope`, where FastMCP looks for it."""
        scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            message = "Send a token in the header `Authorization: Bearer TOKEN`."
            challenge = self._challenge(scope=" ".join(self._provider.challenge_scopes))
            raise HttpError(401, "unauthenticated", message, challenge)
        try:
            token = await self._provider.verify_token(secret.strip())
        except Exception as error:
            if not isinstance(error, TokenVerificationError):  # Its text could hold the token.
                log(f"The auth provider failed with {type(error).__name__}.", "error")
            if isinstance(error, StoreUnavailable):
                reason = "store_unavailable"
            else:
                reason = "issuer_unavailable"
            message = "The server cannot check tokens just now. Its log says why."
            raise HttpError(503, reason, message, {"Retry-After": "5"}) from None
        if token is None:
            message = "The token is unknown, revoked or expired."
            raise HttpError(401, "invalid_token", message, self._challenge(error="invalid_token"))
        scope["user"] = AuthenticatedUser(token)
        scope["auth"] = AuthCredentials(token.scopes)
        return caller_of(token)

    def forbidden(self, error: CommandError, scope: Scope, request_id: Any = None) -> HttpError:
        needed = self._provider.get_challenge_scopes(getattr(error, "needed", []))
        challenge = self._challenge(error=error.code, scope=" ".join(needed))
        refusal = HttpError(403, error.code, error.message, challenge)
        is_modern = Headers(scope=scope).get("mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS
        code = _FORBIDDEN_SINCE_2026 if is_modern else _FORBIDDEN
        fault = {"code": code, "message": f"{error.code}: {error.message}", "data": {"hint": error.hint}}
        refusal.body = {"jsonrpc": "2.0", "id": request_id, "error": fault}
        return refusal

    def _challenge(self, **fields: str) -> dict[str, str]:
        fields["resource_metadata"] = self._metadata_url
        listed = ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)
        return {"WWW-Authenticate": f"Bearer {listed}".strip()}
