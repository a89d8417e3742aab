"""A form of `ctx.ask` on a terminal: a prompt for each field, asked again until the form is valid."""

import sys
from getpass import getpass
from typing import Any

from runa.core.context import declined
from runa.core.errors import Problem
from runa.core.forms import Form
from runa.core.output import printable
from runa.core.schemas import Schema

_SWITCH = {"y": True, "yes": True, "n": False, "no": False}


def fill(text: str, form: Form) -> Any:
    print(printable(text), file=sys.stderr)
    fields: dict[str, Schema] = form.schema["properties"]
    values: dict[str, Any] = {}
    pending = list(fields)
    while True:
        for name in pending:
            values[name] = _prompt(name, fields[name])
        try:
            return form.read({name: value for name, value in values.items() if value != ""})
        except Problem as problem:
            pending = [name for name in fields if problem.path[1:2] == (name,)] or list(fields)
            print(printable(f"  {problem.text}"), file=sys.stderr)


def _prompt(name: str, field: Schema) -> Any:
    print(printable(_label(name, field)), end="", file=sys.stderr, flush=True)
    try:
        text = getpass("") if field.get("format") == "password" else input().strip()
    except EOFError:
        raise declined() from None
    if field["type"] == "array" and text:
        return [word.strip() for word in text.split(",")]
    if field["type"] == "boolean":
        return _SWITCH.get(text.lower(), text)
    return text


def _label(name: str, field: Schema) -> str:
    notes = []
    if field.get("description"):
        notes.append(field["description"])
    if field["type"] == "boolean":
        notes.append("y/n")
    elif field["type"] == "array":
        notes.append("any of " + ", ".join(field["items"]["enum"]))
    elif field.get("enum"):
        notes.append("one of " + ", ".join(field["enum"]))
    label = name
    if notes:
        label += f" ({'; '.join(notes)})"
    if "default" in field:
        label += f" [{field['default']}]"
    return f"{label}: "
