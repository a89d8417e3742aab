"""What an adapter does: it words a program's command line, and reads the lines of JSON that the program prints."""

import json
import math
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jkz.config.agent_programs import AgentProgram
from jkz.jobs.sandbox import variables
from jkz.runner.agent_sign_ins import OwnFiles
from jkz.runner.programs.troubles import Trouble

SERVER = "jkz-pipeline"
SERVER_COMMAND = (sys.executable, "-P", "-m", "jkz", "--mcp")  # -P: no module of the agent's folder is imported
SERVER_SECONDS = 120  # to start, on a machine that is busy with other agents
CALL_CHARACTERS = 200
READ_AGENTS_MD = "If this repository has an AGENTS.md, at its top or in your folder, read it first, and follow it.\n\n"


class JobPaths(NamedTuple):
    """`root` is the project in the person's own checkout. The others are the job's, as its programs see them."""

    root: Path
    top: Path
    folder: Path
    home: Path
    channel: Path


class Launch(NamedTuple):
    """A command line, with what it needs.

    Attributes:
        files: The texts of files to put in the project's folder, by name. No commit gets them.
        home_files: The same for the job's home.
        secrets: What those files hold that must be masked.
    """

    argv: Sequence[str]
    env: Mapping[str, str] = {}
    files: Mapping[str, str] = {}
    home_files: Mapping[str, str] = {}
    secrets: Sequence[str] = ()


@dataclass
class Reading:
    """What a program said of its own run. `text` is its output in a form for people."""

    text: str = ""
    tokens: int | None = None
    dollars: float | None = None
    model: str | None = None
    trouble: Trouble | None = None
    lifts_in: float | None = None  # seconds until the trouble passes
    could_not_start: bool = False
    has_begun: bool = False  # whether its model has answered. Only a program that `retries_in_silence` sets it.


class Program(ABC):
    """An adapter for one declared agent."""

    gives_only_tokens = False  # and never dollars
    retries_in_silence = False
    sign_in = "Sign it in"
    own_variables: tuple[str, ...] = ()  # patterns of the names that it reads
    home_variable = ""  # the one that moves its folder, which a job has in its own home

    def __init__(self, agent: AgentProgram) -> None:
        self.agent = agent

    def command(self, root: Path) -> list[str]:
        """The program, with the arguments that the policy gives it."""
        model = ["--model", self.agent.model] if self.agent.model else []
        return [str(self.agent.program), *model, *self.agent.args]

    def is_installed(self, root: Path) -> bool:
        return shutil.which(self.command(root)[0]) is not None

    def variables(self) -> dict[str, str]:
        """Its own, and those that the policy passes to this agent."""
        found = variables.matching(self.own_variables) | variables.named(self.agent.env)
        found.pop(self.home_variable, None)
        return found

    def own_files(self) -> list[OwnFiles]:
        return []

    def prompt(self, brief: str) -> str:
        """What the program gets on its input."""
        return brief

    @abstractmethod
    def launch(self, paths: JobPaths) -> Launch: ...

    @abstractmethod
    def take(self, event: Any, reading: Reading) -> str | None:
        """Note what one line of JSON says, and give the text to show for it."""

    def take_exit_code(self, exit_code: int | None, reading: Reading) -> None:  # noqa: B027 (most have none to read)
        """Note what the exit code says."""

    def read(self, output: str, exit_code: int | None = None) -> Reading:
        """A line that is not the JSON that the adapter expects is shown as it is."""
        reading = Reading()
        shown = []
        for line in output.removesuffix("\n").split("\n"):
            text: str | None = f"{line}\n"
            if line.startswith("{"):
                with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    text = self.take(json.loads(line), reading)
            if isinstance(text, str):
                shown.append(text)
        reading.text = "".join(shown).strip()
        self.take_exit_code(exit_code, reading)
        price = self.agent.dollars_per_million_tokens
        if reading.dollars is None and reading.tokens is not None and price is not None:
            reading.dollars = reading.tokens * price / 1_000_000
        return reading


def from_checkout(root: Path, words: Sequence[str]) -> list[str]:
    """A path is the person's own file, and not the clone's copy, which a builder could have changed."""
    program, *arguments = words
    if "/" in program:
        program = str(root / program)
    return [program, *(str(root / word) if word.startswith("./") else word for word in arguments)]


def values_in(env_file: Path) -> dict[str, str]:
    """The variables in a program's own `.env`, where its documentation tells people to keep their key."""
    from dotenv import dotenv_values

    with suppress(OSError, ValueError):
        return {name: value for name, value in dotenv_values(env_file, encoding="utf-8-sig").items() if value}
    return {}


def amount(value: object) -> float:
    """A count or a price that the store can hold."""
    if isinstance(value, int | float) and 0 <= value < 1e12 and math.isfinite(value):
        return value
    raise ValueError(value)


def call_line(tool: str, arguments: object) -> str:
    return f"> {tool} {json.dumps(arguments, ensure_ascii=False)}"[:CALL_CHARACTERS] + "\n"
