"""Convert one value that a caller sent to the type that a schema declares."""

import json
import math
import re
from contextlib import suppress
from typing import Any

from runa.core.schemas import Schema, is_path

_NUMBER = r"(?a)[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
NO_MATCH = object()


def as_json_text(schema: Schema, value: Any) -> Any:
    """pydantic's `Json[T]` reads text and writes a `T`, so a result that is sent back becomes text again."""
    if value is None:
        return NO_MATCH
    if not isinstance(value, str):
        return json.dumps(value)
    try:
        json.loads(value)
    except (ValueError, RecursionError):
        if schema.get("contentSchema", {}).get("type") == "string":
            return json.dumps(value)
    return value


def as_scalar(kind: str, form: str | None, value: Any) -> Any:
    if form == "duration" and (seconds := _number("number", value)) is not NO_MATCH:
        return seconds
    if kind in ("integer", "number"):
        return _number(kind, value)
    if kind == "boolean":
        return {"true": True, "false": False}.get(str(value).strip().lower(), NO_MATCH)
    if kind != "string":
        return None if value is None else NO_MATCH
    if form in ("date", "date-time", "time") and re.fullmatch(_NUMBER, str(value)):
        return NO_MATCH
    if _is_whole(value):
        return str(int(value))
    if isinstance(value, str) and (form == "path" or not has_surrogates(value)):
        return value
    return NO_MATCH


def _number(kind: str, value: Any) -> Any:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and re.fullmatch(_NUMBER, value := value.strip()):
            if kind == "integer" and value.lstrip("+-").isdigit():
                value = int(value)
            else:
                value = float(value)
        if kind == "integer":
            return int(value) if _is_whole(value) else NO_MATCH
        if type(value) in (int, float) and math.isfinite(value):
            return value
    return NO_MATCH


def _is_whole(value: Any) -> bool:
    """Past 2**53 a float no longer says which integer was meant."""
    return type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53)


def has_surrogates(text: str) -> bool:
    return not text.isascii() and bool(re.search("[\ud800-\udfff]", text))


def is_refused(options: list[Schema], value: Any, *, has_before_validator: bool) -> bool:
    """Whether a value that matches no option is one of those that pydantic must not get."""
    numeric = any(option.get("type") in ("integer", "number") for option in options)
    if isinstance(value, bool):
        return numeric or not has_before_validator
    if not isinstance(value, str | int | float):
        return False
    if value == "" and any(map(is_path, options)):
        return True
    text = str(value).strip()
    # pydantic would read a year, or a date without hyphens, as seconds since 1970.
    if any(option.get("format") in ("date", "date-time") for option in options) and not has_before_validator:
        return bool(re.fullmatch(r"\d{4,8}", text)) or has_surrogates(text) or text in ("nan", "inf", "-inf")
    if numeric or isinstance(value, float):
        with suppress(ValueError):
            limit = 2**53 if numeric and re.search("[.eE]", text) else math.inf
            return not abs(float(text)) < limit  # NaN fails the comparison too.
    return has_surrogates(text)
