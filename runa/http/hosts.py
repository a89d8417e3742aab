"""The names that a server goes by. Refusing all others keeps a web page from reaching it through its own name."""

from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from runa.core.errors import invalid
from runa.http.http_error import HttpError


class AllowedHosts:
    """The check of a request's `Host` and `Origin`. `address` is the one at which the request arrived."""

    def __init__(self, allowed: Iterable[str]) -> None:
        self._names = {"localhost", "127.0.0.1", "::1"}
        for name in allowed:
            is_bare_ipv6 = name.count(":") > 1 and "[" not in name and "/" not in name
            host = _host(f"[{name}]" if is_bare_ipv6 else name)
            if not host or "*" in host:
                raise invalid(f"{name!r} is not the name of one host.", "Give it as in --allow-host mcp.example.com.")
            self._names.add(host)
        self._names -= {"0.0.0.0", "::"}

    def check_host(self, headers: Headers, address: str | None) -> None:
        if not self._is_own(headers.get("host", ""), address):
            message = "This server does not go by that name. Start it with --allow-host NAME."
            raise HttpError(421, "foreign_host", message)

    def check_origin(self, headers: Headers, address: str | None) -> None:
        if not all(self._is_own(origin, address) for origin in headers.getlist("origin")):
            raise HttpError(403, "foreign_origin", "Pages from that origin may not call this server.")

    def _is_own(self, text: str, address: str | None) -> bool:
        host = _host(text)
        return host is not None and (host in self._names or host == address)


@lru_cache(maxsize=16)
def _host(text: str) -> str | None:
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
    except ValueError:
        return None
    if parts.hostname and "@" not in parts.netloc:
        return parts.hostname.rstrip(".")
    return None
