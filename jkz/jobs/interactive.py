"""Running a person's own command in a job's sandbox, on their input and output."""

import json
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from jkz.jobs import processes
from jkz.jobs.clones import Clone
from runa import CommandError

ATTACH = Path(__file__).with_name("attach.py")
LONGEST_SECONDS = 24 * 3600
STREAMS = (0, 1, 2)


def run(clone: Clone, argv: Sequence[str]) -> processes.Outcome:
    """Whatever the command leaves running ends with it, and all of it ends with this process."""
    if sys.platform == "win32":
        raise CommandError("`jkz try` needs Linux or macOS.", code="disabled", hint="`jkz take` gives you the work.")
    # A sandbox opens each file that a command line names. Here that must be the program alone.
    command = clone.command([sys.executable, "-I", "-S", str(ATTACH), json.dumps(argv), argv[0]])
    with _streams() as streams:
        return processes.run(
            command.argv,
            cwd=command.cwd,
            env=command.env,
            timeout=LONGEST_SECONDS,
            should_continue=lambda: True,
            marker=clone.job_folder.marker,
            streams=streams,
        )


@contextmanager
def _streams() -> Iterator[list[int]]:
    """Copies of this process's streams. An agent's code could type into the person's terminal, so it gets another."""
    with ExitStack() as stack:
        if any(map(os.isatty, STREAMS)):
            terminal = stack.enter_context(_relayed_terminal())
        else:
            terminal = -1
        copies = [os.dup(terminal if os.isatty(stream) else stream) for stream in STREAMS]
        for copy in copies:
            stack.callback(os.close, copy)
        yield copies


@contextmanager
def _relayed_terminal() -> Iterator[int]:
    import termios
    import tty

    real = next(stream for stream in (1, 2, 0) if os.isatty(stream))
    settings = termios.tcgetattr(real)
    outer, inner = os.openpty()
    os.set_blocking(outer, False)
    ended = threading.Event()
    relay = threading.Thread(target=_relay, args=(outer, real, ended), daemon=True)

    def resize(*_: object) -> None:
        termios.tcsetwinsize(inner, termios.tcgetwinsize(real))

    resize()
    termios.tcsetattr(inner, termios.TCSANOW, settings)
    on_resize = signal.signal(signal.SIGWINCH, resize)
    if os.isatty(0):
        tty.setraw(0, termios.TCSADRAIN)
    relay.start()
    try:
        yield inner
    finally:
        ended.set()
        relay.join(processes.STOP_SECONDS)
        signal.signal(signal.SIGWINCH, on_resize)
        with suppress(termios.error):  # The terminal may be gone.
            termios.tcsetattr(real, termios.TCSADRAIN, settings)
        os.close(inner)
        os.close(outer)


def _relay(outer: int, real: int, ended: threading.Event) -> None:
    """Pass keys in and output out, until the command has ended and its output is drained."""
    sources = [outer, 0] if os.isatty(0) else [outer]
    typed = b""
    with suppress(OSError):
        while True:
            has_ended = ended.is_set()
            sinks = [outer] if typed else []
            timeout = 0 if has_ended else 0.1
            readable, writable, _ = select.select(sources, sinks, [], timeout)
            if outer in readable:
                output = os.read(outer, 65536)
                while output:
                    output = output[os.write(real, output) :]
            elif has_ended:
                return
            if writable:
                typed = typed[os.write(outer, typed) :]
            if 0 in readable:
                keys = os.read(0, 4096)
                typed += keys
                if not keys:
                    sources.remove(0)
