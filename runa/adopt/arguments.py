"""A Typer parameter as a tool's argument: its type for the schema, and the value that Typer then gets."""

import io
from collections.abc import Callable
from copy import copy
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from uuid import UUID

from pydantic import Field, SecretStr, ValidationError
from typer._param_types import resolve_file_mode, routes_to_path

from runa.adopt.consent import consents
from runa.core.defaults import published_default
from runa.core.parameters import Parameter
from runa.core.schemas import MEMBERS, in_words

_MOMENT = "a date or a local time, such as 2026-01-31 or 2026-01-31T09:30:00"
_COMPLETION = ("install_completion", "show_completion")


class Unadoptable(Exception):
    """A command that cannot be a tool. The message says why."""


def without_prompt(param: Any, *, keep_envvar: bool) -> Any:
    """A copy of a parameter that asks nobody for its value."""
    param = copy(param)
    param.prompt = None
    if not keep_envvar:
        param.envvar = None
        param.allow_from_autoenv = False
    param.get_runtime_param()  # Build it now: Typer's lazy way to do that is not thread-safe.
    return param


class Argument:
    """A Typer parameter as a tool's argument.

    `key` is its name in the tool's schema. One that is not `exposed` has the value that runa or Typer gives it. With
    `describe_only`, files and confirmations keep their meaning on the command line.
    """

    def __init__(
        self, param: Any, key: str, *, describe_only: bool = False, may_prompt: Callable[[], bool] = lambda: False
    ) -> None:
        self.param = param
        self.key = key
        self._type = param.type_descriptor
        self._is_list: bool = param.multiple or param.nargs == -1  # also a set, or a tuple of any length
        self._is_datetime = datetime in (self._type.annotation, *get_args(self._type.annotation))
        self._is_switch = getattr(param, "is_bool_flag", False)
        self._prompt = param.prompt if self._is_switch else None
        self.consent_values: list[bool] = []
        self.question: str | None = None
        if self._is_switch and not describe_only:
            self.consent_values = _consent_values(param, may_prompt)
            if consents(param.opts, asks=lambda: True):  # Typer's tutorial confirms with a prompted --force.
                self.question = self._prompt
        self._file = None
        if self._type.is_file and not describe_only:
            self._file = self._file_kind()
        self.reads_file = self._file == "read"
        # A default path would open a file on the server, so the caller must send the text.
        self.required: bool = param.required or (self.reads_file and param.default is not None)

    @property
    def shows_default(self) -> bool:
        is_secret = getattr(self.param, "hide_input", False)
        return self.param.show_default is True and not is_secret and not self.reads_file

    @property
    def exposed(self) -> bool:
        if self._replaces_the_command() or self.question or self._file in ("write", "unused"):
            return False
        return self.required or not self.param.hidden

    def _replaces_the_command(self) -> bool:
        """As --version and --install-completion do."""
        param = self.param
        if param.name in _COMPLETION:
            return True
        return bool(self._is_switch and param.callback and (param.is_eager or "--version" in param.opts))

    def _file_kind(self) -> str:
        annotation = self._type.annotation
        if self._is_list:
            annotation = get_args(annotation)[0]
        if self._type.is_tuple and not self._is_list:
            mode = "b"  # Text cannot stand in for a tuple of files, any more than for a binary one.
        else:
            mode = resolve_file_mode(self._type.parameter_info, annotation)
        needed = self.param.required or self.param.default is not None
        if mode in ("r", "rt"):
            return "read"
        if needed and ("b" in mode or "+" in mode or self._is_list):
            raise Unadoptable(f"Typer would open {self.param.name!r}, and text cannot stand in for that file")
        return "write" if needed else "unused"

    def annotation(self, text: str) -> Any:
        inner = [self._single(each) for each in get_args(self._type.annotation) if each is not ...]
        kind: Any
        if self._is_list:
            kind = list[inner[0]]  # type: ignore[valid-type]
        elif self._type.is_tuple:
            kind = tuple[*inner]  # type: ignore[valid-type]
        else:
            kind = self._single(self._type.annotation)
        description = " ".join(filter(None, [text or self._prompt, self._note()])) or None
        return Annotated[kind, Field(description=description, json_schema_extra=self._default())]

    def parameter(self, text: str = "") -> Parameter:
        return Parameter(self.key, self.key, self.annotation(text), None)

    def error_message(self, error: Any) -> str:
        """Why Typer refused a value. Where it only passes pydantic's words on, runa's take their place."""
        if isinstance(error.__cause__, ValidationError) and error.message.startswith("Input should"):
            if self._is_datetime:
                return f"expected {_MOMENT}"
            return f"expected {in_words(self.parameter().shape.options)}"
        return error.message.removeprefix("Value error, ") or "missing"

    def _single(self, kind: Any) -> Any:
        """Whatever JSON has no type for is text, which Typer converts as it would a word of the command line."""
        info = self._type.parameter_info
        if self.reads_file or info.parser:
            return str
        if choices := self._choices(kind):
            if isinstance(kind, type) and issubclass(kind, Enum):
                members: Any = {MEMBERS: dict(zip((each.name for each in kind), choices, strict=True))}
                return Annotated[Literal[*choices], Field(json_schema_extra=members)]
            return Literal[*choices]
        if kind in (int, float):
            if info.clamp:
                return kind
            return Annotated[kind, Field(ge=self.param.min, le=self.param.max)]
        if self._type.is_file or routes_to_path(kind, info):
            return Path
        if getattr(self.param, "hide_input", False) and kind is str:
            return SecretStr
        return kind if kind in (bool, UUID) else str

    def _choices(self, kind: Any) -> list[Any]:
        if isinstance(kind, type) and issubclass(kind, Enum):
            members = list(kind)
        else:
            members = list(get_args(kind))
        values = [_plain(member) for member in members]
        if all(type(value) is int for value in values):
            return values
        return [str(value) for value in values]

    def _note(self) -> str:
        if self.reads_file:
            return "Give the file's text, not its path."
        if True in self.consent_values:
            return "A person is asked to agree."
        if False in self.consent_values:
            return "For false, a person is asked to agree."
        info = self._type.parameter_info
        if info.formats:
            return f"Format: {' or '.join(info.formats)}."
        if self._is_datetime and not info.parser:
            return f"Format: {_MOMENT}."
        return ""

    def _default(self) -> dict[str, Any] | None:
        """Only what `--help` shows too."""
        default = self.param.default
        many = isinstance(default, list | tuple)
        items = default if many else [default]
        items = [_plain(each) for each in items]
        if self.shows_default and items and all(type(each) in (str, int, float, bool) for each in items):
            return published_default(default, items if many else items[0])
        return None

    def value(self, given: Any) -> Any:
        """What Typer gets in place of the command line's words. With None it takes its default."""
        if self._file == "write":
            return "-"
        if isinstance(given, list | tuple):
            return type(given)(map(self.value, given))
        if self.reads_file and given is not None:
            return _file_of(given, self.key)
        if isinstance(given, SecretStr):
            return given.get_secret_value()
        return given


def _consent_values(switch: Any, may_prompt: Callable[[], bool]) -> list[bool]:
    """The values of a switch that skip the program's questions, to judge by flags such as --yes."""
    flags = {True: switch.opts, False: switch.secondary_opts}
    if switch.default is True and not switch.secondary_opts:  # Its one flag turns it off.
        flags[False] = switch.opts
    return [value for value in flags if value is not switch.default and consents(flags[value], asks=may_prompt)]


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    return str(value) if isinstance(value, Path) else value


def _file_of(text: str, name: str) -> io.TextIOWrapper:
    data = io.BytesIO(text.encode())
    data.name = f"<{name}>"
    return io.TextIOWrapper(data, "utf-8")
