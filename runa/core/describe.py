"""An app's public surface as JSON data."""

from typing import Any

from runa.core.command import Command
from runa.core.definition import Definition
from runa.core.parameters import Parameter, parse_docstring
from runa.core.schemas import FILE, Schema, public_schema
from runa.core.signature import Signature

FORMAT = 1


def describe(app: Definition) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "name": app.name,
        "version": app.version,
        "description": app.description,
        "mcp_name": app.mcp_name,
        "settings": settings(app),
        "commands": {name: describe_command(app, command) for name, command in app.commands.items()},
    }


def entry(app: Definition, command: Command) -> dict[str, Any]:
    """A command as `tools/list` shows it. A prompt or a resource is described in the same form, less what it lacks."""
    signature = app.signature(command)
    options = command.options
    found = {
        "name": command.tool,
        "title": options.title,
        "description": _description(signature),
        "inputSchema": signature.input_schema(keep_null=app.nullable_inputs and command.kind == "tool"),
        "_meta": dict(options.meta or {}),
    }
    if command.kind == "tool":
        hints = {
            "readOnlyHint": command.scope == "read" or None,
            "destructiveHint": options.destructive,
            "idempotentHint": options.idempotent,
            "openWorldHint": options.open_world,
        }
        annotations = {key: value for key, value in hints.items() if value is not None}
        found |= {"outputSchema": signature.returns.output_schema(), "annotations": annotations}
    elif command.kind == "resource":
        found |= {"uri": options.uri, "mimeType": options.mime_type or _mime_type(signature)}
    return {key: value for key, value in found.items() if value}


def _mime_type(signature: Signature) -> str:
    returns = signature.returns
    if returns.kind == "files" or returns.shape.schema.get("format") in ("binary", "base64url"):
        return "application/octet-stream"
    if returns.form in ("text", "any"):
        return "text/plain"
    return "application/json"


def _description(signature: Signature) -> str:
    text = signature.documentation.description
    deprecated = signature.command.options.deprecated
    if not deprecated:
        return text
    notice = "Deprecated." if deprecated is True else f"Deprecated: {deprecated}"
    return f"{notice}\n\n{text}".strip()


def settings(app: Definition) -> dict[str, Any]:
    _, descriptions = parse_docstring(app.settings.__doc__) if app.settings else ("", {})
    found = {}
    for name, parameter in app.fields.parameters.items():
        schema = parameter.schema(descriptions.get(name))
        if name in app.fields.secret:
            schema.pop("default", None)
        found[name] = {
            "flags": _flags(parameter) if parameter.param.flag else [],
            "variable": app.fields.variable(name),
            "required": parameter.required,
            "schema": as_input(schema),
        }
    return found


def as_input(schema: Schema) -> Schema:
    return dict(public_schema({"properties": {"value": schema}}, inputs=True)["properties"]["value"])


def describe_command(app: Definition, command: Command) -> dict[str, Any]:
    signature = app.signature(command)
    found: dict[str, Any] = {
        "scope": command.scope,
        "mcp": command.mcp,
        "confirms": command.options.confirm is not None,
        "cli": {name: _spelling(parameter) for name, parameter in signature.parameters.items()},
        "result": signature.returns.form,
        "tool": entry(app, command),
    }
    if command.kind != "tool":
        found["kind"] = command.kind
    if signature.fields:
        found["fields"] = {field.name: field.flag for field in signature.fields}
    if command.aliases:
        found["aliases"] = command.aliases
    if command.options.requires:
        found["requires"] = sorted(command.options.requires)
    return found


def _spelling(parameter: Parameter) -> dict[str, Any]:
    flags = [] if parameter.positional else _flags(parameter)
    spelling = {"flags": flags, "variable": parameter.param.env, "file": parameter.param.file}
    if any(FILE in option for option in parameter.word_schemas()):
        spelling["upload"] = True
    return spelling


def _flags(parameter: Parameter) -> list[str]:
    return [flag for flag in (parameter.flag, parameter.param.short) if flag]
