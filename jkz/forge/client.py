"""HTTP to one repository's API: pages, conditional requests, rate limits, and errors that say what to do.

The token goes to the trusted address alone. Only the query is taken from a link, and only a log's redirect is
followed, without the token.
"""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx2

from jkz import __version__, clock

SILENCE_SECONDS = 20
REPLY_SECONDS = 90
REPLY_BYTES = 64 * 1024 * 1024
CACHED_BYTES = 100_000
LOG_BYTES = 200_000  # that are kept of a log's end
SHORT_WAIT = 10  # seconds of a rate limit that are waited out. A longer one ends the pass.
LONGEST_WAIT = 6 * 3600
UNPACED_WRITES = 20  # After these, a forge that announces a rate limit gets one write a second, as GitHub asks.
MOST_FAILURES = 10  # in a row
MOST_PAGES = 5000
RETRY = "jkz tries again in the next pass."


class ForgeError(Exception):
    """A request failed. `status` is the reply's, if there was a whole one."""

    def __init__(self, message: str, hint: str = RETRY, status: int | None = None) -> None:
        super().__init__(f"{message} {hint}")
        self.message = message
        self.hint = hint
        self.status = status


class Halt(Exception):
    """No request can succeed now, so the pass ends."""

    def __init__(self, message: str, hint: str = RETRY) -> None:
        super().__init__(f"{message} {hint}")
        self.message = message
        self.hint = hint


class Page(NamedTuple):
    """A page of a list, with the query that gave it."""

    items: list[Any]
    query: str


class Reply(NamedTuple):
    """A reply's JSON, the query of the next page if it links to one, and the length of the whole list if it says."""

    data: Any
    next: str | None = None
    total: int | None = None


class Client:
    """Makes one request at a time. `cached` has the replies of the last pass, and `cache` gathers those of this one."""

    def __init__(
        self,
        name: str,
        base: str,
        token: str,
        headers: Mapping[str, str],
        cached: Mapping[str, Any],
        cancelled: Callable[[], bool],
    ) -> None:
        self.name = name
        self._base = base
        self._token = token
        self._cancelled = cancelled
        headers = {"Authorization": f"Bearer {token}", "User-Agent": f"jkz/{__version__}", **headers}
        self._http = httpx2.Client(headers=headers, timeout=SILENCE_SECONDS)
        self._cached = cached
        self.cache: dict[str, Any] = {}
        self.requests = 0
        self.writes = 0
        self.resume_at = 0
        self.time = clock.now()  # the forge's own, at its last reply
        self._failures = 0
        self._is_limited = False

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, needs: str, *, cache: bool = False) -> Any:
        """`needs` names the permission, for the message if it is missing."""
        return self.request("GET", path, needs, cache=cache).data

    def write(self, method: str, path: str, needs: str, /, **body: object) -> Any:
        self.writes += 1
        if self._is_limited and self.writes > UNPACED_WRITES:
            self.pause(1)
        return self.request(method, path, needs, body or None).data

    def pages(
        self, path: str, query: Mapping[str, object] | str, needs: str, key: str | None = None, *, cache: bool = False
    ) -> Iterator[Page]:
        """`key` is where the list is, in a reply that is an object."""
        params = httpx2.QueryParams(query)  # type: ignore[arg-type]
        seen = 0
        for _ in range(MOST_PAGES):
            reply = self.request("GET", f"{path}?{params}", needs, cache=cache)
            items = reply.data
            if key and isinstance(items, dict):
                items = items.get(key) or []
            if not isinstance(items, list):
                raise self.unexpected(f"GET {path}")
            yield Page(items, str(params))
            seen += len(items)
            if items and reply.next:
                params = httpx2.QueryParams(reply.next)
            elif items and seen < (reply.total or 0):  # Some of Gitea's lists have a count, and no link.
                params = params.set("page", _number(params.get("page"), 1) + 1)
            else:
                return
        raise ForgeError(f"{self.name}'s list at {path} has over {MOST_PAGES} pages.")

    def request(self, method: str, path: str, needs: str, body: object = None, *, cache: bool = False) -> Reply:
        what = f"{method} {path.partition('?')[0] or '/'}"
        known = (self.cache.get(path) or self._cached.get(path)) if cache else None
        try:
            for _ in range(3):
                self._await_limit()
                known_etag = known["etag"] if known else None
                response, content = self._exchange(method, path, what, body, known_etag)
                if not self._note_limit(response, content):
                    break
            else:
                raise self._limit_reached()
            if known and response.status_code == 304:
                self.cache[path] = known
                reply = Reply(*known["reply"])
            else:
                reply = self._read(response, content, what, needs)
        except ForgeError as error:
            if error.status is None or error.status == 403 or error.status >= 500:
                self._failures += 1
            else:
                self._failures = 0
            if self._failures >= MOST_FAILURES:
                raise Halt(f"{MOST_FAILURES} requests in a row have failed. {error.message}", error.hint) from None
            raise
        self._failures = 0
        etag = response.headers.get("etag", "")
        if cache and 0 < len(content) <= CACHED_BYTES and etag and etag.isascii():
            self.cache[path] = {"etag": etag, "reply": list(reply)}
        return reply

    def log(self, path: str, needs: str) -> str:
        """The end of a log. GitHub redirects to a signed address on another host."""
        what = f"GET {path}"
        self._await_limit()
        response, content = self._exchange("GET", path, what, None, None)
        target = response.headers.get("location", "")
        if response.status_code == 302 and target.startswith(("https://", self._base.partition("//")[0] + "//")):
            content = self._download(target)
        elif not response.is_success:
            self._read(response, content, what, needs)  # It raises the error.
        return content[-LOG_BYTES:].decode(errors="replace").replace(self._token, "***")

    def _download(self, url: str) -> bytes:
        """No error names the address, since its signature is a secret."""
        content = bytearray()
        deadline = time.monotonic() + REPLY_SECONDS
        try:
            with httpx2.stream("GET", url, timeout=SILENCE_SECONDS) as response:
                if not response.is_success:
                    raise ForgeError(f"The log's download was answered with {response.status_code}.")
                for piece in response.iter_bytes():
                    content += piece
                    del content[:-LOG_BYTES]
                    if time.monotonic() > deadline or self._cancelled():
                        raise ForgeError("The log's download took too long.")
        except (httpx2.HTTPError, httpx2.InvalidURL):
            raise ForgeError("The log's download failed.") from None
        return bytes(content)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not self._cancelled() and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))

    def unexpected(self, what: str) -> ForgeError:
        hint = f"{RETRY} If it goes on, check `kind` and `url` in [forge], and any proxy in between."
        return ForgeError(f"The reply to {what} is cut off, or is not what {self.name}'s API gives.", hint)

    def _exchange(
        self, method: str, path: str, what: str, body: object, etag: str | None
    ) -> tuple[httpx2.Response, bytes]:
        if self._cancelled():
            raise Halt("The pass was stopped.", "The next one goes on from here.")
        self.requests += 1
        headers = {"If-None-Match": etag} if etag else {}
        content = bytearray()
        end = time.monotonic() + REPLY_SECONDS
        try:
            with self._http.stream(method, self._base + path, json=body, headers=headers) as response:
                for piece in response.iter_bytes():
                    content += piece
                    if len(content) > REPLY_BYTES or time.monotonic() > end:
                        raise ForgeError(
                            f"{self.name}'s reply to {what} is over 64 MiB, or over {REPLY_SECONDS} s long."
                        )
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.InvalidURL) as error:
            hint = "Check the network, and `url` in [forge]. What is to be sent waits in the store."
            raise Halt(f"{self.name} cannot be reached at {self._base}: {self._plain(str(error))}.", hint) from None
        except httpx2.TimeoutException:
            raise ForgeError(f"{self.name} did not answer {what} within {SILENCE_SECONDS} s.") from None
        except httpx2.HTTPError:
            raise self.unexpected(what) from None
        self.time = _date(response.headers.get("date")) or clock.now()
        return response, bytes(content)

    def _note_limit(self, response: httpx2.Response, content: bytes) -> bool:
        """Note when the next request may be made. Returns whether this one was turned away."""
        headers = response.headers
        status = response.status_code
        self._is_limited |= "x-ratelimit-limit" in headers
        wait = None
        after = headers.get("retry-after")
        if after and status in (403, 429, 503):
            wait = _number(after, (_date(after) or self.time + 60) - self.time)
        elif headers.get("x-ratelimit-remaining") == "0":
            wait = _number(headers.get("x-ratelimit-reset"), self.time + 60) - self.time + 1
        elif status == 429 or (status == 403 and b"rate limit" in content.lower()):
            wait = 60
        if wait is not None:
            self.resume_at = clock.now() + min(max(wait, 0), LONGEST_WAIT) + 1  # The clock drops a part of a second.
        return wait is not None and status in (403, 429, 503)

    def _await_limit(self) -> None:
        if (left := self.resume_at - clock.now()) > SHORT_WAIT + 1:
            raise self._limit_reached()
        self.pause(left)
        self.resume_at = 0

    def _limit_reached(self) -> Halt:
        message = f"{self.name}'s rate limit is reached, until {clock.stamp(self.resume_at)}."
        return Halt(message, "jkz makes no request before then. What is to be sent waits in the store.")

    def _read(self, response: httpx2.Response, content: bytes, what: str, needs: str) -> Reply:
        status = response.status_code
        headers = response.headers
        if response.is_success:
            try:
                link = response.links.get("next", {}).get("url", "").partition("?")[2]
                data = None if status == 204 else _whole_characters(json.loads(content))
            except (ValueError, RecursionError):
                raise self.unexpected(what) from None
            return Reply(data, link or None, _number(headers.get("x-total-count"), 0))
        if status == 401:
            raise Halt(f"{self.name} does not accept the token.", "Set JKZ_FORGE_TOKEN to one that has not expired.")
        if 300 <= status < 400:
            target = self._plain(headers.get("location", "").partition("?")[0])
            if "/repos" not in target:
                message = f"{self.name} redirects {what} to {target}, which is not its API and may be a login page."
                raise ForgeError(message, "Check `url` in [forge], and that any proxy lets the token through.", status)
            message = f"{self.name} redirects {what} to {target}, so the repository was renamed or has moved."
            raise ForgeError(message, "Correct `repo` or `url` in [forge], and run `jkz trust`.", status)
        said = self._plain(_error_message(content))
        if status in (403, 404):
            hint = f"The token needs {needs}, and its user needs write access."
        else:
            hint = RETRY
        answer = f"{status} ({said})" if said else str(status)
        raise ForgeError(f"{self.name} answered {what} with {answer}.", hint, status)

    def _plain(self, text: str) -> str:
        """The forge's words, fit for a message."""
        shown = " ".join(text.replace(self._token, "***").split())[:300]
        return "".join(character for character in shown if character.isprintable())


def _error_message(content: bytes) -> str:
    """What an error's body says. It is empty if the body has another form."""
    with suppress(ValueError, RecursionError, TypeError, KeyError, AttributeError):
        data = json.loads(content)
        errors = [each for each in data.get("errors") or () if isinstance(each, dict)]
        details = [each.get("message") or each.get("field") for each in errors]
        return "; ".join(filter(None, [data["message"], *details]))
    return ""


def _whole_characters(data: Any) -> Any:
    """JSON can hold half of a surrogate pair, and the store cannot."""
    return json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))


def _number(text: str | None, default: int) -> int:
    if text and re.fullmatch(r"[0-9]{1,12}", text):
        return int(text)
    return default


def _date(text: str | None) -> int | None:
    try:
        return int(parsedate_to_datetime(text or "").timestamp())
    except (ValueError, OverflowError):
        return None
