"""The operator's values: from a flag, then a variable, then the app's sources, then the default."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from runa.core.annotations import resolve_annotation
from runa.core.context import Context
from runa.core.decode import Decoder, Rules, missing
from runa.core.errors import CommandError, DefinitionError, Problem, invalid, suggestion
from runa.core.extensions import Source
from runa.core.parameters import EMPTY, Parameter
from runa.core.schemas import is_list


class SettingsFields:
    """The fields of a settings class, which is a pydantic model or a dataclass."""

    def __init__(self, model: Any, prefix: str) -> None:
        self.model = model
        self.parameters: dict[str, Parameter] = {}
        self.secret: set[str] = set()
        self._prefix = prefix
        if hasattr(model, "model_fields"):
            for name, field in model.model_fields.items():
                self._add(name, field.annotation, field, shown=field.repr)
        elif dataclasses.is_dataclass(model):
            for field in dataclasses.fields(model):
                default = EMPTY if field.default is dataclasses.MISSING else field.default
                parameter = self._add(field.name, resolve_annotation(field.type, model), default, shown=field.repr)
                if field.default_factory is not dataclasses.MISSING:
                    parameter.factory = field.default_factory
                    parameter.required = False
        elif model is not None:
            raise DefinitionError(f"settings={model!r}: give the class of a pydantic model or of a dataclass.")

    def _add(self, name: str, annotation: Any, default: Any, *, shown: bool) -> Parameter:
        if not shown:
            self.secret.add(name)
        return self.parameters.setdefault(name, Parameter(self.model.__qualname__, name, annotation, default))

    def variable(self, name: str) -> str:
        return self.parameters[name].param.env or f"{self._prefix}_{name.upper()}"


class Settings:
    """The values for one run of an app."""

    def __init__(self, fields: SettingsFields, sources: Sequence[Source], flags: Mapping[str, Any]) -> None:
        self.origins: dict[str, str] = {}
        self.secrets: list[str] = []
        self._fields = fields
        self._sources = sources
        self.flags = flags
        self._names: dict[str, str] = {}

    @cached_property
    def given(self) -> dict[str, Any]:
        """The values of flags and variables. A mistake in one is raised here, before anything runs."""
        values: dict[str, Any] = {}
        for name, parameter in self._fields.parameters.items():
            variable = self._fields.variable(name)
            if name in self.flags:
                self._take(values, name, self.flags[name], "flag", parameter.flag)
            elif text := os.environ.get(variable):
                self._take(values, name, parameter.from_variable(text), "variable", variable)
        return values

    def load(self, context: Context) -> Any:
        values = dict(self.given)
        for source in self._sources:
            origin, found = source(dict(values), context)
            for name, value in found.items():
                if name not in self._fields.parameters:
                    problem = Problem((name,), f"unknown setting; {suggestion(name, self._fields.parameters)}")
                    raise _refusal(problem, {name: f"{name} in {origin}"})
                if name not in values:
                    self._take(values, name, value, origin, f"{name} in {origin}")
        for name, parameter in self._fields.parameters.items():
            if name not in values:
                self._default(values, parameter)
        settings = self._build(values)
        self._note_secrets(settings)
        return settings

    def _note_secrets(self, settings: Any) -> None:
        """A default, or a source of the model's own, can hold one too."""
        for name in self._fields.parameters:
            value: Any = getattr(settings, name, None)
            if hasattr(value, "get_secret_value"):
                self.secrets.append(str(value.get_secret_value()))
            elif name in self._fields.secret and isinstance(value, str):
                self.secrets.append(value)

    def _take(self, values: dict[str, Any], name: str, value: Any, origin: str, called: str) -> None:
        parameter = self._fields.parameters[name]
        if name in self._fields.secret:
            self.secrets.append(str(value))
        rules = Rules(empty_omits=origin != "flag")
        if not parameter.omits(value, rules):
            self.origins[name] = origin
            self._names[name] = called
            try:
                values[name] = self._read(parameter, value, rules)
            except Problem as problem:
                raise _refusal(problem, self._names) from None

    def _read(self, parameter: Parameter, value: Any, rules: Rules) -> Any:
        name = parameter.name
        shape = parameter.shape
        model = self._fields.model
        if dataclasses.is_dataclass(model):
            return parameter.read(value, self.secrets, rules)
        # A model runs its own validators when it is built. It is asked now only about a value that looks wrong.
        from pydantic import ValidationError

        if value == "" and is_list(shape.options):
            value = []
        decoder = Decoder(shape.definitions, self.secrets, repair=True, rules=rules)
        value = decoder.decode(shape.schema, value, (name,))
        if decoder.unknown:
            shape.read(value, (name,), self.secrets)
        if decoder.mismatches:
            try:
                with suppress(LookupError):  # A validator of the whole model misses the other fields.
                    model.model_validate({name: value}, strict=False, by_name=True, by_alias=False)
            except ValidationError as error:
                own = [each for each in error.errors() if each["loc"][:1] == (name,)]
                if own:
                    inside = [each | {"loc": each["loc"][1:]} for each in own]
                    raise shape.problem(inside, value, (name,)) from None
        return value

    def _default(self, values: dict[str, Any], parameter: Parameter) -> None:
        name = parameter.name
        self.origins[name] = "default"
        variable = self._fields.variable(name)
        self._names[name] = f"{parameter.flag} or {variable}" if parameter.param.flag else variable
        if parameter.required and dataclasses.is_dataclass(self._fields.model):  # A model may have sources of its own.
            raise _refusal(missing((name,), parameter.shape.options), self._names)
        if not parameter.required and parameter.default is EMPTY and not parameter.factory:
            values[name] = None

    def _build(self, values: dict[str, Any]) -> Any:
        model: Any = self._fields.model
        if not hasattr(model, "model_fields"):
            return model(**values)
        from pydantic import ValidationError

        try:
            return model.model_validate(values, strict=False, by_name=True, by_alias=False)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]) if first["loc"] else ""
            if name in self._fields.parameters:
                inner = first | {"loc": first["loc"][1:]}
                problem = self._fields.parameters[name].shape.problem([inner], values.get(name), (name,))
            else:
                problem = Problem(("settings",), str(first.get("ctx", {}).get("error", "not valid together")))
            raise _refusal(problem, self._names) from None


def _refusal(problem: Problem, names: Mapping[str, str]) -> CommandError:
    return invalid(problem.format_message(names))
