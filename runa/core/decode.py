"""Prepare what a caller sent for validation. Real clients send numbers, lists and objects as text."""

import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from runa.core.binary import restore_text
from runa.core.errors import Location, PathRefused, Problem, suggestion
from runa.core.files import file_from_data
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
    described,
    is_list,
    is_path,
    kind_of,
    nullable,
    takes_empty_text,
)
from runa.core.words import from_word

MAX_DEPTH = 64
_NUMBER = r"(?a)[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
_NO_MATCH = object()


class Rules(NamedTuple):
    """How one caller's values are read.

    Attributes:
        empty_omits: Whether "" leaves out an optional value that is not text.
        locate: Turns the text of each path into the one to use, or raises `PathRefused`.
        convert: Whether bytes, file names and files become Python values. If not, the result stays JSON data.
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

    def decode(self, schema: Schema, value: Any, path: Location, loose: bool = False) -> Any:
        """`loose` says that a validator of the app's own sees the value before its type does."""
        if len(path) > MAX_DEPTH:
            raise Problem(path[:1], f"nested more than {MAX_DEPTH} levels deep")
        declared = options = branches(schema, self._definitions) if schema else [{"type": kind_of(value)}]
        choosing = sum(option.get("type") != "null" for option in options) > 1
        loose = loose or RUNS_FIRST in schema
        if choosing and not any(option.get("type", "string") == "string" for option in options):
            value = _parse_json(value, "{", path, loose=loose)
        if choosing and isinstance(value, dict) and not loose:
            options = _matching_tags(options, value, path)
        kind, before = kind_of(value), self.mismatches
        deepest: Problem | None = None
        near = []
        for option in sorted(options, key=lambda each: _order(each, kind)):
            try:
                decoded = self._as(option, value, path, choosing=choosing, loose=loose or RUNS_FIRST in option)
            except PathRefused:
                raise
            except Problem as problem:
                deepest = problem if deepest is None or len(problem.path) > len(deepest.path) else deepest
            else:
                if decoded is not _NO_MATCH and self.mismatches == before:
                    return decoded
                near += [] if decoded is _NO_MATCH else [decoded]
            self.mismatches = before
        self.mismatches += 1
        if near:
            return near[0]
        if deepest:
            raise deepest
        if _is_refused(declared, value, loose=loose or any(RUNS_FIRST in option for option in options)):
            raise Problem(path, f"expected {described(declared)}")
        return self.decode({}, value, path) if isinstance(value, list | dict) else value

    def _as(self, schema: Schema, value: Any, path: Location, *, choosing: bool, loose: bool) -> Any:
        kind = schema.get("type") or kind_of(value)
        if schema.get("contentMediaType") == "application/json":
            return _as_json_text(schema, value)
        if kind == "array":
            value = _parse_json(value, "[", path, loose=loose)
            if not isinstance(value, list):
                return _NO_MATCH
            return [self.decode(child(schema, at), item, (*path, at), loose) for at, item in enumerate(value)]
        if kind == "object":
            value = _parse_json(value, "{", path, loose=loose)
            if not isinstance(value, dict):
                return _NO_MATCH
            if FILE in schema:
                return file_from_data(value, path) if self._rules.convert else value
            return self._object(schema, value, path, choosing, loose)
        if self._repair and MEMBERS in schema and kind in ("integer", "number") and isinstance(value, str):
            value = from_word(value, [schema])
        converted = _scalar(kind, schema.get("format"), value)
        if converted is _NO_MATCH or converted not in schema.get("enum", [converted]):
            return _NO_MATCH
        if schema.get("format") == "password":
            self.secrets.append(converted)
        if is_path(schema):
            return self._path(converted, path)
        value = converted if self._repair else value
        return restore_text(value, schema.get("format")) if self._rules.convert else value

    def _path(self, text: str, path: Location) -> Any:
        if not text:  # `Path("")` is the working directory.
            return _NO_MATCH
        if self._rules.convert:
            text = str(restore_text(text, "path"))
        if self._rules.locate:
            text = self._rules.locate(text, path)
        return Path(text) if self._rules.convert and _has_surrogates(text) else text

    def _key(self, schema: Schema, key: str, path: Location) -> str:
        if self._rules.locate and is_path(schema.get("propertyNames", {})):
            return self._rules.locate(key, path)
        return key

    def _object(self, schema: Schema, value: dict[str, Any], path: Location, choosing: bool, loose: bool) -> Any:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        if not properties and "properties" not in schema:
            return {
                self._key(schema, key, path): self.decode(child(schema, key), item, (*path, key), loose)
                for key, item in value.items()
            }
        closed = OPEN not in schema and schema.get("additionalProperties", False) is False
        aliases = schema.get(ALIASES) or {key: [[key]] for key in properties}
        given = {route[0] for key in value for route in aliases.get(key, ())}
        written = schema.get(WRITTEN, {}) if self._repair or not loose else {}
        decoded: dict[str, Any] = {}
        for key, item in value.items():
            routes, target = aliases.get(key), key
            if not routes and key in written and written[key] is None and closed:
                continue
            if not routes and written.get(key) and written[key][0] not in given:
                field, target = written[key]
                routes, self.renamed = [[field]], True
            if not routes and closed:
                problem = Problem((*path, key), f"unknown field; {suggestion(key, properties)}")
                if not loose:
                    raise problem
                self.unknown.append(problem)
            for field, *steps in routes or [[key]]:
                inner = child(schema, field)
                if self._repair and not steps and item == "" and is_list(branches(inner, self._definitions)):
                    item = []
                optional = field in properties and (field not in required or nullable(inner))
                if self._repair and optional and not steps and self._is_filler(inner, item):
                    break
                item = self._nested(inner, item, (*path, key), steps, loose)
            else:
                decoded[target] = item
                given |= {route[0] for route in routes or ()}
                continue
            given.discard(field)
        for field in (field for field in required if field not in given):
            if not nullable(properties.get(field, {})):
                if choosing and not loose:
                    raise missing((*path, field), branches(child(schema, field), self._definitions))
                self.mismatches += 1
            elif self._repair:
                decoded[field] = None
        return decoded

    def _nested(self, schema: Schema, value: Any, path: Location, steps: Sequence[Any], loose: bool) -> Any:
        """Decode the part of a value that an `AliasPath` leads to."""
        if not steps:
            return self.decode(schema, value, path, loose)
        try:
            part, value = value[steps[0]], value.copy()
        except (LookupError, TypeError, AttributeError):
            return value
        value[steps[0]] = self._nested(schema, part, (*path, steps[0]), steps[1:], loose)
        return value

    def _is_filler(self, schema: Schema, value: Any) -> bool:
        """Whether an optional field's null or "" stands for leaving it out."""
        if value is None:
            return "type" in schema
        if value != "" or not self._rules.empty_omits:
            return False
        return not any(map(takes_empty_text, branches(schema, self._definitions)))


def _order(option: Schema, kind: str) -> tuple[bool, ...]:
    """A value is tried as its own type first, and as text last. Among texts, a choice comes first."""
    is_text = option.get("type") == "string"
    return option.get("type", kind) != kind, is_text, is_text and "enum" not in option


def _as_json_text(schema: Schema, value: Any) -> Any:
    """pydantic's `Json[T]` reads text and writes a `T`, so a result that is sent back becomes text again."""
    if value is None:
        return _NO_MATCH
    if not isinstance(value, str):
        return json.dumps(value)
    try:
        json.loads(value)
    except (ValueError, RecursionError):
        if schema.get("contentSchema", {}).get("type") == "string":
            return json.dumps(value)
    return value


def _scalar(kind: str, form: str | None, value: Any) -> Any:
    if form == "duration" and (seconds := _number("number", value)) is not _NO_MATCH:
        return seconds
    if kind in ("integer", "number"):
        return _number(kind, value)
    if kind == "boolean":
        return {"true": True, "false": False}.get(str(value).strip().lower(), _NO_MATCH)
    if kind != "string":
        return None if value is None else _NO_MATCH
    if form in ("date", "date-time", "time") and re.fullmatch(_NUMBER, str(value)):
        return _NO_MATCH
    if _is_whole(value):
        return str(int(value))
    return value if isinstance(value, str) and (form == "path" or not _has_surrogates(value)) else _NO_MATCH


def _number(kind: str, value: Any) -> Any:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and re.fullmatch(_NUMBER, value := value.strip()):
            value = int(value) if kind == "integer" and value.lstrip("+-").isdigit() else float(value)
        if kind == "integer":
            return int(value) if _is_whole(value) else _NO_MATCH
        if type(value) in (int, float) and math.isfinite(value):
            return value
    return _NO_MATCH


def _is_whole(value: Any) -> bool:
    """Past 2**53 a float no longer says which integer was meant."""
    return type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53)


def _has_surrogates(text: str) -> bool:
    return not text.isascii() and bool(re.search("[\ud800-\udfff]", text))


def _is_refused(options: list[Schema], value: Any, *, loose: bool) -> bool:
    """Whether a value that matches no option is one of those that pydantic must not get."""
    numeric = any(option.get("type") in ("integer", "number") for option in options)
    if isinstance(value, bool):
        return numeric or not loose
    if not isinstance(value, str | int | float):
        return False
    if value == "" and any(map(is_path, options)):
        return True
    text = str(value).strip()
    # pydantic would read a year, or a date without hyphens, as seconds since 1970.
    if any(option.get("format") in ("date", "date-time") for option in options) and not loose:
        return bool(re.fullmatch(r"\d{4,8}", text)) or _has_surrogates(text) or text in ("nan", "inf", "-inf")
    if numeric or isinstance(value, float):
        with suppress(ValueError):
            return not abs(float(text)) < (2**53 if numeric and re.search("[.eE]", text) else math.inf)
    return _has_surrogates(text)


def _matching_tags(options: list[Schema], value: dict[str, Any], path: Location) -> list[Schema]:
    """Of a union's records, those whose fixed fields, such as `"kind": "dog"`, agree with the value."""
    for name, item in value.items():
        fields = [{} if RUNS_FIRST in option else child(option, name) for option in options]
        tags = [None if RUNS_FIRST in field else field.get("enum") for field in fields]
        options = [option for option, tag in zip(options, tags, strict=True) if not tag or str(item) in map(str, tag)]
        if not options:
            raise Problem(
                (*path, name), "expected " + described([{"enum": [each for tag in tags for each in tag or ()]}])
            )
    return options


def _parse_json(value: Any, opening: str, path: Location, *, loose: bool) -> Any:
    if not isinstance(value, str) or not value.lstrip().startswith(opening):
        return value
    try:
        return json.loads(value)
    except json.JSONDecodeError as error:
        if loose:
            return value
        raise Problem(path, f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise Problem(path, f"JSON with an overlong number, or nested more than {MAX_DEPTH} levels deep") from None


def missing(path: Location, options: list[Schema]) -> Problem:
    return Problem(path, f"missing; expected {described(options)}", "missing")
