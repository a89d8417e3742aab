"""A default as a schema publishes it: the same in every run, and with no path of the server's machine."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any

from runa.core.schemas import Schema

HIDDEN_DEFAULT = "hiddenDefault"
"""In a recorded surface, marks a parameter whose author keeps its default from view. It cannot be compared."""


def published_default(value: Any, data: Any) -> Schema:
    """`data` is `value` as JSON data. A default that is left out still applies."""
    if isinstance(value, set | frozenset) and isinstance(data, list):
        value = list(value)
        data = sorted(data, key=json.dumps)
    return {"default": data} if is_reproducible(value) else {}


def is_reproducible(value: Any) -> bool:
    """Whether it is written the same in every run and on every machine."""
    if isinstance(value, PurePath):
        return not value.is_absolute()
    if isinstance(value, set | frozenset) and len(value) > 1:
        return False
    return all(map(is_reproducible, _parts(value)))


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if is_dataclass(value):
        return [getattr(value, field.name, None) for field in fields(value)]
    if hasattr(value, "__pydantic_fields__"):
        return list(vars(value).values())
    if isinstance(value, list | tuple | set | frozenset):
        return value
    return ()
