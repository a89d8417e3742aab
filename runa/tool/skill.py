"""`runa skill`: a SKILL.md that teaches an agent with a shell to use an app's command line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from runa import command
from runa.core.schemas import Schema, branches, child, in_words
from runa.tool.docs import placeholder, usage
from runa.tool.target import blame_target, load

_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024  # The limits of the Agent Skills format.
_RULES = """\
- Add `--json` to a command. Its result is then JSON on stdout, and a failure is \
`{{"error": {{"code", "message", "hint"}}}}` on stderr, with an exit status other than 0.
- Leave out an option that you do not need. An empty value is refused.
- Repeat an option to give a list.
- On `confirmation_required`, ask the person. Add `--yes` only when they have agreed.
- `{program} COMMAND --help` has more on each command."""


@command(mcp=False)
def skill(target: str) -> str:
    """Print a SKILL.md for agents that use a shell. It has the commands that agents may call.

    Args:
        target: The app, as file.py or module:app. It is imported.
    """
    with blame_target(target):
        app = load(target).app
        surface = app.schema()
        hidden = {name for name, each in app.commands.items() if each.options.hidden}
    commands = {name: each for name, each in surface["commands"].items() if each["mcp"] and name not in hidden}
    program = surface["name"]
    parts = [_front_matter(surface, list(commands)), f"# {program}", surface["description"]]
    parts += [app._definition.instructions, "## Rules", _RULES.format(program=program), "## Commands"]
    for name, each in commands.items():
        parts += _section(program, name, each)
    return "\n\n".join(filter(None, parts)) + "\n"


def _front_matter(surface: dict[str, Any], commands: list[str]) -> str:
    name = re.sub("[^a-z0-9]+", "-", surface["name"].lower())[:_LONGEST_NAME].strip("-") or "app"
    use = f"Use it to run the {surface['name']} command: {', '.join(commands)}."
    description = " ".join(f"{surface['description'] or ''} {use}".split())
    if len(description) > _LONGEST_DESCRIPTION:
        description = description[: _LONGEST_DESCRIPTION - 3] + "..."
    # Text in JSON is also text in YAML.
    return f"---\nname: {json.dumps(name)}\ndescription: {json.dumps(description, ensure_ascii=False)}\n---"


def _section(program: str, name: str, command: dict[str, Any]) -> Iterator[str]:
    tool = command["tool"]
    line = " ".join(filter(None, [program, command.get("words", name), *usage(command)]))
    notes = [tool.get("description", "")]
    if command["scope"] == "read":
        notes.append("It only reads.")
    if tool.get("annotations", {}).get("destructiveHint"):
        notes.append("It is destructive.")
    if command["confirms"]:
        notes.append("It asks for confirmation.")
    yield f"### `{line}`"
    yield " ".join(notes).strip()
    yield "\n".join(_arguments(command))


def _arguments(command: dict[str, Any]) -> Iterator[str]:
    inputs = command["tool"]["inputSchema"]
    definitions = inputs.get("$defs", {})
    for name, spelling in command["cli"].items():
        word = spelling["flags"][0] if spelling["flags"] else placeholder(name)
        schema = inputs["properties"][name]
        yield _argument(word, schema, definitions, is_file=spelling.get("upload", False))
        for place, flag in command.get("fields", {}).items():
            first, *keys = place.split(".")
            if first == name:
                yield "  " + _argument(flag, _field(schema, keys, definitions), definitions, is_file=False)


def _field(schema: Schema, keys: list[str], definitions: Schema) -> Schema:
    for key in keys:
        schema = child(branches(schema, definitions)[0], key)
    return schema


def _argument(word: str, schema: Schema, definitions: Schema, *, is_file: bool) -> str:
    options = branches(schema, definitions)
    if is_file:
        facts = "a file's path, or - for standard input"
    elif options[0].get("type") == "boolean" and word.startswith("-"):
        facts = "a switch"
    elif options[0].get("type") == "array":
        facts = f"a list, each item {in_words(branches(child(options[0], 0), definitions))}"
    else:
        facts = in_words(options)
    if schema.get("default", False) is not False:
        facts += f"; default {json.dumps(schema['default'], ensure_ascii=False)}"
    about = " ".join(schema.get("description", "").partition("\n\n")[0].split())
    return f"- `{word}` ({facts}) {about}".rstrip()
