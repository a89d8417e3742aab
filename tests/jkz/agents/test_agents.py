"""Real agent programs use the entries that `runa install` writes. The model behind them is scripted."""

import json
import re

import pytest

from tests.jkz.agents.programs import ClaudeCode, Codex, Gemini
from tests.jkz.agents.scripted_model import Call
from tests.jkz.postgres import Postgres

pytestmark = pytest.mark.outside
each_agent = pytest.mark.parametrize("kind", [ClaudeCode, Codex, Gemini], ids=lambda kind: kind.client)
JKZ = "jkz-pipeline"
# What a model would write for each argument that a step needs.
WORK = {"report": "Größe 価格: stream the rows.", "verdict": "pass", "evidence": "export.py:12 streams rows"}
APP = '''
import time
from dataclasses import dataclass
from pathlib import Path
from typing_extensions import TypedDict
from runa import App, command

@dataclass
class Settings:
    api_key: str = "unset"
    token: str = "default"  # Its variable is named in the entry, and is not set.

class Seen(TypedDict):
    key: str
    token: str
    folder: str

@command(scope="read")
def look(settings: Settings) -> Seen:
    """Show the settings and the working directory."""
    print("A line that was printed.")
    return {"key": settings.api_key[::-1], "token": settings.token, "folder": Path.cwd().name}

@command(scope="write", destructive=False, open_world=False, confirm="Ship it?")
def ship() -> str:
    """Ask first."""
    return "Shipped."

app = App("demo", settings=Settings)
if __name__ == "__main__":
    time.sleep(2)  # Longer than Codex waits for a server that is not required.
    app.run()
'''


def data_in(shown):
    """Programs wrap a tool's result in words of their own."""
    assert "{" in shown, shown
    return json.JSONDecoder().raw_decode(shown, shown.index("{"))[0]


def work_until_a_person_is_needed(first):
    """Take each answer's next step, as jkz's instructions tell a model to."""
    answer = data_in((yield first))
    entry = answer["issues"][0] if "issues" in answer else answer
    while (step := entry["next"][0])["tool"]:
        needed = {name: value for name, value in WORK.items() if name in " ".join(step["needs"])}
        entry = data_in((yield Call(step["tool"], step["arguments"] | needed, JKZ)))
    return f"Please run: {step['command']}"


@pytest.fixture
def agent(kind, agent_programs, tmp_path):
    return kind(agent_programs, tmp_path / "home")


@pytest.fixture
def project(agent, tmp_path):
    folder = tmp_path / "my shop"
    (folder / "docs").mkdir(parents=True)
    agent.shell("git", "init", "-q", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@each_agent
def test_an_agent_takes_an_issue_through_the_pipeline_in_the_operators_database(agent, project, postgres):
    agent.env["JKZ_DATABASE_URL"] = postgres.new_database()
    agent.shell("runa", "install", "jkz.app:app", "--client", agent.client, cwd=project)
    agent.shell("jkz", "init-project", cwd=project)
    (project / "jkz.toml").write_text("strict = false")  # One script plays every role, and commits nothing.
    agent.shell("jkz", "trust", "--yes", cwd=project)
    for first in [
        Call("transition_phase", {"issue": "7", "to": "ready", "title": "Export"}, JKZ),
        Call("get_status", {"issue": "7"}, JKZ),
    ]:
        assert "Please run: jkz approve 7" in agent.run(work_until_a_person_is_needed(first), server=JKZ, cwd=project)
        approved = json.loads(agent.shell("jkz", "approve", "7", "--yes", "--json", cwd=project))
    assert approved["phase"] == "approved"
    assert WORK["report"] in agent.shell("jkz", "get-deliberation-state", "7", "--role", "builder", cwd=project)
    assert not (project / ".git/jkz/jkz.db").exists()


@each_agent
def test_a_script_gets_its_settings_and_its_answers_reach_the_model(agent, project):
    (project / "demo.py").write_text(APP)
    agent.shell("runa", "install", "demo.py", "--client", agent.client, cwd=project)
    agent.env["DEMO_API_KEY"] = "abc"
    shown = {}

    def script():
        for tool in ("look", "ship"):
            shown[tool] = yield Call(tool, {}, "demo")

    # Of the three, Claude Code alone reads the project's file from a folder below it.
    agent.run(script(), server="demo", cwd=project / "docs" if isinstance(agent, ClaudeCode) else project)
    assert all(f'"{value}"' in shown["look"].replace("\\", "") for value in ("cba", "default", "my shop")), shown
    assert "A line that was printed." in shown["look"]
    assert "`demo ship`" in shown["ship"]  # Nobody was there to ask, so nobody refused.
    assert "did not agree" not in shown["ship"]


@each_agent
def test_an_agent_finds_the_server_and_the_skill_that_jkz_setup_registers(agent, project, postgres):
    database = {"JKZ_DATABASE_URL": postgres.new_database()} if isinstance(agent, Codex) else {}
    agent.env |= database | {"PATH": f"{agent.programs}:{agent.env['PATH']}"}
    agent.shell("jkz", "setup", "--yes", cwd=project)
    agent.shell("jkz", "add", "Export orders", cwd=project)
    (agent.home / ".codex").mkdir(exist_ok=True)
    (agent.home / ".codex/config.toml").write_text(f'[projects."{project}"]\ntrust_level = "trusted"\n')

    def script():
        shown = yield Call("get_deliberation_state", {"issue": "1", "brief": True}, JKZ)
        return data_in(shown)["brief"].splitlines()[0]

    assert "You are the architect of issue 1" in agent.run(script(), server=JKZ, cwd=project)
    assert re.search("Take an issue of the jkz pipeline|jkz/SKILL.md", json.dumps(agent.requests[0]))
