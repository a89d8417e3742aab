"""Start a server from the command line. The process is then the server's own."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from runa.core import redirection
from runa.core.errors import invalid
from runa.core.output import claim_pipes
from runa.core.runtime import Runtime


def serve_stdio(runtime: Runtime) -> None:
    _refuse_inside_a_test()
    pipes = claim_pipes()
    with _without_garbage_collection():
        from runa.mcp.builder import build_server
        from runa.mcp.stdio import serve

        server = build_server(runtime, standalone=True)
    serve(server, *pipes)


def serve_http(
    runtime: Runtime,
    *,
    host: str,
    port: int,
    allow_hosts: Iterable[str],
    ready: Callable[[str], object] | None = None,
    **options: Any,
) -> None:
    _refuse_inside_a_test()
    with _without_garbage_collection():
        from runa.http.asgi import HttpApp
        from runa.http.serve import serve

        app = HttpApp(runtime, allow_hosts=[*allow_hosts, host], standalone=True, **options)
    serve(app, host, port, ready)


def _refuse_inside_a_test() -> None:
    if redirection.stdin.target.get():
        raise invalid("A server needs a process of its own.", "In a test, give runa.testing.call a surface.")


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Imports make no garbage, and looking for it would slow the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
