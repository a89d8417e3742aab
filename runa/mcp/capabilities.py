"""Advertise only what is served. FastMCP would claim prompts, resources, pages and changing lists for every server."""

from typing import Any

from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.telemetry import suppress_fastmcp_telemetry
from mcp import MCPError
from mcp_types import METHOD_NOT_FOUND

from runa.mcp.components import CommandComponent

_METHODS = ("initialize", "server/discover", "subscriptions/listen")
_PAGES = "io.modelcontextprotocol/ui"


class Capabilities(Middleware):
    """Middleware that trims the answers to `initialize` and `server/discover`."""

    async def __call__(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        if context.method not in _METHODS or not context.fastmcp_context:
            return await call_next(context)
        server: Any = context.fastmcp_context.fastmcp
        listings = (server.list_tools, server.list_prompts, server.list_resources, server.list_resource_templates)
        with suppress_fastmcp_telemetry():
            lists = [await listing(run_middleware=False) for listing in listings]
        # Commands never change, so with nothing else no client should hold a stream open to hear of it.
        only_commands = all(isinstance(each, CommandComponent) for components in lists for each in components)
        fixed = only_commands and len(server.providers) == len(server.transforms) == 1
        if context.method != "subscriptions/listen":
            result = await call_next(context)
            _trim(result.capabilities, *lists, fixed=fixed)
            return result
        if fixed:
            raise MCPError(METHOD_NOT_FOUND, "Method not found", context.method)
        return await call_next(context)


def _trim(capabilities: Any, *lists: list[Any], fixed: bool) -> None:
    tools, prompts, resources, templates = lists
    if fixed:
        capabilities.tools.list_changed = capabilities.prompts.list_changed = False
        capabilities.resources.list_changed = capabilities.resources.subscribe = False
    served = {
        "tools": tools,
        "prompts": prompts,
        "resources": resources + templates,
        "completions": prompts + templates,
    }
    for name, components in served.items():
        if not components:
            setattr(capabilities, name, None)
    if capabilities.extensions and not any(str(each.uri).startswith("ui:") for each in resources):
        others = {key: each for key, each in capabilities.extensions.items() if key != _PAGES}
        capabilities.extensions = others or None
