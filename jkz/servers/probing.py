"""Start declared servers side by side, and leave none behind."""

import asyncio

from jkz.jobs.signals import orderly_end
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
