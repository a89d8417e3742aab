"""A Typer program that uses much of Typer. With PLAIN set, it runs without runa."""

import os
import sys
import threading
from datetime import datetime
from enum import Enum
from getpass import getpass
from pathlib import Path
from typing import Annotated, Literal

import rich
import typer
from rich.prompt import Confirm, Prompt
from rich.table import Table
from typer import confirm
from typer.core import TyperGroup


class Guarded(TyperGroup):
    def invoke(self, ctx):
        if ctx.params["org"] == "closed":
            raise typer.TyperException("That organisation is closed.")
        return super().invoke(ctx)


cli = typer.Typer(name="program", help="Do [bold]many[/bold] things.", rich_markup_mode="rich")
users = typer.Typer(cls=Guarded)
cli.add_typer(users, name="users")


def show_version(asked: bool):
    if asked:
        typer.echo("program 7")
        raise typer.Exit


@cli.callback()
def main(
    ctx: typer.Context,
    region: Annotated[str, typer.Option("--region", "-r", envvar="REGION")] = "north",
    version: Annotated[bool, typer.Option("--version", callback=show_version, is_eager=True)] = False,
):
    ctx.obj = {"region": region}


@users.callback()
def for_users(ctx: typer.Context, org: Annotated[str, typer.Option(help="Whose users.")] = "acme", limit: int = 0):
    ctx.obj |= {"org": org, "outer limit": limit}
    ctx.call_on_close(lambda: typer.echo(f"closed {ctx.invoked_subcommand}"))


@users.command("list")
def list_users(ctx: typer.Context, limit: int = typer.Option(5, "--limit", "-n", min=1, max=9, help="How many.")):
    """List the [green]users[/green].

    \f
    For developers.
    """
    return ctx.obj | {"limit": limit, "source": ctx.get_parameter_source("limit").name}


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


def even(value: int):
    if value % 2:
        raise typer.BadParameter("must be even")
    return value * 10


@cli.command()
def kinds(
    words: Annotated[list[str] | None, typer.Argument()] = None,
    colour: Annotated[Colour, typer.Option(case_sensitive=False)] = Colour.RED,
    size: Literal["s", "m"] = "s",
    loud: Annotated[bool, typer.Option("--loud/--quiet")] = True,
    verbose: Annotated[int, typer.Option("-v", count=True)] = 0,
    pair: tuple[str, int] = ("a", 1),
    day: Annotated[datetime | None, typer.Option(formats=["%d.%m.%Y"])] = None,
    number: Annotated[int, typer.Option(callback=even)] = 2,
    share: Annotated[float, typer.Option(max=1, clamp=True)] = 0.5,
    parsed: Annotated[complex | None, typer.Option(parser=complex)] = None,
    path: Annotated[Path | None, typer.Option(exists=True)] = None,
    inner: Annotated[int, typer.Option(hidden=True)] = 4,
    debug: bool = False,
):
    """Show what it got."""
    typer.secho(repr(locals()), fg="red")


@cli.command()
def report(json: Annotated[bool, typer.Option("--json")] = False):
    """Has a --json of its own."""
    typer.echo(f"json={json}")


@cli.command()
def fail(how: str):
    """Fail."""
    typer.echo("so far")
    if how == "complain":
        typer.secho("Error: the disk is full", err=True, fg="red")
        raise typer.Exit(3)
    raise {
        "zero": typer.Exit(),
        "exit": typer.Exit(4),
        "system": SystemExit(5),
        "parameter": typer.BadParameter("not that"),
        "abort": typer.Abort(),
        "crash": ValueError("boom"),
    }[how]


@cli.command()
def wipe(mark: Path, how: str = "typer", yes: Annotated[bool, typer.Option("--yes", "-y")] = False):
    """Ask, and then leave a mark."""
    if yes or (confirm("Wipe it?", default=True) if how == "typer" else Confirm.ask("Wipe it?", default=True)):
        mark.touch()


@cli.command()
def drop(mark: Path, sure: Annotated[bool, typer.Option(prompt="Drop it?")]):
    """Ask through an option, and then leave a mark."""
    if sure:
        mark.touch()


@cli.command()
def ask(how: str):
    """Want a terminal."""
    ways = {"typer": typer.prompt, "input": input, "rich": Prompt.ask, "getpass": getpass, "key": typer.getchar}
    ways |= {"hidden": lambda text: typer.prompt(text, hide_input=True), "read": lambda _: sys.stdin.read()}
    typer.echo(f"got {ways[how]('Name')!r}")


@cli.command()
def login(
    password: Annotated[str, typer.Option(prompt=True, hide_input=True, envvar="PASSWORD")],
    user: Annotated[str, typer.Option(prompt=True, envvar="LOGIN_USER")] = "guest",
):
    """Have prompts and variables."""
    if password == "wrong-secret":
        raise typer.BadParameter(f"{password} is wrong")
    typer.echo(f"{user} {len(password)}")


@cli.command()
def shout(source: typer.FileText, out: typer.FileTextWrite = "shouted.txt", log: typer.FileBinaryWrite | None = None):
    """Read and write files."""
    out.write(source.read().upper())


@cli.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def forward(ctx: typer.Context):
    """Pass words on."""
    typer.echo(ctx.args)


together = threading.Barrier(8, timeout=30)


@users.command()
def meet(ctx: typer.Context, name: str, tags: list[str]):
    """Wait for seven other calls."""
    together.wait()
    typer.echo(f"{ctx.obj['org']} {name} {tags}")


@cli.command()
def handle(
    folder: Path = Path(__file__).parent,
    version: Annotated[bool, typer.Option("--version", callback=show_version)] = False,
):
    """Print in colour, and return what JSON cannot carry."""
    print("\x1b[1mdone\x1b[0m")
    return threading.Lock()


@cli.command()
def since(moment: datetime = "2026-01-01"):
    """Print a time in a wide table."""
    rich.print(Table("x" * 100, repr(moment)))


@cli.command()
def digest(source: typer.FileBinaryRead):
    """Read bytes."""


@cli.command(hidden=True)
def secret():
    """Hide."""


@cli.command()
def shell():
    """Be for people."""


if os.environ.get("PLAIN"):
    app = cli
else:
    from runa import App

    app = App.from_typer(cli, version="7", scopes={"users list": "read", "kinds": "read", "shell": None})

if __name__ == "__main__":
    app()
