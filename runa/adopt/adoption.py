"""A Typer program as an app. A line with nothing of runa's in it goes straight to the program."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer
from typer.main import get_command

from runa.adopt.click_errors import click_as_typer
from runa.adopt.line import Line, flags_of, for_runa, variables_below
from runa.core.command import BUILT_IN
from runa.core.definition import Definition
from runa.core.errors import CommandError, DefinitionError
from runa.core.output import is_completing
from runa.core.scopes import SCOPES, Scope

if TYPE_CHECKING:
    from runa.adopt.program import Program

COLUMNS = 160
"""For rich, which would cut a table's cells to fit 80 columns, or the terminal that the server happens to have."""


class Adoption:
    """A Typer program, with the `@command` functions and the options that `App.from_typer` was given beside it."""

    def __init__(self, program: typer.Typer, scopes: Mapping[str, Scope | None], own: Definition) -> None:
        for command, scope in scopes.items():
            if scope not in (*SCOPES, None):
                raise DefinitionError(f"scopes: {command!r} has {scope!r}. Use 'read', 'write', 'admin' or None.")
        self._typer = program
        self._scopes = scopes
        self._own = own
        self._operator: dict[str, Any] = {}

    @cached_property
    def _root(self) -> Any:
        return get_command(self._typer)

    @cached_property
    def _program(self) -> "Program":
        from runa.adopt.program import Program

        return Program(self._root, self._own, self._scopes, self._operator)

    @cached_property
    def definition(self) -> Definition:
        """Reading the commands is slow, and more may be added further down the module, so it waits for first use."""
        description = self._own.description or self._program.description
        return replace(self._own, holders=[*self._program.functions, *self._own.holders], description=description)

    def schema(self) -> dict[str, Any]:
        from runa.adopt.surface import surface

        return surface(self.definition, self._program)

    def before_serving(self) -> None:
        from runa.core.log import log

        self._program.check_options()
        for name, reason in self._program.left_out.items():
            log(f"The command {name!r} is not a tool: {reason}.", "warning")

    def run(self, argv: Sequence[str] | None, run_runa: Callable[[list[str]], NoReturn]) -> NoReturn:
        """`run_runa` is runa's own command line, for `serve`, `token` and `@command` functions."""
        words = list(sys.argv[1:] if argv is None else argv)
        names = {*BUILT_IN, *(name.partition(" ")[0] for name in self._own.commands)}
        url = os.environ.get(f"{self._own.prefix}_REMOTE")
        if url or any(word.partition("=")[0] in {"--mcp", "--remote", "--json", *names} for word in words):
            try:
                self._intercept(words, names, url, run_runa)
            except (CommandError, DefinitionError) as error:
                from runa.cli.render import failed

                sys.exit(failed(error, words))
            except KeyboardInterrupt:
                sys.exit(130)
        try:
            with click_as_typer():
                if argv is None:
                    self._typer()
                else:
                    self._typer(list(argv))
        except CommandError as error:
            from runa.cli.render import failed

            sys.exit(failed(error, []))
        except typer.Exit as error:
            sys.exit(error.exit_code)
        except (typer.Abort, typer.TyperException) as error:
            if isinstance(error, typer.Abort):
                message = "Aborted."
            else:
                message = f"Error: {error.format_message()}"
            typer.echo(message, err=True)
            sys.exit(getattr(error, "exit_code", 1))
        sys.exit(0)

    def _intercept(
        self, words: list[str], names: set[str], url: str | None, run_runa: Callable[[list[str]], NoReturn]
    ) -> None:
        """Returns if the line turns out to be the program's alone."""
        settings = {each.flag for each in self._own.fields.parameters.values()}
        if found := for_runa(self._root, words, names, settings):
            options, rest = found
            self._operator |= options
            command = next((word for word in rest if word in {"--mcp", *names}), None)
            if command in ("--mcp", "serve") and not {"--help", "-h"} & {*rest}:
                os.environ.setdefault("COLUMNS", str(COLUMNS))
                self.before_serving()
            run_runa(rest)
        line = Line(self._root, self._own.name, words)
        from_variable = url if url and self._remote_variable_applies(line) else None
        url = line.flags.get("--remote", from_variable)
        if url or line.flags.keys() & {"--json", "--remote"}:
            self._with_flags(line, url)

    def _remote_variable_applies(self, line: Line) -> bool:
        """Whether <APP>_REMOTE applies: it is not the program's own, and the line runs a command."""
        own = "--remote" in flags_of(self._root) or f"{self._own.prefix}_REMOTE" in variables_below(self._root)
        return not (is_completing() or own or line.bare)

    def _with_flags(self, line: Line, url: str | None) -> NoReturn:
        from runa.adopt.flags import report, run_locally, run_remotely

        if context := line.help_for:
            typer.echo(context.get_help())
            sys.exit(0)
        if url:
            call = partial(run_remotely, self.definition, self._program, line, url)
        else:
            call = partial(run_locally, self._own, line)
        sys.exit(report(line, call))


def name_for(program: typer.Typer, given: str | None, module: dict[str, Any]) -> str:
    """The app's name. It picks the token file and the variables, so it must not depend on `sys.argv[0]`."""
    if not isinstance(program, typer.Typer):
        raise DefinitionError(f"from_typer takes a typer.Typer, not a {type(program).__name__}.")
    if given:
        return given
    if isinstance(program.info.name, str) and program.info.name:
        return program.info.name
    package = (module.get("__package__") or "").partition(".")[0]
    return (package or Path(module.get("__file__", "app")).stem).replace("_", "-")
