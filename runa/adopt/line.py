"""Decide whether a command line is runa's or the program's. The program's own parser is asked, and has first pick."""

from collections.abc import Container
from itertools import takewhile
from typing import Any, NamedTuple

import typer

from runa.core.definition import SWITCHES
from runa.core.errors import invalid
from runa.core.words import counted


def is_group(node: Any) -> bool:
    return hasattr(node, "list_commands")


def context_of(node: Any, parent: Any = None, name: str | None = None, **settings: Any) -> Any:
    return node.context_class(node, parent=parent, info_name=name, **{**node.context_settings, **settings})


def flags_of(node: Any) -> set[str]:
    return {flag for param in node.params for flag in (*param.opts, *param.secondary_opts)}


def variables_of(param: Any) -> list[str]:
    if isinstance(param.envvar, str):
        return [param.envvar]
    return list(param.envvar or ())


def variables_below(node: Any) -> set[str]:
    own = {name for param in node.params for name in variables_of(param)}
    return own.union(*map(variables_below, getattr(node, "commands", {}).values()))


def for_runa(
    root: Any, argv: list[str], words: Container[str], settings: set[str]
) -> tuple[dict[str, Any], list[str]] | None:
    """If the line is for one of runa's commands, named in `words`: the program's own options, and the rest."""
    grouped = is_group(root) and root.list_commands(context_of(root))
    options, rest = _own_options(root, argv) if grouped else ({}, argv)
    first, second, *_ = [*_skip_runa_flags(root, rest), "", ""]
    free = {"--mcp", *settings} - flags_of(root)
    if "--mcp" in rest and free >= {"--mcp", first.partition("=")[0]}:
        # `--mcp serve` is the way to a command of runa's whose name the program has too.
        return options, [word for word in rest if word != "--mcp" or second not in words]
    if first in words and not _accepts(root, first, _skip_runa_flags(root, argv)):
        return (options, rest)
    return None


def _skip_runa_flags(root: Any, words: list[str]) -> list[str]:
    """The words without any of runa's flags at their start."""
    free = {*SWITCHES, "--remote"} - flags_of(root)
    while words and words[0].partition("=")[0] in free:
        flag, *words = words
        if flag == "--remote":  # Its URL is the next word.
            words = words[1:]
    return words


def _own_options(root: Any, argv: list[str]) -> tuple[dict[str, Any], list[str]]:
    context = context_of(root, ignore_unknown_options=True)
    parser = root.make_parser(context)
    parser._args = []  # A positional argument would take `serve` for its value.
    try:
        values, rest, _ = parser.parse_args(list(argv))
    except typer.TyperException:
        return {}, []
    return (values, rest) if "help" not in values else ({}, [])


def _accepts(root: Any, word: str, argv: list[str]) -> bool:
    """Whether `word` is one of the program's commands, or a value for one of its arguments."""
    context = context_of(root)
    if is_group(root) and root.get_command(context, word):
        return True
    if not any(param.param_type_name == "argument" for param in root.params):
        return False
    try:
        _, rest, _ = root.make_parser(context).parse_args(list(argv))
    except typer.TyperException:
        return False
    if not rest:
        return True
    if is_group(root):
        return bool(root.get_command(context, rest[0]))
    return bool(context.allow_extra_args)


class Level(NamedTuple):
    """One group or command on a line, with the values and the extra words that it was given."""

    name: str
    context: Any
    values: dict[str, Any]
    extra: list[str]


class Line:
    """A line for one of the program's commands: its `levels`, and in `flags` those of runa's that it holds."""

    def __init__(self, root: Any, name: str, argv: list[str]) -> None:
        self.levels: list[Level] = []
        self.flags: dict[str, Any] = {}
        self.bare = False
        """It names no command, as in `--version`, so the program runs none."""
        self.mistake: typer.TyperException | None = None
        try:
            self._read(context_of(root, None, name), argv)
        except typer.TyperException as error:
            self.mistake = error

    def _read(self, context: Any, argv: list[str]) -> None:
        node = context.command
        parser = context.command.make_parser(context)
        taken = flags_of(node)
        if context.ignore_unknown_options:
            free = []
        else:
            free = [flag for flag in SWITCHES if flag not in taken]
        for flag in free:
            parser.add_option(None, [flag], flag, action="store_const", const=True)
        if not self.levels and "--remote" not in taken:
            free.append("--remote")
            parser.add_option(None, ["--remote"], "--remote")
        try:
            values, rest, _ = parser.parse_args(list(argv))
        except typer.TyperException:
            # After a group's first word, a flag may belong to a command below it.
            words = argv[:1] if is_group(node) else takewhile("--".__ne__, argv)
            self.flags |= dict.fromkeys({word.partition("=")[0] for word in words} & {*free}, "?")
            raise
        self.flags |= {flag: values.pop(flag) for flag in free if flag in values}
        extra_words = [] if is_group(node) else rest
        self.levels.append(Level(context.info_name, context, values, extra_words))
        self._descend(context, rest)

    def _descend(self, context: Any, rest: list[str]) -> None:
        node = context.command
        if not is_group(node):
            if rest and not context.allow_extra_args:
                context.fail(f"Got {counted(len(rest), 'more argument')} than the command takes.")
        elif rest:
            below = node.get_command(context, rest[0]) or context.fail(f"No such command {rest[0]!r}.")
            self._read(context_of(below, context, rest[0]), rest[1:])
        elif not node.invoke_without_command:
            self.bare = True
            context.fail("Missing command.")

    def check(self) -> None:
        if self.mistake:
            raise invalid(self.mistake.format_message())

    @property
    def help_for(self) -> Any:
        """The context of the group or command whose help it asks for, if any."""
        asking = (level.context for level in self.levels if level.values.get("help") is True)
        return next((context for context in asking if context.command.get_help_option(context)), None)
