"""Python values as JSON data, where pydantic alone would fail, lose bytes or use the wrong keys."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping, Set, ValuesView
from datetime import date, datetime
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from pydantic_core import SchemaSerializer, to_jsonable_python

from runa.core.binary import bytes_as_text, escape_file_name
from runa.core.errors import Problem
from runa.core.files import File, file_as_data
from runa.core.foreign import refuse_foreign_result

_SCALARS = frozenset((str, int, float, bool, type(None), date, datetime))
_SEQUENCES = (list, tuple, deque, range, Set, ValuesView, Iterator)
_NOT_SCHEMAS = ("config", "default", "expected", "members", "metadata")


def write_plain(value: Any, *, typed: bool) -> Any:
    """`typed` says that no part of the type is `Any`, so that the value needs no walk as a rule."""
    try:
        writable = value if typed else _writable(value)
        return to_jsonable_python(writable, inf_nan_mode="constants")
    except ValueError:
        if not typed:
            raise
        return to_jsonable_python(_writable(value), inf_nan_mode="constants")


def as_argument(value: Any) -> Any:
    """A value as a client would send it, with its secrets in the clear."""
    if hasattr(value, "get_secret_value"):
        value = value.get_secret_value()
    if isinstance(value, File):
        return file_as_data(value)
    if hasattr(type(value), "model_dump"):
        files = {name: item for name, item in value if isinstance(item, File)}
        by_alias = value.model_config.get("serialize_by_alias") is not False
        value = value.model_dump(by_alias=by_alias, round_trip=True, exclude=set(files)) | files
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return write_plain({key: as_argument(item) for key, item in value.items()}, typed=False)
    if isinstance(value, list | tuple):
        return [as_argument(item) for item in value]
    return write_plain(value, typed=False)


def _writable(value: Any) -> Any:
    """A value of no declared type, in a form that pydantic writes whole."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, bytes | bytearray):
        return bytes_as_text(value).encode()
    if isinstance(value, Mapping):
        return {_writable_bytes(key): _writable(item) for key, item in _writable_keys(value).items()}
    if isinstance(value, _SEQUENCES):
        return [_writable(item) for item in value]
    refuse_foreign_result(value)
    if hasattr(type(value), "__pydantic_fields__"):
        kind: Any = type(value)
        return _class_writer(kind).write(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: _writable(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value


def _writable_keys(value: Any) -> Any:
    if not isinstance(value, Mapping) or all(type(key) is str and key.isascii() for key in value):
        return value
    if len(set(map(str, value))) < len(value):
        raise Problem(("result",), "has two keys that are the same as text")
    return {_writable_key(key): item for key, item in value.items()}


def _writable_key(key: Any) -> Any:
    if type(key) is str or isinstance(key, PurePath):
        return type(key)(escape_file_name(str(key)))
    return key


def _writable_bytes(value: Any) -> Any:
    if isinstance(value, bytes | bytearray):
        return _writable(value)
    return value


_PREPARE = {"any": _writable, "bytes": _writable_bytes, "dict": _writable_keys}


class Writer:
    """A serializer for one pydantic type. `schema` is the type's core schema, changed to say what is written."""

    def __init__(self, annotation: Any, schema: Any, serializer: SchemaSerializer) -> None:
        self._changed = False
        self.schema = self._adjusted(schema, {})
        own = {key: value for key, value in getattr(annotation, "model_config", {}).items() if "ser_json" in key}
        config: Any = own | {"ser_json_inf_nan": "constants"}  # By default a NaN of no declared type becomes null.
        # A model's own serializer would be reused, and the changes lost.
        if self._changed:
            self._serializer = SchemaSerializer(self.schema, config, _use_prebuilt=False)
        else:
            self._serializer = serializer

    def write(self, value: Any) -> Any:
        return self._serializer.to_python(value, mode="json", by_alias=True, warnings=False)

    def _adjusted(self, node: Any, config: Mapping[str, Any]) -> Any:
        if type(node) in (list, tuple):
            return type(node)(self._adjusted(each, config) for each in node)
        if type(node) is not dict:
            return node
        if not isinstance(kind := node.get("type"), str):
            return {key: self._adjusted(inner, config) for key, inner in node.items()}
        config = node.get("config", config)
        if kind in ("model-fields", "typed-dict") and config.get("extra_fields_behavior") == "allow":
            node = {"extras_schema": {"type": "any"}} | node
        node = node | {key: self._adjusted(inner, config) for key, inner in node.items() if key not in _NOT_SCHEMAS}
        if config.get("serialize_by_alias") is False:
            alias_key = "alias" if kind == "computed-field" else "serialization_alias"
            if node.pop(alias_key, None):
                self._changed = True
        encodes_bytes = config.get("ser_json_bytes", "utf8") != "utf8" and kind != "dict"
        if (prepare := _PREPARE.get(kind)) and "serialization" not in node and not encodes_bytes:
            self._changed = True
            node["serialization"] = {"type": "function-wrap", "function": lambda value, write: write(prepare(value))}
        return node


@lru_cache(maxsize=256)
def _class_writer(kind: Any) -> Writer:
    return Writer(kind, kind.__pydantic_core_schema__, kind.__pydantic_serializer__)
