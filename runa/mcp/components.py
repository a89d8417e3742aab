"""A command as a FastMCP component: one class for each kind. FastMCP lists them and dispatches to them."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_plus, urlsplit

import mcp_types
from fastmcp.prompts import Prompt
from fastmcp.resources import Resource, ResourceTemplate
from fastmcp.tools import Tool, ToolResult
from pydantic import BaseModel, Field

from runa.core.command import Command
from runa.core.describe import entry
from runa.core.schemas import is_list
from runa.mcp import replies
from runa.mcp.executor import Executor


class CommandComponent(BaseModel):
    """What the kinds share: the command, and the executor that runs it."""

    command: Any = Field(exclude=True)
    executor: Any = Field(exclude=True)


class CommandTool(Tool, CommandComponent):
    """A command as a tool."""

    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        return replies.tool_result(await self.executor.run(self.command, arguments), self.output_schema)

    def to_mcp_tool(self, **overrides: Any) -> mcp_types.Tool:
        """Without FastMCP's made-up title and empty list of tags, which a model would read on every turn."""
        meta = self.get_meta() if self.tags or self.meta or self.version else None
        return super().to_mcp_tool(**{"title": self.title, "_meta": meta} | overrides)


class CommandPrompt(Prompt, CommandComponent):
    """A command as a prompt."""

    async def render(self, arguments: dict[str, Any] | None = None) -> Any:
        return replies.prompt_result(await self.executor.run(self.command, arguments or {}), self.description)


class CommandResource(Resource, CommandComponent):
    """A command as a resource. `arguments` are those of the template's URI that it was made for."""

    arguments: dict[str, Any] = Field(default_factory=dict, exclude=True)

    async def read(self) -> Any:
        outcome = await self.executor.run(self.command, self.arguments)
        returns = self.executor.runtime.app.signature(self.command).returns
        return replies.resource_result(outcome, self.command.options.mime_type, wrapped=returns.wrapped)


class CommandTemplate(ResourceTemplate, CommandComponent):
    """A command as a resource template."""

    def matches(self, uri: str) -> dict[str, Any] | None:
        """A list in the query is read as `?tags=a&tags=b`, as `?tags=a,b`, or as JSON."""
        found = super().matches(uri)
        if found is None:
            return None
        parameters = self.executor.runtime.app.signature(self.command).parameters
        lists: dict[str, list[str]] = {}
        for pair in urlsplit(uri).query.split("&"):
            key, _, text = pair.partition("=")
            name = unquote_plus(key).replace("-", "_")
            if name in found and is_list(parameters[name].shape.options):
                lists.setdefault(name, []).append(text)
        return found | {name: _query_list(texts) for name, texts in lists.items()}

    async def create_resource(self, uri: str, params: dict[str, Any]) -> Resource:
        own = {"command": self.command, "executor": self.executor, "arguments": params}
        return CommandResource.model_construct(uri=uri, name=self.name, mime_type=self.mime_type, **own)


def _query_list(texts: list[str]) -> list[Any]:
    """`texts` are still percent-encoded, so a comma that belongs to an item splits nothing."""
    if len(texts) > 1:
        return [unquote_plus(text) for text in texts]
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(unquote_plus(texts[0])), list):
            return items
    return [unquote_plus(item) for item in texts[0].split(",") if texts[0]]


def component_of(executor: Executor, command: Command, tool_class: type[CommandTool]) -> Any:
    listed = entry(executor.runtime.app, command)
    fields = {key: listed.get(key) for key in ("name", "title", "description")}
    fields |= {"meta": listed.get("_meta"), "tags": set(command.options.tags), "command": command, "executor": executor}
    if command.kind == "tool":
        schemas = {"parameters": listed["inputSchema"], "output_schema": listed.get("outputSchema")}
        return tool_class.model_validate(fields | schemas | {"annotations": listed.get("annotations")})
    if command.kind == "prompt":
        return CommandPrompt.model_validate(fields | {"arguments": _prompt_arguments(listed["inputSchema"])})
    fields["mime_type"] = listed.get("mimeType")
    if command.uri_variables:
        return CommandTemplate.model_validate(
            fields | {"uri_template": listed["uri"], "parameters": listed["inputSchema"]}
        )
    return CommandResource.model_validate(fields | {"uri": listed["uri"]})


def _prompt_arguments(schema: dict[str, Any]) -> list[dict[str, Any]]:
    required = schema.get("required", ())
    return [
        {"name": name, "description": each.get("description"), "required": name in required}
        for name, each in schema["properties"].items()
    ]
