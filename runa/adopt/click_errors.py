"""Typer has its own copy of Click. A program that was written before that still raises Click's own exceptions."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def click_as_typer() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        click = sys.modules.get("click.exceptions")
        if click and isinstance(error, click.Exit):
            raise typer.Exit(error.exit_code) from None
        if click and isinstance(error, click.Abort):
            raise typer.Abort from error.__context__
        if click and isinstance(error, click.ClickException):
            failure = typer.TyperException(error.format_message())
            failure.exit_code = error.exit_code
            raise failure from None
        raise
