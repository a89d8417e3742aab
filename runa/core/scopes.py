"""The three ranked scopes."""

from typing import Literal

from runa.core.errors import CommandError

Scope = Literal["read", "write", "admin"]
SCOPES: tuple[Scope, ...] = ("read", "write", "admin")


def allows(held: Scope, needed: Scope) -> bool:
    return SCOPES.index(held) >= SCOPES.index(needed)


def insufficient(name: str, held: Scope, needed: Scope) -> CommandError:
    return CommandError(
        f"{name} needs the {needed} scope, and this token has {held}.",
        code="insufficient_scope",
        hint=f"Ask the server's operator for a token with the {needed} scope.",
    )
