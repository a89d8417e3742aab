"""What an adapter does: it words a program's command line, and reads the lines of JSON that the program prints."""

import json
import math
import shlex
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jkz.config.agents import AgentProgram
from jkz.config.policy import Policy

SERVER = "jkz-pipeline"
SERVER_COMMAND = (sys.executable, "-P", "-m", "jkz", "--mcp")  # -P: no module of the agent's folder is imported
SERVER_SECONDS = 120  # to start, on a machine that is busy with other agents
# None can write outside its checkout. Gemini CLI has no other way to delete a file.
HARMLESS = ("jkz diff", "git status", "git mv", "git rm", "git clean")
LOOKING = ("git diff", "git log", "git show")  # Each can, with --output. Claude Code allows the rest by itself.
CALL_CHARACTERS = 200


class Setting(NamedTuple):
    """Where a program starts: in `folder`, of the checkout `top`.

    `root` is the person's own checkout, and `variables` names those that jkz's server needs.
    """

    root: Path
    top: Path
    folder: Path
    scratch: Path
    policy: Policy
    variables: Sequence[str]

    @property
    def commands(self) -> list[str]:
        """How the shell commands begin that an agent may run."""
        return [*(shlex.join(check.run) for check in self.policy.checks), *HARMLESS]

    @property
    def shell_notice(self) -> str:
        """Spares an agent the turns that it would spend on finding this out."""
        listed = ", ".join(f"`{command}`" for command in (*self.commands, *LOOKING))
        return f"Nobody is here to grant a permission. Your shell runs these, also with more arguments: {listed}.\n\n"


class Launch(NamedTuple):
    """A command line, with the variables and the files in its folder that it needs.

    Its stdin gets the preface, and then the brief.
    """

    argv: Sequence[str]
    env: Mapping[str, str] = {}
    files: Mapping[str, str] = {}
    preface: str = ""


@dataclass
class Reading:
    """What a program said of its own run. `text` is its output in a form for people."""

    text: str = ""
    tokens: int | None = None
    dollars: float | None = None
    model: str | None = None
    signed_out: bool = False
    limited: bool = False
    lifts_in: float | None = None  # seconds


class Program(ABC):
    """An adapter for one declared agent."""

    gives_dollars = False
    sign_in = "Sign it in"

    def __init__(self, agent: AgentProgram) -> None:
        self.agent = agent

    def executable(self, root: Path) -> str:
        return str(self.agent.program)

    def is_installed(self, root: Path) -> bool:
        return shutil.which(self.executable(root)) is not None

    @abstractmethod
    def launch(self, setting: Setting) -> Launch: ...

    @abstractmethod
    def take(self, event: Any, reading: Reading) -> str | None:
        """Note what one line of JSON says, and give the text to show for it."""

    def take_exit_code(self, exit_code: int | None, reading: Reading) -> None:  # noqa: B027 (most have none to read)
        """Note what the exit code says."""

    def read(self, output: str, exit_code: int | None = None) -> Reading:
        """A line that is not the JSON that the adapter expects is shown as it is."""
        reading, shown = Reading(), []
        for line in output.removesuffix("\n").split("\n"):
            text: str | None = f"{line}\n"
            if line.startswith("{"):
                with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    text = self.take(json.loads(line), reading)
            shown.append(text if isinstance(text, str) else "")
        reading.text = "".join(shown).strip()
        self.take_exit_code(exit_code, reading)
        return reading

    def _model_and_args(self, flag: str) -> list[str]:
        return [*([flag, self.agent.model] if self.agent.model else []), *self.agent.args]


def amount(value: object) -> float:
    """A count or a price that the store can hold."""
    if isinstance(value, int | float) and 0 <= value < 1e12 and math.isfinite(value):
        return value
    raise ValueError(value)


def call_line(tool: str, arguments: object) -> str:
    return f"> {tool} {json.dumps(arguments, ensure_ascii=False)}"[:CALL_CHARACTERS] + "\n"
