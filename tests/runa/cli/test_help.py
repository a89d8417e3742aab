"""The layout of help."""

from dataclasses import dataclass
from typing import Annotated

import pytest

from runa import App, DefinitionError, Param, command
from runa.testing import run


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


def test_h_is_help_unless_the_command_has_its_own():
    @command
    def connect(host: Annotated[str, Param(short="-h")]) -> str:
        return host

    app = App("shop", commands=[add, connect])
    assert run(app, "connect -h db").stdout == "db\n"
    assert [run(app, line).stdout.partition(" [")[0] for line in ("-h", "add -h")] == ["Usage: shop", "Usage: shop add"]


@dataclass
class Output:
    json: bool = False


def test_a_flattened_field_cannot_take_a_flag_that_is_taken():
    @command
    def show(output: Annotated[Output, Param(flatten=True)]) -> None: ...

    assert "'output.json' would be --json" in run(App("shop", commands=[show]), "show").stderr
