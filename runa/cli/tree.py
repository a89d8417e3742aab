"""The command tree as Typer sees it. Only the command that is run gets built, so 500 start as fast as two."""

import re
import textwrap
from collections.abc import Mapping
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from typer.core import TyperCommand, TyperGroup

from runa.cli import builtins
from runa.cli.options import NEGATIVE, Argument, Option, help_line, repeats
from runa.core.command import Command
from runa.core.definition import Definition
from runa.core.errors import suggestion
from runa.core.parameters import Parameter
from runa.core.words import counted

# Typer keeps all values by name. These prefixes keep a command's parameters apart from settings and runa's options.
OWN = "own_"
FIELD = "field_"
SETTING = "setting_"
GLOBAL = "runa_"
FORMATS = ("table", "json", "jsonl", "csv")
_COLUMN_PADDING = 4  # Before a name in a list of commands, and after it.
_LEAST_SUMMARY_WIDTH = 10


class ParsedLine(NamedTuple):
    """A parsed command line. With no command, `context` is that of the group at which it ended."""

    command: Command | None
    context: Any

    def values(self, prefix: str) -> dict[str, Any]:
        found: dict[str, Any] = {}
        context = self.context
        while context:
            for name, value in context.params.items():
                if value is not None:
                    found.setdefault(name, value)  # The innermost command's wins.
            context = context.parent
        return {name.removeprefix(prefix): value for name, value in found.items() if name.startswith(prefix)}


class _Node:
    """What groups and commands share: the global options, and the layout of help."""

    app: Definition
    own: list[Any]

    @cached_property
    def shared(self) -> list[Option]:
        taken = {flag for param in self.own for flag in param.opts}
        settings = [each for each in self.app.fields.parameters.values() if each.param.flag and each.flag not in taken]
        has_own_h = "-h" in taken or any(each.param.short == "-h" for each in settings)
        help_flags = ["--help"] if has_own_h else ["--help", "-h"]
        options = [Option.of(SETTING + each.name, each, taken) for each in settings]
        options.append(Option(GLOBAL + "json", "--json", text="Print the result, or the error, as JSON."))
        if "--format" not in taken | {each.flag for each in settings}:
            options.append(_format_option())
        return [
            *options,
            Option(GLOBAL + "yes", "--yes", text="Agree to confirmations without being asked."),
            Option(GLOBAL + "debug", "--debug", text="Show the traceback of an unexpected error."),
            Option(GLOBAL + "help", *help_flags, text="Show this help."),
        ]

    def get_params(self, ctx: Any) -> list[Any]:
        return [*self.own, *self.shared]

    def explain(self, param: Any) -> str:
        if param.name.startswith(GLOBAL):
            return str(param.help)
        from runa.core.describe import settings

        setting = settings(self.app)[param.parameter.name]
        schema = dict(setting["schema"])
        if param.parameter.name in self.app.fields.secret:
            schema["default"] = None
        return help_line(param, schema, setting["variable"])

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {
            "Arguments": [param for param in self.own if isinstance(param, Argument)],
            "Options": [param for param in self.own if isinstance(param, Option)],
            "Global options": [] if ctx.parent else self.shared,
        }
        for title, params in sections.items():
            if params := [param for param in params if not param.hidden]:
                with formatter.section(title):
                    formatter.write_dl([(param.heading(), self.explain(param)) for param in params])
        if ctx.parent:
            formatter.write(f"\nGlobal options, such as --json: see `{ctx.find_root().command_path} --help`.\n")


class Leaf(_Node, TyperCommand):
    """One command, whose parameters are read only when it is run or explained."""

    allow_extra_args = True  # Typer's refusal would repeat them, and one may be a secret.

    def __init__(self, app: Definition, name: str, command: Command) -> None:
        TyperCommand.__init__(self, name, hidden=command.options.hidden, add_help_option=False, rich_markup_mode=None)
        self.app = app
        self.command = command

    def get_short_help_str(self, limit: int = 45) -> str:
        aliases = ""
        if self.command.aliases:
            aliases = f"(also: {', '.join(self.command.aliases)})"
        deprecated = "(deprecated)" if self.command.options.deprecated else ""
        return " ".join(filter(None, [self.command.summary, aliases, deprecated]))

    @cached_property
    def own(self) -> list[Any]:  # type: ignore[override]
        signature = self.app.signature(self.command)
        parameters = signature.parameters.values()
        positional = [each for each in parameters if each.positional]
        # One argument can take any number of words: `*args`, or else the last list.
        many = next((each for each in reversed(positional) if repeats(each)), None)
        taken = {each.flag for each in (*parameters, *signature.fields, *self.app.fields.parameters.values())}
        params: list[Argument | Option] = []
        for each in parameters:
            if each.positional:
                params.append(Argument(OWN + each.name, each, many=each is many))
            else:
                params.append(Option.of(OWN + each.name, each, taken))
            for number, field in enumerate(signature.fields):
                if field.parameter is each:
                    params.append(Option.of(f"{FIELD}{number}", field, taken))
        models = [outer for field in signature.fields for outer in (field.parameter, *field.outer_fields)]
        for param in params:
            param.has_fields = param.parameter in models
        return params

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if self.app.signature(self.command).fields:
            self._drop_replaced_arguments(args)
        return super().parse_args(ctx, list(map(_marked_if_negative, args)))

    def _drop_replaced_arguments(self, args: list[str]) -> None:
        """Drop a positional model that is given as flags, so that it does not take the next argument's value."""
        flags = {word.partition("=")[0] for word in takewhile(lambda word: word != "--", args)}
        fields = self.app.signature(self.command).fields
        replaced = [field.parameter for field in fields if flags & {field.flag, field.opposite}]
        arguments = [param for param in self.own if isinstance(param, Argument)]
        for argument in arguments[:-1]:  # Nothing follows the last one.
            if argument.parameter in replaced:
                self.own.remove(argument)

    def invoke(self, ctx: Any) -> ParsedLine:
        if ctx.args and not ctx.params[GLOBAL + "help"]:
            ctx.fail(f"Got {counted(len(ctx.args), 'argument')} too many. Put quotes around a value that has spaces.")
        return ParsedLine(self.command, ctx)

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        paragraphs = self.app.signature(self.command).documentation.description.split("\n\n")
        paragraphs += filter(None, [deprecation(self.command)])
        self.help = "\n\n".join(map(_keep_layout, paragraphs))
        super().format_help_text(ctx, formatter)

    def explain(self, param: Any) -> str:
        if not param.name.startswith((OWN, FIELD)):
            return super().explain(param)
        description = self.app.signature(self.command).documentation.parameters.get(param.parameter.name)
        return help_line(param, param.parameter.schema(description), param.parameter.param.env)


class Group(_Node, TyperGroup):
    """The app, or the commands that share their first words."""

    def __init__(self, app: Definition, path: str, commands: Mapping[str, Command]) -> None:
        """`commands` are those below `path`, by the rest of their names."""
        text = {**builtins.GROUPS, **app.groups}.get(path) if path else app.description
        name = path.rpartition(" ")[2] or app.name
        TyperGroup.__init__(self, name=name, help=text, add_help_option=False, rich_markup_mode=None)
        self.invoke_without_command = True
        self.app = app
        self.path = path
        self.below = commands
        self.own = [] if path else _root_options(app)

    def list_commands(self, ctx: Any) -> list[str]:
        shown = (name for name, command in self.below.items() if not command.options.hidden)
        return list(dict.fromkeys(name.partition(" ")[0] for name in shown))

    def get_command(self, ctx: Any, cmd_name: str) -> "Leaf | Group | None":
        word = cmd_name.replace("_", "-")
        if word in self.below:
            return Leaf(self.app, word, self.below[word])
        inner = {name[len(word) + 1 :]: each for name, each in self.below.items() if name.startswith(word + " ")}
        if inner:
            return Group(self.app, f"{self.path} {word}".strip(), inner)
        for name, command in self.below.items():
            if " " not in name and word in command.aliases:
                return Leaf(self.app, word, command)
        return None

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        if ctx.params.get(GLOBAL + "mcp") and not ctx.resilient_parsing:
            ctx.fail("--mcp serves every command, and takes the name of none.")
        found = self.get_command(ctx, args[0])
        if found is None and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}; {suggestion(args[0], self.list_commands(ctx))}")
        name = found.name if found else None
        return name, found, args[1:]

    def invoke(self, ctx: Any) -> Any:
        final = any(ctx.params.get(GLOBAL + name) for name in ("help", "version"))
        line = None if final else super().invoke(ctx)
        return line or ParsedLine(None, ctx)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = self._sections(ctx)
        width = max((len(word) for words in sections.values() for word in words), default=0)
        for title, words in sections.items():
            rows = [(word.ljust(width), self._summary(ctx, word)) for word in words]
            if self.app.sections:  # An app with sections has many commands, so each gets only one line.
                room = max(formatter.width - width - _COLUMN_PADDING, _LEAST_SUMMARY_WIDTH)
                rows = [(word, _one_line(text, room)) for word, text in rows]
            with formatter.section(title):
                formatter.write_dl(rows)
        super().format_options(ctx, formatter)

    def _sections(self, ctx: Any) -> dict[str, list[str]]:
        """The app's own sections, and then one for the commands that are in none."""
        shown = self.list_commands(ctx)
        sections: dict[str, list[str]] = {}
        if not self.path:
            for title, names in self.app.sections.items():
                words = [name.replace("_", "-") for name in names]
                sections[title] = [word for word in words if word in shown]
        placed = {word for words in sections.values() for word in words}
        last = "Other commands" if sections else "Commands"
        sections.setdefault(last, []).extend(word for word in shown if word not in placed)
        return {title: words for title, words in sections.items() if words}

    def _summary(self, ctx: Any, word: str) -> str:
        node: Any = self.get_command(ctx, word)
        return node.get_short_help_str(200) or _listed(node)


def _keep_layout(paragraph: str) -> str:
    """Typer fills a paragraph anew unless it starts with a backspace, and would ruin a list or an example."""
    if re.search(r"(?m)^[ *-]", paragraph):
        return "\b\n" + paragraph
    return paragraph


def _one_line(text: str, room: int) -> str:
    """A summary that is too long is cut after its first sentence, and then at a word."""
    if len(text) <= room:
        return text
    sentence = re.split(r"(?<=[.!?]) (?=[A-Z`])", text)[0]
    return textwrap.shorten(sentence, room, placeholder="...")


def _marked_if_negative(word: str) -> str:
    """Typer would read a negative number as a flag."""
    if word.startswith("-") and word[1:].removeprefix(".")[:1].isdecimal():
        return NEGATIVE + word
    return word


def _listed(node: Leaf | Group) -> str:
    if isinstance(node, Group):
        return ", ".join(node.list_commands(None))
    return ""


def deprecation(command: Command) -> str | None:
    advice = command.options.deprecated
    if not advice:
        return None
    if advice is True:
        return f"`{command.name}` is deprecated."
    return f"`{command.name}` is deprecated. {advice}"


def _format_option() -> Option:
    option = Option.of(GLOBAL + "format", Parameter("runa", "format", Literal[FORMATS], None), set())
    option.help = "How to print the result. jsonl and csv give a list's items, one a line."
    return option


def _root_options(app: Definition) -> list[Option]:
    remote = f"Run the command on this app's HTTP server, with the token in {app.prefix}_TOKEN."
    return [
        Option(GLOBAL + "mcp", "--mcp", text="Serve the commands as MCP tools on stdio."),
        Option(GLOBAL + "remote", "--remote", value="<url>", text=f"{remote} [env: {app.prefix}_REMOTE]"),
        Option(GLOBAL + "version", "--version", text="Show the version."),
        Option(GLOBAL + "install", "--install-completion", text="Install completion for the current shell."),
        Option(GLOBAL + "show", "--show-completion", text="Print the completion script for the current shell."),
    ]
