"""Run a generator to its end within the call, so that middleware and per-call dependencies surround its body."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack
from dataclasses import is_dataclass
from typing import Any

from runa.core.context import Context
from runa.core.decode import MAX_DEPTH
from runa.core.errors import CommandError


def collect(stream: Iterator[Any], context: Context) -> list[Any]:
    items: list[Any] = []
    with ExitStack() as stack:
        if hasattr(stream, "close"):
            stack.callback(stream.close)
        for index, item in enumerate(stream):
            _deliver(item, index, items, context)
    return items


async def collect_async(stream: AsyncIterator[Any], context: Context) -> list[Any]:
    import asyncio

    items: list[Any] = []
    async with AsyncExitStack() as stack:
        if hasattr(stream, "aclose"):
            stack.push_async_callback(stream.aclose)
        index = 0
        async for item in stream:
            _deliver(item, index, items, context)
            index += 1
            if index % 100 == 0:
                await asyncio.sleep(0)  # A generator that never waits would hold up the loop, and its own timeout.
    return items


def exhaust_nested(value: Any, depth: int = 0) -> Any:
    """Put a list in the place of each iterator inside a result that will be written twice."""
    parts: Any = vars(value) if is_dataclass(value) and hasattr(value, "__dict__") else value
    if isinstance(parts, dict | list) and depth < MAX_DEPTH:
        keys: list[Any] = list(parts if isinstance(parts, dict) else range(len(parts)))
        for key in keys:
            if isinstance(parts[key], Iterator):
                parts[key] = list(parts[key])
            exhaust_nested(parts[key], depth + 1)
    return value


def _deliver(item: Any, index: int, items: list[Any], context: Context) -> None:
    if context.cancelled:
        raise CommandError("The call was cancelled.", code="cancelled")
    if context._take_item is None or not context._take_item(item, index):
        items.append(item)
    if context.surface != "cli":
        context.progress(index + 1)
