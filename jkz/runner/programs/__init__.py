"""One adapter for each agent program. A new one is a subclass of `Program`, named here and in jkz.config.agents."""

from jkz.config.agents import AgentProgram
from jkz.runner.programs.claude import Claude
from jkz.runner.programs.codex import Codex
from jkz.runner.programs.command import Command
from jkz.runner.programs.gemini import Gemini
from jkz.runner.programs.program import Program

_BY_NAME: dict[str | None, type[Program]] = {"claude": Claude, "codex": Codex, "gemini": Gemini, None: Command}


def adapter_of(agent: AgentProgram) -> Program:
    return _BY_NAME[agent.program](agent)
