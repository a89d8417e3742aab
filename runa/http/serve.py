"""Run the gate on uvicorn."""

import asyncio
import errno
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import Any

import uvicorn
from sse_starlette.sse import AppStatus

from runa.core.errors import CommandError, invalid
from runa.core.output import log, stdout_to_stderr
from runa.http.gate import Gate
from runa.mcp.loop import exit_after, loop_for_commands, run

DRAIN_SECONDS = 10


class _Uvicorn(uvicorn.Server):
    started_up: Callable[[], object]
    abandon: Callable[[], object]
    status = 0

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self.started_up()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(DRAIN_SECONDS, self.abandon)
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: Any) -> None:
        """Unlike uvicorn's own, this does not raise the signal again, which would skip the closing of resources."""
        self.status = 130 if sig == signal.SIGINT else 0
        exit_after(0 if self.should_exit and self.status else DRAIN_SECONDS + 4, self.status)  # A second Ctrl-C.
        self.should_exit = True


def serve(gate: Gate, host: str, port: int, ready: Callable[[str], object] | None) -> None:
    # Or a signal would cut the running calls' answers at once.
    AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]
    with _listen(host, port) as listener:
        gate._runtime.loop = loop_for_commands()
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            gate, lifespan="on", ws="none", log_level="warning", access_log=False, server_header=False,
            timeout_graceful_shutdown=DRAIN_SECONDS + 1,
        )  # fmt: skip
        server = _Uvicorn(config)
        server.abandon = gate._server.abandon
        stdout = os.fdopen(os.dup(1), "w", buffering=1)
        server.started_up = lambda: _announce(gate, url, ready, stdout)
        with stdout, stdout_to_stderr():
            run(server.serve([listener]))
    if server.status or not server.started:
        sys.exit(server.status or 1)


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise invalid("--port: expected an integer from 0 to 65535")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is not known"
        option = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise CommandError(f"Cannot listen on {host}:{port}: {cause}. Choose another {option}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce(gate: Gate, url: str, ready: Callable[[str], object] | None, stdout: Any) -> None:
    log(f"Serving {gate._runtime.app.name} at {url}/mcp")
    threading.Thread(target=_advise, args=(gate,), daemon=True).start()  # The store may be slow to answer.
    if ready:
        with redirect_stdout(stdout):
            ready(url)


def _advise(gate: Gate) -> None:
    with suppress(Exception):  # The first request reports a store that cannot be reached.
        if all(token.expired for token in gate._doorkeeper.store().all()):
            log(f"There is no token yet. Make one with: {gate._runtime.app.name} token create NAME --scope read")
