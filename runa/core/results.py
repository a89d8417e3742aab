"""Turn what a function returned into a result that keeps to the published schema."""

import inspect
import math
import sys
from collections import abc
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn, get_args, get_origin

from runa.core.binary import escape_file_name
from runa.core.errors import CommandError, Location, Problem
from runa.core.files import File
from runa.core.foreign import is_foreign_result
from runa.core.schemas import Schema, public_schema
from runa.core.shapes import Shape

Kind = Literal["none", "text", "json", "structured", "files"]
_STREAMS = (abc.Iterator, abc.Iterable, abc.Generator, abc.AsyncIterator, abc.AsyncIterable, abc.AsyncGenerator)


class Result(NamedTuple):
    """What a call gave, ready for any surface to show or send."""

    kind: Kind
    value: Any = None
    """What the function returned; for `files`, a list of files and text."""
    data: Any = None
    """The same as JSON data, wrapped in an object if the schema wraps it."""
    text: str = "null"
    """`data` as JSON text, or for `text` the text itself."""


class Blocks(list[File | str]):
    """The parts of a result that was a list of the SDK's content blocks. Each stays a block, even if all are text."""


class DescribedData(dict[str, Any]):
    """The structured content of a FastMCP result, with the `text` that stood beside it."""

    text = ""


class InvalidResult(CommandError):
    """A result that does not keep to its type. `written` is the result all the same, if it can be written at all."""

    def __init__(self, fault: str, written: Result | None = None) -> None:
        hint = "This is a fault in the command, and calling again will not mend it."
        super().__init__(f"The command ran, but its result is not valid. {fault}", code="invalid_result", hint=hint)
        self.fault = fault
        self.written = written


class Returns:
    """A return annotation. One with no schema leaves the kind of result to the value."""

    def __init__(self, annotation: Any) -> None:
        if (get_origin(annotation) or annotation) in _STREAMS:
            annotation = list[next(iter(get_args(annotation)), Any)]  # type: ignore[misc]
        self.kind = _kind_of(annotation)
        self.typed = self.kind == "structured"
        self.shape = Shape(annotation if self.typed else Any, "serialization")
        self.wrapped = self.typed and self.shape.schema.get("type") != "object"
        self.form: str = self.kind
        """What a script that reads `--json` can count on."""
        if self.wrapped:
            self.form = "wrapped"
        elif annotation is dict:
            self.form = "object"
        elif annotation is list:
            self.form = "array"

    def output_schema(self) -> Schema | None:
        if not self.typed:
            return None
        schema = self.shape.schema
        if self.wrapped:
            schema = {"type": "object", "properties": {"result": schema}, "required": ["result"]}
        if self.shape.definitions:
            schema = schema | {"$defs": self.shape.definitions}
        return public_schema(schema, inputs=False)

    def item(self, value: Any, index: int) -> Result:
        """One item of a generator, as the result of a list that holds only it."""
        try:
            return self.result([value])
        except InvalidResult as error:
            raise InvalidResult(error.fault.replace("result[0]", f"result[{index}]", 1)) from None

    def result(self, value: Any) -> Result:
        written = None
        try:
            value = self.from_foreign(value)
            if not self.typed and (simple := self._text_or_files(value)):
                return simple
            data, text = _encoded(self.shape.write(value), wrapped=self.wrapped)
            written = Result("structured" if self.typed else "json", value, data, text)
            self._check(data["result"] if self.wrapped else data, text)
            return written
        except Problem as problem:
            fault = problem.format_message({})
        except RecursionError:
            fault = "result: refers to itself, or is nested too deeply"
        except (ValueError, TypeError) as error:
            fault = f"result: cannot be written as JSON in UTF-8 ({str(error).splitlines()[0][:200]})"
        raise InvalidResult(fault, written)

    def from_foreign(self, value: Any) -> Any:
        """A result object of FastMCP or the SDK as runa's own: text, files, JSON data or a failure."""
        if "mcp_types" not in sys.modules or isinstance(value, str | dict):
            return value
        if not (is_foreign_result(type(value)) and hasattr(value, "is_error")):
            is_blocks = type(value) is list and any(is_foreign_result(type(each)) for each in value[:100])
            if is_blocks and not self.typed:
                return Blocks(map(_from_block, value))
            return _from_block(value)
        parts = [_from_block(block) for block in value.content]
        text = "\n".join(part for part in parts if isinstance(part, str))
        if value.is_error:
            raise CommandError(text or "The command failed.")
        data = value.structured_content
        only_text = all(isinstance(part, str) for part in parts)
        if data is not None and self.typed:
            return data.get("result", data) if self.wrapped else data
        if isinstance(data, dict) and only_text and self.kind == "any":
            result = DescribedData(data)
            result.text = text
            return result
        return (text or None) if only_text else parts

    def _text_or_files(self, value: Any) -> Result | None:
        if isinstance(value, str):
            text = escape_file_name(value)
            text.encode()
            return Result("text", value, text, text)
        if value is None:
            return Result("none")
        if self.kind == "text":
            raise Problem(("result",), "expected text")
        parts = list(value) if isinstance(value, list | tuple) else [value]
        is_blocks = isinstance(value, Blocks) or any(isinstance(part, File) for part in parts)
        if is_blocks and all(isinstance(part, File | str) for part in parts):
            return Result("files", parts)
        if self.kind == "files" and not all(isinstance(part, str) for part in parts):
            raise Problem(("result",), "expected a File, or a list of files and text")
        return None

    def _check(self, data: Any, text: str) -> None:
        if self.typed:
            self._checker.check(data)
        if "NaN" in text or "Infinity" in text:
            _refuse_non_finite(data, ("result",))

    def restore(self, data: Any) -> Any:
        """The value that a server's JSON data was made from, as far as its type can be rebuilt."""
        from runa.core.checker import Checker

        if not self.typed:
            return data
        if self.wrapped and isinstance(data, dict):
            data = data.get("result")
        Checker(self.shape, more_keys=True).check(data)  # A later version of the app may have added fields.
        return self.shape.restore(data)

    @cached_property
    def _checker(self) -> Any:
        from runa.core.checker import Checker

        return Checker(self.shape)


def _kind_of(annotation: Any) -> Kind | Literal["any"]:
    if annotation is str:
        return "text"
    if annotation in (type(None), NoReturn):
        return "none"
    if annotation in (inspect.Signature.empty, Any, object, dict, list, str | None):
        return "any"
    if _mentions(annotation, is_foreign_result):
        return "any"
    if _mentions(annotation, lambda kind: kind is File):
        return "files"
    return "structured"


def _mentions(annotation: Any, wanted: Callable[[Any], bool]) -> bool:
    return wanted(annotation) or any(_mentions(each, wanted) for each in get_args(annotation))


def _from_block(block: Any) -> Any:
    if not is_foreign_result(type(block)):
        return block
    from base64 import b64decode

    for method in ("to_image_content", "to_audio_content", "to_resource_content"):
        if hasattr(block, method):
            block = getattr(block, method)()
    match getattr(block, "type", None):
        case "text":
            return block.text
        case "image" | "audio":
            return File(f"{block.type}.{block.mime_type.rpartition('/')[2]}", b64decode(block.data), block.mime_type)
        case "resource":
            inner = block.resource
            data = inner.text.encode() if hasattr(inner, "text") else b64decode(inner.blob)
            return File(str(inner.uri).rpartition("/")[2], data, inner.mime_type or "")
    return block


def _encoded(data: Any, *, wrapped: bool) -> tuple[Any, str]:
    from pydantic_core import to_json

    if wrapped:
        data = {"result": data}
    try:
        return data, to_json(data).decode()
    except ValueError:  # Some text holds a file name that is not UTF-8.
        data = _escaped(data)
        return data, to_json(data).decode()


def _escaped(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _escaped(item) for key, item in data.items()}
    if isinstance(data, list):
        return [*map(_escaped, data)]
    if type(data) is str:
        return escape_file_name(data)
    return data


def _refuse_non_finite(data: Any, path: Location) -> None:
    if isinstance(data, float) and not math.isfinite(data):
        raise Problem(path, "expected a finite number")
    if isinstance(data, list):
        data = dict(enumerate(data))
    if isinstance(data, dict):
        for step, item in data.items():
            _refuse_non_finite(item, (*path, step))
