"""The layout of help."""

import pytest

from runa import App, DefinitionError, command


@command
def add() -> None:
    """Add a task."""


@command
def run_all() -> None:
    """Run each task. This second sentence says far more about it than any terminal has room for on one line of help."""


@command("vault list")
def vault() -> None: ...


@command(hidden=True)
def secret() -> None: ...


def help_of(app, capsys, *words):
    with pytest.raises(SystemExit) as exit:
        app.run(words)
    assert exit.value.code == 0
    return capsys.readouterr().out


def test_sections_come_in_the_apps_order_with_one_line_for_a_command(capsys):
    app = App("shop", sections={"Daily": ["run_all", "add", "secret"], "Ideas": ["vault"]})
    assert (
        "Daily:\n  run-all  Run each task.\n  add      Add a task.\n\n"
        "Ideas:\n  vault    list\n\n"
        "Other commands:\n  serve    Serve"
    ) in help_of(app, capsys, "--help")
    assert "Commands:\n  list" in help_of(app, capsys, "vault", "--help")


def test_a_section_that_names_no_command_is_refused():
    with pytest.raises(DefinitionError, match="no command or group 'ad'; did you mean 'add'"):
        _ = App("shop", sections={"Daily": ["ad"]}).commands
