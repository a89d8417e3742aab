"""JSON schemas: the small dialect that runa publishes, and how a schema reads in plain words."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

Schema = dict[str, Any]

# Notes in a schema for runa's own use. They are never published.
_NOTE = "x-runa-"
RUNS_FIRST = _NOTE + "runs-first"
"""A validator of the app's own gets the value before the type does."""
OPEN = _NOTE + "open"
"""The record may have keys beyond its properties."""
ALIASES = _NOTE + "aliases"
"""For each key that a record accepts, where it leads: a property, and then the steps of an `AliasPath`."""
WRITTEN = _NOTE + "written"
"""For each key that a record publishes or writes, its property and its field's name. None for a computed field."""
MEMBERS = _NOTE + "members"
"""An enum's values, by name."""
FILE = _NOTE + "file"
"""The object is a `File`."""
BUILD = _NOTE + "build"
"""The function that makes a plain type's value from JSON data."""

NAIVE_DATETIME = {"type": "string", "pattern": r"^\d{4}-\d\d-\d\dT[\d:.]+$"}
"""In a result's schema this stands beside the format `date-time`, which demands a time zone."""
KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_ANY = ["string", "number", "boolean", "object", "array", "null"]
_NOUNS = {
    "string": "text",
    "integer": "an integer",
    "number": "a finite number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a JSON object",
    "date": "a date such as 2026-01-31",
    "date-time": "a date and time such as 2026-01-31T09:30:00Z",
    "time": "a time such as 09:30",
    "duration": "a duration such as PT1H30M",
    "decimal": "a decimal number",
    "path": "a path",
    "file-path": "the path of a file that exists",
    "directory-path": "the path of a folder that exists",
    "password": "text",
    "uri": "a URL",
    "uuid": "a UUID",
}
_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "pattern": "matching {}",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
}


def kind_of(value: object) -> str:
    return KINDS.get(type(value), "null")


def map_subschemas(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy with `change` applied to each schema directly inside. Properties and defaults are not keywords."""
    copy = dict(schema)
    for key, value in schema.items():
        if key in ("properties", "patternProperties", "$defs"):
            copy[key] = {name: change(inner) for name, inner in value.items()}
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems"):
            copy[key] = [change(inner) for inner in value]
        elif key in ("items", "additionalProperties", "propertyNames", "contentSchema") and isinstance(value, dict):
            copy[key] = change(value)
    return copy


def inline_refs(schema: Schema) -> Schema:
    """Inline the references, but for those of recursive models, and drop what clients trip over."""
    definitions = schema.get("$defs", {})
    recursive = _recursive(definitions)

    def flat(node: Schema, *, root: bool = False) -> Schema:
        name = node.get("$ref", "").rpartition("/")[2]
        if name in definitions and (root or name not in recursive):
            return flat(definitions[name] | {key: node[key] for key in node.keys() - {"$ref"}})
        node = map_subschemas({key: node[key] for key in node if key not in ("title", "discriminator", "$defs")}, flat)
        if "const" in node:
            node["enum"] = [node.pop("const")]
        if node.get("additionalProperties") == {}:
            node["additionalProperties"] = True
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        return node

    kept = {name: flat(definitions[name]) for name in recursive}
    inlined = flat(schema, root=True)
    if kept:
        inlined["$defs"] = kept
    return inlined


def _recursive(definitions: Schema) -> list[str]:
    reach = {name: set(re.findall(r'"#/\$defs/([^"]+)"', json.dumps(body))) for name, body in definitions.items()}
    for middle in reach:
        for reached in reach.values():
            if middle in reached:
                reached |= reach[middle]
    return [name for name in reach if name in reach[name]]


def public_schema(schema: Schema, *, inputs: bool, keep_null: bool = False) -> Schema:
    """The schema as clients get it: every array has typed items, and an input that may be null is just optional."""
    schema = {key: value for key, value in schema.items() if not key.startswith(_NOTE)}
    schema = map_subschemas(schema, lambda inner: public_schema(inner, inputs=inputs, keep_null=keep_null))
    if schema.get("type") == "array" and not schema.get("items"):
        kinds = list({json.dumps(item): item for item in schema.get("prefixItems", ())}.values())
        schema["items"] = {"type": _ANY} if not kinds or {} in kinds else any_of(kinds)
    if schema.get("format") in ("time", "decimal"):  # Validators want a zone in a `time`, and know no `decimal`.
        del schema["format"]
    if inputs and "properties" in schema:
        properties = schema["properties"]
        required = [name for name in schema.pop("required", ()) if not nullable(properties[name])]
        schema["properties"] = dict(properties)
        for name, inner in properties.items():
            if not (keep_null and nullable(inner)):
                schema["properties"][name] = _without_null(inner)
        if required:
            schema["required"] = required
    return schema


def _without_null(schema: Schema) -> Schema:
    rest = {key: value for key, value in schema.items() if value is not None}
    if others := [branch for branch in schema.get("anyOf", ()) if branch.get("type") != "null"]:
        del rest["anyOf"]
        return any_of(others) | rest
    if rest.keys() & {"type", "enum", "$ref", "anyOf"}:
        return rest
    return {"type": _ANY} | rest


def is_secret(schema: Schema) -> bool:
    """Whether any part of a value is, or is named, a password."""
    return '"password"' in json.dumps(schema, default=str)


def is_list(options: list[Schema]) -> bool:
    return {option.get("type") for option in options} - {"null"} == {"array"}


def is_file(schema: Schema) -> bool:
    return FILE in schema


def is_path(schema: Schema) -> bool:
    return str(schema.get("format")).endswith("path")


def any_subschema(schemas: Iterable[Schema], wanted: Callable[[Schema], bool]) -> bool:
    """Whether one of the schemas, or any schema inside them, is a wanted one."""
    pending = list(schemas)

    def note(inner: Schema) -> Schema:
        pending.append(inner)
        return inner

    while pending:
        if wanted(schema := pending.pop()):
            return True
        map_subschemas(schema, note)
    return False


def any_of(schemas: list[Schema]) -> Schema:
    if len(schemas) == 1:
        return schemas[0]
    return {"anyOf": schemas}


def branches(schema: Schema, definitions: Schema) -> list[Schema]:
    """The alternatives that a schema allows, each with one `type`, or with none if it allows anything."""
    if "$ref" in schema or "anyOf" in schema:
        inner = schema.get("anyOf") or [definitions.get(schema["$ref"].rpartition("/")[2], {})]
        found = [branch for each in inner if each != NAIVE_DATETIME for branch in branches(each, definitions)]
        if RUNS_FIRST in schema:
            return [branch | {RUNS_FIRST: True} for branch in found]
        return found
    kinds = schema.get("type") or list(dict.fromkeys(map(kind_of, schema.get("enum", ()))))
    if kinds and isinstance(kinds, list):
        return [schema | {"type": kind} for kind in kinds]
    return [schema]


def nullable(schema: Schema) -> bool:
    return any(branch.get("type") == "null" for branch in branches(schema, {}))


def child(schema: Schema, step: str | int) -> Schema:
    """The schema of one item or property."""
    if isinstance(step, int):
        fixed = schema.get("prefixItems", ())
        inner = fixed[step] if step < len(fixed) else schema.get("items")
    elif step in schema.get("properties", ()):
        inner = schema["properties"][step]
    else:
        inner = next(iter(schema.get("patternProperties", {}).values()), schema.get("additionalProperties"))
    return inner if isinstance(inner, dict) else {}


def in_words(options: list[Schema]) -> str:
    """Alternatives in words, to follow "expected"."""
    words = [_words(option) for option in options if option.get("type") != "null"]
    return " or ".join(dict.fromkeys(words)) or "null"


def _words(schema: Schema) -> str:
    if "enum" in schema:
        return "one of " + ", ".join(json.dumps(value, ensure_ascii=False) for value in schema["enum"])
    if FILE in schema:
        return 'a file, which in JSON is an object with "name", and "data" in base64 or "text"'
    form = schema.get("format", schema.get("type"))
    noun = _NOUNS.get(form, f"a valid {form}") if form else "a JSON value"
    if schema.get("required"):
        noun += " with " + ", ".join(map(json.dumps, schema["required"]))
    if limits(schema):
        return f"{noun} ({limits(schema)})"
    return noun


def limits(schema: Schema) -> str:
    if "prefixItems" in schema:
        return f"{len(schema['prefixItems'])} items"
    shown = [key for key in _LIMITS if key in schema and (key, schema[key]) != ("minLength", 1)]
    phrases = [_LIMITS[key].format(schema[key]) for key in shown]
    if schema.get("minLength") == 1:
        phrases.append("not empty")
    return ", ".join(phrases)


def takes_empty_text(option: Schema) -> bool:
    plain = option.get("type", "string") == "string" and option.get("format", "password") == "password"
    return plain and "" in option.get("enum", [""])
