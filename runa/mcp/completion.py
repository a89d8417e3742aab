"""Complete the arguments of prompts and resource templates."""

import asyncio
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from fastmcp.server.dependencies import get_server

from runa.mcp.access import refusal
from runa.mcp.auth import current_caller
from runa.mcp.components import CommandComponent

COMPLETE_SECONDS = 5


async def complete(fallback: Callable[..., Any] | None, reference: Any, argument: Any, context: Any) -> Any:
    """FastMCP's completion handler. `fallback` is the app's own, for the components that are no commands."""
    server = get_server()
    component: Any
    if reference.type == "ref/prompt":
        component = await server.get_prompt(reference.name)
    else:
        templates = await server.list_resource_templates(run_middleware=False)
        component = next((each for each in templates if each.uri_template == reference.uri), None)
    if not isinstance(component, CommandComponent):
        values = fallback and await asyncio.to_thread(fallback, reference, argument, context)
        if inspect.isawaitable(values):
            return await values
        return values
    executor = component.executor
    parameter = executor.runtime.app.signature(component.command).parameters.get(argument.name.replace("-", "_"))
    if parameter is None or await refusal(current_caller(), component):
        return None
    try:
        work = executor.workers.run(partial(parameter.completions, argument.value))
        return await asyncio.wait_for(work, COMPLETE_SECONDS)
    except Exception as error:
        executor.runtime.report(f"Completing {component.command.tool}'s {parameter.name} failed", error)
        return None
