"""The libraries' private parts that runa only overrides, patches or probes. Their loss would be silent."""

import asyncio
import getpass
import inspect
import sys

import pytest
import typer
import uvicorn
from fastmcp import FastMCP
from typer._click import termui
from typer.main import get_command
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tests.processes import run, text_of


@pytest.mark.parametrize(
    ("owner", "name", "parameters"),
    [
        (FastMCP, "_get_tool", ["self", "name", "version"]),
        (FastMCP, "_on_set_logging_level", ["self", "ctx", "params"]),
        (HttpToolsProtocol, "on_response_complete", ["self"]),
        (uvicorn.Server, "startup", ["self", "sockets"]),
        (uvicorn.Server, "shutdown", ["self", "sockets"]),
        (uvicorn.Server, "handle_exit", []),  # sse-starlette wraps it, and hides its parameters.
        (getpass, "_raw_input", ["prompt", "stream", "input"]),
    ],
)
def test_an_overridden_function_still_exists(owner, name, parameters):
    assert list(inspect.signature(getattr(owner, name)).parameters)[: len(parameters)] == parameters


def test_a_mounted_component_names_its_server_and_its_original():
    child, parent = FastMCP("child"), FastMCP("parent")
    child.tool(lambda: "", name="tool")
    child.prompt(lambda: "", name="prompt")
    child.resource("a://b", name="resource")(lambda: "")
    child.resource("a://b/{c}", name="template")(lambda c: c)
    parent.mount(child, "sub")
    listings = (parent.list_tools, parent.list_prompts, parent.list_resources, parent.list_resource_templates)
    tool, prompt, resource, template = (asyncio.run(listing())[0] for listing in listings)
    assert {each._server for each in (tool, prompt, resource, template)} == {child}
    originals = [tool._original_name, prompt._original_name, resource._original_uri, template._original_uri_template]
    assert originals == ["tool", "prompt", "a://b", "a://b/{c}"]


def test_a_call_does_not_load_the_state_store(work):
    with work.stdio(env={"PYTHONPROFILEIMPORTTIME": 1}) as server:
        assert text_of(server.call("count", {"to": 1})) == "counted"
    assert ("fastmcp.server.context" in server.log, "key_value.aio.stores.memory" in server.log) == (True, False)


@pytest.mark.parametrize("module", ["_v2025_11_25", "_v2026_07_28"])
def test_a_wire_model_is_built_at_its_first_use_where_pydantic_does_that_safely(module):
    script = f"""
import runa.mcp, pydantic.main
from mcp_types.{module} import ListToolsResult as model
print(model.__pydantic_complete__ != hasattr(pydantic.main, "_rebuild_lock"))
try:
    model.model_validate({{"tools": 1}})
except pydantic.ValidationError:
    print(model.__pydantic_complete__)
"""
    done = run([sys.executable, "-c", script])
    assert done.stdout.split() == ["True", "True"], done.stderr


def test_typer_still_has_what_adoption_patches():
    app = typer.Typer(add_completion=False)
    app.command("hello")(lambda name: None)
    command = get_command(app)
    assert command.callback.__code__.co_qualname == "get_callback.<locals>.wrapper"
    assert len(command.make_parser(command.context_class(command))._args) == 1
    assert "_getchar" in termui.getchar.__code__.co_names
