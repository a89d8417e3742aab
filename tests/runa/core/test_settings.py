"""Settings, middleware and resources."""

import json

import pytest

from tests.processes import text_of

MODEL = """
class Settings(BaseModel):
    host: str = Field("default", description="The database.")
    retries: int = Field(1, ge=0)
    dry: bool = False
    key: Annotated[SecretStr | None, Param(flag=False)] = None
"""
DATACLASS = '''
@dataclass
class Settings:
    """Settings.

    Attributes:
        host: The database.
    """
    host: str = "default"
    retries: Annotated[int, Field(ge=0)] = 1
    dry: bool = False
    key: Annotated[str | None, Param(flag=False)] = field(default=None, repr=False)
'''
SOURCE = """
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated
from pydantic import BaseModel, Field, SecretStr
from runa import App, CommandError, Context, Param, command
{}
def from_file(known, ctx):
    return "tool.json", json.loads(Path("tool.json").read_text()) if Path("tool.json").exists() else dict()

@command
def show(settings: Settings, ctx: Context) -> str:
    return f"{{settings.host}} from {{ctx.origins['host']}}, {{settings.retries}}, {{settings.dry}}"

@command
def leak(settings: Settings):
    raise RuntimeError(getattr(settings.key, "get_secret_value", settings.key.__str__)())

app = App("my-tool", settings=Settings, sources=[from_file])
"""


@pytest.fixture(params=[MODEL, DATACLASS], ids=["model", "dataclass"])
def tool(program, request):
    return program(SOURCE.format(request.param))


def test_a_flag_beats_a_variable_beats_a_source_beats_the_default(tool):
    assert tool("show").stdout == "default from default, 1, False\n"
    (tool.folder / "tool.json").write_text('{"host": "a", "retries": 2}')
    assert tool("show", env={"MY_TOOL_HOST": ""}).stdout == "a from tool.json, 2, False\n"
    env = {"MY_TOOL_HOST": "b", "MY_TOOL_DRY": "Yes"}
    assert tool("show", env=env).stdout == "b from variable, 2, True\n"
    assert tool("--host", "c", "show", "--retries", "3", "--no-dry", env=env).stdout == "c from flag, 3, False\n"


def test_a_mistake_is_reported_by_the_name_that_was_used(tool):
    assert "--retries: expected an integer (at least 0)" in tool("show", "--retries", "-1").stderr
    assert "MY_TOOL_RETRIES: expected an integer" in tool("--mcp", env={"MY_TOOL_RETRIES": "x"}).stderr
    (tool.folder / "tool.json").write_text('{"hots": "a"}')
    assert "hots in tool.json: unknown setting; did you mean 'host'?" in tool("show").stderr


def test_a_secret_has_no_flag_and_reaches_no_error(tool):
    text = " ".join(tool("--help").stdout.split())
    assert "--host <text> The database. [env: MY_TOOL_HOST; default: default]" in text
    assert "--key" not in text
    done = tool("leak", "--debug", env={"MY_TOOL_KEY": "hunter22"})
    assert "RuntimeError: ***" in done.stderr
    assert "hunter22" not in done.stderr


def test_callers_neither_see_nor_set_settings_and_a_mended_source_is_read_again(tool):
    (tool.folder / "tool.json").write_text('{"retries": "x"}')
    with tool.stdio("--host", "a", "--mcp") as server:
        assert server.tools()["show"]["inputSchema"]["properties"] == {}
        assert "retries in tool.json" in text_of(server.call("show"))
        (tool.folder / "tool.json").unlink()
        assert text_of(server.call("show")) == "a from flag, 1, False"
        assert "unknown argument" in text_of(server.call("show", {"host": "b"}))


WRAPPED = """
from runa import App, CommandError, command

class Outer: ...
class Inner: ...

def open_inner():
    print("open inner")
    yield Inner()
    print("close inner")

def open_outer(inner: Inner):
    print("open outer")
    yield Outer()
    print("close outer")

def audit(call, proceed):
    print("audit", call.tool, call.scope, dict(call.arguments))
    return proceed() + "!"

def guard(call, proceed):
    if call.arguments["times"] > 2:
        raise CommandError("Too many.", code="refused")
    return proceed() + "?"

@command(scope="read")
async def say(outer: Outer, inner: Inner, times: int = 1) -> str:
    return "a" * times

app = App("tool", middleware=[audit, guard], resources={Outer: open_outer, Inner: open_inner})
"""


def test_middleware_wraps_every_surface_and_resources_open_only_when_used(program):
    tool = program(WRAPPED)
    expected = ["audit say read {'times': 2}", "open inner", "open outer", "close outer", "close inner", "aa?!"]
    assert tool("say", "--times", "2").stdout.splitlines() == expected
    refused = tool("say", "--times", "3", "--json")
    assert json.loads(refused.stderr.splitlines()[-1])["error"]["code"] == "refused"
    assert "open" not in refused.stderr
    token = tool.token()
    with tool.stdio() as stdio, tool.http() as http:
        for client in (stdio, http.client(token)):
            assert text_of(client.call("say")).startswith("a?!\naudit say read {'times': 1}")
            assert text_of(client.call("say", {"times": "3"})).startswith("refused: Too many.")


OWN_WAYS = """
from contextlib import contextmanager
from pydantic import field_validator
from pydantic_settings import BaseSettings
from runa import App, command

class Settings(BaseSettings, env_prefix="OWN_"):
    name: str
    tags: list[str] = []

    @field_validator("tags", mode="before")
    @classmethod
    def split(cls, value):
        return value.split(",") if isinstance(value, str) else value

@contextmanager
def opened():
    yield complex(1)

@command
def show(settings: Settings, number: complex, no_cache: bool = True) -> str:
    return f"{settings.name} {settings.tags} {number} {no_cache}"

app = App("tool", settings=Settings, resources={complex: opened})
"""


def test_a_model_keeps_its_own_sources_and_validators(program):
    tool = program(OWN_WAYS)
    assert tool("show", "--cache", env={"OWN_NAME": "a", "TOOL_TAGS": "b,c"}).stdout == "a ['b', 'c'] (1+0j) False\n"
    assert "--name or TOOL_NAME: missing; expected text" in tool("show").stderr
