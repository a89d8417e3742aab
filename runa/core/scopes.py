"""The three ranked scopes, and who holds them."""

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from runa.core.errors import CommandError

Scope = Literal["read", "write", "admin"]
SCOPES: tuple[Scope, ...] = ("read", "write", "admin")


class InsufficientScope(CommandError):
    """A refusal of a caller whose token is too weak. `needed` lists the scopes that would do."""

    def __init__(self, message: str, needed: list[str]) -> None:
        noun = "scopes" if len(needed) > 1 else "scope"
        hint = f"Ask the server's operator for a token with the {' and '.join(needed)} {noun}."
        super().__init__(message, code="insufficient_scope", hint=hint)
        self.needed = needed


class SignIn(NamedTuple):
    """A server's options for company sign-in, as `serve` describes them."""

    issuer: str | None = None
    audience: str | None = None
    grants: str | None = None
    scope_prefix: str | None = None
    public_url: str | None = None


class Caller(NamedTuple):
    """Who makes a call. The defaults are those of a local caller, who is trusted.

    Attributes:
        name: A stored token's name, or the subject of someone who has signed in. None if there is no token.
        scope: The highest of the three scopes that the caller holds, if any.
        granted: Every scope that an identity provider has granted. None for all other callers.
        claims: What the identity provider says about the caller.
    """

    name: str | None = None
    scope: Scope | None = "admin"
    granted: Collection[str] | None = None
    claims: Mapping[str, Any] = MappingProxyType({})

    def refusal(self, what: str, scope: Scope, requires: Collection[str] = ()) -> CommandError | None:
        """Why this caller may not use something that needs `scope`, and the further scopes in `requires`."""
        if self.scope is None and self.name is None:
            hint = "The server that mounts this app must check tokens: give it FastMCP's auth=."
            return CommandError(f"{what} needs an access token over HTTP.", code="unauthenticated", hint=hint)
        if requires and self.granted is None:  # A stored token has no further scopes, so only admin meets them.
            scope = "admin"
            requires = ()
        if self.scope is None or SCOPES.index(self.scope) < SCOPES.index(scope):
            held = self.scope or "none of read, write and admin"
            return InsufficientScope(f"{what} needs the {scope} scope, and this token has {held}.", [scope, *requires])
        if lacking := [each for each in requires if each not in (self.granted or ())]:
            message = f"{what} needs the {lacking[0]} scope, and this token lacks it."
            return InsufficientScope(message, [scope, *requires])
        return None


LOCAL = Caller()
ANONYMOUS = Caller(scope=None)
