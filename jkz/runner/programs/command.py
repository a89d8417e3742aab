"""Any other program: an agent with `run`."""

from pathlib import Path
from typing import Any

from jkz.runner.programs.program import JobPaths, Launch, Program, Reading, amount

LIMITED, SIGNED_OUT = 75, 77  # EX_TEMPFAIL and EX_NOPERM of sysexits.h


class Command(Program):
    """It may print a line of JSON with `tokens`, `dollars` or `retry_after`."""

    def executable(self, root: Path) -> str:
        return str(root / self.agent.run[0]) if "/" in self.agent.run[0] else self.agent.run[0]

    def launch(self, paths: JobPaths) -> Launch:
        """A path is the project's own file, and not the checkout's copy, which a builder could have changed."""
        words = (*self.agent.run[1:], *self.agent.args)
        arguments = [str(paths.root / word) if word.startswith("./") else word for word in words]
        return Launch([self.executable(paths.root), *arguments])

    def take(self, event: Any, reading: Reading) -> str | None:
        said = {name: amount(event[name]) for name in ("tokens", "dollars", "retry_after") if name in event}
        if not said:
            raise KeyError("It is the program's own JSON.")
        reading.tokens = int(said["tokens"]) if "tokens" in said else reading.tokens
        reading.dollars, reading.lifts_in = said.get("dollars", reading.dollars), said.get("retry_after")
        return None

    def take_exit_code(self, exit_code: int | None, reading: Reading) -> None:
        reading.limited, reading.signed_out = exit_code == LIMITED, exit_code == SIGNED_OUT
