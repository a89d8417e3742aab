"""A type annotation as a JSON schema, with the means to read and write its values."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

from runa.core.decode import LENIENT, Decoder, Rules, missing
from runa.core.errors import CommandError, Location, Problem
from runa.core.plain import NotPlain, plain_schema, plain_value
from runa.core.scalars import has_surrogates
from runa.core.schemas import (
    ALIASES,
    BUILD,
    Schema,
    any_of,
    any_subschema,
    branches,
    child,
    in_words,
    inline_refs,
    is_file,
    kind_of,
)

Mode = Literal["validation", "serialization"]
_EXACT_KINDS = {str: "string", int: "integer", bool: "boolean"}

# What a type asks for beyond what its schema can say.
_UNPUBLISHED = {
    "timezone_aware": ", with a time zone",
    "timezone_naive": ", but with no time zone",
    "past": ", in the past",
    "future": ", in the future",
    "path_exists": " that does not exist yet",
    "parent_does_not_exist": " in a folder that exists",
    "decimal_max_digits": " of at most {max_digits} digits",
    "decimal_max_places": " with at most {decimal_places} places",
}


class NoSchema(Exception):
    """The annotation is not one that JSON can carry."""


class Shape:
    """One type, as an argument ("validation") or as a result ("serialization"). pydantic loads only if it is needed."""

    def __init__(self, annotation: Any, mode: Mode) -> None:
        self._annotation = annotation
        try:
            self.schema = plain_schema(annotation, inputs=mode == "validation")
            self._plain = True
        except NotPlain:
            self.schema = self._pydantic_schema(mode)
            self._plain = False
        self.definitions: Schema = self.schema.pop("$defs", {})
        self.options = branches(self.schema, self.definitions)

    @cached_property
    def adapter(self) -> Any:
        from runa.core.models import adapter_of

        return adapter_of(self._annotation)

    @cached_property
    def _writer(self) -> Any:
        from runa.core.writing import Writer

        return Writer(self._annotation, self.adapter.core_schema, self.adapter.serializer)

    def _pydantic_schema(self, mode: Mode) -> Schema:
        from pydantic import PydanticUndefinedAnnotation, PydanticUserError

        from runa.core.models import SchemaGenerator

        try:
            self.adapter.rebuild()
            core = self.adapter.core_schema if mode == "validation" else self._writer.schema
            if core["type"] != "definitions":  # Nothing refers to it, and pydantic is slow to make up a name.
                core = {key: value for key, value in core.items() if key != "ref"}
            return inline_refs(SchemaGenerator().generate(core, mode))
        except (PydanticUserError, PydanticUndefinedAnnotation):
            raise NoSchema(f"{self._annotation!r} has no JSON schema. Use a type that pydantic can validate.") from None

    def contains(self, wanted: Callable[[Schema], bool]) -> bool:
        """Whether the type, or any part of it, has such a schema."""
        return any_subschema([self.schema, *self.definitions.values()], wanted)

    def read(self, value: Any, path: Location, secrets: list[str], rules: Rules = LENIENT) -> Any:
        """What a caller sent, as the Python value that the annotation promises.

        pydantic gets it as it was sent, and only if that fails with a sloppy client's mistakes repaired.
        """
        if self._is_exact(value):
            return value
        repairing = Decoder(self.definitions, secrets, repair=True, rules=rules)
        repaired = repairing.decode(self.schema, value, path)
        if self._plain and not repairing.mismatches:
            with suppress(NotPlain):
                return plain_value(self.schema, repaired)
        parsing = Decoder(self.definitions, secrets, repair=False, rules=rules)
        try:
            parsed = parsing.decode(self.schema, value, path)
            if repr(parsed) != repr(repaired):  # `==` would take 1 for 1.0 and True.
                return self._validate(parsed, parsing, path)
        except CommandError:
            raise
        except Exception:  # A validator that runs first may fail in any way on a type that it does not expect.
            pass
        return self._validate(repaired, repairing, path)

    def _is_exact(self, value: Any) -> bool:
        """Whether it is text, an integer or a boolean that the type takes just as it is, as most arguments are."""
        option = self._bare_option
        if option is None or option["type"] != _EXACT_KINDS.get(type(value)):
            return False
        if isinstance(value, str) and has_surrogates(value):
            return False
        return "enum" not in option or value in option["enum"]

    @cached_property
    def _bare_option(self) -> Schema | None:
        """The schema of a plain type with one alternative besides null, if it says no more than a type and choices."""
        options = [option for option in self.options if option.get("type") != "null"]
        if self._plain and len(options) == 1 and set(options[0]) in ({"type"}, {"type", "enum"}):
            return options[0]
        return None

    def _validate(self, value: Any, decoder: Decoder, path: Location) -> Any:
        from pydantic import ValidationError

        by_name = decoder.renamed or None
        try:
            if decoder.unknown:
                self._refuse_unused({each.path[-1]: each for each in decoder.unknown}, value, by_name)
            return self._run_pydantic(value, by_name=by_name)
        except ValidationError as error:
            raise self.problem(error.errors(), value, path) from None

    def _refuse_unused(self, unknown: Mapping[Any, Problem], value: Any, by_name: bool | None) -> None:
        """Raise the problem of a key that is still there when the app's own validators have run."""
        from pydantic import ValidationError

        try:
            self._run_pydantic(value, by_name=by_name, extra="forbid")
        except ValidationError as error:
            for each in error.errors():
                if each["type"] in ("extra_forbidden", "unexpected_keyword_argument") and each["loc"][-1] in unknown:
                    raise unknown[each["loc"][-1]] from None

    def _run_pydantic(self, value: Any, **options: Any) -> Any:
        try:
            text = json.dumps(value)
        except TypeError:  # It holds a `File`, raw bytes, or a path with some.
            return self.adapter.validate_python(value, strict=False, **options)
        return self.adapter.validate_json(text, **options)

    def write(self, value: Any) -> Any:
        """A Python value as JSON data. Nothing is checked here."""
        if not self._plain:
            return self._writer.write(value)
        from runa.core.writing import write_plain

        return write_plain(value, typed=self._is_fully_typed)

    @cached_property
    def _is_fully_typed(self) -> bool:
        text = json.dumps(self.schema, default=str)
        return "{}" not in text and '"additionalProperties": true' not in text

    def restore(self, data: Any) -> Any:
        """The reverse of `write`. A type that does not read back what it writes stays JSON data."""
        if self._plain and BUILD not in repr(self.schema):
            return data
        with suppress(NoSchema, Problem):
            if not self._as_argument.contains(is_file):  # Inside a result, a file's data is not base64.
                return self._as_argument.read(data, ("result",), [])
        with suppress(ValueError):  # Its own serializer may have added keys.
            return self._run_pydantic(data, extra="ignore", by_name=True)
        return data

    @cached_property
    def _as_argument(self) -> "Shape":
        return Shape(self._annotation, "validation")

    def problem(self, errors: list[Any], value: Any, path: Location) -> Problem:
        """pydantic's complaint in runa's words. Of a union's complaints, the deepest is about the likeliest member."""
        located = [(*self._locate(error, value), error) for error in errors[:50]]
        steps, options, error = max(located, key=lambda found: len(found[0]))
        if error["type"] in ("value_error", "assertion_error") and "error" in error.get("ctx", ()):
            return Problem((*path, *steps), str(error["ctx"]["error"]))
        if error["type"] == "missing":
            return missing((*path, *steps), options)
        if error["loc"][-1:] == ("[key]",) or error["type"] == "extra_forbidden":
            return Problem((*path, *steps), "not a key that the type allows")
        more = _UNPUBLISHED.get(error["type"].removeprefix("datetime_").removeprefix("date_"), "")
        return Problem((*path, *steps), f"expected {in_words(options)}{more.format_map(error.get('ctx', {}))}")

    def _locate(self, error: Any, value: Any) -> tuple[Location, list[Schema]]:
        """Follow an error's location through the value, past the labels that pydantic gives a union's members."""
        steps: Location = ()
        options = self.options
        for number, step in enumerate(error["loc"], 1):
            present = _has_step(value, step)
            is_the_missing_key = error["type"] == "missing" and number == len(error["loc"])
            if present or is_the_missing_key:
                inner = [_child_by_alias(option, step) for option in options if option.get("type") == kind_of(value)]
                options = branches(any_of([schema for schema in inner if schema] or [{}]), self.definitions)
                steps = (*steps, step)
                value = value[step] if present else None
        return steps, options


def _has_step(value: Any, step: str | int) -> bool:
    if isinstance(value, list):
        return step in range(len(value))
    return type(value) is dict and step in value


def _child_by_alias(schema: Schema, step: str | int) -> Schema:
    field, *steps = schema.get(ALIASES, {}).get(step, [[step]])[0]
    return {} if steps else child(schema, field)
