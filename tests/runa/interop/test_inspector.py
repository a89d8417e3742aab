"""The MCP Inspector's command line, which is built on the TypeScript client, against real servers."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.processes import HttpServer, run

pytestmark = pytest.mark.outside

DEPLOY = [sys.executable, Path(__file__).with_name("deploy.py")]
CASES = [sys.executable, Path(__file__).parents[1] / "apps" / "cases.py"]
LIST = ["--method", "tools/list", "--strict"]
CALL = ["--method", "tools/call", "--tool-name", "deploy", "--tool-arg", "service=api", "env=staging"]


@pytest.fixture
def inspect(node_tools, tmp_path):
    def inspector(target, *flags):
        argv = [node_tools / "mcp-inspector", "--cli", *target, "--", "--stored-auth-only", *flags]
        return run(argv, cwd=tmp_path, env={"HOME": tmp_path, "MCP_INSPECTOR_SECRET_STORE": "memory"})

    return inspector


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    """Its address, and a token for each scope."""
    state = {"XDG_STATE_HOME": tmp_path_factory.mktemp("state")}
    made = {scope: run([*DEPLOY, "token", "create", scope, "--scope", scope], env=state) for scope in ("read", "write")}
    with HttpServer([*DEPLOY, "serve", "--http"], env=state) as server:
        yield server.url, {scope: f"Authorization: Bearer {each.stdout.strip()}" for scope, each in made.items()}


def answer(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("era", ["legacy", "modern"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_it_lists_and_calls_a_tool(inspect, http, transport, era):
    target, flags = ([*DEPLOY, "--mcp"], []) if transport == "stdio" else ([http[0]], ["--header", http[1]["write"]])
    [tool] = answer(inspect(target, *flags, "--protocol-era", era, *LIST))["tools"]
    assert (tool["name"], tool["inputSchema"]["required"]) == ("deploy", ["service", "env"])
    result = answer(inspect(target, *flags, "--protocol-era", era, *CALL))
    assert result["structuredContent"] == {"url": "https://staging.example.com/api", "status": "deployed"}


def test_it_gets_only_what_its_token_allows(inspect, http):
    assert answer(inspect([http[0]], "--header", http[1]["read"], *LIST))["tools"] == []
    refused = inspect([http[0]], *LIST)
    assert (refused.returncode > 0, refused.stdout, "auth_required" in refused.stderr) == (True, "", True)


def test_strict_finds_nothing_in_jkz(inspect):
    result = inspect(["jkz", "--mcp"], *LIST)
    assert "get_status" in [tool["name"] for tool in answer(result)["tools"]]
    assert not re.findall(r"^(?:Error|Warning): tool .*\n.*", result.stderr, re.MULTILINE)


def test_strict_accepts_every_type(inspect):
    result = inspect([*CASES, "--mcp"], *LIST)
    assert len(answer(result)["tools"]) > 10
    assert not re.findall(r"^(?:Error|Warning): tool .*\n.*", result.stderr, re.MULTILINE)


def test_strict_does_find_an_argument_of_any_type(inspect, tmp_path):
    app = DEPLOY[1].read_text().replace("service: str", "service: list[object]")
    (tmp_path / "loose.py").write_text(app)
    result = inspect([sys.executable, "loose.py", "--mcp"], *LIST)
    assert 'Warning: tool "deploy"' in result.stderr
