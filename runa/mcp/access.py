"""Which components a caller may see and use. Whatever does not say what it needs is for `admin` alone."""

from collections.abc import Sequence
from typing import Any

from fastmcp.prompts import Prompt
from fastmcp.resources import Resource
from fastmcp.server.transforms import Transform
from fastmcp.tools import Tool
from fastmcp.utilities.versions import VersionSpec

from runa.core.errors import CommandError
from runa.core.scopes import LOCAL, Caller
from runa.mcp.auth import current_caller
from runa.mcp.components import CommandComponent

_GATEWAYS = (
    "fastmcp.server.transforms.search.",
    "fastmcp.experimental.transforms.code_mode",
    "fastmcp.experimental.transforms.jev_search",
)


class ScopeFilter(Transform):
    """A FastMCP transform that hides what is above the caller's scope.

    A command is hidden from lists only. When it is called it refuses by itself, and says which scope it needs.
    """

    async def _list(self, components: Sequence[Any]) -> Sequence[Any]:
        caller = current_caller()
        if caller is LOCAL:
            return components
        return [each for each in components if not await refusal(caller, each)]

    async def _get(self, key: str, call_next: Any, *, version: VersionSpec | None = None) -> Any:
        found = await call_next(key, version=version)
        if found is None or isinstance(found, CommandComponent):
            return found
        if await refusal(current_caller(), found):
            return None
        return found

    list_tools = list_prompts = list_resources = list_resource_templates = _list  # type: ignore[assignment]
    get_tool = get_prompt = get_resource = get_resource_template = _get  # type: ignore[assignment]


async def refusal(caller: Caller, component: Any) -> CommandError | None:
    origin = component
    is_filtered = True  # Whether the server that holds `origin` keeps its callers to their scopes.
    while origin is not None and caller is not LOCAL:
        if isinstance(origin, CommandComponent):
            return caller.refusal(component.name, origin.command.scope, origin.command.options.requires)
        if origin.auth is not None:  # FastMCP runs its check.
            return None
        if is_filtered and _is_gateway(origin):
            return caller.refusal(component.name, "read")
        if (server := getattr(origin, "_server", None)) is not None:
            is_filtered = any(isinstance(each, ScopeFilter) for each in server.transforms)
        origin = await _wrapped(origin)
    return caller.refusal(component.name, "admin")


def _is_gateway(component: Any) -> bool:
    """Whether it is a tool of FastMCP's search or code mode. Those reach other tools only through their server."""
    module = getattr(getattr(component, "fn", None), "__module__", None) or ""
    return isinstance(component, Tool) and module.startswith(_GATEWAYS)


async def _wrapped(component: Any) -> Any:
    """The component that a renamed or a mounted one stands for. FastMCP's wrappers do not say what it needs."""
    if (server := getattr(component, "_server", None)) is None:
        return getattr(component, "parent_tool", None)
    version = VersionSpec(eq=component.version) if component.version else None
    if isinstance(component, Tool | Prompt):
        find = server.get_tool if isinstance(component, Tool) else server.get_prompt
        return await find(getattr(component, "_original_name", ""), version)
    if isinstance(component, Resource):
        return await server.get_resource(getattr(component, "_original_uri", ""), version)
    return await server.get_resource_template(getattr(component, "_original_uri_template", ""), version)
