"""Which of a signed-in caller's scopes count. A client asks for scopes, and a provider may give them to all who ask."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from runa.core.scopes import SCOPES

_SCOPE_CLAIMS = ("scope", "scp")


class Grants(NamedTuple):
    """`claim` holds a person's grants, or is None for the usual places. `prefix` qualifies the scopes' names."""

    claim: str | None
    prefix: str
    audience: str

    def scopes(self, asked: Iterable[str], claims: Mapping[str, Any]) -> list[str]:
        """What the client has asked for and the person has been granted. `read` needs no grant."""
        names = self.names(asked)
        if self.claim in _SCOPE_CLAIMS:
            return names
        granted = _with_lower_ranks(self.names(self._granted(claims)))
        if not claims.keys() & _SCOPE_CLAIMS:  # A service's own token, as Entra issues it, has only roles.
            return granted
        return [name for name in _with_lower_ranks(names) if name == "read" or name in granted]

    def names(self, words: Iterable[str]) -> list[str]:
        """The app's own names among a token's. Entra qualifies a scope with a URI, and leaves that out of tokens."""
        takes_bare = not self.prefix or "://" in self.prefix
        return [word.removeprefix(self.prefix) for word in words if takes_bare or word.startswith(self.prefix)]

    def _granted(self, claims: Mapping[str, Any]) -> Iterator[str]:
        if self.claim:
            places = [(self.claim,), tuple(self.claim.split("."))]
        else:
            places = [("roles",), ("groups",), ("permissions",)]
            places += [("realm_access", "roles"), ("resource_access", self.audience, "roles")]  # Keycloak's.
        for place in places:
            value: Any = claims
            for key in place:
                value = value.get(key) if isinstance(value, Mapping) else None
            words = value if isinstance(value, list) else [value]
            for word in words:
                if isinstance(word, str):
                    yield word.removeprefix("/")  # Keycloak writes a group as a path.


def _with_lower_ranks(names: list[str]) -> list[str]:
    ranks = max((SCOPES.index(scope) + 1 for scope in SCOPES if scope in names), default=0)
    return list(dict.fromkeys([*SCOPES[:ranks], *names]))
