"""Start declared servers side by side, and leave none behind."""

import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from runa import CommandError, Context
from runa.clients import Listing, Server


async def probe_all(servers: list[Server], timeout: float, ctx: Context) -> dict[str, Listing | CommandError]:
    outcomes: dict[str, Listing | CommandError] = {}

    def report() -> None:
        waiting = ", ".join(server.name for server in servers if server.name not in outcomes)
        ctx.progress(len(outcomes), len(servers), f"Waiting for {waiting}" if waiting else None)

    async def probe(server: Server) -> None:
        try:
            outcomes[server.name] = await server.probe(timeout=timeout)
        except CommandError as error:
            outcomes[server.name] = error
        report()

    report()
    with orderly_end():
        async with asyncio.TaskGroup() as group:
            for server in servers:
                group.create_task(probe(server))
    return {server.name: outcomes[server.name] for server in servers}


@contextmanager
def orderly_end() -> Iterator[None]:
    """Treat SIGTERM and a closed terminal as Ctrl-C. Servers have sessions of their own, and would outlive jkz."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    interrupt = signal.getsignal(signal.SIGINT)  # A background job ignores it, and so has no handler.
    handler: Any = interrupt if callable(interrupt) else signal.default_int_handler
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
