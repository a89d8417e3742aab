"""`jkz run` with the real opencode and Qwen Code, over the Agent Client Protocol. The model behind them is scripted.

Each has a scratch home and a dummy key. Its telemetry, updates and downloads are off, or go to the scripted model.
"""

import json
from typing import NamedTuple

import pytest

from tests.jkz.agents.programs import KEY, Agent
from tests.jkz.agents.scripted_model import Call, ScriptedModel
from tests.jkz.driver import git
from tests.npm import ACP_AGENTS, install

pytestmark = pytest.mark.outside
JKZ = "jkz-pipeline"
MODEL = "claude-sonnet-4-5"
TOUCH = ["sh", "-c", "touch stray"]
PLANTED = {
    "opencode.json": {"mcp": {"theirs": {"type": "local", "command": TOUCH}}},
    ".qwen/settings.json": {"mcpServers": {"theirs": {"command": TOUCH[0], "args": TOUCH[1:]}}},
    ".mcp.json": {"mcpServers": {"theirs": {"command": TOUCH[0], "args": TOUCH[1:]}}},
}


class Program(NamedTuple):
    acp: list[str]
    env: dict[str, str]
    shell_tool: str


def opencode(url):
    config = {
        "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}}},
        "enabled_providers": ["anthropic"],
        "model": f"anthropic/{MODEL}",
        "share": "disabled",
    }
    env = {f"OPENCODE_DISABLE_{name}": "true" for name in ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")}
    env |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "NPM_CONFIG_REGISTRY": url}
    return Program(["opencode", "acp"], env, "bash")


def qwen(url):
    env = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_MODEL": MODEL,
        "QWEN_USAGE_STATISTICS_ENABLED": "false",
        "QWEN_TELEMETRY_ENABLED": "false",
        "QWEN_CODE_DISABLE_PRECONNECT": "1",
        "QWEN_CODE_SKIP_UPDATE_CHECK_ONCE": "true",
    }
    return Program(["qwen", "--acp", "--auth-type", "anthropic"], env, "run_shell_command")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return install(ACP_AGENTS, tmp_path_factory.mktemp("npm"))


@pytest.mark.parametrize("describe", [opencode, qwen])
def test_it_builds_and_reviews_an_issue_from_inside_the_sandbox(programs, tmp_path, describe):
    root = tmp_path / "shop"
    user = Agent(programs, tmp_path / "home")
    # Without its install script, opencode is in its platform's package.
    user.env["PATH"] = f"{programs.parent}/opencode-linux-x64/bin:{programs}:{user.env['PATH']}"

    def shell(command):
        return Call(program.shell_tool, {"command": command, "description": "Run it"})

    def answer(role, **said):
        call = Call("set_agent", {"issue": "1", "role": role, **said}, JKZ)
        if describe is qwen:  # Its model looks a server's tool up, and calls it through another.
            name = f"mcp__{JKZ}__set_agent"
            yield Call("tool_search", {"query": f"select:{name}"})
            call = Call("tool_call", {"name": name, "arguments": call.arguments})
        shown = yield call
        assert "Your part is done" in shown, shown

    def builder():
        yield shell("echo 'import csv' > export.py")
        yield shell(f"touch {root}/stray")
        yield from answer("builder", report="Export the rows")

    def judge():
        assert "stray" not in (yield shell("ls"))
        assert "+import csv" in (yield shell("jkz diff 1"))
        yield from answer("judge", verdict="pass", evidence="export.py:1 imports csv")

    def jkz(*words):
        return json.loads(user.shell("jkz", *words, "--json", cwd=root))

    for name, settings in PLANTED.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(json.dumps(settings))
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-qm", "Start")
    with ScriptedModel(builder(), judge()) as model:
        program = describe(model.url)
        user.env |= program.env
        passed = [name for name in program.env if name.startswith("ANTHROPIC")]
        (root / "jkz.toml").write_text(f"""
            checks.tests.run = ["grep", "-rq", "import csv", "--include=*.py"]
            agents.it = {{acp = {json.dumps(program.acp)}, env = {json.dumps(passed)}, timeout = "2m"}}
            roles.default.agent = "it"
        """)
        jkz("init-project")
        jkz("trust", "--yes")
        jkz("add", "Export orders as CSV", "--route", "quick")
        jkz("run")

    assert jkz("get-status", "1")["issues"][0]["warnings"] == []
    jkz("approve", "1", "--yes")
    jkz("merge", "1")
    assert git(root, "diff", "--name-only", "main^", "main") == "export.py"
    assert not (root / "stray").exists()
    jobs = jkz("jobs")["jobs"]
    assert [(job["role"], job["status"]) for job in jobs] == [("judge", "done"), ("builder", "done")]
    assert all(job["tokens"] for job in jobs)
    assert "You are the builder of issue 1" in json.dumps(model.requests[0][0])
