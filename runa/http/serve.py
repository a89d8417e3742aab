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

# After a signal, the running calls are cancelled, then uvicorn closes their connections, and last the process exits.
DRAIN_SECONDS = 10
CLOSE_SECONDS = 11
EXIT_SECONDS = 14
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

    on_started: Callable[[], object]
    cancel_calls: Callable[[], object]
    status = 0

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self.on_started()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(DRAIN_SECONDS, self.cancel_calls)
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: Any) -> None:
        """Unlike uvicorn's own, this does not raise the signal again, which would skip the closing of resources."""
        self.status = 130 if sig == signal.SIGINT else 0
        is_second_interrupt = self.should_exit and sig == signal.SIGINT
        exit_after(0 if is_second_interrupt else EXIT_SECONDS, self.status)
        self.should_exit = True


def serve(app: HttpApp, host: str, port: int, ready: Callable[[str], object] | None) -> None:
    # By default sse-starlette closes its streams on a signal, which would cut off the running calls' answers.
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
            timeout_graceful_shutdown=CLOSE_SECONDS,
        )
        server = _Uvicorn(config)
        server.cancel_calls = app._server.executor.cancel_calls
        real_stdout = os.fdopen(os.dup(1), "w", buffering=1)  # for `ready`, since stdout is redirected below
        server.on_started = lambda: _announce(app, url, ready, real_stdout)
        with real_stdout, stdout_to_stderr():
            run(server.serve([listener]))
    if server.status or not server.started:
        sys.exit(server.status or 1)


def _raise_file_limit() -> None:
    """Each connection takes a descriptor, and the usual soft limit of 1,024 is less than a busy server's calls."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft != resource.RLIM_INFINITY and soft < OPEN_FILES:
            wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise invalid("--port: expected an integer from 0 to 65535")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if isinstance(error.__context__, socket.gaierror) or not error.errno:
            cause = "the host is not known"
        else:
            cause = os.strerror(error.errno)
        option = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise CommandError(f"Cannot listen on {host}:{port}: {cause}. Choose another {option}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce(app: HttpApp, url: str, ready: Callable[[str], object] | None, real_stdout: Any) -> None:
    runtime = app._server.executor.runtime
    log(f"Serving {runtime.app.name} at {url}/mcp")
    if ready:
        with redirect_stdout(real_stdout):
            ready(url)
    # This comes last, or the advice could land inside a line that `ready` prints.
    if isinstance(app._server.auth, StoredTokenVerifier):
        threading.Thread(
            target=_warn_if_no_valid_token, args=(runtime,), daemon=True
        ).start()  # The store may be slow to answer.


def _warn_if_no_valid_token(runtime: Runtime) -> None:
    with suppress(Exception):  # The first request reports a store that cannot be reached.
        tokens = list(runtime.dependencies.get(TokenStore, Context("http")).all())
        if all(token.expired for token in tokens):
            cause = "Every token has expired." if tokens else "There is no token yet."
            log(f"{cause} Make one with: {runtime.app.name} token create NAME --scope read")
