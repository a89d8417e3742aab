"""The app that `App.from_typer` returns. A line with nothing of runa's in it goes straight to the program."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer
from typer.main import get_command

from runa.adopt.line import Line, flags_of, for_runa, variables_below
from runa.app import App
from runa.core.command import BUILT_IN
from runa.core.definition import Definition
from runa.core.errors import CommandError, DefinitionError
from runa.core.output import completing, log
from runa.core.scopes import SCOPES, Scope

if TYPE_CHECKING:
    from runa.adopt.program import Program
    from runa.http.gate import Gate

COLUMNS = 160
"""For rich, which would cut a table's cells to fit 80 columns, or the terminal that the server happens to have."""


class Adopted(App):
    def __init__(
        self,
        program: typer.Typer,
        name: str | None,
        scopes: Mapping[str, Scope | None],
        options: dict[str, Any],
        module: dict[str, Any],
    ) -> None:
        if not isinstance(program, typer.Typer):
            raise DefinitionError(f"from_typer takes a typer.Typer, not a {type(program).__name__}.")
        for command, scope in scopes.items():
            if scope not in (*SCOPES, None):
                raise DefinitionError(f"scopes: {command!r} has {scope!r}. Use 'read', 'write', 'admin' or None.")
        super().__init__(name or _name(program, module), **{"commands": [module], **options})
        # Reading the commands is slow, and more may be added further down the module.
        self._own: Definition = vars(self).pop("_definition")
        self._typer, self._scopes = program, scopes
        self._operator: dict[str, Any] = {}

    @cached_property
    def _root(self) -> Any:
        return get_command(self._typer)

    @cached_property
    def _program(self) -> "Program":
        from runa.adopt.program import Program

        return Program(self._root, self._own, self._scopes, self._operator)

    @cached_property
    def _definition(self) -> Definition:  # type: ignore[override]
        description = self._own.description or self._program.description
        return replace(self._own, holders=[*self._program.functions, *self._own.holders], description=description)

    def schema(self) -> dict[str, Any]:
        from runa.adopt.surface import surface

        return surface(self._definition, self._program)

    def asgi(self, *, allow_hosts: Iterable[str] = ()) -> "Gate":
        self._before_serving()
        return super().asgi(allow_hosts=allow_hosts)

    def _before_serving(self) -> None:
        self._program.check_options()
        for name, reason in self._program.left_out.items():
            log(f"The command {name!r} is not a tool: {reason}.")

    def run(self, argv: Sequence[str] | None = None) -> NoReturn:
        words = list(sys.argv[1:] if argv is None else argv)
        names = {*BUILT_IN, *(name.partition(" ")[0] for name in self._own.commands)}
        url = os.environ.get(f"{self._own.prefix}_REMOTE")
        if url or any(word.partition("=")[0] in {"--mcp", "--remote", "--json", *names} for word in words):
            try:
                self._intercept(words, names, url)
            except (CommandError, DefinitionError) as error:
                from runa.cli.render import failed

                sys.exit(failed(error, words))
            except KeyboardInterrupt:
                sys.exit(130)
        self._typer() if argv is None else self._typer(list(argv))
        sys.exit(0)

    def _intercept(self, words: list[str], names: set[str], url: str | None) -> None:
        """Returns if the line turns out to be the program's alone."""
        settings = {each.flag for each in self._own.fields.parameters.values()}
        if found := for_runa(self._root, words, names, settings):
            options, rest = found
            self._operator |= options
            command = next((word for word in rest if word in {"--mcp", *names}), None)
            if command in ("--mcp", "serve") and "--help" not in rest:
                os.environ.setdefault("COLUMNS", str(COLUMNS))
                self._before_serving()
            super().run(rest)
        line = Line(self._root, self.name, words)
        url = line.flags.get("--remote", url if url and self._heeds_remote(line) else None)
        if url or line.flags.keys() & {"--json", "--remote"}:
            self._with_flags(line, url)

    def _heeds_remote(self, line: Line) -> bool:
        """Whether <APP>_REMOTE applies: it is not the program's own, and the line runs a command."""
        own = "--remote" in flags_of(self._root) or f"{self._own.prefix}_REMOTE" in variables_below(self._root)
        return not (completing() or own or line.bare)

    def _with_flags(self, line: Line, url: str | None) -> NoReturn:
        from runa.adopt.flags import here, remotely, report

        if context := line.help_for:
            typer.echo(context.get_help())
            sys.exit(0)
        call = partial(remotely, self._definition, self._program, line, url) if url else partial(here, self._own, line)
        sys.exit(report(line, call))


def _name(program: typer.Typer, module: dict[str, Any]) -> str:
    """Not `sys.argv[0]`: the name picks the token file and the variables, however the program is started."""
    if isinstance(program.info.name, str) and program.info.name:
        return program.info.name
    package = (module.get("__package__") or "").partition(".")[0]
    return (package or Path(module.get("__file__", "app")).stem).replace("_", "-")
