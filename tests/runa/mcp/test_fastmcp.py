"""An app as a real FastMCP server: under its middleware, beside its components, and mounted in another."""

import asyncio
import logging
import signal
import sys

import pytest
from fastmcp import FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform

from runa import App, Context, DefinitionError, command
from runa.core.scopes import Caller
from runa.mcp.access import refusal
from runa.testing import call
from tests.processes import ERAS, STATELESS, HttpServer, Stdio, text_of
from tests.runa.conftest import APPS, Program

EVERYONE = {"whoami", "refuse", "child_open"}
WRITERS = EVERYONE | {"save", "delete", "guarded", "inner_save"}
ADMINS = WRITERS | {"seen", "native", "remember", "crash", "child_plain", "child_crash"}
YES = {"action": "accept", "content": {"confirm": True}}


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    return Program(APPS / "extended.py", tmp_path_factory.mktemp("extended"))


@pytest.fixture(scope="module")
def http(extended):
    with extended.http() as server:
        yield server


def test_middleware_sees_each_call_and_each_failure(extended):
    with extended.stdio() as server:
        assert set(server.tools()) == ADMINS
        assert text_of(server.call("whoami")) == "stdio None admin\nprinted\n"
        assert text_of(server.call("refuse")) == "closed: Not today."
        assert [text_of(server.call(name)) for name in ("native", "guarded", "remember")] == [
            "native",
            "guarded",
            "kept",
        ]
        seen = text_of(server.call("seen")).splitlines()
        assert seen[:3] == ["whoami returned", "refuse raised closed: Not today.", "native returned"]
        assert server.request("tools/call", {"name": "nativ"})["error"]["code"] == -32602
        listed = server.tools()["whoami"]
    assert (listed["title"], listed["_meta"]) == ("Who am I", {"team": "core", "fastmcp": {"tags": ["public"]}})


def test_a_plain_command_never_sets_up_the_server(extended):
    done = extended("save", env={"PYTHONPROFILEIMPORTTIME": 1})
    assert (done.stdout, "fastmcp" in done.stderr) == ("saved\n", False)


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(("scope", "allowed"), [("read", EVERYONE), ("write", WRITERS), ("admin", ADMINS)])
def test_what_names_no_scope_needs_admin_unless_it_has_its_own_check(extended, http, scope, allowed, era):
    client = http.client(extended.token(scope), era=era)
    assert set(client.tools()) == allowed
    for name in ADMINS - {"refuse", "delete", "crash", "child_crash"}:
        response = client.post("tools/call", {"name": name})
        assert (response.messages[-1].get("result", {}).get("isError") is False) == (name in allowed), name
        # FastMCP's own check hides a tool, and then it is unknown.
        assert response.status == (200 if name in allowed or name == "guarded" else 403), name
    for method, params in [
        ("prompts/get", {"name": "native_prompt"}),
        ("resources/read", {"uri": "native://text"}),
        ("resources/read", {"uri": "native://notes/a"}),
    ]:
        response = client.post(method, params)
        assert (response.status, "a native" in response.text or "the native" in response.text) == (
            (200, True) if scope == "admin" else (403, False)
        )
    lists = [client.request(method)["result"] for method in ("resources/list", "resources/templates/list")]
    assert [bool(lists[0]["resources"]), bool(lists[1]["resourceTemplates"])] == [scope == "admin"] * 2
    page = http.fetch("/page", headers={"Authorization": f"Bearer {client.token}"})
    assert (page.status, http.fetch("/page").status) == (200 if scope == "admin" else 403, 401)


@pytest.mark.parametrize("name", ["crash", "child_crash"])
def test_a_native_tools_crash_is_masked_over_http(extended, http, name):
    result = http.client(extended.token()).call(name)
    assert (result["isError"], text_of(result)) == (True, "Error calling tool 'crash'")


@pytest.mark.parametrize(("era", "namespace"), [(ERAS[0], "sub"), (ERAS[1], "-")])
@pytest.mark.slow
def test_mounted_on_stdio_the_caller_is_trusted(extended, era, namespace):
    prefix = "sub_" if namespace == "sub" else ""
    with Stdio([*extended.argv, "parent", "stdio", namespace], era=era, elicit=lambda _: YES) as server:
        assert set(server.tools()) == {prefix + name for name in ADMINS}
        assert text_of(server.call(prefix + "whoami")) == "stdio None admin\nprinted\n"
        refused = server.call(prefix + "refuse")
        assert (refused["isError"], text_of(refused)) == (True, "closed: Not today.")
        result = server.call(prefix + "delete")
        if era == STATELESS:
            result = server.call("delete", inputResponses={"confirm": YES}, requestState=result["requestState"])
        assert text_of(result) == "deleted"


def test_mounted_over_http_the_caller_is_the_parents_token(extended):
    with HttpServer([*extended.argv, "parent", "guarded", "sub"]) as server:
        for era in ERAS:
            reader, writer, other = (server.client(token, era=era) for token in ("read", "write", "other"))
            assert set(reader.tools()) == {f"sub_{name}" for name in EVERYONE}
            assert text_of(reader.call("sub_whoami")) == "http read-client read\nprinted\n"
            assert text_of(reader.call("sub_save")).startswith("insufficient_scope: save needs the write scope")
            assert "insufficient_scope" in reader.request("prompts/get", {"name": "sub_draft"})["error"]["message"]
            assert text_of(writer.call("sub_save")) == "saved"
            assert text_of(writer.call("sub_native")) == "Unknown tool: 'sub_native'"
            assert "error" in writer.request("resources/read", {"uri": "native://sub/text"})
            assert not other.tools()
            assert text_of(other.call("sub_whoami")).startswith("insufficient_scope")


def test_mounted_over_http_with_no_token_nothing_runs(extended):
    with HttpServer([*extended.argv, "parent", "open", "-"]) as server:
        client = server.client(None)
        assert not client.tools()
        assert text_of(client.call("whoami")).startswith("unauthenticated: whoami needs an access token")
        assert [client.call(name)["isError"] for name in ("native", "guarded", "inner_save")] == [True] * 3


@pytest.mark.slow
def test_only_what_is_served_is_advertised(extended, cases_stdio):
    for server in cases_stdio:
        capabilities = server.greeting["capabilities"]
        assert capabilities["tools"] == {"listChanged": False}
        assert "extensions" not in capabilities
    assert cases_stdio[1].request("subscriptions/listen", {"notifications": {}})["error"]["code"] == -32601
    with Program(APPS / "work.py", extended.folder).stdio() as server:
        assert {name for name, value in server.greeting["capabilities"].items() if value} == {"tools"}
        assert not server.greeting["capabilities"].keys() & {"prompts", "resources", "completions"}
    with extended.stdio(era=STATELESS) as server:
        assert server.greeting["capabilities"].keys() >= {"tools", "prompts", "resources", "completions"}
        assert server.greeting["capabilities"]["tools"] == {"listChanged": True}


def test_fastmcps_own_client_and_methods_reach_a_command():
    @command(scope="read")
    def hello(name: str) -> dict[str, str]:
        return {"greeting": f"Hello, {name}!"}

    server = App("greet").fastmcp()
    from fastmcp import Client, FastMCP
    from fastmcp.exceptions import ToolError

    async def use():
        assert (await server.get_tool("hello")).parameters["required"] == ["name"]
        assert (await server.call_tool("hello", {"name": "Bob"})).structured_content == {"greeting": "Hello, Bob!"}
        with pytest.raises(ToolError, match="invalid_arguments: name: missing"):
            await server.call_tool("hello")
        for _ in range(2):
            async with Client(server) as client:
                assert (await client.call_tool("hello", {"name": "Ada"})).data == {"greeting": "Hello, Ada!"}

    assert isinstance(server, FastMCP)
    asyncio.run(use())


def test_a_mounted_app_leaves_its_hosts_streams_signals_and_logging_alone(capsys):
    @command(scope="read")
    async def wait() -> None:
        print("the command's")
        started.set()
        await release.wait()

    def state():
        loggers = (logging.root, logging.getLogger("runa"))
        handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
        return sys.stdin, sys.stdout, sys.stderr, handlers, [(each.level, [*each.handlers]) for each in loggers]

    async def host():
        from fastmcp import Client

        before = state()
        async with app.asgi().lifespan(), Client(server) as client:
            assert state() == before
            print("the host's, idle")
            running = asyncio.create_task(client.call_tool("wait"))
            await started.wait()
            print("the host's, during a call")
            release.set()
            assert (await running).content[0].text == "the command's\n"
            assert state() == before

    app, started, release = App("guest"), asyncio.Event(), asyncio.Event()
    server = app.fastmcp()
    asyncio.run(host())
    assert capsys.readouterr() == ("the host's, idle\nthe host's, during a call\n", "")


def test_a_ported_result_keeps_its_blocks_and_its_data():
    from fastmcp.tools import ToolResult
    from mcp_types import TextContent

    @command(scope="read")
    def both() -> ToolResult:
        return ToolResult("Found one.", {"a": 1})

    @command(scope="read")
    def blocks() -> list[TextContent]:
        return [TextContent(type="text", text=text) for text in ("one", "two")]

    app = App("ported")
    assert [call(app, "both", surface=each).data for each in ("cli", "http")] == [{"a": 1}] * 2
    server = app.fastmcp()
    results = [asyncio.run(server.call_tool(name)) for name in ("both", "blocks")]
    found = [([block.text for block in each.content], each.structured_content) for each in results]
    assert found == [(["Found one."], {"a": 1}), (["one", "two"], None)]


def test_fastmcps_habits_name_runas_way():
    with pytest.raises(AttributeError, match=r"Use ctx.log\(text, level='info'\), with no await"):
        Context().info("text")
    with pytest.raises(DefinitionError, match=r"ctx.ask\(Model, text\)"):
        Context().ask("Your name?", str)


def test_tool_search_works_for_every_token_and_keeps_to_its_scope(tmp_path):
    program = Program(APPS / "gateways.py", tmp_path)
    with program.http(env={"GATEWAY": "search"}) as server:
        reader = server.client(program.token("read"))
        assert set(reader.tools()) == {"search_tools", "call_tool"}
        found = text_of(reader.call("search_tools", {"query": "books"}))
        assert [name in found for name in ("look", "burn", "shred")] == [True, False, False]
        assert text_of(reader.call("call_tool", {"name": "look"})) == "looked as read"
        assert [reader.call("call_tool", {"name": name})["isError"] for name in ("burn", "shred")] == [True, True]


def test_the_search_of_a_mounted_server_that_knows_no_scopes_is_for_admin():
    child = FastMCP("child", transforms=[BM25SearchTransform()])
    server = App("parent", commands=[], setup_mcp=lambda server: server.mount(child)).fastmcp()
    proxy = asyncio.run(server.get_tool("call_tool"))
    assert asyncio.run(refusal(Caller("ada", "write"), proxy)).code == "insufficient_scope"
