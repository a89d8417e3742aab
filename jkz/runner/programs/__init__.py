"""One adapter for each agent program.

A new one is a subclass of `Program`, named here and in jkz.config.agent_programs.
"""

from pathlib import PurePath

from jkz.config.agent_programs import AgentProgram
from jkz.runner.programs.acp import Acp, Opencode, Qwen
from jkz.runner.programs.claude import Claude
from jkz.runner.programs.codex import Codex
from jkz.runner.programs.command import Command
from jkz.runner.programs.gemini import Gemini
from jkz.runner.programs.program import Program

_NATIVE: dict[str, type[Program]] = {"claude": Claude, "codex": Codex, "gemini": Gemini}
_OVER_ACP: dict[str, type[Program]] = {"opencode": Opencode, "qwen": Qwen}


def adapter_of(agent: AgentProgram) -> Program:
    if agent.program:
        return _NATIVE[agent.program](agent)
    if agent.acp:
        return _OVER_ACP.get(PurePath(agent.acp[0]).name, Acp)(agent)
    return Command(agent)
