"""Runs one program and sees that it ends, children and all: on time, and at once if jkz itself goes away.

jkz starts this file as a script, so it uses only the standard library. It reads its orders as a line of JSON, takes the
end of its input as the sign to stop, and prints the outcome as JSON.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

KEPT_BYTES = 4096  # as JSON this still fits a pipe's buffer, so printing it never waits for jkz


def main() -> None:
    orders = json.loads(sys.stdin.buffer.readline())
    try:
        outcome = watch(orders["run"], orders["input"].encode(), orders["timeout"])
    except (OSError, ValueError) as error:
        program = orders["run"][0]
        if isinstance(error, FileNotFoundError) and os.access(program, os.F_OK):
            error = OSError("its #! line names no interpreter that exists, or ends in CRLF")
        outcome = {"status": "failed", "exit_code": None, "output": f"{program} could not be started: {error}"}
    with suppress(OSError):
        print(json.dumps(outcome), flush=True)
    os._exit(0)  # A thread is still reading the input.


def watch(argv: list[str], given: bytes, timeout: float) -> dict[str, Any]:
    pipe = subprocess.PIPE
    program: Any = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True)
    tail = bytearray()

    def feed() -> None:
        with suppress(OSError), program.stdin:
            program.stdin.write(given)

    def drain() -> None:
        while chunk := program.stdout.read1():
            tail[:] = (tail + chunk)[-KEPT_BYTES:]

    def outlive_nobody() -> None:
        sys.stdin.buffer.read()
        end(program.pid)

    reader = start(drain)
    start(feed)
    start(outlive_nobody)
    try:
        exit_code = program.wait(timeout)
    except subprocess.TimeoutExpired:
        exit_code = None
    end(program.pid)  # Whatever it left running would overlap the next run.
    program.wait()
    reader.join(1)
    status = "timeout" if exit_code is None else "failed" if exit_code else "ok"
    return {"status": status, "exit_code": exit_code, "output": tail.decode(errors="replace")}


def start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def end(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
