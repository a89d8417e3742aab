"""An account's or a vendor's trouble blocks no issue, and a budget is kept or refused."""

import json
from typing import NamedTuple

import pytest

from jkz.config.agent_programs import AgentProgram
from jkz.runner.programs import adapter_of
from jkz.runner.programs.troubles import Trouble
from tests.jkz.crew import Crew
from tests.jkz.driver import only

GIVES_UP = "sys.exit('Words that jkz has never seen')"


@pytest.fixture
def crew(jkz):
    return Crew(jkz)


def claude(error, text="API Error"):
    return {"type": "assistant", "error": error, "message": {"content": [{"type": "text", "text": text}]}}


def codex(message):
    return {"type": "turn.failed", "error": {"message": message}}


def gemini(message):
    return {"type": "result", "error": {"message": message}, "stats": {"models": {}}}


class Case(NamedTuple):
    program: str
    event: dict
    trouble: Trouble | None
    exit_code: int = 1


CASES = [
    Case("claude", claude("billing_error"), Trouble.ACCOUNT),
    Case("claude", claude("model_not_found"), Trouble.MODEL),
    Case("claude", claude("overloaded"), Trouble.OUTAGE),
    Case(
        "claude", claude("unknown", "API Error: 400 You have reached your specified API usage limits"), Trouble.ACCOUNT
    ),
    Case("claude", claude("invalid_request", "Prompt is too long"), None),
    Case("claude", claude(None, "The shop says: out of credits, status 503"), None),
    Case("codex", codex("Your workspace is out of credits. Add credits to continue."), Trouble.ACCOUNT),
    Case("codex", codex("You hit your spend cap set in your workspace."), Trouble.ACCOUNT),
    Case("codex", codex("Quota exceeded. Check your plan and billing details."), Trouble.ACCOUNT),
    Case("codex", codex("You've hit your usage limit. Visit the settings to purchase more credits"), Trouble.LIMIT),
    Case("codex", codex("Selected model is at capacity. Please try a different model."), Trouble.OUTAGE),
    Case("codex", codex("We're currently experiencing high demand"), Trouble.OUTAGE),
    Case("codex", codex("unexpected status 503 Service Unavailable"), Trouble.OUTAGE),
    Case("codex", codex("The 'gpt-0' model is not supported when using Codex"), Trouble.MODEL),
    Case("codex", codex("Your refresh token was revoked. Please log out and sign in again."), Trouble.SIGNED_OUT),
    Case("codex", codex("Codex ran out of room in the model's context window."), None),
    Case("codex", {"type": "item.completed", "item": {"type": "agent_message", "text": "Out of credits"}}, None),
    Case("gemini", gemini("[API Error: An unknown error occurred.]"), Trouble.OUTAGE, exit_code=247),
    Case("gemini", gemini("models/gemini-0 is not found for API version v1beta"), Trouble.MODEL, exit_code=148),
    Case("gemini", gemini("You have exhausted your daily quota on this model."), Trouble.LIMIT, exit_code=173),
    Case("gemini", gemini("Reached max session turns"), None, exit_code=53),
]


def test_a_programs_own_error_says_whose_trouble_it_is():
    for case in CASES:
        adapter = adapter_of(AgentProgram("it", program=case.program))
        assert adapter.read(json.dumps(case.event), case.exit_code).trouble == case.trouble, case


@only("sqlite")
@pytest.mark.parametrize("jobs", ["1", pytest.param("3", marks=pytest.mark.slow)])
def test_an_agent_that_fails_at_once_on_two_issues_stops_the_run_and_blocks_nothing(crew, jobs):
    crew.plays(builder=[GIVES_UP] * 9)
    keys = [crew.add() for _ in range(3)]
    said = crew.run("--jobs", jobs, status=1)
    assert "The agent stand-in failed at once on issue" in said
    assert "blocked" not in [crew.jkz.status(key)["phase"] for key in keys]


@only("sqlite")
@pytest.mark.slow
def test_an_issue_is_blocked_once_its_agent_has_worked_on_another_or_there_is_none(crew):
    crew.plays({"1 builder": [GIVES_UP] * 2, "3 builder": [GIVES_UP] * 2})
    crew.add()
    crew.add()
    crew.run(status=1)
    assert "Words that jkz has never seen" in crew.jkz.status("1")["reason"]
    assert (crew.turns("1"), crew.waits_for("2")) == (["builder failed"] * 2, "approve")
    crew.add()
    crew.run(status=1)
    assert (crew.turns("3"), crew.waits_for("3")) == (["builder failed"] * 2, "unblock")


@only("sqlite")
@pytest.mark.slow
def test_a_budget_is_kept_by_dollars_or_by_a_price_and_otherwise_stops_the_run(crew):
    uses_tokens = """succeed(); print('{"tokens": 2000}')"""
    crew.plays(builder=[uses_tokens], judge=[uses_tokens])
    crew.add()
    crew.add()
    said = crew.run("--budget", "0.01", status=1)
    assert "--budget cannot be kept: the agent stand-in reported no dollars" in said
    assert len(crew.jobs()) == 1

    crew.hire(dollars_per_million_tokens=5)
    assert "The budget of $0.01 is spent" in crew.run("--budget", "0.01")
    assert [job["dollars"] for job in crew.jobs()] == [None, 0.01]
