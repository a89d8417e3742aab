"""`runa diff`: what has changed, since a surface was recorded, in a way that breaks a script or an agent."""

import json
from collections.abc import Iterator
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, NotRequired

from typing_extensions import TypedDict

from runa import CommandError, command
from runa.core.describe import FORMAT
from runa.core.errors import invalid
from runa.core.schemas import Schema
from runa.core.scopes import SCOPES, Scope
from runa.core.words import counted
from runa.tool.schema import schema
from runa.tool.schema_diff import Comparison

_RECORD = "Record one with `runa schema TARGET > FILE`."
_PROMISES = {"text": "text", "files": "files", "object": "an object", "array": "a bare list"}


class Spelling(TypedDict):
    """How a value is given on the command line."""

    flags: list[str]
    variable: str | None
    file: NotRequired[bool]


class Setting(Spelling):
    """A recorded setting."""

    required: bool
    schema: Schema


class Tool(TypedDict):
    """A recorded tool, prompt or resource, as MCP lists it."""

    name: str
    inputSchema: Schema
    outputSchema: NotRequired[Schema]
    uri: NotRequired[str]
    mimeType: NotRequired[str]
    annotations: NotRequired[dict[str, bool]]


class Command(TypedDict):
    """A recorded command."""

    scope: Scope
    mcp: bool
    confirms: bool
    kind: NotRequired[str]
    requires: NotRequired[list[str]]
    aliases: NotRequired[list[str]]
    words: NotRequired[str]
    fields: NotRequired[dict[str, str]]
    result: NotRequired[str]
    cli: dict[str, Spelling]
    tool: Tool


class Surface(TypedDict):
    """The part of what `runa schema` records that can break."""

    name: str
    mcp_name: str
    settings: dict[str, Setting]
    commands: dict[str, Command]


class Difference(TypedDict):
    """The result of `runa diff`."""

    breaking: list[str]


def _show(result: Difference) -> str:
    count = len(result["breaking"])
    summary = counted(count, "breaking change") if count else "No breaking change"
    return "\n".join([*result["breaking"], f"{summary}."])


@command(mcp=False, view=_show, exit_code=lambda result: int(bool(result["breaking"])))
def diff(old: str, target: str) -> Difference:
    """List the changes to an app that break a script or an agent, and exit 1 if there is one.

    Args:
        old: A file that `runa schema` wrote.
        target: The app as it is now, as file.py or module:app. It is imported.
    """
    before = _recorded(Path(old))
    try:
        after: Any = schema(target)
    except CommandError as error:
        error.exit_code = 2  # 1 would say that there is a break.
        raise
    return Difference(breaking=list(breaking(before, after)))


def _recorded(file: Path) -> Surface:
    from pydantic import TypeAdapter, ValidationError

    try:
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise CommandError(
            f"Cannot read {file}: {error.strerror}.", code="not_found", hint=_RECORD, exit_code=2
        ) from None
    except (ValueError, RecursionError) as error:
        raise invalid(f"{file} is not JSON: {error}.", _RECORD) from None
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise invalid(f"{file} was recorded by a later runa.", "Upgrade runa.")
    try:
        return TypeAdapter(Surface).validate_python(data, strict=True)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "the object"
        raise invalid(f"{file} is not an app's surface: {place} is missing or wrong.", _RECORD) from None


def breaking(old: Surface, new: Surface) -> Iterator[str]:
    for what, before, after in (("app", old["name"], new["name"]), ("server", old["mcp_name"], new["mcp_name"])):
        if before != after:
            yield f"The {what} {before} is now named {after}."
    for change in _settings(old["settings"], new["settings"]):
        yield f"Settings: {change}."
    for name, before_command in old["commands"].items():
        if name not in new["commands"]:
            yield f"{name}: it is gone."
            continue
        for change in _command(before_command, new["commands"][name]):
            yield f"{name}: {change}."


def _settings(old: dict[str, Setting], new: dict[str, Setting]) -> Iterator[str]:
    def record(settings: dict[str, Setting]) -> Schema:
        required = [name for name, each in settings.items() if each["required"]]
        return {
            "type": "object",
            "properties": {n: each["schema"] for n, each in settings.items()},
            "required": required,
        }

    yield from Comparison(record(old), record(new), inputs=True).breaks("")
    for name in filter(new.__contains__, old):
        yield from _spelling(name, old[name], new[name], old[name]["schema"], new[name]["schema"])


def _command(old: Command, new: Command) -> Iterator[str]:
    if old["mcp"]:
        yield from _tool(old, new)
    else:
        new = _with_old_names(old, new)
    if new["confirms"] and not old["confirms"]:
        yield "it now asks for confirmation"
    for alias in old.get("aliases", ()):
        if alias not in new.get("aliases", ()):
            yield f"its alias {alias} is gone"
    if "words" in old and old["words"] != new.get("words", old["words"]):
        yield f"people now type {new['words']!r} for it, and typed {old['words']!r}"
    before = old["tool"]["inputSchema"]
    after = new["tool"]["inputSchema"]
    yield from Comparison(before, after, inputs=True).breaks("")
    for name in filter(new["cli"].__contains__, old["cli"]):
        schemas = (each.get("properties", {}).get(name, {}) for each in (before, after))
        yield from _spelling(name, old["cli"][name], new["cli"][name], *schemas)
    for name, flag in old.get("fields", {}).items():
        if flag not in new.get("fields", {}).values():
            yield f"the flag {flag} of {name} is gone"
    yield from _positions(old, new)
    yield from _result(old, new)


def _tool(old: Command, new: Command) -> Iterator[str]:
    if not new["mcp"]:
        yield "it is no longer a tool"
        return
    if old["tool"]["name"] != new["tool"]["name"]:
        yield f"its tool {old['tool']['name']} is now named {new['tool']['name']}"
    was = old.get("kind", "tool")
    kind = new.get("kind", "tool")
    if was != kind:
        yield f"it is a {kind}, and was a {was}"
        return
    for key, noun in (("uri", "URI"), ("mimeType", "media type")):
        if old["tool"].get(key) != new["tool"].get(key):
            yield f"its {noun} is {new['tool'].get(key)}, and was {old['tool'].get(key)}"
    for scope in new.get("requires", ()):
        if scope not in old.get("requires", ()):
            yield f"it now requires the {scope} scope"
    if SCOPES.index(old["scope"]) < SCOPES.index(new["scope"]):
        yield f"it needs the {new['scope']} scope, and needed {old['scope']}"
    before = old["tool"].get("annotations", {})
    after = new["tool"].get("annotations", {})
    for hint, promise, word in (("idempotentHint", True, "idempotent"), ("destructiveHint", False, "non-destructive")):
        if before.get(hint) is promise and after.get(hint) is not promise and new["scope"] != "read":
            yield f"it is no longer marked {word}"


def _with_old_names(old: Command, new: Command) -> Command:
    """People never type a parameter's name, so without a tool one may change as long as its flag or place stays."""
    pairs = [*zip(_positional(old), _positional(new), strict=False)]
    for was, now in product(old["cli"], new["cli"]):
        if set(old["cli"][was]["flags"]) & set(new["cli"][now]["flags"]):
            pairs.append((was, now))
    names = {now: was for was, now in pairs if was not in new["cli"] and now not in old["cli"]}
    inputs = new["tool"]["inputSchema"]
    inputs = inputs | {
        "properties": {names.get(name, name): each for name, each in inputs["properties"].items()},
        "required": [names.get(name, name) for name in inputs.get("required", ())],
    }
    line = {names.get(name, name): each for name, each in new["cli"].items()}
    return {**new, "cli": line, "tool": {**new["tool"], "inputSchema": inputs}}


def _spelling(name: str, old: Spelling, new: Spelling, before: Schema, after: Schema) -> Iterator[str]:
    for flag in old["flags"]:
        if flag not in new["flags"]:
            yield f"the flag {flag} of {name} is gone"
    if old["variable"] and old["variable"] != new["variable"]:
        yield f"the variable {old['variable']} of {name} is gone"
    if old.get("file") != new.get("file"):
        change = "now reads" if new.get("file") else "no longer reads"
        yield f"{name} {change} a file for @path"
    if old["flags"] and before.get("type") == "boolean" and after.get("type") != "boolean":
        yield f"{old['flags'][0]} was a switch, and now takes a value"


def _positional(command: Command) -> list[str]:
    return [name for name, each in command["cli"].items() if not each["flags"]]


def _positions(old: Command, new: Command) -> Iterator[str]:
    before = [name for name in _positional(old) if name in new["cli"]]
    after = _positional(new)
    properties = old["tool"]["inputSchema"].get("properties", {})
    greedy = any(properties.get(name, {}).get("type") == "array" for name in before)
    # One more at the end is harmless, unless a list had those words.
    if any(was != now and (was or greedy) for was, now in zip_longest(before, after)):
        yield f"its positional arguments are now ({', '.join(after)}), and were ({', '.join(_positional(old))})"


def _result(old: Command, new: Command) -> Iterator[str]:
    before = old["tool"].get("outputSchema")
    after = new["tool"].get("outputSchema")
    was = old.get("result", "")
    now = new.get("result", "")
    if before and after:
        yield from Comparison(before, after, inputs=False).breaks("result")
    elif before:
        yield "its result no longer has a schema"
    elif was in _PROMISES and was != now and (was, now) != ("object", "structured"):
        yield f"its result is no longer {_PROMISES[was]}"
    elif (was, now) == ("any", "wrapped"):
        yield 'its result is now wrapped in {"result": ...}'
