"""Running a project's program under the supervisor, which ends it and all its children."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jkz.text.masking import mask

SECRETS = ("JKZ_DATABASE_URL", "JKZ_TOKEN", "JKZ_STATE_KEY", "JKZ_FORGE_TOKEN", "JKZ_NOTIFY", "JKZ_JOB", "PGPASSWORD")
SUPERVISOR = Path(__file__).with_name("supervisor.py")
POLL_SECONDS = 0.25
STOP_SECONDS = 20


class Outcome(NamedTuple):
    """How a program ended, with the end of its output."""

    status: Literal["ok", "failed", "timeout", "not_started"]
    exit_code: int | None
    output: str


class Tail(NamedTuple):
    """A file in which the last `size` bytes of a program's output are kept up to date while it runs."""

    path: Path
    size: int


def environment() -> dict[str, str]:
    """This process's variables, without jkz's secrets."""
    # jkz writes and reads a program's pipes as UTF-8, where Python on Windows would assume the ANSI code page.
    defaults = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}
    return defaults | {name: value for name, value in os.environ.items() if name.upper() not in SECRETS}


def free_port() -> int:
    import socket

    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: int,
    should_continue: Callable[[], bool],
    stdin: str = "",
    marker: Path | None = None,
    keep: int | None = None,
    tail: Tail | None = None,
    streams: Sequence[int] = (),
) -> Outcome:
    """`should_continue` is asked several times a second, and False stops the program.

    So does the removal of the file `marker`, and the death of this process. With `streams`, the
    program has these three descriptors as its input, output and error output, and jkz keeps none of what it prints.
    """
    orders = {"run": argv, "cwd": str(cwd), "input": stdin, "timeout": timeout}
    orders["marker"] = marker and str(marker)
    orders["streams"] = streams
    if keep:
        orders["kept"] = keep
    if tail:
        orders["tail"] = str(tail.path)
        orders["kept"] = tail.size
    command = [sys.executable, "-I", "-S", str(SUPERVISOR)]
    with tempfile.TemporaryFile() as report:
        supervisor: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=report, env=env, start_new_session=True, pass_fds=streams
        )
        try:
            supervisor.stdin.write(json.dumps(orders).encode() + b"\n")
            supervisor.stdin.flush()
            while supervisor.poll() is None and should_continue():
                with suppress(subprocess.TimeoutExpired):
                    supervisor.wait(POLL_SECONDS)
        finally:
            _stop(supervisor)
        report.seek(0)
        said = {name: value for line in report for name, value in json.loads(line).items()}
    if "status" in said:
        # A caller that asks for a tail parses it first, and masks what it shows.
        output = said["output"] if tail else mask(said["output"])
        return Outcome(said["status"], said["exit_code"], output)
    if "pid" in said and sys.platform != "win32":
        with suppress(OSError):
            os.killpg(said["pid"], signal.SIGKILL)
    return Outcome("failed", None, "It was killed.")


def _stop(supervisor: Any) -> None:
    with suppress(OSError):
        supervisor.stdin.close()
    try:
        supervisor.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        supervisor.kill()
        supervisor.wait()
