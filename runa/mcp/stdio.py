"""Serve on stdio, and stop in good order: answer the running calls, close the resources, and exit even if stuck.

The SDK gets its messages from runa's streams. The SDK's transport reads on a shared thread pool, takes lines of any
length, and drops the running calls' answers when the input ends.
"""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager

from fastmcp.server.context import set_transport
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCMessage, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from runa.mcp.lines import StdioTransport
from runa.mcp.process import run
from runa.mcp.server import Server

DRAIN_SECONDS = 2
CANCEL_SECONDS = 0.1
PROBE_SECONDS = 30
POLL_SECONDS = 0.002


class _Connection(AbstractAsyncContextManager["_Connection"]):
    """The SDK's read stream and write stream. The first request on it fixes its protocol version.

    A client may probe with `server/discover` and then fall back to `initialize`, so a probe gets its own connection.
    """

    def __init__(self, transport: StdioTransport, cancel_calls: Callable[[], None]) -> None:
        self._transport = transport
        self._cancel_calls = cancel_calls
        self._unanswered: set[object] = set()
        self._incoming = self._read()

    async def _read(self) -> AsyncIterator[SessionMessage]:
        has_had_request = False
        while message := await self._transport.receive():
            self._track(message)
            yield SessionMessage(message)
            if isinstance(message, JSONRPCRequest):
                if message.method == "server/discover" and not has_had_request:
                    await self._wait_for_answers(PROBE_SECONDS)
                    return
                has_had_request = True
        await self._wait_for_answers(DRAIN_SECONDS)
        self._cancel_calls()
        await self._wait_for_answers(CANCEL_SECONDS)

    def _track(self, message: JSONRPCMessage) -> None:
        match message:
            case JSONRPCRequest(id=request_id):
                self._unanswered.add(request_id)
            case JSONRPCNotification(
                method="notifications/cancelled", params={"requestId": int(request_id) | str(request_id)}
            ):
                self._unanswered.discard(request_id)

    async def _wait_for_answers(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while self._unanswered and not self._transport.client_has_gone and loop.time() < deadline:
            await asyncio.sleep(POLL_SECONDS)

    async def send(self, item: SessionMessage) -> None:
        message = item.message
        self._transport.send(message.model_dump_json(by_alias=True, exclude_unset=True))
        if isinstance(message, JSONRPCResponse | JSONRPCError):
            self._unanswered.discard(message.id)

    async def receive(self) -> SessionMessage:
        return await anext(self._incoming)

    def __aiter__(self) -> AsyncIterator[SessionMessage]:
        return self._incoming

    async def aclose(self) -> None:
        """The pipes outlast a connection."""

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def serve(server: Server, source: int, sink: int) -> None:
    if status := run(_serve(server, source, sink)):
        sys.exit(status)


async def _serve(server: Server, source: int, sink: int) -> int:
    transport = StdioTransport(source, sink)
    signal.signal(signal.SIGINT, lambda *_: transport.stop(130))
    signal.signal(signal.SIGTERM, lambda *_: transport.stop(0))
    # FastMCP's own `run_stdio_async` does the same, but takes no streams.
    set_transport("stdio")
    async with server.running():
        while not transport.ended:  # It goes round again after each probe.
            connection = _Connection(transport, server.executor.cancel_calls)
            await server.low_level.run(connection, connection, server.low_level.create_initialization_options())
    return transport.status
