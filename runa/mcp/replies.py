"""A result or an error as MCP carries it."""

from base64 import b64encode
from typing import Any
from urllib.parse import quote

from mcp_types import (
    AudioContent,
    BlobResourceContents,
    CallToolResult,
    EmbeddedResource,
    ImageContent,
    TextContent,
)

from runa.core.errors import CommandError, InvalidArguments
from runa.core.results import OUTCOME, File, Result


def reply(outcome: Result | CommandError, printed: str, *, detailed: bool) -> CallToolResult:
    fields: dict[str, Any] = {"is_error": isinstance(outcome, CommandError)}
    if isinstance(outcome, CommandError):
        content = [_text(f"{outcome.code}: {outcome.message}" + (f"\n{outcome.hint}" if outcome.hint else ""))]
    elif outcome.kind == "none":
        content = [] if printed else [_text("ok")]
    elif outcome.kind == "files":
        content = [_file(part) if isinstance(part, File) else _text(part) for part in outcome.value]
    else:
        content = [TextContent(type="text", text=outcome.text)]
        fields |= {"structured_content": outcome.data} if outcome.kind == "structured" else {}
    if detailed:
        fields["_meta"] = {OUTCOME: {"printed": bool(printed), **_details(outcome)}}
    return CallToolResult(content=[*content, _text(printed)] if printed else content, **fields)


def _details(outcome: Result | CommandError) -> dict[str, Any]:
    if isinstance(outcome, Result):
        parts = outcome.value if outcome.kind == "files" else ()
        return {"kind": outcome.kind, "names": [_sound(part.name) for part in parts if isinstance(part, File)]}
    error = {"code": outcome.code, "hint": outcome.hint and _sound(outcome.hint), "exit_code": outcome.exit_code}
    problems = outcome.problems if isinstance(outcome, InvalidArguments) else ()
    return {
        "error": {"message": _sound(outcome.message), **error},
        "problems": [[problem.path, _sound(problem.text)] for problem in problems],
    }


def _sound(text: str) -> str:
    """A lone surrogate cannot be sent, and would take the connection down with it."""
    return text.encode(errors="backslashreplace").decode()


def _text(text: str) -> Any:
    return TextContent(type="text", text=_sound(text))


def _file(file: File) -> Any:
    data = b64encode(file.data).decode()
    if file.media_type.startswith("image/"):
        return ImageContent(type="image", data=data, mime_type=file.media_type)
    if file.media_type.startswith("audio/"):
        return AudioContent(type="audio", data=data, mime_type=file.media_type)
    contents = BlobResourceContents(uri=f"file:///{quote(_sound(file.name))}", blob=data, mime_type=file.media_type)
    return EmbeddedResource(type="resource", resource=contents)
