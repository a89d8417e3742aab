"""A call's outcome as FastMCP carries it: a result of the component's kind, or an exception."""

import logging
from base64 import b64encode
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from fastmcp.exceptions import FastMCPError, ToolError
from fastmcp.prompts import Message, PromptResult
from fastmcp.resources import ResourceContent, ResourceResult
from fastmcp.tools import ToolResult
from fastmcp.tools.base import InputRequiredToolResult
from mcp import MCPError
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    AudioContent,
    BlobResourceContents,
    EmbeddedResource,
    ImageContent,
    InputRequiredResult,
    TextContent,
    TextResourceContents,
)
from pydantic_core import to_json

from runa.core import stderr
from runa.core.errors import CommandError, InvalidArguments
from runa.core.files import File
from runa.core.output import escape_surrogates
from runa.core.results import DescribedData, Result
from runa.core.schemas import Schema
from runa.core.wire import OUTCOME
from runa.mcp.executor import Outcome

PRINTED = "_printed"
_CLIENTS_THAT_DROP_TEXT_BLOCKS = ("claude-code", "codex")


class ToolFailure(ToolError):
    """A tool's failure. It is raised so that FastMCP's middleware and spans see it, and `result` is what is sent."""

    def __init__(self, result: ToolResult) -> None:
        super().__init__("\n".join(getattr(block, "text", "") for block in result.content), log_level=logging.DEBUG)
        self.result = result


class RequestFailure(FastMCPError, MCPError):
    """A prompt's or a resource's failure, which MCP sends as a JSON-RPC error."""

    def __init__(self, error: CommandError, data: dict[str, Any]) -> None:
        if error.code in ("invalid_arguments", "not_found"):
            code = INVALID_PARAMS
        else:
            code = INTERNAL_ERROR
        MCPError.__init__(self, code, _error_text(error), {"code": error.code, **data})
        self.log_level = logging.DEBUG  # runa has logged it.


def tool_result(outcome: Outcome, schema: Schema | None) -> ToolResult:
    result = outcome.value
    printed = outcome.printed
    if isinstance(result, InputRequiredResult):
        return InputRequiredToolResult(result)
    structured = None
    remote_meta = _remote_meta(outcome, bool(printed))
    if isinstance(result, CommandError):
        content = [_text(_error_text(result))]
    elif result.kind == "none":
        content = [] if printed else [_text("ok")]
    elif result.kind == "files":
        content = [_block(part) for part in result.value]
    elif isinstance(result.value, DescribedData) and not remote_meta:  # `--remote` reads the data from the text.
        content = [_text(result.value.text or result.text)]
        structured = result.data
    else:
        content = [TextContent(type="text", text=result.text)]  # It has been encoded once, so it needs no escaping.
        structured = result.data if result.kind == "structured" else None
    if printed:
        content.append(_text(printed))
        if structured is not None and _wants_prints_inside(outcome, schema or {}):
            structured = {PRINTED: printed} | structured
    # Built without validation: the data is JSON already, and the constructor would serialise it again.
    reply = ToolResult.model_construct(
        content=content,
        structured_content=structured,
        meta=remote_meta,
        is_error=isinstance(result, CommandError),
    )
    if reply.is_error:
        raise _with_cause(ToolFailure(reply), outcome)
    return reply


def prompt_result(outcome: Outcome, description: str | None) -> PromptResult | InputRequiredResult:
    value = _result_or_raise(outcome)
    if isinstance(value, InputRequiredResult):
        return value
    messages = [Message(_block(part, in_prompt=True)) for part in _parts(value)]
    return PromptResult(messages, description, _remote_meta(outcome, outcome.printed))


def resource_result(outcome: Outcome, mime_type: str | None, *, wrapped: bool) -> ResourceResult | InputRequiredResult:
    """With `wrapped`, the data is `{"result": value}`, and only the value is sent."""
    value = _result_or_raise(outcome)
    if isinstance(value, InputRequiredResult):
        return value
    if value.kind in ("files", "text"):
        contents = [_resource_content(part, mime_type) for part in _parts(value)]
    else:
        text = to_json(value.data["result"]).decode() if wrapped else value.text
        contents = [ResourceContent(text, mime_type or "application/json")]
    return ResourceResult(contents, _remote_meta(outcome, outcome.printed))


def _parts(result: Result) -> list[File | str]:
    if result.kind == "none":
        return []
    if result.kind == "files":
        return list(result.value)
    return [result.text]


def _resource_content(part: File | str, mime_type: str | None) -> ResourceContent:
    if isinstance(part, File):
        return ResourceContent(bytes(part.data), mime_type or part.media_type)
    return ResourceContent(escape_surrogates(part), mime_type)


def _result_or_raise(outcome: Outcome) -> Result | InputRequiredResult:
    """What a prompt or a resource prints is no part of its content. It goes to `--remote`, or else to stderr."""
    remote_meta = _remote_meta(outcome, outcome.printed)
    if outcome.printed and not remote_meta:
        stderr.write(outcome.printed, wait=False)
    if isinstance(outcome.value, CommandError):
        raise _with_cause(RequestFailure(outcome.value, remote_meta or {}), outcome)
    return outcome.value


def _with_cause(failure: Exception, outcome: Outcome) -> Exception:
    failure.__cause__ = outcome.crash and outcome.crash.for_operator()
    return failure


def _wants_prints_inside(outcome: Outcome, schema: Schema) -> bool:
    """Claude Code and Codex drop the text blocks beside `structuredContent`. The schema must allow one more key."""
    context = outcome.request.request_context
    others = schema.get("additionalProperties", True)
    if context is None or others not in (True, {}, {"type": "string"}):
        return False
    return _client_name(context).startswith(_CLIENTS_THAT_DROP_TEXT_BLOCKS)


def _client_name(context: Any) -> str:
    if client := context.session.client_params:
        return str(client.client_info.name)
    if context.request:
        return str(context.request.headers.get("user-agent", ""))
    return ""


def _remote_meta(outcome: Outcome, printed: bool | str) -> dict[str, Any] | None:
    """What `--remote` needs to rebuild the outcome, if it has asked.

    `printed` is the printed text, or for a tool, whether its last block is that.
    """
    context = outcome.request.request_context
    value = outcome.value
    if context is None or OUTCOME not in (context.meta or ()) or isinstance(value, InputRequiredResult):
        return None
    if isinstance(value, Result):
        parts = value.value if value.kind == "files" else ()
        names = [escape_surrogates(part.name) for part in parts if isinstance(part, File)]
        return {OUTCOME: {"printed": printed, "kind": value.kind, "names": names}}
    message = escape_surrogates(value.message)
    hint = value.hint and escape_surrogates(value.hint)
    problems = value.problems if isinstance(value, InvalidArguments) else ()
    return {
        OUTCOME: {
            "printed": printed,
            "error": {"message": message, "code": value.code, "hint": hint, "exit_code": value.exit_code},
            "problems": [[problem.path, escape_surrogates(problem.text)] for problem in problems],
            "problem_kinds": [problem.kind for problem in problems],
        }
    }


def _error_text(error: CommandError) -> str:
    text = f"{error.code}: {error.message}"
    if error.hint:
        text += f"\n{error.hint}"
    return escape_surrogates(text)


def _text(text: str) -> Any:
    return TextContent(type="text", text=escape_surrogates(text))


def _block(part: File | str, *, in_prompt: bool = False) -> Any:
    """With `in_prompt`, a text file is sent as text for the model, and a name that is a URI stays one."""
    if isinstance(part, str):
        return _text(part)
    data = b64encode(part.data).decode()
    uri = f"file:///{quote(escape_surrogates(part.name))}"
    if in_prompt and "://" in part.name:
        uri = quote(escape_surrogates(part.name), safe=":/?#@&=+%")
    if part.media_type.startswith("image/"):
        return ImageContent(type="image", data=data, mime_type=part.media_type)
    if part.media_type.startswith("audio/"):
        return AudioContent(type="audio", data=data, mime_type=part.media_type)
    contents: Any = BlobResourceContents(uri=uri, blob=data, mime_type=part.media_type)
    if in_prompt and part.media_type.startswith("text/"):
        with suppress(UnicodeDecodeError):
            contents = TextResourceContents(uri=uri, text=part.data.decode(), mime_type=part.media_type)
    return EmbeddedResource(type="resource", resource=contents)
