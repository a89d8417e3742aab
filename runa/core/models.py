"""pydantic's view of a type: its adapter, and its JSON schema with the notes that the decoder needs."""

import copy
import dataclasses
import sys
import types
import typing
from contextlib import suppress
from functools import partial
from typing import Any, get_args, get_origin

import typing_extensions
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from runa.core.defaults import published_default
from runa.core.files import FILE_SCHEMA, File
from runa.core.plain import has_own_lookup, record_fields
from runa.core.schemas import ALIASES, MEMBERS, NAIVE_DATETIME, OPEN, RUNS_FIRST, WRITTEN, Schema

_RECORDS = ("model-fields", "typed-dict", "dataclass-args")
_VALIDATORS_THAT_RUN_FIRST = ("function-before", "function-wrap", "function-plain")


def adapter_of(annotation: Any) -> TypeAdapter[Any]:
    if sys.version_info < (3, 12):
        _backport_typed_dicts(annotation, set())
    return TypeAdapter(annotation)


def _backport_typed_dicts(annotation: Any, seen: set[Any]) -> None:
    """Before Python 3.12 pydantic refuses `typing.TypedDict`. Point each one to a copy of the kind that it takes."""
    kind = get_origin(annotation) or annotation
    inner = list(get_args(annotation))
    has_fields = isinstance(kind, type) and (dataclasses.is_dataclass(kind) or issubclass(kind, dict | tuple))
    if has_fields and kind not in seen:
        seen.add(kind)
        with suppress(NameError):  # pydantic reports it.
            inner += typing.get_type_hints(kind).values()
            if typing.is_typeddict(kind) and "__get_pydantic_core_schema__" not in vars(kind):
                _backport(kind)
    alias = getattr(kind, "__value__", None) or getattr(kind, "__supertype__", None)
    if alias and kind not in seen:
        seen.add(kind)
        inner.append(alias)
    for each in inner:
        _backport_typed_dicts(each, seen)


def _backport(record: Any) -> None:
    body = {key: vars(record)[key] for key in ("__module__", "__doc__", "__pydantic_config__") if key in vars(record)}
    body["__annotations__"] = {}
    for name, (hint, required) in record_fields(record).items():
        body["__annotations__"][name] = hint if required else typing.NotRequired[hint]
    generic: Any = typing.Generic
    if getattr(record, "__parameters__", ()):
        bases = [generic[record.__parameters__]]
    else:
        bases = []
    twin: Any = types.new_class(record.__name__, (typing_extensions.TypedDict, *bases), {}, lambda it: it.update(body))

    def schema_of_twin(source: Any, handler: Any) -> Any:
        if type_arguments := get_args(source):
            return handler.generate_schema(twin[type_arguments])
        return handler.generate_schema(twin)

    record.__get_pydantic_core_schema__ = schema_of_twin


class SchemaGenerator(GenerateJsonSchema):
    """pydantic's generator of JSON schemas, which here also notes what a type accepts beyond its schema."""

    config: typing.Mapping[str, Any] = types.MappingProxyType({})
    """That of the model, dataclass or TypedDict which is being visited."""

    def generate_inner(self, schema: Any) -> Schema:
        outer = self.config
        self.config = schema.get("config", self.config)
        try:
            # `SerializeAsAny`, or a model's own serializer, may write more keys than the model has.
            writes_more = schema.get("type") in ("model", "dataclass", "definition-ref") and (
                "serialization" in schema or self.config.get("polymorphic_serialization")
            )
            found = super().generate_inner(schema)
            if writes_more and self.mode == "serialization":
                return found | {OPEN: True}
            return found
        finally:
            self.config = outer

    def build_schema_type_to_method(self) -> Any:
        methods: Any = super().build_schema_type_to_method()
        notes: Any = {"enum": _note_members, "model": _note_own_init}
        notes |= dict.fromkeys(_RECORDS, self._note_keys)
        notes |= dict.fromkeys(_VALIDATORS_THAT_RUN_FIRST, _note_runs_first)
        for kind, note in notes.items():
            methods[kind] = partial(self._with_note, methods[kind], note)
        return methods

    def _with_note(self, method: Any, note: Any, schema: Any) -> Any:
        found = method(schema)
        if self.mode == "validation":
            return found | note(schema, found)
        return dict(found)

    def _note_keys(self, schema: Any, found: Schema) -> Schema:
        fields = schema["fields"]
        if isinstance(fields, dict):
            fields = fields
        else:
            fields = {field["name"]: field for field in fields}
        by_alias = self.config.get("validate_by_alias", True)
        names_written = self.config.get("serialize_by_alias") is False
        aliases: dict[str, list[Any]] = {}
        written: dict[str, Any] = {}
        for each in schema.get("computed_fields", ()):
            if names_written:
                computed_key = each["property_name"]
            else:
                computed_key = each.get("alias", each["property_name"])
            written[computed_key] = None
        for name, field in fields.items():
            read_as = field.get("validation_alias", name) if by_alias else name
            paths = _paths(read_as)
            public_key = next((path[0] for path in paths if len(path) == 1), name)
            if public_key not in found.get("properties", ()):
                public_key = name
            if self.config.get("validate_by_name") and [name] not in paths:
                paths.append([name])
            for key, *steps in paths:
                aliases.setdefault(key, []).append([public_key, *steps])
            written_as = name if names_written else field.get("serialization_alias", name)
            for key in (public_key, written_as):
                written[key] = [public_key, name]
        note: Schema = {ALIASES: aliases, WRITTEN: written}
        if self.config.get("extra_fields_behavior") in ("allow", "ignore"):
            note[OPEN] = True
        return note

    def dataclass_schema(self, schema: Any) -> Schema:
        if schema["cls"] is File and self.mode == "validation":
            return copy.deepcopy(FILE_SCHEMA)
        return super().dataclass_schema(schema)

    def decimal_schema(self, schema: Any) -> Schema:
        found = super().decimal_schema(schema)
        for option in found.get("anyOf", [found]):
            option.pop("pattern", None)  # It looks ahead, which several clients' engines cannot.
            option["format"] = "decimal"
        return found

    def datetime_schema(self, schema: Any) -> Schema:
        found = super().datetime_schema(schema)
        may_be_naive = self.mode == "serialization" and schema.get("tz_constraint") != "aware"
        if may_be_naive and found.get("type") == "string":
            return {"anyOf": [found, dict(NAIVE_DATETIME)]}
        return found

    def default_schema(self, schema: Any) -> Schema:
        found = super().default_schema(schema)
        if "default" in found:
            found |= published_default(schema.get("default"), found.pop("default"))
        return found


def _paths(alias: Any) -> list[list[Any]]:
    """A validation alias is a key, a path or a list of paths."""
    if isinstance(alias, str):
        return [[alias]]
    if isinstance(alias[0], list):
        return list(alias)
    return [alias]


def _note_members(schema: Any, found: Schema) -> Schema:
    note: Schema = {MEMBERS: dict(zip(schema["cls"].__members__, found.get("enum", ()), strict=False))}
    if has_own_lookup(schema["cls"]):
        note[RUNS_FIRST] = True
    return note


def _note_own_init(schema: Any, found: Schema) -> Schema:
    if schema.get("custom_init"):
        return {RUNS_FIRST: True}
    return {}


def _note_runs_first(schema: Any, found: Schema) -> Schema:
    return {RUNS_FIRST: True}
