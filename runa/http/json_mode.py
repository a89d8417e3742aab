"""Answer a call that can send no notification through FastMCP's JSON mode, which costs far less than its streams.

A stream also notices a client that leaves, and keeps a proxy from timing out. A call needs those two only if it turns
out to be slow, so they start only then.
"""

import asyncio
from contextlib import suppress

import anyio
from starlette.types import ASGIApp, Message, Receive, Scope, Send

WATCH_SECONDS = 0.05
PING_SECONDS = 15
_STREAM: Message = {
    "type": "http.response.start",
    "status": 200,
    "headers": [
        (b"content-type", b"text/event-stream"),
        (b"cache-control", b"no-cache, no-transform"),
        (b"x-accel-buffering", b"no"),
    ],
}


class JsonModeCall:
    """One such request. With `wrap_in_sse`, even a quick answer is framed as an event, as protocols before 2026 do."""

    def __init__(self, receive: Receive, send: Send, *, wrap_in_sse: bool) -> None:
        self._receive = receive
        self._send = send
        self._as_event = wrap_in_sse
        self._streaming = False
        self._cancel_scope = anyio.CancelScope()
        self._watcher: asyncio.Task[None] | None = None

    async def run(self, app: ASGIApp, scope: Scope) -> None:
        self._timer = asyncio.get_running_loop().call_later(WATCH_SECONDS, self._start_watching)
        try:
            with self._cancel_scope:
                await app(scope, self._receive, self._answer)
        finally:
            self._stop_watching()

    async def _answer(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._stop_watching()
            if not self._streaming:
                self._streaming = self._as_event and message["status"] == 200
                await self._send(_STREAM if self._streaming else message)
        elif self._streaming:
            await self._send({**message, "body": b"event: message\r\ndata: " + message["body"] + b"\r\n\r\n"})
        else:
            await self._send(message)

    def _start_watching(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    def _stop_watching(self) -> None:
        self._timer.cancel()
        if self._watcher:
            self._watcher.cancel()

    async def _watch(self) -> None:
        with suppress(OSError):  # Some servers say so when the client has gone.
            while not await self._client_left():
                if not self._streaming:
                    self._streaming = True
                    await self._send(_STREAM)
                await self._send({"type": "http.response.body", "body": b": ping\r\n\r\n", "more_body": True})
        self._cancel_scope.cancel()

    async def _client_left(self) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(PING_SECONDS):
                while (await self._receive())["type"] != "http.disconnect":
                    pass
                return True
        return False
