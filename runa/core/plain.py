"""Schemas and values of plain types, made without pydantic, whose import takes longer than the rest of a start.

This is only a shortcut. Whatever it is not sure of raises `NotPlain`, and goes to pydantic.
"""

import enum
import inspect
import re
import types
import typing
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from runa.core.files import FILE_SCHEMA, File
from runa.core.schemas import BUILD, KINDS, MEMBERS, Schema, branches, child, kind_of

_DAY = r"\d{4}-\d\d-\d\d"
_ISO_FORMS = {
    "date": ("date", _DAY),
    "datetime": ("date-time", _DAY + r"([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:[0-5]\d)?)?"),
}


class NotPlain(Exception):
    """The type or the value needs pydantic."""


def plain_schema(annotation: Any, *, inputs: bool, within: tuple[Any, ...] = ()) -> Schema:
    """Enums and dates are plain only in `inputs`. `within` holds the records that enclose the annotation."""
    origin = get_origin(annotation) or annotation
    arguments = get_args(annotation)

    def inner(argument: Any) -> Schema:
        return plain_schema(argument, inputs=inputs, within=within)

    if origin is Any or origin is object:
        return {}
    if origin is None or origin is type(None):
        return {"type": "null"}
    if origin is Path:
        return {"type": "string", "format": "path", BUILD: Path}
    if origin is File and inputs:
        return dict(FILE_SCHEMA)
    if origin is Literal:
        return _choices(arguments)
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [inner(member) for member in arguments]}
    if origin is list:
        return {"type": "array", "items": inner(arguments[0]) if arguments else {}}
    if origin is dict and arguments[:1] in ((), (str,)):
        values = inner(arguments[1]) if arguments else {}
        return {"type": "object", "additionalProperties": values or True}
    if origin in (str, int, float, bool):
        return {"type": KINDS[origin]}
    if hasattr(origin, "__required_keys__") and not (arguments or origin in within):
        return _record_schema(origin, (*within, origin))
    if any("pydantic" in name for name in dir(origin)):
        raise NotPlain
    if inputs and isinstance(origin, enum.EnumType) and not issubclass(origin, enum.Flag):
        return _enum_schema(origin)
    if inputs and getattr(origin, "__module__", None) == "datetime" and origin.__name__ in _ISO_FORMS:
        form, pattern = _ISO_FORMS[origin.__name__]
        return {"type": "string", "format": form, BUILD: lambda text: origin.fromisoformat(_matching(pattern, text))}
    raise NotPlain


def _choices(values: typing.Sequence[Any]) -> Schema:
    kinds = {type(value) for value in values}
    if len(kinds) != 1 or not kinds < {str, int, bool}:
        raise NotPlain
    return {"type": KINDS[kinds.pop()], "enum": list(values)}


def _enum_schema(kind: Any) -> Schema:
    members = {name: member.value for name, member in kind.__members__.items()}
    description = {"description": inspect.cleandoc(kind.__doc__)} if kind.__doc__ else {}
    if has_own_lookup(kind):
        raise NotPlain
    return _choices(list(members.values())) | description | {BUILD: kind, MEMBERS: members}


def has_own_lookup(kind: Any) -> bool:
    """Whether an enum takes more than its members' values."""
    return bool(kind._missing_.__module__ != "enum")


def _matching(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text, re.ASCII):
        raise NotPlain
    return text


def record_fields(record: Any) -> dict[str, tuple[Any, bool]]:
    """Each key of a TypedDict, with its type and whether it is required."""
    fields = {}
    for name, hint in typing.get_type_hints(record, include_extras=True).items():
        # With postponed annotations, `__required_keys__` does not see these two markers.
        if (marker := get_origin(hint)) in (typing.Required, typing.NotRequired):
            fields[name] = get_args(hint)[0], marker is typing.Required
        else:
            fields[name] = hint, name in record.__required_keys__
    return fields


def _record_schema(record: Any, within: tuple[Any, ...]) -> Schema:
    if hasattr(record, "__pydantic_config__"):
        raise NotPlain
    try:
        fields = record_fields(record)
    except NameError:
        raise NotPlain from None
    properties = {name: plain_schema(hint, inputs=False, within=within) for name, (hint, _) in fields.items()}
    return {"type": "object", "properties": properties, "required": [name for name in fields if fields[name][1]]}


def plain_value(schema: Schema, value: Any) -> Any:
    """The Python value of data that the decoder found to match a plain schema."""
    if not schema or value is None or isinstance(value, File):
        return value
    options = [option for option in branches(schema, {}) if option.get("type") != "null"]
    if len(options) > 1:
        kinds = [option.get("type") for option in options]
        # Which member of such a union gets a value is for pydantic to say.
        if len(set(kinds)) < len(kinds) or {"boolean", None} & {*kinds} or any(BUILD in each for each in options):
            raise NotPlain
        options = [option for option in options if option["type"] == kind_of(value)] or [{"type": "number"}]
    (option,) = options
    if isinstance(value, list):
        return [plain_value(child(option, index), item) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {key: plain_value(child(option, key), item) for key, item in value.items()}
    try:
        if BUILD in option:
            return option[BUILD](value)
        if option.get("type") == "number":
            return float(value)
        return value
    except (ValueError, OverflowError):
        raise NotPlain from None
