"""Read a request's body within limits, and hand it on."""

import asyncio

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from runa.http.http_error import HttpError

MAX_BODY = 4 * 2**20
MAX_UPLOAD = 24 * 2**20
"""For an app that takes files: room for 16 MiB in base64."""
BODY_SECONDS = 60


async def read_body(scope: Scope, receive: Receive, limit: int = MAX_BODY) -> tuple[bytes, Receive]:
    """The body, and a `receive` that gives it again."""
    declared = Headers(scope=scope).get("content-length", "")
    too_large = declared.isdecimal() and (len(declared) > 18 or int(declared) > limit)
    body = bytearray()
    more = True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while more and not too_large:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                body += message.get("body", b"")
                more = message.get("more_body", False)
                too_large = len(body) > limit
    except TimeoutError:
        reason = f"The body took over {BODY_SECONDS} seconds."
        raise HttpError(408, "too_slow", reason, {"Connection": "close"}) from None
    if too_large:
        raise HttpError(413, "too_large", f"The body is over the limit of {limit // 2**20} MiB.")
    waiting: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return waiting[0]["body"], replay
