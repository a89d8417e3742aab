"""`runa docs`: a Markdown reference of an app's commands and tools."""

import json
import re
from collections.abc import Iterator
from typing import Any

from runa import command
from runa.core.schemas import Schema, branches, child, in_words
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
    if command["mcp"]:
        tool = [kind + _mcp_name(command), command["scope"]]
    else:
        tool = ["people only", ""]
    return [link, *tool, _prose(command["tool"].get("description", "").partition("\n\n")[0])]


def _mcp_name(command: dict[str, Any]) -> str:
    return _code(command["tool"].get("uri") or command["tool"]["name"])


def _section(program: str, name: str, command: dict[str, Any]) -> Iterator[str]:
    tool = command["tool"]
    yield f"### {name}"
    yield _prose(tool.get("description"))
    words = " ".join(filter(None, [program, command.get("words", name), *usage(command)]))
    yield f"```text\n{words}\n```"
    yield " ".join(_notes(command))
    yield _table(["Command line", "JSON key", "Type", "Default", "Description"], list(_arguments(command)))
    yield _table(["Result", "Type", "Description"], list(_results(tool.get("outputSchema", {}))))


def _notes(command: dict[str, Any]) -> Iterator[str]:
    if command["mcp"]:
        scopes = " and ".join(map(_code, [command["scope"], *command.get("requires", ())]))
        yield f"{command.get('kind', 'tool').capitalize()} {_mcp_name(command)}, scope {scopes}."
    else:
        yield "For people only."
    if "aliases" in command:
        yield f"Also spelled {', '.join(map(_code, command['aliases']))}."
    for hint, text in _HINTS.items():
        if command["tool"].get("annotations", {}).get(hint):
            yield text
    if command["confirms"]:
        yield "Asks for confirmation."


def _results(output: Schema) -> Iterator[list[str]]:
    for path, field, required in _fields(output, output.get("$defs", {}), "", ()):
        kind = _type(field, output)
        if not required:
            kind += ", optional"
        yield [_code(path), kind, _about(field)]


def usage(command: dict[str, Any]) -> Iterator[str]:
    inputs = command["tool"]["inputSchema"]
    required = inputs.get("required", ())
    positional = [name for name, each in command["cli"].items() if not each["flags"]]
    many = [name for name in positional if inputs["properties"][name].get("type") == "array"][-1:]
    for name in positional:
        word = placeholder(name)
        if name in many:
            word += "..."
        yield word if name in required else f"[{word}]"
    for name in required:
        if flags := command["cli"][name]["flags"]:
            is_switch = inputs["properties"][name].get("type") == "boolean"
            yield flags[0] if is_switch else f"{flags[0]} {placeholder(name)}"
    if command["cli"].keys() - {*positional, *required}:
        yield "[OPTIONS]"


def placeholder(name: str) -> str:
    return name.strip("_").upper()


def _arguments(command: dict[str, Any]) -> Iterator[list[str]]:
    inputs = command["tool"]["inputSchema"]
    for path, each, needed in _fields(inputs, inputs.get("$defs", {}), "", ()):
        line = command["cli"].get(path)
        spelled = _spellings(line, placeholder(path)) if line else ""
        if path in command.get("fields", ()):
            spelled = _code(command["fields"][path])
        yield [spelled, _code(path), *_facts(each, inputs, needed)]


def _spellings(line: dict[str, Any], positional_name: str | None = None) -> str:
    names = list(line["flags"])
    if positional_name and not names:
        names.append(positional_name)
    if line["variable"]:
        names.append(f"${line['variable']}")
    text = ", ".join(map(_code, names))
    if line.get("upload"):
        return f"{text} (a path, or `-`)"
    if line.get("file"):
        return f"{text} (`@path` or `-` reads it)"
    return text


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
    if "default" in schema:
        default = _code(json.dumps(schema["default"], ensure_ascii=False))
    else:
        default = ""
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
    inner: list[Schema] = []
    if depth <= 3:
        inner = option.get("prefixItems") or [child(option, 0) or child(option, "*")]
    if words := ", ".join(_type(each, root, depth + 1) for each in inner if each):
        plain = f"{noun} of ({words})" if " or " in words else f"{noun} of {words}"
        noun = f"tuple ({words})" if "prefixItems" in option else plain
    if "prefixItems" in option:
        limits = None
    else:
        limits = re.search(r" \((.*)\)$", in_words([option]), re.DOTALL)
    if not limits:
        return noun
    if "pattern" in option:
        return f"{noun} ({_code(limits[1])})"
    return f"{noun} ({limits[1]})"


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
    if "`" in text:
        return f"{fence} {text} {fence}"
    return "`" + (text or '""') + "`"


def _prose(text: str | None) -> str:
    """A docstring may use Markdown, but `<name>` outside code must not turn into HTML."""
    return re.sub(r"(`+).+?\1|<", lambda found: found[0] if found[1] else "&lt;", text or "", flags=re.DOTALL)
