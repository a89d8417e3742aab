"""Which switches of an adopted program are a person's to agree to, and which are ordinary arguments."""

import pytest
import typer

from runa import App
from runa.testing import call


def outcome(option, arguments, **options):
    cli = typer.Typer()

    @cli.command()
    def wipe(switch: bool = option):
        print(switch)

    return call(App.from_typer(cli), "wipe", arguments, surface="stdio", **options)


@pytest.mark.parametrize(
    ("default", "flags"),
    [
        *((False, flag) for flag in ("-y", "--yes", "--assume-yes", "--assumeyes", "--auto-approve", "--confirm")),
        *((False, flag) for flag in ("--no-confirm", "--noconfirm", "--no-input", "--no-prompt", "--skip-prompts")),
        (False, "--non-interactive"),
        (True, "--confirm/--no-confirm"),
        (True, "--interactive/--no-interactive"),
    ],
)
def test_a_switch_that_skips_questions_needs_a_persons_yes(default, flags):
    option = typer.Option(default, flags)
    assert outcome(option, {"switch": not default}).code == "confirmation_required"
    assert outcome(option, {"switch": not default}, confirm=True).printed == f"{not default}\n"
    assert outcome(option, {"switch": default}).printed == f"{default}\n"


@pytest.mark.parametrize(("arguments", "value"), [({}, False), ({"switch": False}, False), ({"switch": True}, True)])
def test_a_prompted_switch_is_an_ordinary_argument_with_its_default(arguments, value):
    option = typer.Option(False, "--admin/--no-admin", prompt="Make admin?")
    assert [outcome(option, arguments, confirm=answer).printed for answer in (None, True)] == [f"{value}\n"] * 2


@pytest.mark.parametrize("flag", ["--yes", "--force"])
def test_a_prompted_switch_that_consents_is_asked_of_the_person(flag):
    option = typer.Option(..., flag, prompt="Sure?")
    assert [outcome(option, given).code for given in ({}, {"switch": True})] == [
        "confirmation_required",
        "invalid_arguments",
    ]
    assert outcome(option, {}, confirm=True).printed == "True\n"
