"""What a command takes and returns, read from its function on first use."""

import inspect
from collections.abc import Callable, Container, Mapping
from functools import cached_property, partial
from string import Formatter
from typing import TYPE_CHECKING, Any, NamedTuple

from runa.core.annotations import resolve_annotation
from runa.core.command import Command, label
from runa.core.decode import Rules, missing
from runa.core.errors import DefinitionError, InvalidArguments, Problem, suggestion
from runa.core.parameters import Parameter, injected_type, parse_docstring
from runa.core.results import Returns
from runa.core.schemas import Schema, public_schema
from runa.core.shapes import NoSchema

if TYPE_CHECKING:
    from runa.core.fields import Field
    from runa.core.roots import Roots


class Documentation(NamedTuple):
    """What a command does, and what each of its parameters is for."""

    description: str
    parameters: dict[str, str]


class Signature:
    """A command's parameters, the values that are injected into it, and its return type."""

    def __init__(self, command: Command, injectable: Container[Any]) -> None:
        self.command = command
        self.label = label(command.function)
        self.parameters: dict[str, Parameter] = {}
        self.injected: dict[str, Any] = {}
        self._signature = _signature_of(command.function)
        for name, declared in self._signature.parameters.items():
            annotation = resolve_annotation(declared.annotation, command.function)
            if (kind := injected_type(annotation)) in injectable:
                self.injected[name] = kind
            else:
                self.parameters[name] = self._parameter(declared, annotation)
        self._aliased = {name: each.aliases for name, each in self.parameters.items() if each.aliases}
        self._check_question()

    @cached_property
    def _takes_keywords(self) -> bool:
        """Whether every parameter can be given by name. A decorator's wrapper may want them in their places."""
        function = self.command.function
        is_undecorated = inspect.isfunction(function) and not vars(function).keys() & {"__wrapped__", "__signature__"}
        by_place = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.VAR_POSITIONAL)
        return is_undecorated and all(each.kind not in by_place for each in self._signature.parameters.values())

    def _parameter(self, declared: inspect.Parameter, annotation: Any) -> Parameter:
        if declared.kind is declared.VAR_KEYWORD:
            raise DefinitionError(f"{self.label}: **{declared.name} has no schema. Take a dict parameter instead.")
        before_star = declared.kind is not declared.KEYWORD_ONLY
        parameter = Parameter(self.label, declared.name, annotation, declared.default, before_star=before_star)
        if declared.kind is declared.VAR_POSITIONAL:
            parameter.annotation = list[parameter.annotation]  # type: ignore[name-defined]
            parameter.required = False
            parameter.factory = list
        return parameter

    def _check_question(self) -> None:
        for _, field, _, _ in Formatter().parse(self.command.options.confirm or ""):
            if field is not None and field.partition(".")[0].partition("[")[0] not in self.parameters:
                raise DefinitionError(f"{self.label}: confirm names {{{field}}}, which is not one of its parameters.")

    @cached_property
    def returns(self) -> Returns:
        try:
            return Returns(resolve_annotation(self._signature.return_annotation, self.command.function))
        except NoSchema as error:
            raise DefinitionError(f"{self.label}, return type: {error}") from None

    @cached_property
    def fields(self) -> "list[Field]":
        """The fields of its models, each of which has a flag."""
        models = [each for each in self.parameters.values() if each.kinds == {"object"} or each.param.flatten]
        if not models:
            return []
        from runa.core.fields import fields_of, record_of

        for each in models:
            if each.param.flatten and not record_of(each):
                raise DefinitionError(
                    f"{self.label}: flatten is for one model, and {each.name!r} takes something else."
                )
        return [field for each in models for field in fields_of(each)]

    def parameters_with(self, wanted: Callable[[Schema], bool]) -> list[Parameter]:
        """The parameters that have such a schema, at any depth."""
        return [each for each in self.parameters.values() if each.shape.contains(wanted)]

    @cached_property
    def documentation(self) -> Documentation:
        description, parameters = parse_docstring(self.command.function.__doc__)
        return Documentation(self.command.options.description or description, parameters)

    def input_schema(self, *, keep_null: bool = False) -> Schema:
        _, descriptions = self.documentation
        schema: Schema = {
            "type": "object",
            "properties": {name: each.schema(descriptions.get(name)) for name, each in self.parameters.items()},
            "required": [name for name, each in self.parameters.items() if each.required],
            "additionalProperties": False,
        }
        for parameter in self.parameters.values():
            for name, definition in parameter.shape.definitions.items():
                if schema.setdefault("$defs", {}).setdefault(name, definition) != definition:
                    raise DefinitionError(f"{self.label}: two recursive types are named {name}. Rename one.")
        return public_schema(schema, inputs=True, keep_null=keep_null)

    def validate(
        self, given: Mapping[str, Any], secrets: list[str], *, empty_omits: bool, roots: "Roots | None" = None
    ) -> dict[str, Any]:
        """Every parameter's Python value, or all that is wrong with what was given. Paths must lie in `roots`."""
        rules = Rules(empty_omits, roots.locate if roots else None)
        for name, aliases in self._aliased.items():
            alias = next((key for key in aliases if key in given and key not in self.parameters), None)
            if alias and name not in given:
                given = {name if key == alias else key: value for key, value in given.items()}
        unknown = [name for name in given if name not in self.parameters][:10]
        problems = [
            Problem((name,), f"unknown argument; {suggestion(name, self.parameters)}", "unknown") for name in unknown
        ]
        arguments = {}
        for name, parameter in self.parameters.items():
            if name in given and not parameter.omits(given[name], rules):
                try:
                    arguments[name] = parameter.read(given[name], secrets, rules)
                    if roots:
                        roots.check_within(arguments[name], (name,))
                except Problem as problem:
                    problems.append(problem)
            elif parameter.required:
                problems.append(missing((name,), parameter.shape.options))
            else:
                arguments[name] = parameter.fallback()
        if problems:
            raise InvalidArguments(problems)
        return arguments

    def call(self, arguments: Mapping[str, Any], provide: Callable[[Any], Any]) -> Any:
        values = {**arguments, **{name: provide(kind) for name, kind in self.injected.items()}}
        if self._takes_keywords:
            return self.command.function(**values)
        bound = inspect.BoundArguments(self._signature, values)
        return self.command.function(*bound.args, **bound.kwargs)


def _signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """`inspect` looks through `update_wrapper(partial(f, y=1), f)` to `f`, and so misses the bound arguments."""
    inner = inspect.unwrap(function, stop=lambda each: isinstance(each, partial) or hasattr(each, "__signature__"))
    if not (isinstance(inner, partial) and hasattr(inner, "__wrapped__")):
        return inspect.signature(function)
    whole = _signature_of(inner.func)
    bound = whole.bind_partial(*inner.args, **inner.keywords).arguments
    free = inspect.signature(partial(inner.func, *inner.args, **inner.keywords)).parameters
    return whole.replace(parameters=[each for name, each in free.items() if name not in bound])
