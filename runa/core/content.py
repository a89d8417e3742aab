"""The results of prompts and resources, which have no output schema."""

from typing import Any

from runa.core.command import Command
from runa.core.files import File
from runa.core.results import InvalidResult, Result, Returns


def content_of(command: Command, returns: Returns, value: Any) -> Result:
    if command.kind == "resource" and isinstance(value, bytes | bytearray):
        return Result("files", [File(command.tool, bytes(value), command.options.mime_type or "")])
    if command.kind == "resource" or isinstance(value, str | File):
        return returns.result(value)
    if isinstance(value, list | tuple) and all(isinstance(part, str | File) for part in value):
        return Result("files", list(value))
    raise InvalidResult("result: a prompt returns text, or a list of text and Files")
