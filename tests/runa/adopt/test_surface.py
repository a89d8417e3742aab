"""What `runa diff` and `runa docs` see of an adopted program."""

import json

import pytest

from runa.tool.diff import breaking
from tests.processes import run


def source(top="", tool="", kept="", name="kept"):
    return f"""
import typer
from typer import Option as O
from runa import App
cli = typer.Typer()
@cli.callback()
def top({top}): ...
@cli.command()
def tool({tool}): ...
@cli.command()
def {name}({kept}): ...
@cli.command(hidden=True)
def inner(): ...
app = App.from_typer(cli, "app", scopes={{"{name}": None}})
"""


def surface(parts):
    namespace = {}
    exec(source(**parts), namespace)
    return json.loads(json.dumps(namespace["app"].schema()))


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ({"top": "a: int = 1"}, {}, ["Settings: a is gone."]),
        ({}, {"top": "a: int = O()"}, ["Settings: a is now required."]),
        ({"top": "a: int = O(1, envvar='A')"}, {"top": "a: int = 1"}, ["Settings: the variable A of a is gone."]),
        ({}, {"name": "other"}, ["kept: it is gone."]),
        ({"kept": "a: typer.FileBinaryRead"}, {}, ["kept: a is gone."]),
        (
            {"kept": "yes: bool = O(False, '--yes', '-y')"},
            {"kept": "yes: bool = False"},
            ["kept: the flag -y of yes is gone."],
        ),
        ({"tool": "a: list[int] = [1]"}, {"tool": "a: list[int] = [2]"}, ["tool: a has the default [2], and had [1]."]),
        ({"tool": "a: int = 1"}, {"tool": "a: int = None"}, ["tool: a has the default null, and had 1."]),
        ({"tool": "a: int = 1"}, {"tool": "a: int = O(1, show_default=False)"}, []),
        ({"top": "a: int = O(1, show_default=False)"}, {"top": "a: int = 1"}, []),
    ],
)
def test_a_change_is_judged(old, new, changes):
    assert list(breaking(surface(old), surface(new))) == changes


def test_the_reference_has_the_top_options_and_the_commands_for_people(tmp_path):
    top = "zone: str = O('eu', envvar='ZONE', help='Where.')"
    (tmp_path / "app.py").write_text(source(top, "size: tuple[int, int] = (1, 2)", "file: typer.FileBinaryRead"))
    page = run(["runa", "docs", tmp_path / "app.py"]).stdout
    assert '| `--zone`, `$ZONE` | text | `"eu"` | Where. |' in page
    assert "| `--size` | `size` | tuple (integer, integer) | `[1, 2]` |" in page
    assert "app kept FILE\n```\n\nFor people only." in page
    assert "inner" not in page
