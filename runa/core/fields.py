"""A model's fields as flags: `--customer.name`, or with `Param(flatten=True)` just `--name`."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from runa.core.parameters import EMPTY, Param, Parameter, opposite_of, parse_docstring
from runa.core.schemas import ALIASES, FILE, WRITTEN, Schema, branches, nullable

_DEEPEST = 4


class _FieldShape(NamedTuple):
    """The part of a `Shape` that a command line needs."""

    schema: Schema
    definitions: Schema
    options: list[Schema]


class Field(Parameter):
    """A field of a parameter's model, which has a flag of its own."""

    def __init__(self, parent: Parameter, record: Schema, key: str) -> None:
        self.parameter: Parameter = parent
        self.outer_fields: list[Field] = []
        if isinstance(parent, Field):
            self.parameter = parent.parameter
            self.outer_fields = [*parent.outer_fields, parent]
        self.key = key
        self.name = f"{parent.name}.{key}"
        self.param = Param(hidden=parent.param.hidden)
        self.positional = False
        self._record = record
        self._python_name: str = (record.get(WRITTEN, {}).get(key) or [key, key])[1]
        aliases = [alias for alias, routes in record.get(ALIASES, {}).items() if routes == [[key]]]
        self.keys = list(dict.fromkeys([key, *aliases]))
        """Every JSON key that it goes by."""
        schema = record["properties"][key]
        definitions = parent.shape.definitions
        shape: Any = _FieldShape(schema, definitions, branches(schema, definitions))
        self.shape = shape
        self.default = schema.get("default", EMPTY)
        self.factory = None
        self.required = parent.required and key in record.get("required", ()) and not nullable(schema)
        word = self._python_name.strip("_").replace("_", "-")
        self.flag = f"--{word}" if parent.param.flatten else f"{parent.flag}.{word}"
        self.opposite = opposite_of(self.flag)

    def schema(self, description: str | None = None) -> Schema:
        """With the description from `Field`, or else from the `Attributes:` of the model's docstring."""
        _, attributes = parse_docstring(self._record.get("description"))
        return {"description": attributes.get(self._python_name, "")} | self.shape.schema


def record_of(parameter: Parameter) -> Schema | None:
    """The parameter's model, dataclass or TypedDict, if it takes just one."""
    options = [option for option in parameter.shape.options if option.get("type") != "null"]
    if len(options) == 1 and options[0].get("properties") and FILE not in options[0]:
        return options[0]
    return None


def fields_of(parameter: Parameter, within: tuple[Any, ...] = ()) -> Iterator[Field]:
    """Each field, and after a nested model its own. A recursive model is followed once."""
    record = record_of(parameter)
    if record is None or record["properties"] in within or len(within) >= _DEEPEST:
        return
    for key in record["properties"]:
        field = Field(parameter, record, key)
        if re.fullmatch(r"--\w[\w.-]*", field.flag):
            yield field
            yield from fields_of(field, (*within, record["properties"]))
