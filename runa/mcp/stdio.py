"""Serve on stdio, and stop in good order: answer the running calls, close the resources, and exit whatever is stuck.

The SDK frames and parses the messages. It is handed files of runa's own, because with its own it reads on a shared
thread pool, takes lines of any length, and drops the running calls' answers when the input ends.
"""

import asyncio
import json
import os
import re
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from fastmcp.server.context import set_transport
from mcp.server.stdio import stdio_server
from mcp_types import INVALID_REQUEST, PARSE_ERROR
from pydantic_core import from_json

from runa.mcp.process import exit_after, run
from runa.mcp.server import Server

MAX_LINE = 16 * 2**20
HEAD_CHARACTERS = 200  # of an answer, which as a rule hold its id. The rest of a large one need not be parsed.
DRAIN_SECONDS = 2
PROBE_SECONDS = 30
EXIT_SECONDS = 4.2
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[\w .:-]{0,80}")'


class _Pipes:
    """The two pipes, as the files that the SDK expects. It knows which requests are still unanswered."""

    def __init__(self, source: int, sink: int, cancel_calls: Callable[[], None]) -> None:
        self.status = 0
        self.ended = False
        self._cancel_calls = cancel_calls
        self._source = os.fdopen(source, "rb")
        self._sink = os.fdopen(sink, "wb")
        self._loop = asyncio.get_running_loop()
        self._lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._unanswered: set[object] = set()
        self._stopping = False
        threading.Thread(target=self._read, name="runa stdin", daemon=True).start()

    def _read(self) -> None:
        with suppress(OSError, RuntimeError):
            while line := self._source.readline(MAX_LINE + 1):
                if len(line) > MAX_LINE:
                    self._loop.call_soon_threadsafe(self._too_long, line[:200] + self._rest_of(line))
                elif line.strip():
                    self._loop.call_soon_threadsafe(self._lines.put_nowait, line)
        self.stop(0)

    def _rest_of(self, part: bytes) -> bytes:
        """Skip to the end of a line, and give its last bytes."""
        while not part.endswith(b"\n") and (more := self._source.readline(2**20)):
            part = part[-200:] + more
        return part[-200:]

    def stop(self, status: int) -> None:
        """Called from a signal handler or any thread."""
        if not self._stopping:
            self._stopping = True
            self.status = status
            exit_after(EXIT_SECONDS, status)
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._lines.put_nowait, None)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """The lines of one of the SDK's connections, whose first request fixes its protocol version.

        A client may probe with `server/discover` and then fall back to `initialize`, so a probe is a connection alone.
        """
        opening = True
        while (line := await self._lines.get()) is not None:
            line = line.removeprefix(b"\xef\xbb\xbf")
            try:
                message = from_json(line)
            except ValueError as error:
                self._refuse(line, PARSE_ERROR, f"The line is not valid JSON: {error}.")
                continue
            if isinstance(message, dict) and message.keys() & {"method", "result", "error"}:
                self._note(message)
                yield line
                if opening and message.get("method") == "server/discover":
                    await self._answered(PROBE_SECONDS)
                    return
                opening = opening and "id" not in message
            else:
                text = "The line is not one JSON-RPC request or response. Batches are not served."
                self._refuse(line, INVALID_REQUEST, text)
        self.ended = True
        await self._answered(DRAIN_SECONDS)
        self._cancel_calls()
        await self._answered(0.1)

    async def _answered(self, seconds: float) -> None:
        deadline = self._loop.time() + seconds
        while self._unanswered and self._loop.time() < deadline:
            await asyncio.sleep(0.002)

    def _note(self, message: Any) -> None:
        match message:
            case {"method": _, "id": int(key) | str(key)}:
                self._unanswered.add(key)
            case {"method": "notifications/cancelled", "params": {"requestId": int(key) | str(key)}}:
                self._unanswered.discard(key)

    def _too_long(self, ends: bytes) -> None:
        self._refuse(ends, INVALID_REQUEST, "The line is over the limit of 16 MiB.")

    def _refuse(self, line: bytes, code: int, message: str) -> None:
        # A client waits for good unless the refusal has its id, which clients put first or last.
        first = re.match(rb"\s*\{[^{]*?" + _ID, line[:200])
        last = re.search(_ID + rb"[^}]*\}\s*$", line[-200:])
        found = first or last
        error = {"code": code, "message": message}
        self._send(json.dumps({"jsonrpc": "2.0", "id": found and json.loads(found[1]), "error": error}) + "\n")

    async def write(self, text: str) -> None:
        message = from_json(text[:HEAD_CHARACTERS], allow_partial=True)
        if not message.keys() >= {"id", "result"}:
            message = from_json(text)
        if "method" not in message:
            self._unanswered.discard(message.get("id"))
        self._send(text)

    async def flush(self) -> None:
        """Each message is flushed as it is written."""

    def _send(self, text: str) -> None:
        try:
            self._sink.write(text.encode())
            self._sink.flush()
        except OSError:  # The client has gone.
            self._unanswered.clear()
            self.stop(0)


def serve(server: Server, source: int, sink: int) -> None:
    if status := run(_serve(server, source, sink)):
        sys.exit(status)


async def _serve(server: Server, source: int, sink: int) -> int:
    wire: Any = _Pipes(source, sink, server.executor.cancel_calls)
    signal.signal(signal.SIGINT, lambda *_: wire.stop(130))
    signal.signal(signal.SIGTERM, lambda *_: wire.stop(0))
    # FastMCP's own `run_stdio_async` does the same, but takes no files.
    set_transport("stdio")
    async with server.running():
        while not wire.ended:
            async with stdio_server(wire, wire) as (reader, writer):
                await server.low_level.run(reader, writer, server.low_level.create_initialization_options())
    return int(wire.status)
