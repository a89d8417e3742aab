"""An agent's one way to the runner: a folder that only its job can reach.

A caller writes NAME.call, makes the pipe NAME.answer, and writes NAME to the pipe `bell`. Pipes work in every kind of
sandbox, and unlike a port and a token they are of no use to another job that learns where they are.
"""

import json
import os
import re
import select
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from runa import CommandError

MOST_BYTES = 8 << 20
MOST_CALLS = 16  # at once
CALL_SECONDS = 900
SEND_SECONDS = 30
POLL_SECONDS = 0.25
_NAME = re.compile(rb"[0-9a-f]{16}")

Handler = Callable[[str, Mapping[str, Any]], Any]


def call(folder: Path, tool: str, arguments: Mapping[str, Any], is_cancelled: Callable[[], bool]) -> Any:
    """From inside a job: have the runner make a call, and return its result or raise its error."""
    name = os.urandom(8).hex()
    request = folder / f"{name}.call"
    pipe = folder / f"{name}.answer"
    try:
        request.write_text(json.dumps({"tool": tool, "arguments": dict(arguments)}, default=str), encoding="ascii")
        os.mkfifo(pipe, 0o600)
        with _descriptor(pipe, os.O_RDWR) as answers, _descriptor(folder / "bell", os.O_WRONLY) as bell:
            os.write(bell, f"{name}\n".encode())
            answer = json.loads(_read_line(answers, is_cancelled))
    except OSError:
        message = "The job in JKZ_JOB has ended, or is not this agent's."
        raise CommandError(message, code="forbidden", hint="Stop now.") from None
    finally:
        with suppress(OSError):
            request.unlink()
            pipe.unlink()
    if error := answer.get("error"):
        raise CommandError(error["message"], code=error["code"], hint=error["hint"], exit_code=error["exit_code"])
    return answer["result"]


@contextmanager
def serving(folder: Path, handle: Handler) -> Iterator[None]:
    """In the runner: answer calls for as long as the block lasts. It ends once the calls under way have."""
    os.mkfifo(folder / "bell", 0o600)
    with _descriptor(folder, os.O_RDONLY) as directory, _descriptor(folder / "bell", os.O_RDWR) as bell:
        server = _Server(directory, bell, handle)
        listener = threading.Thread(target=server.listen, name="jkz channel", daemon=True)
        listener.start()
        try:
            yield
        finally:
            server.closing.set()
            with suppress(BlockingIOError):
                os.write(bell, b"\n")
            listener.join(CALL_SECONDS)


class _Server:
    """The agent can put anything in the folder, so this follows no link and trusts no size."""

    def __init__(self, directory: int, bell: int, handle: Handler) -> None:
        self.closing = threading.Event()
        self._directory = directory
        self._bell = bell
        self._handle = handle

    def listen(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        room = threading.BoundedSemaphore(MOST_CALLS)
        with ThreadPoolExecutor(MOST_CALLS, "jkz call") as pool:
            while not self.closing.is_set():
                if _is_ready(self._bell, select.POLLIN, CALL_SECONDS):
                    with suppress(BlockingIOError):
                        for name in _NAME.findall(os.read(self._bell, 17 * 240)):
                            room.acquire()
                            pool.submit(self._answer, name.decode()).add_done_callback(lambda _: room.release())

    def _answer(self, name: str) -> None:
        with suppress(OSError), _descriptor(f"{name}.answer", os.O_WRONLY, self._directory) as pipe:
            if not stat.S_ISFIFO(os.fstat(pipe).st_mode):
                return
            rest = memoryview(json.dumps(self._outcome(name)).encode() + b"\n")
            while rest and _is_ready(pipe, select.POLLOUT, SEND_SECONDS):
                rest = rest[os.write(pipe, rest) :]

    def _outcome(self, name: str) -> dict[str, Any]:
        try:
            return {"result": self._handle(*self._request(name))}
        except CommandError as error:
            about = {"code": error.code, "hint": error.hint, "exit_code": error.exit_code}
            return {"error": {"message": error.message, **about}}

    def _request(self, name: str) -> tuple[str, dict[str, Any]]:
        with _descriptor(f"{name}.call", os.O_RDONLY, self._directory) as file:
            content = os.read(file, MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise CommandError(f"A call can have at most {MOST_BYTES >> 20} MB.", code="invalid_arguments")
        try:
            request = json.loads(content)
            return str(request["tool"]), dict(request["arguments"])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise CommandError("That is no call of jkz's.", code="invalid_arguments") from None


@contextmanager
def _descriptor(path: Path | str, flags: int, directory: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=directory)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _is_ready(descriptor: int, event: int, seconds: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, event)
    return bool(poll.poll(seconds * 1000))


def _read_line(pipe: int, is_cancelled: Callable[[], bool]) -> bytes:
    line = bytearray()
    waited = 0.0
    while not line.endswith(b"\n"):
        if is_cancelled():
            raise CommandError("The call was cancelled.", code="cancelled")
        if waited >= CALL_SECONDS:
            raise CommandError(f"The runner did not answer within {CALL_SECONDS} s.", code="timeout")
        if _is_ready(pipe, select.POLLIN, POLL_SECONDS):
            line += os.read(pipe, 1 << 16)
        else:
            waited += POLL_SECONDS
    return bytes(line)
