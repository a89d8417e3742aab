"""The commands that every app has: `serve` and `token`."""

import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from runa.cli.serving import serve_http, serve_stdio
from runa.cli.terminal import Terminal
from runa.core.command import Command, command, options_of
from runa.core.context import Context
from runa.core.errors import CommandError, invalid
from runa.core.scopes import Scope, SignIn
from runa.core.tokens import Token, TokenStore

GROUPS = {"token": "Manage the bearer tokens of the HTTP server."}
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@command(mcp=False)
def serve(
    ctx: Context,
    *,
    http: bool = False,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: list[str] | None = None,
    root: list[Path] | None = None,
    oidc_issuer: str | None = None,
    oidc_audience: str | None = None,
    oidc_grants: str | None = None,
    oidc_scope_prefix: str | None = None,
    public_url: str | None = None,
) -> None:
    """Serve the commands as MCP tools, on stdio or HTTP.

    Args:
        http: Serve Streamable HTTP at /mcp, behind bearer tokens.
        host: The address to listen on.
        port: The port to listen on. 0 picks a free one.
        allow_host: Another name by which clients reach the server, such as a proxy's.
        root: A folder in which callers may name paths, in place of the app's own. A relative path starts at the first.
        oidc_issuer: Also accept the tokens of this OpenID Connect issuer, so that people can sign in.
        oidc_audience: The audience that those tokens must name. By default, the public URL of /mcp.
        oidc_grants: The claim that grants a person write or admin. By default, those for roles, groups and permissions.
        oidc_scope_prefix: What stands before each scope's name at the provider, such as api://my-tool/.
        public_url: For sign-in, the address at which clients reach the server, such as https://tools.example.com.
    """
    assert isinstance(ctx, Terminal)
    runtime = ctx._runtime
    if oidc_issuer and not public_url:  # The flag may be that of the app's own setting.
        public_url = str(runtime.settings.given.get("public_url", ""))
    sign_in = SignIn(oidc_issuer, oidc_audience, oidc_grants, oidc_scope_prefix, public_url)
    if root == []:
        raise invalid("--root: expected a folder")
    if http:
        serve_http(runtime, host=host, port=port, allow_hosts=allow_host or (), roots=root or (), sign_in=sign_in)
    elif (host, port, allow_host, root) != ("127.0.0.1", 8000, None, None) or any(sign_in):
        raise invalid("--host, --port, --allow-host, --root and sign-in are for the HTTP server.", "Add --http.")
    else:
        serve_stdio(runtime)


@command("token create", mcp=False)
def create(tokens: TokenStore, name: str, *, scope: Scope, expires: str | None = None) -> str:
    """Make a token, and print its secret once.

    Args:
        name: Who holds it. Logs and commands see this name as the caller.
        scope: The most that it may do.
        expires: How long it lasts, such as 90m, 12h or 30d. By default, until it is revoked.
    """
    from secrets import token_urlsafe

    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise invalid("NAME: expected up to 64 letters, digits and the marks _ . @ -")
    now = datetime.now(UTC)
    secret = "runa_" + token_urlsafe(32)
    expires_at = now + _duration(expires) if expires else None
    tokens.add(Token(name, scope, Token.digest_of(secret), now, expires_at))
    if sys.stdout.isatty():
        print(f"The {scope} token {name}. Copy it now, since it cannot be shown again:", file=sys.stderr)
    return secret


def _duration(text: str) -> timedelta:
    if not (match := re.fullmatch(r"([1-9]\d{0,4})([smhdw])", text.strip().lower())):
        raise invalid("--expires: expected a number up to 99999 and one of s, m, h, d and w, such as 30d")
    return timedelta(**{_UNITS[match[2]]: int(match[1])})


@command("token list", mcp=False)
def list_tokens(tokens: TokenStore) -> list:  # type: ignore[type-arg]
    """Show the tokens, without their secrets."""
    return [_listed(token) for token in tokens.all()]


def _listed(token: Token) -> dict[str, Any]:
    created, expires = (moment and moment.isoformat(timespec="seconds") for moment in (token.created, token.expires))
    return {"name": token.name, "scope": token.scope, "created": created, "expires": expires, "expired": token.expired}


@command("token revoke", mcp=False)
def revoke(tokens: TokenStore, name: str) -> str:
    """End a token. Running servers refuse it from its next request.

    Args:
        name: The token's name.
    """
    if not tokens.revoke(name):
        # The name is not repeated, in case it is the secret.
        raise CommandError("No token has that name.", code="not_found", hint="`token list` shows the names.")
    return f"Revoked {name}."


COMMANDS = {
    options.name: Command(function, options)
    for function in (serve, create, list_tokens, revoke)
    if (options := options_of(function))
}
