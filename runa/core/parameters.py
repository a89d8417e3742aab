"""One value that a caller or an operator supplies: a function's parameter, or a field of the settings."""

import copy
import inspect
import json
import re
import sys
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from runa.core.decode import Rules
from runa.core.defaults import published_default
from runa.core.errors import DefinitionError, Problem
from runa.core.foreign import parameter_advice
from runa.core.schemas import RUNS_FIRST, Schema, branches, child, is_list, is_secret, nullable, takes_empty_text
from runa.core.shapes import NoSchema, Shape
from runa.core.words import as_word, from_word

EMPTY: Any = inspect.Parameter.empty
_ARGS_SECTION = r"(?m)^(Args|Arguments|Parameters|Params):\n(( +.*)?(\n|$))*"
_KEPT_OF_A_FIELD = ("discriminator", "examples", "json_schema_extra")
_SWITCH = {"1": True, "yes": True, "on": True, "0": False, "no": False, "off": False}


@dataclass(frozen=True, kw_only=True)
class Param:
    """How a parameter appears on the command line: `Annotated[str, Param(short="-e")]`. MCP callers see none of it.

    Attributes:
        short: A short flag, such as "-e".
        env: A variable that gives the value when the flag is left out.
        file: Read the text from a file for `@path`, and from standard input for `-`.
        name: Another flag than the parameter's name, such as "--from".
        positional: Make an optional parameter a positional argument.
        flag: For a setting, False leaves it with a variable and no flag.
        hidden: Leave it out of help.
        prompt: Ask for the value when it is left out, with this text or with the parameter's name.
        complete: Gets the text typed so far, and gives the values to offer, in a shell and over MCP.
        flatten: Give a model's fields flags such as "--name", in place of "--customer.name".
    """

    short: str | None = None
    env: str | None = None
    file: bool = False
    name: str | None = None
    positional: bool = False
    flag: bool = True
    hidden: bool = False
    prompt: bool | str = False
    complete: Callable[[str], Any] | None = None
    flatten: bool = False


class Parameter:
    """A parameter's name, type, default and spelling on the command line."""

    def __init__(self, owner: str, name: str, annotation: Any, default: Any, *, before_star: bool = False) -> None:
        self.name = name
        self.description: str | None = None
        self.default = EMPTY if default is ... else default
        self.factory: Callable[[], Any] | None = None
        self.param = Param()
        self.aliases: list[str] = []
        """More JSON keys that it goes by, from a `Field`."""
        self._owner = owner
        self.annotation = self._absorb_annotation(annotation)
        self.required = self.default is EMPTY and not self.factory and type(None) not in _union_members(self.annotation)
        is_option = self.factory or self.param.name or self.param.short or self.param.prompt
        self.positional = self.param.positional or (before_star and self.default is EMPTY and not is_option)
        self.flag = "--" + (self.param.name or name).strip("-_").replace("_", "-")
        self.opposite = opposite_of(self.flag)

    def _absorb_annotation(self, annotation: Any) -> Any:
        """Set `param` and `description` from an annotation's markers. Returns it with only its constraints."""
        if annotation is EMPTY:
            annotation = _inferred_type(self.default)
        members = _union_members(annotation, unwrap=False)
        if len(members) == 2 and type(None) in members:
            return self._absorb_annotation(next(member for member in members if member is not type(None))) | None
        base = annotation
        markers: list[Any] = []
        if get_origin(annotation) is Annotated:
            base, *markers = get_args(annotation)
        advice = parameter_advice(get_origin(base) or base, (self.default, *markers))
        if isinstance(self.default, Param):
            advice = "write it as Annotated[TYPE, Param(...)], with a plain default."
        if advice:
            raise DefinitionError(f"{self._owner}, parameter {self.name!r}: {advice}")
        if _is_field(self.default):
            markers.append(self.default)
            self.default = EMPTY
        markers = [inner for marker in markers for inner in self._absorb_field(marker)]
        self.param = next((marker for marker in markers if isinstance(marker, Param)), self.param)
        self.description = self.description or next((marker for marker in markers if isinstance(marker, str)), None)
        constraints = [marker for marker in markers if not isinstance(marker, Param | str)]
        if constraints:
            return Annotated[base, *constraints]
        return base

    def _absorb_field(self, field: Any) -> list[Any]:
        """Set the description, aliases and default from a pydantic `Field`. Returns its constraints."""
        if not _is_field(field):
            return [field]
        from pydantic import Field

        self.description = field.description or self.description
        alias = field.validation_alias
        self.aliases += [each for each in getattr(alias, "choices", [alias]) if isinstance(each, str)]
        self.factory = field.default_factory or self.factory
        if not field.is_required() and not field.default_factory:
            self.default = field.default
        markers = list(field.metadata)
        kept = {key: getattr(field, key) for key in _KEPT_OF_A_FIELD if getattr(field, key)}
        if kept:
            markers.append(Field(**kept))
        return markers

    @cached_property
    def shape(self) -> Shape:
        try:
            return Shape(self.annotation, "validation")
        except NoSchema as error:
            raise DefinitionError(f"{self._owner}, parameter {self.name!r}: {error}") from None

    @cached_property
    def kinds(self) -> set[str]:
        """The JSON types that it takes, null aside."""
        return {option.get("type", "string") for option in self.shape.options} - {"null"}

    @cached_property
    def takes_null(self) -> bool:
        takes_anything = not self.shape.schema.keys() & {"type", "enum", "anyOf", "$ref", RUNS_FIRST}
        return takes_anything or nullable(self.shape.schema)

    def omits(self, value: object, rules: Rules) -> bool:
        """Clients fill a parameter that they mean to leave out with null, or with "" whatever its type."""
        if value is None:
            return not self.takes_null
        if value != "":
            return False
        can_be_empty = is_list(self.shape.options) or any(map(takes_empty_text, self.shape.options))
        return rules.empty_omits and not self.required and not can_be_empty

    def read(self, value: Any, secrets: list[str], rules: Rules) -> Any:
        if value is None and self.default is None:
            return None
        if value == "" and is_list(self.shape.options):
            value = []
        return self.shape.read(value, (self.name,), secrets, rules)

    def fallback(self) -> Any:
        """The value for a call that leaves it out. As in pydantic, a default that cannot be hashed is copied."""
        if self.factory:
            return self.factory()
        try:
            hash(self.default)
        except TypeError:
            return copy.deepcopy(self.default)
        return None if self.default is EMPTY else self.default

    def word_schemas(self, index: int = 0) -> list[Schema]:
        """The alternatives for one word of the command line: for a list, those of an item."""
        options = [option for option in self.shape.options if option.get("type") != "null"]
        if self.kinds != {"array"}:
            return options
        return [item for option in options for item in self.item_schemas(option, index)]

    def item_schemas(self, container: Schema, step: str | int = "") -> list[Schema]:
        return branches(child(container, step), self.shape.definitions)

    def completions(self, text: str) -> list[str]:
        """The values that start with `text`: those of `Param(complete=)`, or else of a `Literal` or an enum."""
        values: Any = [as_word(value) for option in self.word_schemas() for value in option.get("enum", ())]
        if self.param.complete:
            values = self.param.complete(text)
        if inspect.iscoroutine(values):
            import asyncio

            values = asyncio.run(values)
        words = (value[0] if isinstance(value, tuple) else value for value in values or ())
        return [word for word in map(str, words) if word.casefold().startswith(text.casefold())]

    def from_variable(self, text: str) -> Any:
        if self.kinds == {"boolean"}:
            return _SWITCH.get(text.strip().lower(), text)
        if self.kinds == {"array"}:
            return text
        return from_word(text, self.word_schemas())

    def schema(self, description: str | None) -> Schema:
        schema = dict(self.shape.schema)
        if description := self.description or description:
            schema["description"] = description
        if self.default is not EMPTY and self.default is not None and not is_secret(schema):
            with suppress(ValueError, Problem):  # A default that JSON cannot carry still applies.
                text = json.dumps(self.shape.write(self.default), allow_nan=False, ensure_ascii=False)
                schema |= published_default(self.default, json.loads(text.encode()))  # It raises on a lone surrogate.
        return schema


def _inferred_type(default: object) -> type:
    for kind in (bool, int, float, Path, list, dict):
        if isinstance(default, kind):
            return kind
    return str


def opposite_of(flag: str) -> str:
    """`--no-cache` for `--cache`, and the reverse. A field's goes before its last word, as in `--build.no-cache`."""
    model, dot, word = flag.removeprefix("--").rpartition(".")
    negated = word.removeprefix("no-") if word.startswith("no-") else f"no-{word}"
    return f"--{model}{dot}{negated}"


def _is_field(value: object) -> bool:
    fields = sys.modules.get("pydantic.fields")
    return fields is not None and isinstance(value, fields.FieldInfo)


def _union_members(annotation: Any, *, unwrap: bool = True) -> tuple[Any, ...]:
    if unwrap and get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    if unwrap and type(annotation).__name__ == "TypeAliasType":
        annotation = annotation.__value__
    if get_origin(annotation) in (typing.Union, types.UnionType):
        return get_args(annotation)
    return (annotation,)


def injected_type(annotation: Any) -> Any:
    """The class in `T`, `T | None` or `Annotated[T, ...]`, if there is just one."""
    classes = [member for member in _union_members(annotation) if member is not type(None)]
    if len(classes) == 1 and isinstance(classes[0], type):
        return classes[0]
    return EMPTY


def parse_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """A docstring's description, and that of each parameter or attribute."""
    from docstring_parser import parse

    parsed = parse(docstring or "")
    fields = {field.arg_name.lstrip("\\*"): " ".join((field.description or "").split()) for field in parsed.params}
    # The parser drops sections such as "Warning:", which a caller should see.
    description, removed = re.subn(_ARGS_SECTION, "", inspect.cleandoc(docstring or ""))
    if fields and not removed:  # They are in another style than Google's.
        description = parsed.description or ""
    return description.strip(), fields
