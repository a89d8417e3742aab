"""A model as a form for `ctx.ask`, in the part of JSON Schema that MCP's elicitation allows."""

import re
from collections.abc import Callable, Mapping
from types import GenericAlias
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, cast

from runa.core.decode import Rules
from runa.core.errors import CommandError, DefinitionError, Problem
from runa.core.roots import Roots
from runa.core.schemas import Schema, public_schema
from runa.core.shapes import NoSchema, Shape

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_LIMITS = {"minimum": "ge", "maximum": "le", "minLength": "min_length", "maxLength": "max_length"}
_KEYWORDS = ("type", "description", "default", "minItems", "maxItems", *_LIMITS)
_FORMATS = ("email", "uri", "date", "date-time", "password")


class Form(NamedTuple):
    """A form's name and schema. `read` turns the filled-in values into the answer, or raises `Problem`."""

    name: str
    schema: Schema
    read: Callable[[Mapping[str, Any]], Any]

    @property
    def has_secret(self) -> bool:
        return any(field.get("format") == "password" for field in self.schema["properties"].values())


def form_of(model: type, roots: Roots | None = None) -> Form:
    if not isinstance(model, type):
        raise DefinitionError("ctx.ask takes the model's class first, and then the text: ctx.ask(Model, text).")
    try:
        shape = Shape(model, "validation")
    except NoSchema as error:
        raise DefinitionError(f"ctx.ask: {error}") from None
    schema = public_schema(shape.schema, inputs=True)
    if "properties" not in schema:
        raise DefinitionError(f"ctx.ask takes a pydantic model, a dataclass or a TypedDict, and not {model!r}.")
    fields = {key: _field(f"{model.__name__}.{key}", field) for key, field in schema["properties"].items()}
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", model.__name__).lower()
    form = {"type": "object", "properties": fields, "required": schema.get("required", [])}

    def read(values: Mapping[str, Any]) -> Any:
        locate = roots.locate if roots else None
        answer = shape.read(dict(values), (name,), [], Rules(locate=locate))
        if roots:
            roots.check_within(answer, (name,))
        return answer

    return Form(name, form, read)


def received_form(name: str, schema: Schema) -> Form:
    """A form that a server has sent. It reads as JSON data, checked as far as the schema goes."""
    from pydantic import Field
    from typing_extensions import TypedDict

    def annotation(field: Schema) -> Any:
        if "enum" in field:
            return cast(Any, Literal)[tuple(field["enum"])]
        if "items" in field:
            kind: Any = GenericAlias(list, annotation(field["items"]))
        else:
            kind = _TYPES[field["type"]]
        limits = {limit: field[key] for key, limit in _LIMITS.items() if key in field}
        return Annotated[kind, Field(**limits)]

    fields = {}
    for key, field in schema["properties"].items():
        fields[key] = annotation(field)
        if key not in schema.get("required", ()):
            fields[key] = NotRequired[fields[key]]
    model = cast(Any, TypedDict)(name, fields)
    return form_of(model)._replace(name=name, schema=schema)


def _field(name: str, schema: Schema) -> Schema:
    """Choices and numbers that may be text are offered as text, which the model's own validation converts."""
    field = {key: schema[key] for key in _KEYWORDS if key in schema}
    kinds = {option.get("type") for option in schema.get("anyOf", [schema]) if isinstance(option.get("type"), str)}
    if "enum" in schema:
        default = {"default": str(schema["default"])} if "default" in schema else {}
        return field | default | {"type": "string", "enum": [str(value) for value in schema["enum"]]}
    if kinds == {"array"} and "enum" in schema.get("items", ()):
        return field | {"items": _field(name, {"enum": schema["items"]["enum"]})}
    if kinds and kinds <= _TYPES.keys():
        form = {"format": schema["format"]} if schema.get("format") in _FORMATS else {}
        return {"type": "string"} | field | form
    raise DefinitionError(f"ctx.ask: {name} is not flat. Use text, numbers, booleans, choices or a list of choices.")


def invalid_answer(problem: Problem) -> CommandError:
    message = f"The person's answer does not fit. {problem.format_message({})}"
    return CommandError(message, code="invalid_answer", hint="Call again, to ask anew.")
