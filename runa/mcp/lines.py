"""JSON-RPC messages on two pipes, one a line. A line that holds no valid message is refused here."""

import asyncio
import codecs
import json
import os
import re
import threading
from contextlib import suppress
from typing import Any

from mcp_types import INVALID_REQUEST, PARSE_ERROR, JSONRPCMessage, JSONRPCRequest, jsonrpc_message_adapter
from pydantic_core import ValidationError, from_json

from runa.mcp.process import exit_after

MAX_LINE = 16 * 2**20
EXIT_SECONDS = 4.2  # The process ends within five seconds, whatever is stuck. Running calls get the first two.
END_BYTES = 200  # Clients put a request's id first or last, so it is this near to one end of its line.
# An integer that fits in 64 bits, or a short string with no escapes.
_ID = rb'"id"\s*:\s*(-?(?:0|[1-9]\d{0,17})(?![\d.eE])|"[\w .:-]{0,80}")'


class StdioTransport:
    """The client's two pipes. A thread of its own reads the input.

    Attributes:
        ended: Whether `receive` has come to the end of the input.
        client_has_gone: Whether a write has failed.
        status: What the process exits with.
    """

    def __init__(self, source: int, sink: int) -> None:
        self.ended = False
        self.client_has_gone = False
        self.status = 0
        self._source = os.fdopen(source, "rb")
        self._sink = os.fdopen(sink, "wb")
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._stopping = False
        threading.Thread(target=self._read, name="runa stdin", daemon=True).start()

    def _read(self) -> None:
        with suppress(OSError, RuntimeError):  # The pipe or the loop has closed.
            while line := self._source.readline(MAX_LINE + 1):
                if len(line) > MAX_LINE:
                    ends = line[:END_BYTES] + self._skip_rest(line)
                    reason = "The line is over the limit of 16 MiB."
                    self._loop.call_soon_threadsafe(self._refuse, _find_id(ends), INVALID_REQUEST, reason)
                elif line.strip():
                    self._loop.call_soon_threadsafe(self._queue.put_nowait, line)
        self.stop(0)

    def _skip_rest(self, part: bytes) -> bytes:
        """Skip to the end of a line, and give its last bytes."""
        while not part.endswith(b"\n") and (more := self._source.readline(2**20)):
            part = part[-END_BYTES:] + more
        return part[-END_BYTES:]

    def stop(self, status: int) -> None:
        """End the input. A signal handler or any thread may call this."""
        if not self._stopping:
            self._stopping = True
            self.status = status
            exit_after(EXIT_SECONDS, status)
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._queue.put_nowait, None)

    async def receive(self) -> JSONRPCMessage | None:
        """The next valid message, or None at the end of the input."""
        while (line := await self._queue.get()) is not None:
            if message := self._parse(line.removeprefix(codecs.BOM_UTF8)):
                return message
        self.ended = True
        return None

    def _parse(self, line: bytes) -> JSONRPCMessage | None:
        try:
            data = from_json(line)
        except ValueError as error:
            self._refuse(_find_id(line), PARSE_ERROR, f"The line is not valid JSON: {error}.")
            return None
        if not (isinstance(data, dict) and data.keys() & {"method", "result", "error"}):
            reason = "The line is not one JSON-RPC request or response. Batches are not served."
            self._refuse(_find_id(line), INVALID_REQUEST, reason)
            return None
        if not _is_request(data):
            with suppress(ValidationError):  # Nothing answers a notification or a response, not even a broken one.
                return jsonrpc_message_adapter.validate_python(data)
            return None
        try:
            return JSONRPCRequest.model_validate(data)
        except ValidationError as error:
            field = error.errors()[0]["loc"][0]
            request_id = data["id"] if type(data["id"]) in (int, str) else None
            self._refuse(request_id, INVALID_REQUEST, f"The request's `{field}` is missing or not valid.")
            return None

    def _refuse(self, request_id: object, code: int, message: str) -> None:
        error = {"code": code, "message": message}
        self.send(json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}))

    def send(self, text: str) -> None:
        try:
            self._sink.write(f"{text}\n".encode())
            self._sink.flush()
        except OSError:
            self.client_has_gone = True
            self.stop(0)


def _is_request(data: dict[str, Any]) -> bool:
    """Some clients give their notifications an id of null."""
    if "method" not in data or "id" not in data:
        return False
    is_notification = data["id"] is None and str(data["method"]).startswith("notifications/")
    return not is_notification


def _find_id(line: bytes) -> object:
    """The id of a line that cannot be parsed, or None. Without it, the client would wait for good."""
    at_start = re.match(rb"\s*\{[^{]*?" + _ID, line[:END_BYTES])
    at_end = re.search(_ID + rb"[^}]*\}\s*$", line[-END_BYTES:])
    if found := at_start or at_end:
        return json.loads(found[1])
    return None
