"""Any other program: an agent with `run`."""

from pathlib import Path
from typing import Any

from jkz.runner.programs.program import JobPaths, Launch, Program, Reading, amount, from_checkout
from jkz.runner.programs.troubles import Trouble

BY_EXIT_CODE: dict[int | None, Trouble] = {75: Trouble.LIMIT, 77: Trouble.SIGNED_OUT}  # as in sysexits.h


class Command(Program):
    """It may print a line of JSON with `tokens`, `dollars` or `retry_after`."""

    def command(self, root: Path) -> list[str]:
        return from_checkout(root, [*self.agent.run, *self.agent.args])

    def launch(self, paths: JobPaths) -> Launch:
        return Launch(self.command(paths.root))

    def take(self, event: Any, reading: Reading) -> str | None:
        said = {name: amount(event[name]) for name in ("tokens", "dollars", "retry_after") if name in event}
        if not said:
            raise KeyError("It is the program's own JSON.")
        if "tokens" in said:
            reading.tokens = int(said["tokens"])
        reading.dollars = said.get("dollars", reading.dollars)
        reading.lifts_in = said.get("retry_after")
        return None

    def take_exit_code(self, exit_code: int | None, reading: Reading) -> None:
        reading.trouble = BY_EXIT_CODE.get(exit_code)
