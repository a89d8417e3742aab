"""Runs one program and ends it with all its children: at its time limit, and at once if jkz itself goes away.

jkz starts this file as a script, so it uses only the standard library. It reads its orders as a line of JSON, takes the
end of its input as the sign to stop, and prints the program's pid and then its outcome as lines of JSON.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

KEPT_BYTES = 8192
PUBLISH_SECONDS = 0.5
MARKER_SECONDS = 0.5
stopped = threading.Event()


def main() -> None:
    orders = json.loads(sys.stdin.buffer.readline())
    try:
        os.chdir(orders["cwd"])
        adopt_descendants()
        outcome = watch(orders)
    except (OSError, ValueError) as error:
        program = orders["run"][0]
        if isinstance(error, FileNotFoundError) and "/" in program and os.access(program, os.F_OK):
            error = OSError("its #! line names no interpreter that exists, or ends in CRLF")
        outcome = {"status": "not_started", "exit_code": None, "output": f"{program} could not be started: {error}"}
    say(outcome)
    os._exit(0)  # A thread is still reading the input.


def say(message: dict[str, Any]) -> None:
    with suppress(OSError):
        print(json.dumps(message), flush=True)


def watch(orders: dict[str, Any]) -> dict[str, Any]:
    argv = orders["run"]
    given = orders["input"].encode()
    kept = orders.get("kept", KEPT_BYTES)
    if sys.platform == "win32":  # which by itself would not find npm.cmd
        argv = [shutil.which(argv[0]) or argv[0], *argv[1:]]
    stdin, stdout, stderr = orders.get("streams") or (subprocess.PIPE, subprocess.PIPE, subprocess.STDOUT)
    program: Any = subprocess.Popen(argv, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)
    say({"pid": program.pid})
    tail = bytearray()
    grown = threading.Event()

    def feed() -> None:
        if program.stdin:
            with suppress(OSError), program.stdin:
                program.stdin.write(given)

    def drain() -> None:
        while program.stdout and (chunk := program.stdout.read1()):
            tail.extend(chunk)
            del tail[:-kept]
            grown.set()

    def publish() -> None:
        draft = Path(orders["tail"] + ".new")
        while grown.wait() and not stopped.wait(PUBLISH_SECONDS):
            grown.clear()
            with suppress(OSError):
                draft.write_bytes(bytes(tail))
                draft.replace(orders["tail"])

    def stop_with_jkz() -> None:
        sys.stdin.buffer.read()
        stopped.set()
        kill(program)

    def stop_with_marker() -> None:
        while Path(orders["marker"]).exists() and not stopped.wait(MARKER_SECONDS):
            pass
        kill(program)

    reader = start(drain)
    start(feed)
    start(stop_with_jkz)
    if orders["marker"]:
        start(stop_with_marker)
    if "tail" in orders:
        start(publish)
    try:
        exit_code = program.wait(orders["timeout"])
    except subprocess.TimeoutExpired:
        exit_code = None
    kill(program)  # Whatever it left running would overlap the next run.
    program.wait()
    kill_adopted()
    reader.join(1)
    if exit_code is None:
        status = "timeout"
    else:
        status = "failed" if exit_code else "ok"
    return {"status": status, "exit_code": exit_code, "output": tail.decode(errors="replace")}


def start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def kill(program: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            program.kill()
        else:
            os.killpg(program.pid, signal.SIGKILL)


def adopt_descendants() -> None:
    """Keep hold of children that leave the program's process group, or outlive their parent."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: orphans become this process's children
    elif sys.platform == "win32":
        # This process joins a job object, as its descendants then do. Windows kills them all when it exits.
        kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
        handle = ctypes.c_void_p
        kernel32.CreateJobObjectW.restype = kernel32.GetCurrentProcess.restype = handle
        job = handle(kernel32.CreateJobObjectW(None, None))
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION (class 9), whose fifth 32-bit word is LimitFlags.
        word_count = 36 if ctypes.sizeof(handle) == 8 else 28
        limits = (ctypes.c_uint32 * word_count)()
        limits[4] = 0x2000  # JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        if not (
            kernel32.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
            and kernel32.AssignProcessToJobObject(job, handle(kernel32.GetCurrentProcess()))
        ):
            raise ctypes.WinError(ctypes.get_last_error())


def kill_adopted() -> None:
    """Each child that dies hands its own children to this process, so go on until there are none."""
    if sys.platform == "linux":
        with suppress(ChildProcessError, PermissionError):
            while os.waitpid(-1, os.WNOHANG)[0] or kill_children():
                pass


def kill_children() -> bool:
    children = []
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int((stat / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(stat.name))
    for child in children:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    return bool(children)


if __name__ == "__main__":
    main()
