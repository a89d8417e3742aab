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

from runa.adopt.arguments import Argument, without_prompt
from runa.adopt.consent import may_ask
from runa.adopt.fake_io import CallIO, fake_terminal, status_of
from runa.adopt.running import Step, failure, run
from runa.core.context import Context
from runa.core.definition import ANYWHERE
from runa.core.errors import CommandError, InvalidArguments, Problem, invalid
from runa.core.parameters import Param

CommandPath = Sequence[tuple[str, Any]]
"""From the program down to a command: each node, with the name that people type for it."""

EXTRA = "extra_args"
_CONTEXT = "runa_context"


class Tool:
    """One Typer command as a tool. `operator_options` holds the top callback's options, which no caller can set."""

    def __init__(
        self, name: str, path: CommandPath, operator_options: Mapping[str, Any], *, describe_only: bool = False
    ) -> None:
        self.name = name
        self.path = path
        self._operator_options = operator_options
        self._describe_only = describe_only
        self._leaf = path[-1][1]
        self.takes_extra = not hasattr(self._leaf, "commands") and self._leaf.context_settings.get("allow_extra_args")
        self.arguments: list[list[Argument]] = []
        taken = {_CONTEXT, EXTRA} if self.takes_extra else {_CONTEXT}
        for depth in reversed(range(len(path))):  # The command's own parameters have first pick of the names.
            arguments = self._arguments_at(depth, taken)
            taken |= {each.key for each in arguments}
            self.arguments.insert(0, arguments)
        self._params = [
            [without_prompt(param, keep_envvar=self.is_operator_option(depth, param)) for param in node.params]
            for depth, (_, node) in enumerate(path)
        ]

    def is_operator_option(self, depth: int, param: Any) -> bool:
        return depth == 0 and len(self.path) > 1 and param.param_type_name == "option"

    def _arguments_at(self, depth: int, taken: Container[str]) -> list[Argument]:
        """A name that is taken gets that of its group or command before it."""
        name, node = self.path[depth]
        arguments = []
        for param in node.params:
            if self.is_operator_option(depth, param):
                continue
            key = param.name
            while key in taken:
                key = f"{_as_identifier(name)}_{key}"
            arguments.append(Argument(param, key, describe_only=self._describe_only, may_prompt=self._may_prompt))
        return arguments

    def _may_prompt(self) -> bool:
        nodes = [node for _, node in self.path]
        params = [param for node in nodes for param in node.params]
        return may_ask(each.callback for each in [*nodes, *params])

    @property
    def exposed(self) -> list[Argument]:
        return [each for level in self.arguments for each in level if each.exposed]

    def function(self, settings: Container[str]) -> Callable[..., Any]:
        """The function for runa to call. A parameter with the name of a setting gets the flag --own-NAME."""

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
        call.__doc__ = self._plain(self._leaf.help or self._leaf.short_help)
        if self._leaf.deprecated:
            call.__doc__ = f"Deprecated. {call.__doc__}"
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
        _forward_stderr(call_io.stderr, context)
        return value

    def _step(self, depth: int, given: dict[str, Any], call_io: CallIO) -> Step:
        values = dict(self._operator_options) if depth == 0 else {}
        for each in self.arguments[depth]:
            if each.question:
                call_io.confirm(each.question)
                values[each.param.name] = True
                continue
            value = given.get(each.key) if each.exposed else None
            if value in each.consent_values:
                call_io.confirm("Go ahead without further questions?")
            values[each.param.name] = each.value(value)
        if self.takes_extra and depth == len(self.path) - 1:
            extra = given.get(EXTRA)
        else:
            extra = None
        return Step(*self.path[depth], self._params[depth], values, extra or ())

    def _failure(self, error: typer.TyperException | typer.Abort | EOFError) -> CommandError:
        if isinstance(error, typer.Abort):
            cause = error.__cause__ or error.__context__
        else:
            cause = error
        if isinstance(cause, EOFError):
            hint = "Give the value as an argument, or have a person run the command on a terminal."
            return CommandError("The command asks for input, and has no terminal.", code="input_required", hint=hint)
        if isinstance(error, typer.BadParameter):
            for depth, params in enumerate(self._params):
                if error.param in params:
                    return self._bad_parameter(error, depth)
        assert not isinstance(error, EOFError)
        return failure(error)

    def _bad_parameter(self, error: Any, depth: int) -> CommandError:
        if self.is_operator_option(depth, error.param):
            return invalid(error.format_message(), "The server's operator gives this option as the server starts.")
        argument = next(each for each in self.arguments[depth] if each.param.name == error.param.name)
        return InvalidArguments([Problem((argument.key,), argument.error_message(error))])


def _forward_stderr(stderr: str, context: Context) -> None:
    """Give the caller what a successful call wrote to stderr. `--remote` keeps it apart from the output."""
    text = context._redact(stderr.strip())
    if not text:
        return
    if not context._from_command_line:  # Over MCP, what is printed follows the result.
        print(text)
    elif context.surface != "cli":  # A local command line has shown it already.
        context.log(text, "notice")


def _as_identifier(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name)


def _keyword(name: str, annotation: Any, *, required: bool) -> inspect.Parameter:
    """An optional parameter defaults to None. Typer then applies its own default, and records it as not given."""
    default = inspect.Parameter.empty if required else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def plain_help(text: str | None, node: Any) -> str:
    """Without markup, and without the part after a form feed, which Typer keeps for developers."""
    text = (text or "").partition("\f")[0].replace("\b\n", "").replace("\b", "")
    if getattr(node, "rich_markup_mode", None) == "rich":
        with suppress(MarkupError):
            text = render(text).plain
    return text.strip()
