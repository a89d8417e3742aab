"""`--force` needs consent only in a command that asks."""

import click
import pytest
import typer
from typer import confirm as check

from runa import App
from runa.adopt.consent import may_ask
from runa.testing import call


class Store:
    def remove(self, force):
        return force or typer.confirm("Sure?")


def through_a_method(ctx, force):
    ctx.obj.remove(force)


def through_another_name(force):
    return force or check("Sure?")


def through_a_helper(force):
    return (lambda: through_another_name(force))()


def never(force):
    typer.echo(force)


@pytest.mark.parametrize("function", [through_a_method, through_another_name, through_a_helper, never])
def test_a_question_is_found_where_the_command_leads(function):
    assert may_ask([function]) == (function is not never)


def test_clicks_own_question_and_errors_are_understood():
    program = typer.Typer()

    @program.command()
    def wipe(force: bool = False):
        if not force:
            click.confirm("Sure?", abort=True)
        raise click.UsageError("Nothing to wipe.")

    app = App.from_typer(program, "tool")
    for force in (False, True):
        assert call(app, "wipe", {"force": force}, surface="stdio").code == "confirmation_required"
        outcome = call(app, "wipe", {"force": force}, surface="stdio", confirm=True)
        assert (outcome.code, outcome.message) == ("invalid_arguments", "Nothing to wipe.")
