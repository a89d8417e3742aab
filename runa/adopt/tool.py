"""One Typer command as a function that runa's call path can run."""

import inspect
import re
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer
from pydantic import Field
from rich.errors import MarkupError
from rich.markup import render

from runa.adopt.arguments import Argument, unattended
from runa.adopt.consent import may_ask
from runa.adopt.running import Step, failure, run
from runa.adopt.streams import CallIO, fake_terminal, status_of
from runa.core.context import Context
from runa.core.definition import ANYWHERE
from runa.core.errors import CommandError, InvalidArguments, Problem, invalid
from runa.core.parameters import Param

CommandPath = Sequence[tuple[str, Any]]
"""From the program down to a command: each node, with the name that people type for it."""

EXTRA = "extra_args"
_CONTEXT = "runa_context"


class Tool:
    """One Typer command as a tool. `operator` holds the top callback's options, which no caller can set."""

    def __init__(self, name: str, path: CommandPath, operator: Mapping[str, Any], *, people: bool = False) -> None:
        self.name, self.path = name, path
        self._operator, self._people = operator, people
        self._leaf = path[-1][1]
        self.takes_extra = not hasattr(self._leaf, "commands") and self._leaf.context_settings.get("allow_extra_args")
        self.arguments: list[list[Argument]] = []
        for depth in reversed(range(len(path))):  # The command's own parameters have first pick of the names.
            self.arguments.insert(0, self._arguments_at(depth))
        self._params = [
            [unattended(param, variables=self.is_operators(depth, param)) for param in node.params]
            for depth, (_, node) in enumerate(path)
        ]

    def is_operators(self, depth: int, param: Any) -> bool:
        return depth == 0 and len(self.path) > 1 and param.param_type_name == "option"

    def _arguments_at(self, depth: int) -> list[Argument]:
        name, node = self.path[depth]
        taken, prefix = {each.key for level in self.arguments for each in level}, re.sub(r"\W|^(?=\d)", "_", name)
        return [
            Argument(
                param,
                f"{prefix}_{param.name}" if param.name in taken else param.name,
                people=self._people,
                asks=self._asks,
            )
            for param in node.params
            if not self.is_operators(depth, param)
        ]

    def _asks(self) -> bool:
        nodes = [node for _, node in self.path]
        return may_ask(
            [*(node.callback for node in nodes), *(param.callback for node in nodes for param in node.params)]
        )

    @property
    def exposed(self) -> list[Argument]:
        return [each for level in self.arguments for each in level if each.exposed]

    def function(self, settings: Container[str]) -> Callable[..., Any]:
        """runa's own command line keeps the names of the `settings` for itself."""

        def call(**arguments: Any) -> Any:
            return self._call(arguments.pop(_CONTEXT), arguments)

        declared = [_keyword(_CONTEXT, Context, required=True)]
        for each in self.exposed:
            reserved = each.key in settings or f"--{each.key}" in ANYWHERE
            flag = Param(name=f"--own-{each.key}" if reserved else None)
            annotation = Annotated[each.annotation(self._plain(each.param.help)), flag]  # type: ignore[valid-type]
            declared.append(_keyword(each.key, annotation, required=each.required))
        if self.takes_extra:
            words = Annotated[list[str], Field(description="More words, which the command reads by itself.")]
            declared.append(_keyword(EXTRA, words, required=False))
        call.__signature__ = inspect.Signature(declared)  # type: ignore[attr-defined]
        call.__qualname__ = self.name
        call.__doc__ = "Deprecated. " * bool(self._leaf.deprecated) + self._plain(
            self._leaf.help or self._leaf.short_help
        )
        return call

    def _plain(self, text: str | None) -> str:
        return plain_help(text, self._leaf)

    def _call(self, context: Context, given: dict[str, Any]) -> Any:
        call_io = CallIO(lambda question: context.confirm(f"{self.name}: {question}"))
        steps = [self._step(depth, given, call_io) for depth in range(len(self.path))]
        try:
            with fake_terminal(call_io):
                value = run(steps)
        except (typer.TyperException, typer.Abort, EOFError) as error:
            raise self._failure(error) from None
        except (typer.Exit, SystemExit) as error:
            if status_of(error):
                raise
            value = None
        _pass_on(call_io.stderr, context)
        return value

    def _step(self, depth: int, given: dict[str, Any], call_io: CallIO) -> Step:
        values = dict(self._operator) if depth == 0 else {}
        for each in self.arguments[depth]:
            value = given.get(each.key) if each.exposed else None
            if each.question or value in each.agreeing:
                call_io.confirm(each.question or "Go ahead without further questions?")
            values[each.param.name] = True if each.question else each.value(value)
        extra = given.get(EXTRA) if self.takes_extra and depth == len(self.path) - 1 else None
        return Step(*self.path[depth], self._params[depth], values, extra or ())

    def _failure(self, error: typer.TyperException | typer.Abort | EOFError) -> CommandError:
        if isinstance(error, EOFError) or (
            isinstance(error, typer.Abort) and isinstance(error.__cause__ or error.__context__, EOFError)
        ):
            hint = "Give the value as an argument, or have a person run the command on a terminal."
            return CommandError("The command asks for input, and has no terminal.", code="input_required", hint=hint)
        if isinstance(error, typer.BadParameter):
            for depth, params in enumerate(self._params):
                if error.param in params:
                    return self._bad_parameter(error, depth)
        return failure(error)

    def _bad_parameter(self, error: Any, depth: int) -> CommandError:
        if self.is_operators(depth, error.param):
            return invalid(error.format_message(), "The server's operator gives this option as the server starts.")
        argument = next(each for each in self.arguments[depth] if each.param.name == error.param.name)
        return InvalidArguments([Problem((argument.key,), argument.fault(error))])


def _pass_on(stderr: str, context: Context) -> None:
    """Give the caller what a successful call wrote to stderr. `--remote` keeps it apart from the output."""
    text = context._redact(stderr.strip())
    if text and context._from_command_line:
        if context.surface != "cli":
            context.log(text, "notice")
    elif text:
        print(text)


def _keyword(name: str, annotation: Any, *, required: bool) -> inspect.Parameter:
    """An optional one is None when it is left out, so that Typer applies its own default, and knows that it did."""
    default = inspect.Parameter.empty if required else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def plain_help(text: str | None, node: Any) -> str:
    """Without markup, and without the part after a form feed, which Typer keeps for developers."""
    text = (text or "").partition("\f")[0].replace("\b\n", "").replace("\b", "")
    if getattr(node, "rich_markup_mode", None) == "rich":
        with suppress(MarkupError):
            text = render(text).plain
    return text.strip()
