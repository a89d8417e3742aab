"""`runa docs`: a Markdown reference of an app's commands and tools."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from runa import command
from runa.core.schemas import Schema, branches, child, described
from runa.tool.schema import schema

_HINTS = {"destructiveHint": "Destructive.", "idempotentHint": "Idempotent."}
_NOUNS = {"string": "text", "array": "list"}


@command(mcp=False)
def docs(target: str) -> str:
    """Print a Markdown reference of an app's settings, commands and tools.

    Args:
        target: The app, as file.py or module:app. It is imported.
    """
    return "\n\n".join(filter(None, _page(schema(target)))) + "\n"


def _page(app: dict[str, Any]) -> Iterator[str]:
    yield f"# {_prose(app['name'])} reference"
    yield _prose(app["description"])
    yield f"`runa docs` generates this page. `{app['name']} --mcp` serves the tools on stdio."
    yield _table(["Command", "Tool", "Scope", "Summary"], [_overview(*each) for each in app["commands"].items()])
    if app["settings"]:
        yield "## Settings"
        yield "A flag wins over a variable. MCP callers can neither see nor set these."
        rows = [[_spellings(each), *_facts(each["schema"], {}, each["required"])] for each in app["settings"].values()]
        yield _table(["Flag and variable", "Type", "Default", "Description"], rows)
    yield "## Commands"
    for name, each in app["commands"].items():
        yield from _section(app["name"], name, each)


def _overview(name: str, command: dict[str, Any]) -> list[str]:
    link = f"[`{name}`](#{name.lower().replace(' ', '-').replace('.', '')})"
    kind = f"{command['kind']} " if "kind" in command else ""
    tool = [kind + _mcp_name(command), command["scope"]] if command["mcp"] else ["people only", ""]
    return [link, *tool, _prose(command["tool"].get("description", "").partition("\n\n")[0])]


def _mcp_name(command: dict[str, Any]) -> str:
    return _code(command["tool"].get("uri") or command["tool"]["name"])


def _section(program: str, name: str, command: dict[str, Any]) -> Iterator[str]:
    tool = command["tool"]
    yield f"### {name}"
    yield _prose(tool.get("description"))
    words = " ".join(filter(None, [program, command.get("words", name), *usage(command)]))
    yield f"```text\n{words}\n```"
    scopes = " and ".join(map(_code, [command["scope"], *command.get("requires", ())]))
    notes = [
        f"{command.get('kind', 'tool').capitalize()} {_mcp_name(command)}, scope {scopes}."
        if command["mcp"]
        else "For people only."
    ]
    notes += [f"Also spelled {', '.join(map(_code, command['aliases']))}."] if "aliases" in command else []
    notes += [text for hint, text in _HINTS.items() if tool.get("annotations", {}).get(hint)]
    yield " ".join([*notes, "Asks for confirmation."] if command["confirms"] else notes)
    yield _table(["Command line", "JSON key", "Type", "Default", "Description"], list(_arguments(command)))
    output = tool.get("outputSchema", {})
    fields = _fields(output, output.get("$defs", {}), "", ())
    rows = [
        [_code(path), _type(each, output) + ", optional" * (not needed), _about(each)] for path, each, needed in fields
    ]
    yield _table(["Result", "Type", "Description"], rows)


def usage(command: dict[str, Any]) -> Iterator[str]:
    inputs = command["tool"]["inputSchema"]
    required = inputs.get("required", ())
    positional = [name for name, each in command["cli"].items() if not each["flags"]]
    many = [name for name in positional if inputs["properties"][name].get("type") == "array"][-1:]
    for name in positional:
        word = placeholder(name) + "..." * (name in many)
        yield word if name in required else f"[{word}]"
    for name in required:
        if flags := command["cli"][name]["flags"]:
            yield (
                flags[0] if inputs["properties"][name].get("type") == "boolean" else f"{flags[0]} {placeholder(name)}"
            )
    if command["cli"].keys() - {*positional, *required}:
        yield "[OPTIONS]"


def placeholder(name: str) -> str:
    return name.strip("_").upper()


def _arguments(command: dict[str, Any]) -> Iterator[list[str]]:
    inputs = command["tool"]["inputSchema"]
    for path, each, needed in _fields(inputs, inputs.get("$defs", {}), "", ()):
        line = command["cli"].get(path)
        spelled = _spellings(line, [] if line["flags"] else [placeholder(path)]) if line else ""
        if path in command.get("fields", ()):
            spelled = _code(command["fields"][path])
        yield [spelled, _code(path), *_facts(each, inputs, needed)]


def _spellings(line: dict[str, Any], first: Sequence[str] = ()) -> str:
    names = [*first, *line["flags"], *([f"${line['variable']}"] if line["variable"] else [])]
    if line.get("upload"):
        return ", ".join(map(_code, names)) + " (a path, or `-`)"
    return ", ".join(map(_code, names)) + (" (`@path` or `-` reads it)" if line.get("file") else "")


def _fields(schema: Schema, known: Schema, path: str, within: tuple[int, ...]) -> Iterator[tuple[str, Schema, bool]]:
    """Every field at any depth, with its path and whether it is required. A recursive type is followed once."""
    for option in branches(schema, known):
        if id(option) in within:
            continue
        inner = (*within, id(option))
        for name, each in option.get("properties", {}).items():
            place = f"{path}.{name}" if path else name
            yield place, each, name in option.get("required", ())
            yield from _fields(each, known, place, inner)
        for step, suffix in ((0, "[]"), ("*", ".*")):
            if rest := child(option, step):
                yield from _fields(rest, known, (path + suffix).lstrip("."), inner)


def _facts(schema: Schema, root: Schema, required: bool) -> list[str]:
    default = _code(json.dumps(schema["default"], ensure_ascii=False)) if "default" in schema else ""
    return [_type(schema, root), "required" if required else default, _about(schema)]


def _about(schema: Schema) -> str:
    return _prose(schema.get("description"))


def _type(schema: Schema, root: Schema, depth: int = 0) -> str:
    options = branches(schema, root.get("$defs", {}))
    return " or ".join(dict.fromkeys(_noun(option, root, depth) for option in options))


def _noun(option: Schema, root: Schema, depth: int) -> str:
    if "enum" in option:
        return " or ".join(_code(each if isinstance(each, str) else json.dumps(each)) for each in option["enum"])
    kind = option.get("type", "any")
    noun = str(option.get("format") or _NOUNS.get(kind, kind))
    inner = [] if depth > 3 else option.get("prefixItems") or [child(option, 0) or child(option, "*")]
    if words := ", ".join(_type(each, root, depth + 1) for each in inner if each):
        plain = f"{noun} of ({words})" if " or " in words else f"{noun} of {words}"
        noun = f"tuple ({words})" if "prefixItems" in option else plain
    limits = None if "prefixItems" in option else re.search(r" \((.*)\)$", described([option]), re.DOTALL)
    return f"{noun} ({_code(limits[1]) if 'pattern' in option else limits[1]})" if limits else noun


def _table(titles: list[str], rows: list[list[str]]) -> str:
    """Without repeated rows, and without a column that is empty throughout."""
    unique = list(dict.fromkeys(map(tuple, rows)))
    kept = [index for index in range(len(titles)) if any(row[index] for row in unique)]
    lines = [titles, ["---"] * len(titles), *unique] if unique else []
    return "\n".join("| " + " | ".join(_cell(line[index]) for index in kept) + " |" for line in lines)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else "`" + (text or '""') + "`"


def _prose(text: str | None) -> str:
    """A docstring may use Markdown, but `<name>` outside code must not turn into HTML."""
    return re.sub(r"(`+).+?\1|<", lambda found: found[0] if found[1] else "&lt;", text or "", flags=re.DOTALL)
