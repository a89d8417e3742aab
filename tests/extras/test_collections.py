"""Sets, and tuples of any length, which Typer takes from 0.31 on."""

import sys

from tests.processes import Stdio, text_of

PROGRAM = """
import typer
from runa import App

cli = typer.Typer()

@cli.command()
def tag(sizes: tuple[int, ...], names: set[str] = set()):
    typer.echo(repr((sizes, names)))

App.from_typer(cli, "shop").run()
"""


def test_an_adopted_command_gets_its_set_and_its_tuple(tmp_path):
    (tmp_path / "shop.py").write_text(PROGRAM)
    with Stdio([sys.executable, "shop.py", "--mcp"], cwd=tmp_path) as server:
        assert text_of(server.call("tag", {"sizes": [1, 2, 3], "names": ["a", "a"]})).strip() == "((1, 2, 3), {'a'})"
