"""Run the HTTP app on uvicorn."""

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
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from runa.core.context import Context
from runa.core.errors import CommandError, invalid
from runa.core.log import log
from runa.core.output import stdout_to_stderr
from runa.core.runtime import Runtime
from runa.core.tokens import TokenStore
from runa.http.asgi import HttpApp
from runa.mcp.auth import StoredTokenVerifier
from runa.mcp.process import exit_after, run

DRAIN_SECONDS = 10
HEADER_SECONDS = 10
OPEN_FILES = 10_000


class _Connection(HttpToolsProtocol):
    """A connection that is closed unless a request's headers arrive in time. uvicorn would wait for them for good."""

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._timer = self.loop.call_later(HEADER_SECONDS, self._close_if_idle)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._timer.cancel()
        self._timer = self.loop.call_later(HEADER_SECONDS, self._close_if_idle)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


class _Uvicorn(uvicorn.Server):
    """uvicorn's server, which says when it is ready and gives running calls a limited time to end."""

    started_up: Callable[[], object]
    cancel_calls: Callable[[], object]
    status = 0

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self.started_up()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(DRAIN_SECONDS, self.cancel_calls)
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: Any) -> None:
        """Unlike uvicorn's own, this does not raise the signal again, which would skip the closing of resources."""
        self.status = 130 if sig == signal.SIGINT else 0
        is_second_interrupt = self.should_exit and sig == signal.SIGINT
        exit_after(0 if is_second_interrupt else DRAIN_SECONDS + 4, self.status)
        self.should_exit = True


def serve(app: HttpApp, host: str, port: int, ready: Callable[[str], object] | None) -> None:
    # Or a signal would cut the running calls' answers at once.
    AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]
    _raise_file_limit()
    with _listen(host, port) as listener:
        address = f"[{host}]" if ":" in host else host
        url = f"http://{address}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            app,
            http=_Connection,
            lifespan="on",
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=DRAIN_SECONDS + 1,
        )
        server = _Uvicorn(config)
        server.cancel_calls = app._server.executor.cancel_calls
        stdout = os.fdopen(os.dup(1), "w", buffering=1)
        server.started_up = lambda: _announce(app, url, ready, stdout)
        with stdout, stdout_to_stderr():
            run(server.serve([listener]))
    if server.status or not server.started:
        sys.exit(server.status or 1)


def _raise_file_limit() -> None:
    """Each connection takes a descriptor, and the usual soft limit of 1,024 is less than a busy server's calls."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            wanted = min(OPEN_FILES, hard) if hard >= 0 else OPEN_FILES
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise invalid("--port: expected an integer from 0 to 65535")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno and error.errno > 0:
            cause = os.strerror(error.errno)
        else:
            cause = "the host is not known"
        option = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise CommandError(f"Cannot listen on {host}:{port}: {cause}. Choose another {option}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce(app: HttpApp, url: str, ready: Callable[[str], object] | None, stdout: Any) -> None:
    runtime = app._server.executor.runtime
    log(f"Serving {runtime.app.name} at {url}/mcp")
    if ready:
        with redirect_stdout(stdout):
            ready(url)
    # This comes last, or the advice could land inside a line that `ready` prints.
    if isinstance(app._server.auth, StoredTokenVerifier):
        threading.Thread(target=_advise, args=(runtime,), daemon=True).start()  # The store may be slow to answer.


def _advise(runtime: Runtime) -> None:
    with suppress(Exception):  # The first request reports a store that cannot be reached.
        if all(token.expired for token in runtime.dependencies.get(TokenStore, Context("http")).all()):
            log(f"There is no token yet. Make one with: {runtime.app.name} token create NAME --scope read")
