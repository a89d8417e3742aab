"""Declaring commands and apps."""

import socket
import sys
from dataclasses import dataclass
from typing import Annotated

import fastmcp
import pytest
import typer
from fastmcp.dependencies import Depends

from runa import App, Context, DefinitionError, Param, Route, command
from tests.processes import run


def named(name, **options):
    def function(): ...

    return command(name, **options)(function)


def test_a_command_is_still_its_function():
    def add(a: int, b: int) -> int:
        return a + b

    assert command(add) is add
    assert add(1, 2) == 3
    with pytest.raises(DefinitionError, match="is a command already"):
        command("plus")(add)


def test_an_app_finds_the_commands_of_the_function_that_makes_it(program):
    source = "from runa import App, command\ndef make():\n    @command\n    def inner(): print('inner')\n"
    source += "    return App('t')\napp = make()"
    assert program(source)("inner").stdout == "inner\n"


def test_a_description_keeps_all_but_the_arguments():
    class Tools:
        @command
        @staticmethod
        def wipe(disk: str, ctx: Context | None = None, why: Annotated[str, "The reason."] = ...):
            """Wipe.

            Args:
                disk: Which
                    one.

            Warning:
                It is final.
            """

    tool = App("tool", commands=[Tools.wipe]).schema()["commands"]["wipe"]["tool"]
    assert tool["description"] == "Wipe.\n\nWarning:\n    It is final."
    assert [each["description"] for each in tool["inputSchema"]["properties"].values()] == ["Which one.", "The reason."]
    assert tool["inputSchema"]["required"] == ["disk", "why"]


def test_an_app_describes_its_commands():
    app = App("tool", commands=[named("config set_all", scope="write"), named("wipe", mcp=False)])
    seen = [(name, each.tool, each.scope, each.mcp) for name, each in app.commands.items()]
    assert seen == [("config set-all", "config_set_all", "write", True), ("wipe", "wipe", "admin", False)]
    assert app.schema()["commands"]["config set-all"]["tool"]["name"] == "config_set_all"
    assert not App("other", commands=[]).commands


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a", {"scope": "root"}, "unknown scope 'root'"),
        ("a" * 65, {}, "at most 64"),
        ("größe", {}, "ASCII"),
        ("a", {"timeout": 0}, "above 0"),
        ("a", {"confirm": True}, "the question to ask"),
    ],
)
def test_a_bad_declaration_fails_at_once(name, options, message):
    with pytest.raises(DefinitionError, match=rf"function\(\): .*{message}"):
        named(name, **options)


@dataclass
class Settings:
    region: str = "eu"


@command
def takes_json(json: bool = False): ...
@command
def takes_region(*, region: str): ...
@command
def renames(quiet: Annotated[bool, Param(name="--yes")] = False): ...
@command
def shortens(a: Annotated[int, Param(short="-x")] = 0, b: Annotated[int, Param(short="-x")] = 0): ...
async def coroutine(): ...


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"commands": [named("config get"), named("config_get")]}, "both have the tool name 'config_get'"),
        ({"commands": [named("config"), named("config get")]}, "both a group and a command"),
        ({"commands": [named("serve")]}, "built in"),
        ({"commands": [named("token rotate")]}, "built in"),
        ({"commands": [takes_json]}, r"takes_json\(\): 'json' would be --json.*Param\(name="),
        ({"commands": [takes_region], "settings": Settings}, "--region, which is the flag of 'region' in the settings"),
        ({"commands": [renames]}, "would be --yes"),
        ({"commands": [shortens]}, "would be -x"),
        ({"commands": [print]}, "Decorate it with @command"),
        ({"commands": [], "settings": dict}, "a pydantic model or of a dataclass"),
        (
            {"commands": [], "resources": {int: coroutine}, "per_call": {int: coroutine}},
            "both resources= and per_call=",
        ),
        ({"commands": [], "routes": [Route("/mcp", print, "read")]}, "not built in"),
        ({"commands": [], "routes": [Route("/a", print, None)]}, "a route's scope"),
    ],
)
def test_a_clash_fails_when_the_app_is_made(options, message):
    with pytest.raises(DefinitionError, match=message):
        App("tool", **options)


@command
def takes_socket(connection: socket.socket): ...
@command
def gives_socket() -> socket.socket: ...
@command
def takes_keywords(**rest): ...
@command
def takes_unknown(thing: "Missing"): ...  # noqa: F821
@command(confirm="Delete {nmae}?")
def asks(name: str): ...
@command
def typer_default(count: int = typer.Option(3)): ...
@command
def typer_marker(count: Annotated[int, typer.Option(min=1)] = 3): ...
@command
def param_default(count: int = Param(short="-c")): ...


@pytest.mark.parametrize(
    "function",
    [takes_socket, gives_socket, takes_keywords, takes_unknown, asks, typer_default, typer_marker, param_default],
)
def test_a_bad_signature_fails_when_it_is_first_read(function):
    app = App("tool", commands=[function])
    with pytest.raises(DefinitionError, match=function.__name__):
        app.schema()


def test_a_type_with_no_schema_stops_its_own_command_and_a_server(program):
    tool = program(
        "import socket\nfrom runa import App, command\napp = App('t')\n"
        "@command\ndef good(json: str) -> str: return json\n"
        "@command\ndef bad() -> socket.socket: print('ran')\n"
    )
    assert tool("good", "fine").stdout == "fine\n"
    for words in (["bad"], ["--mcp"], ["serve", "--http", "--port", "0"]):
        done = tool(*words)
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr.startswith("DefinitionError: bad(), return type:")
        assert done.stderr.count("\n") == 1


def test_an_imported_command_is_exposed_only_when_asked_for(program, tmp_path):
    (tmp_path / "other.py").write_text("from runa import command\n@command\ndef theirs(): print('theirs')")
    source = "import other\nfrom other import theirs\nfrom runa import App\napp = App('t'{})"
    assert program(source.format(""))("theirs").returncode == 2
    assert program(source.format(", commands=[other]"))("theirs").stdout == "theirs\n"


def test_importing_runa_and_making_a_server_change_nothing_in_the_process():
    source = """
import gc, os, signal, sys
def state():
    return dict(os.environ), gc.isenabled(), gc.get_freeze_count(), *map(signal.getsignal, (2, 15)), sys.stdout
before = state()
import runa
runa.App("t").asgi()
print(state() == before)
"""
    assert run([sys.executable, "-c", source]).stdout == "True\n"


@pytest.mark.parametrize("alias", ["other", "group", "serve", "two words"])
def test_an_alias_must_be_a_free_word(alias):
    with pytest.raises(DefinitionError, match=repr(alias)):
        App("tool", commands=[named("one", aliases=[alias]), named("other"), named("group inner")])


@pytest.mark.parametrize(
    ("annotation", "default"),
    [(fastmcp.Context, ...), (fastmcp.Context | None, None), (typer.Context, ...), (str, Depends(str))],
)
def test_another_librarys_injection_is_refused_with_runas_way(annotation, default):
    def function(value: annotation = default): ...

    with pytest.raises(DefinitionError, match=r"parameter 'value': .*runa\.Context"):
        App("tool", commands=[command(function)]).schema()


def test_nullable_inputs_are_published_with_their_null():
    def function(limit: int | None = None, size: int = 1): ...

    tool = App("tool", commands=[command(function)], nullable_inputs=True).schema()["commands"]["function"]["tool"]
    assert tool["inputSchema"]["properties"] == {
        "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "size": {"type": "integer", "default": 1},
    }


TYPES_FOR_CHECKERS = """
from __future__ import annotations
import typing
from runa import App, command

if typing.TYPE_CHECKING:
    import missing.module
    from decimal import Decimal as Money
    from fractions import Fraction

@command
def double(amount: Money) -> str:
    return repr(amount * 2)

@command
def broken(value: missing.module.Type) -> Fraction: ...

App("shop").run()
"""


def test_an_annotation_may_name_a_type_that_is_imported_only_for_type_checkers(tmp_path):
    (tmp_path / "shop.py").write_text(TYPES_FOR_CHECKERS)
    assert "Decimal('3.0')" in run([sys.executable, "shop.py", "double", "1.5"], cwd=tmp_path).stdout
    refused = run([sys.executable, "shop.py", "broken", "1"], cwd=tmp_path).stderr
    assert "cannot evaluate the annotation 'missing.module.Type' (No module named 'missing')" in refused
