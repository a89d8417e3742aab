"""Typer's options and arguments, made to hand over plain text: what is valid is for the call path to say."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.core import TyperArgument, TyperOption

from runa.core.parameters import Parameter
from runa.core.schemas import FILE, Schema, limits
from runa.core.words import as_word

NEGATIVE = "\0"
"""Put before a negative number, which Typer would take for an option. No real argument can hold it."""

_NESTED = {"object", "array"}
_LABELS = {"string": "text", "integer": "int", "boolean": "true|false", "object": "json", "array": "json"}
# Without a type descriptor Typer converts nothing, and so never imports pydantic.
_UNTYPED: Any = None


class _Untyped:
    """The part that options and arguments share: they convert nothing, and complete from their parameter."""

    parameter: Parameter | None = None
    has_fields = False
    """Whether the flags of its fields can stand in for it."""

    def process_value(self, ctx: Any, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.process_value(ctx, item) for item in value] or None
        if isinstance(value, str):
            return value.removeprefix(NEGATIVE)
        return value

    def complete(self, ctx: Any, args: list[str], incomplete: str) -> list[str]:
        if self.parameter:
            return self.parameter.completions(incomplete)
        return []


class Option(_Untyped, TyperOption):
    """An option of a command, of the settings or of runa itself."""

    def __init__(self, name: str, *flags: str, text: str = "", value: str | None = None, many: bool = False) -> None:
        """`value` is what help shows for its value. An option without one is a switch."""
        TyperOption.__init__(
            self,
            param_decls=[name, *flags],
            type_descriptor=_UNTYPED,
            is_flag=not value,
            multiple=many,
            autocompletion=self.complete,
        )
        self.help = text
        self.metavar = value

    @classmethod
    def of(cls, name: str, parameter: Parameter, taken: set[str]) -> "Option":
        switch = parameter.kinds == {"boolean"}
        flags = [parameter.flag]
        if switch and parameter.opposite not in taken:
            flags = [f"{parameter.flag}/{parameter.opposite}"]
        if parameter.param.short:
            flags.append(parameter.param.short)
        many = repeats(parameter) or takes_pairs(parameter)
        option = cls(name, *flags, value=None if switch else _label(parameter), many=many)
        option.parameter = parameter
        option.hidden = parameter.param.hidden
        return option

    def heading(self) -> str:
        if self.parameter and self.parameter.default is not False:
            opposite = self.secondary_opts
        else:
            opposite = []
        flags = " / ".join([", ".join(sorted(self.opts, key=len)), *opposite])
        return f"{flags} {self.metavar}" if self.metavar else flags


class Argument(_Untyped, TyperArgument):
    """A positional argument of a command."""

    parameter: Parameter

    def __init__(self, name: str, parameter: Parameter, *, many: bool) -> None:
        nargs = -1 if many else 1
        TyperArgument.__init__(
            self, param_decls=[name], type_descriptor=_UNTYPED, nargs=nargs, autocompletion=self.complete
        )
        self.parameter = parameter
        self.hidden = parameter.param.hidden

    def get_usage_pieces(self, ctx: Any) -> list[str]:
        if self.hidden:
            return []
        name = display_name(self.parameter)
        if self.nargs == -1:
            name += "..."
        if self.parameter.required and not self.has_fields:
            return [name]
        return [f"[{name}]"]

    def heading(self) -> str:
        return f"{display_name(self.parameter)} {_label(self.parameter, repeated=self.nargs == -1)}"


def display_name(parameter: Parameter) -> str:
    """What help and errors call it."""
    if parameter.positional:
        return parameter.name.strip("_").upper()
    return parameter.flag


def repeats(parameter: Parameter) -> bool:
    return parameter.kinds == {"array"}


def takes_files(parameter: Parameter) -> bool:
    """Whether it is a `File` or a list of them, each of which is given as a path."""
    options = [option for option in parameter.word_schemas() if option.get("type") != "null"]
    return bool(options) and all(FILE in option for option in options)


def takes_pairs(parameter: Parameter) -> bool:
    """Whether it is a flat dict, which takes `key=value`."""
    if parameter.kinds != {"object"} or parameter.param.file:
        return False
    for option in parameter.word_schemas():
        value_kinds = {each.get("type") for each in parameter.item_schemas(option)}
        if "properties" in option or value_kinds & _NESTED:
            return False
    return True


def _label(parameter: Parameter, *, repeated: bool = True) -> str:
    if repeats(parameter) and not repeated:
        return "<json>"
    if takes_files(parameter):
        return "<file>"
    if takes_pairs(parameter):
        return "<key=value|json>"
    words: list[str] = []
    for option in parameter.word_schemas():
        if "enum" in option:
            words += map(as_word, option["enum"])
        else:
            kind = option.get("format") or option.get("type") or "value"
            words.append(_LABELS.get(kind, kind))
    return f"<{'|'.join(dict.fromkeys(words))}>"


def help_line(param: Option | Argument, schema: Schema, variable: str | None) -> str:
    """A parameter's line of help: its description, then what else there is to know."""
    parameter: Any = param.parameter
    description: str = schema.get("description", "")
    if any("properties" in option for option in parameter.word_schemas()):  # It may be a model's whole docstring.
        description = description.partition("\n\n")[0]
    notes = "; ".join(_notes(param, schema, variable))
    if notes:
        return f"{description} [{notes}]".strip()
    return description


def _notes(param: Option | Argument, schema: Schema, variable: str | None) -> Iterator[str]:
    parameter: Any = param.parameter
    options = parameter.word_schemas()
    if parameter.required and not (parameter.positional or param.has_fields):
        yield "required"
    if param.multiple:
        yield "repeatable"
    if options and limits(options[0]):
        yield limits(options[0])
    if takes_files(parameter):
        yield "- for standard input"
    elif parameter.param.file:
        yield "@path reads a file, - standard input"
    elif any(option.get("type") == "object" for option in options):
        yield "or @file.json"
    if variable:
        yield f"env: {variable}"
    default = schema.get("default")
    if "default" not in schema and isinstance(parameter.default, Path):
        default = str(parameter.default)  # A schema leaves out a path of this machine, which the person at it may see.
    if default is not False and default not in (None, "", []):
        yield f"default: {as_word(default)}"
