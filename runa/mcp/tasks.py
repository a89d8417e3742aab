"""`@command(task=True)`, through FastMCP's extension for tasks. Only a server that has such a command imports this."""

from contextlib import suppress
from importlib import import_module
from typing import Any

import fastmcp
from fastmcp.dependencies import CurrentContext
from fastmcp.tools import ToolResult
from fastmcp.utilities.tasks import TaskConfig
from pydantic import Field

from runa.core.errors import DefinitionError
from runa.mcp import without_dotenv
from runa.mcp.components import CommandTool

_CURRENT_CONTEXT = CurrentContext()


class TaskTool(CommandTool):
    """A command as a tool that a client may start as a task. For any other client it is a plain call."""

    task_config: TaskConfig = Field(default_factory=lambda: TaskConfig(mode="optional"))

    async def run(self, arguments: dict[str, Any], context: fastmcp.Context = _CURRENT_CONTEXT) -> ToolResult:
        """The extension's worker opens a context only for a function that declares one."""
        return await super().run(arguments or {})


def add_extension(server: fastmcp.FastMCP[Any], name: str) -> None:
    try:
        with without_dotenv():
            module = import_module("fastmcp_tasks")
    except ModuleNotFoundError:
        raise DefinitionError("task=True needs FastMCP's extension for tasks. Install runa-jkz[tasks].") from None
    extension = module.TasksExtension()
    if "name" not in extension.docket_settings.model_fields_set:  # Two apps must not share one queue.
        extension = module.TasksExtension(name=name)
    with suppress(ValueError):  # `setup_mcp` has added one with settings of its own.
        server.add_extension(extension)
