"""Typer's options and arguments, made to hand over plain text: what is valid is for the call path to say."""

import json
from pathlib import Path
from typing import Any

from typer.core import TyperArgument, TyperOption

from runa.core.parameters import Parameter
from runa.core.schemas import Schema, branches, child, limits

NEGATIVE = "\0"
"""Put before a negative number, which Typer would take for an option. No real argument can hold it."""

_LABELS = {"string": "text", "integer": "int", "boolean": "true|false", "object": "json", "array": "json"}
# Without a type descriptor Typer converts nothing, and so never imports pydantic.
_UNTYPED: Any = None


class _Plain:
    """What options and arguments share."""

    parameter: Parameter | None = None

    def process_value(self, ctx: Any, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.process_value(ctx, item) for item in value] or None
        return value.removeprefix(NEGATIVE) if isinstance(value, str) else value

    def shell_complete(self, ctx: Any, incomplete: str) -> list[Any]:
        from typer._click.shell_completion import CompletionItem

        options = single_value(self.parameter) if self.parameter else []
        choices = [_text(value) for option in options for value in option.get("enum", ())]
        return [CompletionItem(choice) for choice in choices if choice.startswith(incomplete)]


class Option(_Plain, TyperOption):
    def __init__(self, name: str, *flags: str, text: str = "", value: str | None = None, many: bool = False) -> None:
        """`value` is what help shows for its value. An option without one is a switch."""
        declared = [name, *flags]
        TyperOption.__init__(self, param_decls=declared, type_descriptor=_UNTYPED, is_flag=not value, multiple=many)
        self.help, self.metavar = text, value

    @classmethod
    def of(cls, name: str, parameter: Parameter, taken: set[str]) -> "Option":
        switch = parameter.kinds == {"boolean"}
        flag, opposite = parameter.flag, parameter.opposite
        flags = [
            f"{flag}/{opposite}" if switch and opposite not in taken else flag,
            *filter(None, [parameter.param.short]),
        ]
        option = cls(name, *flags, value=None if switch else _label(parameter), many=repeats(parameter))
        option.parameter = parameter
        return option

    def heading(self) -> str:
        opposite = self.secondary_opts if self.parameter and self.parameter.default is not False else []
        flags = " / ".join([", ".join(sorted(self.opts, key=len)), *opposite])
        return f"{flags} {self.metavar}" if self.metavar else flags


class Argument(_Plain, TyperArgument):
    parameter: Parameter

    def __init__(self, name: str, parameter: Parameter, *, many: bool) -> None:
        TyperArgument.__init__(self, param_decls=[name], type_descriptor=_UNTYPED, nargs=-1 if many else 1)
        self.parameter = parameter

    def get_usage_pieces(self, ctx: Any) -> list[str]:
        name = called(self.parameter) + ("..." if self.nargs == -1 else "")
        return [name if self.parameter.required else f"[{name}]"]

    def heading(self) -> str:
        return f"{called(self.parameter)} {_label(self.parameter, repeated=self.nargs == -1)}"


def called(parameter: Parameter) -> str:
    return parameter.name.strip("_").upper() if parameter.positional else parameter.flag


def repeats(parameter: Parameter) -> bool:
    return parameter.kinds == {"array"}


def single_value(parameter: Parameter, index: int = 0) -> list[Schema]:
    """The alternatives for one word of the command line: for a list, those of an item."""
    options = [option for option in parameter.shape.options if option.get("type") != "null"]
    if not repeats(parameter):
        return options
    return [item for option in options for item in branches(child(option, index), parameter.shape.definitions)]


def _label(parameter: Parameter, *, repeated: bool = True) -> str:
    if repeats(parameter) and not repeated:
        return "<json>"
    words: list[str] = []
    for option in single_value(parameter):
        kind = option.get("format") or option.get("type") or "value"
        words += [_text(value) for value in option["enum"]] if "enum" in option else [_LABELS.get(kind, kind)]
    return f"<{'|'.join(dict.fromkeys(words))}>"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def explained(param: Option | Argument, schema: Schema, variable: str | None) -> str:
    """A parameter's line of help: its description, then what else there is to know."""
    parameter: Any = param.parameter
    # A schema leaves out a path of this machine, which the person who is at it may see.
    default = schema.get("default", str(parameter.default) if isinstance(parameter.default, Path) else None)
    notes = [
        parameter.required and not parameter.positional and "required",
        param.multiple and "repeatable",
        limits(next(iter(single_value(parameter)), {})),
        parameter.param.file and "@path reads a file, - standard input",
        not parameter.param.file
        and any(option.get("type") == "object" for option in single_value(parameter))
        and "or @file.json",
        variable and f"env: {variable}",
        default is not False and default not in (None, "", []) and f"default: {_text(default)}",
    ]
    listed = "; ".join(note for note in notes if note)
    return f"{schema.get('description', '')} {f'[{listed}]' if listed else ''}".strip()
