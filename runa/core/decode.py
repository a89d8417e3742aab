"""Prepare what a caller sent for validation. Real clients send numbers, lists and objects as text."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from runa.core.binary import restore_text
from runa.core.errors import Location, PathRefused, Problem, suggestion
from runa.core.files import ENCODING, file_from_data
from runa.core.scalars import NO_MATCH, as_json_text, as_scalar, has_surrogates, is_refused
from runa.core.schemas import (
    ALIASES,
    FILE,
    MEMBERS,
    OPEN,
    RUNS_FIRST,
    WRITTEN,
    Schema,
    branches,
    child,
    in_words,
    is_list,
    is_path,
    kind_of,
    nullable,
    takes_empty_text,
)
from runa.core.words import from_word

MAX_DEPTH = 64
_LEFT_OUT = object()


class Rules(NamedTuple):
    """How one caller's values are read.

    Attributes:
        empty_omits: Whether "" leaves out an optional value that is not text.
        locate: Turns the text of each path into the one to use, or raises `PathRefused`.
        convert: Whether bytes, file names and files become Python values. If not, it stays JSON data for a server.
    """

    empty_omits: bool = True
    locate: Callable[[str, Location], str] | None = None
    convert: bool = True


LENIENT = Rules()


class Decoder:
    """One pass over one argument, guided by its schema.

    It parses JSON text, and refuses the few things that runa refuses although pydantic takes them. Anything else that
    does not match the schema is left as it is, for pydantic to judge. With `repair`, it also converts scalars to
    their declared type and drops the nulls and empty texts that stand for a field left out.

    Attributes:
        secrets: Gains each text of the format `password`, to be kept out of errors and logs.
        mismatches: How many values were left for pydantic to judge.
        unknown: Unknown keys under a validator that runs first. They are errors only if it leaves them there.
        renamed: Whether a key, as results write it, was replaced by its field's name.
    """

    def __init__(self, definitions: Schema, secrets: list[str], *, repair: bool, rules: Rules = LENIENT) -> None:
        self.secrets = secrets
        self.mismatches = 0
        self.unknown: list[Problem] = []
        self.renamed = False
        self._definitions = definitions
        self._repair = repair
        self._rules = rules

    def decode(self, schema: Schema, value: Any, location: Location, has_before_validator: bool = False) -> Any:
        """With `has_before_validator`, a validator of the app's own sees the value before its type does."""
        if len(location) > MAX_DEPTH:
            raise Problem(location[:1], f"nested more than {MAX_DEPTH} levels deep")
        if schema:
            declared = branches(schema, self._definitions)
        else:
            declared = [{"type": kind_of(value)}]
        is_union = sum(option.get("type") != "null" for option in declared) > 1
        takes_text = any(option.get("type", "string") == "string" for option in declared)
        has_before_validator = has_before_validator or RUNS_FIRST in schema
        if is_union and not takes_text:
            value = _parse_json(value, "{", location, has_before_validator=has_before_validator)
        options = declared
        if is_union and isinstance(value, dict) and not has_before_validator:
            options = _matching_tags(declared, value, location)
        decoded = self._best_match(
            options, value, location, is_union=is_union, has_before_validator=has_before_validator
        )
        if decoded is not NO_MATCH:
            return decoded
        if is_refused(
            declared,
            value,
            has_before_validator=has_before_validator or any(RUNS_FIRST in option for option in options),
        ):
            raise Problem(location, f"expected {in_words(declared)}")
        if isinstance(value, list | dict):  # No alternative matched, but the limits still apply to what it holds.
            return self.decode({}, value, location)
        return value

    def _best_match(
        self, options: list[Schema], value: Any, location: Location, *, is_union: bool, has_before_validator: bool
    ) -> Any:
        """The first full match, or else the first partial one. With neither, the deepest problem is raised."""
        kind = kind_of(value)
        mismatches_before = self.mismatches
        problems = []
        partial_matches = []
        for option in sorted(options, key=lambda each: _order(each, kind)):
            try:
                decoded = self._decode_as(
                    option,
                    value,
                    location,
                    is_union=is_union,
                    has_before_validator=has_before_validator or RUNS_FIRST in option,
                )
            except PathRefused:
                raise
            except Problem as problem:
                problems.append(problem)
                decoded = NO_MATCH
            if decoded is not NO_MATCH:
                if self.mismatches == mismatches_before:
                    return decoded
                partial_matches.append(decoded)
            self.mismatches = mismatches_before
        self.mismatches += 1
        if partial_matches:
            return partial_matches[0]
        if problems:
            raise max(problems, key=lambda problem: len(problem.path))
        return NO_MATCH

    def _decode_as(
        self, schema: Schema, value: Any, location: Location, *, is_union: bool, has_before_validator: bool
    ) -> Any:
        kind = schema.get("type") or kind_of(value)
        if schema.get("contentMediaType") == "application/json":
            return as_json_text(schema, value)
        if kind == "array":
            value = _parse_json(value, "[", location, has_before_validator=has_before_validator)
            if not isinstance(value, list):
                return NO_MATCH
            return [
                self.decode(child(schema, at), item, (*location, at), has_before_validator)
                for at, item in enumerate(value)
            ]
        if kind == "object":
            value = _parse_json(value, "{", location, has_before_validator=has_before_validator)
            if not isinstance(value, dict):
                return NO_MATCH
            if FILE in schema:
                if self._rules.convert:
                    return file_from_data(value, location)
                return value | {ENCODING: "base64"}
            if "properties" in schema:
                return self._record(schema, value, location, is_union, has_before_validator)
            return self._mapping(schema, value, location, has_before_validator)
        if self._repair and MEMBERS in schema and kind in ("integer", "number") and isinstance(value, str):
            value = from_word(value, [schema])
        converted = as_scalar(kind, schema.get("format"), value)
        if converted is NO_MATCH:
            return NO_MATCH
        if "enum" in schema and converted not in schema["enum"]:
            return NO_MATCH
        if schema.get("format") == "password":
            self.secrets.append(converted)
        if is_path(schema):
            return self._decode_file_path(converted, location)
        if self._repair:
            value = converted
        if self._rules.convert:
            return restore_text(value, schema.get("format"))
        return value

    def _decode_file_path(self, text: str, location: Location) -> Any:
        if not text:  # `Path("")` is the working directory.
            return NO_MATCH
        if self._rules.convert:
            text = str(restore_text(text, "path"))
        if self._rules.locate:
            text = self._rules.locate(text, location)
        if self._rules.convert and has_surrogates(text):
            return Path(text)
        return text

    def _key(self, schema: Schema, key: str, location: Location) -> str:
        if self._rules.locate and is_path(schema.get("propertyNames", {})):
            return self._rules.locate(key, location)
        return key

    def _mapping(
        self, schema: Schema, value: dict[str, Any], location: Location, has_before_validator: bool
    ) -> dict[str, Any]:
        decoded = {}
        for key, item in value.items():
            located = self._key(schema, key, location)
            decoded[located] = self.decode(child(schema, key), item, (*location, key), has_before_validator)
        return decoded

    def _record(
        self, schema: Schema, value: dict[str, Any], location: Location, is_union: bool, has_before_validator: bool
    ) -> Any:
        """A model, dataclass or TypedDict. A key's alias paths are the fields that it fills, each with any steps."""
        properties = schema["properties"]
        closed = OPEN not in schema and schema.get("additionalProperties", False) is False
        aliases = schema.get(ALIASES) or {key: [[key]] for key in properties}
        given = {alias_path[0] for key in value for alias_path in aliases.get(key, ())}
        serialized_names = {}
        if self._repair or not has_before_validator:
            serialized_names = schema.get(WRITTEN, {})
        decoded: dict[str, Any] = {}
        for key, item in value.items():
            alias_paths = aliases.get(key)
            target = key
            if not alias_paths and key in serialized_names:  # A result has been sent back.
                is_computed = serialized_names[key] is None
                if is_computed and closed:
                    continue
                if not is_computed and serialized_names[key][0] not in given:
                    field, target = serialized_names[key]
                    alias_paths = [[field]]
                    self.renamed = True
            if not alias_paths and closed:
                problem = Problem((*location, key), f"unknown field; {suggestion(key, properties)}")
                if not has_before_validator:
                    raise problem
                self.unknown.append(problem)
            for field, *steps in alias_paths or [[key]]:
                if self._repair and not steps:
                    item = self._repaired_field(schema, field, item)
                if item is _LEFT_OUT:
                    given.discard(field)
                    break
                item = self._nested(child(schema, field), item, (*location, key), steps, has_before_validator)
            if item is not _LEFT_OUT:
                decoded[target] = item
                given |= {alias_path[0] for alias_path in alias_paths or ()}
        absent = [field for field in schema.get("required", ()) if field not in given]
        return decoded | self._absent_fields(schema, absent, location, refuse=is_union and not has_before_validator)

    def _absent_fields(self, record: Schema, absent: list[str], location: Location, *, refuse: bool) -> dict[str, None]:
        """With `repair`, a required field that takes null gets that. Any other is refused, or left for pydantic."""
        filled: dict[str, None] = {}
        for field in absent:
            if nullable(record["properties"].get(field, {})):
                if self._repair:
                    filled[field] = None
            elif refuse:
                raise missing((*location, field), branches(child(record, field), self._definitions))
            else:
                self.mismatches += 1
        return filled

    def _nested(
        self, schema: Schema, value: Any, location: Location, steps: Sequence[Any], has_before_validator: bool
    ) -> Any:
        """Decode the part of a value that an `AliasPath` leads to."""
        if not steps:
            return self.decode(schema, value, location, has_before_validator)
        try:
            part = value[steps[0]]
            value = value.copy()
        except (LookupError, TypeError, AttributeError):
            return value
        value[steps[0]] = self._nested(schema, part, (*location, steps[0]), steps[1:], has_before_validator)
        return value

    def _repaired_field(self, record: Schema, field: str, value: Any) -> Any:
        """For a list, "" is an empty one. For an optional field, null or "" may stand for leaving it out."""
        if value is not None and value != "":
            return value
        schema = child(record, field)
        options = branches(schema, self._definitions)
        if value == "" and is_list(options):
            return []
        is_required = field in record.get("required", ()) and not nullable(schema)
        if is_required or field not in record["properties"]:
            return value
        if value is None:
            is_filler = "type" in schema  # A field of one plain type cannot be null.
        else:
            is_filler = self._rules.empty_omits and not any(map(takes_empty_text, options))
        return _LEFT_OUT if is_filler else value


def _order(option: Schema, kind: str) -> tuple[bool, ...]:
    """A value is tried as its own type first, and as text last. Among texts, a choice comes first."""
    is_text = option.get("type") == "string"
    return option.get("type", kind) != kind, is_text, is_text and "enum" not in option


def _matching_tags(options: list[Schema], value: dict[str, Any], location: Location) -> list[Schema]:
    """Of a union's records, those whose fixed fields, such as `"kind": "dog"`, agree with the value."""
    for name, item in value.items():
        is_required = any(name in option.get("required", ()) for option in options)
        if item in (None, "") and not is_required:  # It may stand for leaving the field out.
            continue
        tags = [_tag_values(option, name) for option in options]
        options = [option for option, tag in zip(options, tags, strict=True) if not tag or str(item) in map(str, tag)]
        if not options:
            choices = [each for tag in tags for each in tag or ()]
            raise Problem((*location, name), "expected " + in_words([{"enum": choices}]))
    return options


def _parse_json(value: Any, opening: str, location: Location, *, has_before_validator: bool) -> Any:
    if not isinstance(value, str) or not value.lstrip().startswith(opening):
        return value
    try:
        return json.loads(value)
    except json.JSONDecodeError as error:
        if has_before_validator:
            return value
        raise Problem(location, f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise Problem(location, f"JSON with an overlong number, or nested more than {MAX_DEPTH} levels deep") from None


def missing(location: Location, options: list[Schema]) -> Problem:
    return Problem(location, f"missing; expected {in_words(options)}", "missing")


def _tag_values(option: Schema, name: str) -> Any:
    """The values that a union's member allows for a field. There is no telling if a validator can change it first."""
    if RUNS_FIRST in option:
        return None
    field = child(option, name)
    if RUNS_FIRST in field:
        return None
    return field.get("enum")
