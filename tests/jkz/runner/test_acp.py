"""Agents with `acp`, played by a scripted stand-in. tests/jkz/agents has the real programs."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests import processes
from tests.jkz.crew import Crew
from tests.jkz.driver import only

pytestmark = only("sqlite")


@pytest.fixture
def crew(jkz):
    return Crew(jkz)


def hire(crew, play):
    """The script is not committed, so only the person's checkout has it."""
    shutil.copy(Path(__file__).with_name("acp_stand_in.py"), crew.root / "agent.py")
    crew.trust(
        f'agents.it.acp = {json.dumps([sys.executable, "-S", "./agent.py", play])}\nroles.architect.agent = "it"'
    )


def test_it_gets_the_brief_the_server_and_its_permissions_and_its_usage_is_recorded(crew):
    hire(crew, "works")
    crew.add(route="light")
    crew.run()
    (job,) = crew.jobs()
    assert (job["status"], job["tokens"], job["dollars"]) == ("done", 30, 0.25), crew.output(job)
    assert crew.output(job) == "I got allow_once.\n> set_agent null"
    assert "You are the architect of issue 1" in crew.screen("1")


@pytest.mark.slow
def test_its_errors_are_told_apart(crew):
    crew.add(route="light")
    hire(crew, "signed-out")
    assert "The agent it is not signed in" in crew.run(status=1)
    hire(crew, "no-credits")
    assert "out of credits" in crew.run(status=1)
    assert crew.turns() == ["architect stopped"] * 2
    hire(crew, "other-protocol")
    crew.run(status=1)
    reason = crew.jkz.status("1")["reason"]
    assert "Unknown option" in reason
    assert "does not speak the Agent Client Protocol" in reason


@pytest.mark.slow
def test_setup_declares_the_well_known_ones(crew):
    for name in ("opencode", "qwen"):
        (crew.stage / name).write_text("#!/bin/sh\n")
        (crew.stage / name).chmod(0o755)
    crew.write_policy("")
    crew.jkz.run("setup", "--yes", env={"PATH": f"{crew.stage}:{processes.child_env()['PATH']}"})
    agents = tomllib.loads((crew.root / "jkz.toml").read_text())["agents"]
    assert (agents["opencode"], agents["qwen"]) == ({"acp": ["opencode", "acp"]}, {"acp": ["qwen", "--acp"]})
