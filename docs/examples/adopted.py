"""A Typer program, as it was written, with one statement at the end that makes it an MCP server too."""

from pathlib import Path
from typing import Annotated

import typer

from runa import App

cli = typer.Typer(help="Keep notes in a folder.")


@cli.callback()
def main(ctx: typer.Context, folder: Annotated[Path, typer.Option(envvar="NOTES_FOLDER")] = Path("notes")) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    ctx.obj = folder


def note_file(ctx: typer.Context, name: str) -> Path:
    if not name.isalnum():
        raise typer.BadParameter("a note's name has only letters and digits")
    return ctx.obj / f"{name}.txt"


@cli.command()
def add(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(help="The note's name.")],
    text: Annotated[str, typer.Argument(help="What it says.")],
) -> None:
    """Write a note."""
    note_file(ctx, name).write_text(text, encoding="utf-8")
    typer.echo(f"Added {name}.")


@cli.command("list")
def list_notes(ctx: typer.Context, limit: int = typer.Option(10, min=1, help="How many to show.")) -> None:
    """Show the notes."""
    for file in sorted(ctx.obj.glob("*.txt"))[:limit]:
        typer.echo(f"{file.stem}: {file.read_text(encoding='utf-8')}")


@cli.command()
def remove(ctx: typer.Context, name: Annotated[str, typer.Argument(help="The note's name.")]) -> None:
    """Delete a note."""
    file = note_file(ctx, name)
    if not file.exists():
        typer.echo(f"There is no note {name}.", err=True)
        raise typer.Exit(1)
    typer.confirm(f"Delete {name}?", abort=True)
    file.unlink()


app = App.from_typer(cli, "notes", version="1.0.0", scopes={"list": "read", "add": "write", "remove": "write"})

if __name__ == "__main__":
    app.run()
