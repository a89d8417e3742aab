"""A server's process, as a transport for FastMCP's client.

FastMCP's own transport does not keep what explains a failure (the exit status, the line that was not MCP), and leaves
a server's children running when the server exits by itself.
"""

import os
import signal
import subprocess
import sys
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from fastmcp.client.transports import ClientTransport
from mcp import ClientSession
from mcp.os.win32.utilities import close_process_job, create_windows_process
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

_MAX_LINE = 64 * 1024 * 1024
_STDERR_BYTES = 16 * 1024
_GRACE_SECONDS = 1


class ServerProcess(ClientTransport):
    """A child process that speaks MCP on its stdin and stdout.

    After a failure it has the exit `status`, the first `invalid_line` on stdout, and the `stderr_tail`.
    """

    def __init__(self, argv: list[str], environment: dict[str, str], folder: Path) -> None:
        self._argv = argv
        self._environment = environment
        self._folder = folder
        self._process: Process
        self.status: int | None = None
        self.invalid_line: str | None = None
        self.stderr_tail = b""
        self.blank_lines = 0

    @asynccontextmanager
    async def running(self) -> AsyncGenerator[None]:
        """The process lives outside the client's session, whose clean-up a cancellation can cut short."""
        self._process = await self._start()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._read_stderr)
            try:
                yield
            finally:
                with anyio.CancelScope(shield=True):
                    await self._stop()
                tasks.cancel_scope.cancel()

    @asynccontextmanager
    async def connect_session(self, *, transport_options: Any = None, **options: Any) -> AsyncGenerator[ClientSession]:
        received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
        async with received, incoming, outgoing, to_send, anyio.create_task_group() as tasks:
            tasks.start_soon(self._read, received)
            tasks.start_soon(self._write, to_send)
            async with ClientSession(incoming, outgoing, **options) as session:
                yield session
            tasks.cancel_scope.cancel()

    async def _start(self) -> Process:
        """Put it in a process group of its own, or on Windows in a job object, so that its children end with it."""
        if sys.platform != "win32":
            return await anyio.open_process(self._argv, env=self._environment, cwd=self._folder, start_new_session=True)
        options: dict[str, Any] = {"env": self._environment, "errlog": subprocess.PIPE, "cwd": self._folder}
        return cast(Process, await create_windows_process(self._argv[0], self._argv[1:], **options))

    async def _read(self, received: ObjectSendStream[SessionMessage | Exception]) -> None:
        assert self._process.stdout
        stdout = BufferedByteReceiveStream(self._process.stdout)
        async with received:
            try:
                while True:
                    if line := (await stdout.receive_until(b"\n", _MAX_LINE)).strip():
                        await received.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))
                    else:
                        self.blank_lines += 1
            except ValueError:
                self.invalid_line = line.decode(errors="replace")
            except anyio.DelimiterNotFound:
                self.invalid_line = "(a line of more than 64 MiB)"
            except (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError):
                return

    async def _write(self, to_send: ObjectReceiveStream[SessionMessage]) -> None:
        assert self._process.stdin
        async for item in to_send:
            # A server that has gone is noticed by the reader.
            with suppress(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                line = item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
                await self._process.stdin.send(line.encode())

    async def _read_stderr(self) -> None:
        assert self._process.stderr
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for chunk in self._process.stderr:
                self.stderr_tail += chunk
                if len(self.stderr_tail) > _STDERR_BYTES:
                    # Whole lines only: half of a secret would get past the mask.
                    self.stderr_tail = self.stderr_tail[-_STDERR_BYTES:].partition(b"\n")[2]

    async def _stop(self) -> None:
        """Close its stdin first, as the protocol asks. Then end it and all its children."""
        assert self._process.stdin
        try:
            with suppress(OSError, anyio.BrokenResourceError):
                await self._process.stdin.aclose()
            self.status = await self._exit_status()
            self._end_group(force=False)
            await self._exit_status()
        finally:
            self._end_group(force=True)
        with anyio.move_on_after(_GRACE_SECONDS):
            await self._process.aclose()

    async def _exit_status(self) -> int | None:
        # Not `wait()`, which also waits for any child that has inherited the pipes.
        with anyio.move_on_after(_GRACE_SECONDS):
            while True:
                await anyio.sleep(0.02)
                if self._process.returncode is not None:
                    break
        return self._process.returncode

    def _end_group(self, *, force: bool) -> None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL if force else signal.SIGTERM)
        else:
            close_process_job(self._process)  # Windows ends every process of the job.
