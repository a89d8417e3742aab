"""Check a result against its JSON schema, compiled for pydantic's engine: `jsonschema` would double a large call."""

import re
from collections.abc import Callable
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from runa.core.errors import Location
from runa.core.schemas import OPEN, Schema
from runa.core.shapes import Shape

_SCALARS: dict[str, Schema] = {
    "string": {"type": "str"},
    "integer": {"type": "int"},
    "number": {"type": "float", "allow_inf_nan": False},
    "boolean": {"type": "bool"},
}
_LIMITS = {
    "minimum": "ge",
    "exclusiveMinimum": "gt",
    "maximum": "le",
    "exclusiveMaximum": "lt",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "pattern",
}
_DAY = r"^\d{4}-\d\d-\d\d"
_FORMATS = {
    "date": _DAY + "$",
    "date-time": _DAY + r"T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$",
    "decimal": r"^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$",
    "duration": "^-?P",
    "uuid": r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
}


class Checker:
    """A validator for the JSON data of one type of result. With `more_keys`, a record may have keys that it lacks."""

    def __init__(self, shape: Shape, *, more_keys: bool = False) -> None:
        self._shape = shape
        self._more_keys = more_keys
        definitions = [self._compile(body) | {"ref": name} for name, body in shape.definitions.items()]
        root: Any = {"type": "definitions", "schema": self._compile(shape.schema), "definitions": definitions}
        self._validator = SchemaValidator(root)

    def check(self, data: Any, path: Location = ("result",)) -> None:
        try:
            self._validator.validate_python(data, strict=True)
        except ValidationError as error:
            problem = self._shape.problem(error.errors(), data, path)
            if isinstance(error.errors()[0]["input"], str):
                problem.text = problem.text.replace("a date and time", "a date and time with a time zone,")
            raise problem from None

    def _compile(self, schema: Schema) -> Schema:
        limits = {name: schema[key] for key, name in _LIMITS.items() if key in schema}
        match schema:
            case {"$ref": reference}:
                return {"type": "definition-ref", "schema_ref": reference.rpartition("/")[2]}
            case {"anyOf": options}:
                return {"type": "union", "choices": [self._compile(option) for option in options]}
            case {"enum": values}:
                return {"type": "literal", "expected": values}
            case {"type": "null"}:
                return {"type": "none"}
            case {"type": "string", "format": form} if form in _FORMATS:
                return {"type": "str", "pattern": _FORMATS[form]}
            case {"type": "string", "pattern": pattern} if re.search(r"\(\?<?[=!]|\\[1-9Z]", pattern):
                return {"type": "str", "regex_engine": "python-re"} | limits  # What only Python's engine has.
            case {"type": str(kind)} if kind in _SCALARS:
                return _SCALARS[kind] | limits
            case {"type": "array", "prefixItems": items}:
                fixed = {"type": "tuple", "items_schema": [self._compile(item) for item in items]}
                return _with_function("function-before", _tuple, fixed)
            case {"type": "array", "uniqueItems": True}:
                items = self._compile(schema | {"uniqueItems": False})
                return _with_function("function-after", _unique, items)
            case {"type": "array"}:
                return {"type": "list", "items_schema": self._compile(schema.get("items", {}))} | limits
            case {"type": "object", "properties": _}:
                return self._record(schema)
            case {"type": "object"}:
                values = schema.get("additionalProperties")
                return {"type": "dict", "values_schema": self._compile(values if isinstance(values, dict) else {})}
        return {"type": "any"}

    def _record(self, schema: Schema) -> Schema:
        required = schema.get("required", ())
        fields = {
            name: {"type": "typed-dict-field", "schema": self._compile(inner), "required": name in required}
            for name, inner in schema["properties"].items()
        }
        extra = self._more_keys or schema.get("additionalProperties") or OPEN in schema
        extra_behavior = "ignore" if extra else "forbid"
        return {"type": "typed-dict", "fields": fields, "extra_behavior": extra_behavior}


def _with_function(kind: str, function: Callable[[Any], Any], schema: Schema) -> Schema:
    return {"type": kind, "function": {"type": "no-info", "function": function}, "schema": schema}


def _unique(items: list[Any]) -> list[Any]:
    if len(set(map(repr, items))) < len(items):
        raise ValueError("expected no item twice")
    return items


def _tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
