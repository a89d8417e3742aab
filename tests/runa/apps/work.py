"""Commands that ask, take long, print and get stuck. They leave their traces as files in the working directory."""

import asyncio
import atexit
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from runa import App, Context, command

if os.environ.get("WORK_NOISY"):
    print("noise at import")
    atexit.register(print, "noise at exit")


def trace(name):
    with Path(name).open("a") as file:
        file.write("x")


class Connection:
    pass


def connect() -> Iterator[Connection]:
    trace("opened")
    yield Connection()
    trace("closed")


@command(scope="write", confirm="Delete {name}?", destructive=True)
def delete(name: str) -> str:
    trace(name)
    return f"deleted {name}"


@command(scope="write")
async def twice(ctx: Context, name: str) -> str:
    try:
        ctx.confirm("Sure?")
    except Exception:
        trace(f"{name}-caught")
        raise
    ctx.confirm("Really?")
    trace(name)
    return "done"


@command(scope="write")
def sign(ctx: Context, name: str) -> str:
    ctx.confirm(f"Sign {Path(name).read_text() if Path(name).exists() else name}?", person=True)
    return "signed"


@command(scope="write", confirm="Go?", timeout=0.5)
def hurried() -> str:
    return "in time"


@command(scope="read")
def count(ctx: Context, to: int, hold: str = "") -> str:
    for done in range(1, to + 1):
        ctx.progress(done, to, f"[red]step {done}")
    while hold and not Path(hold).exists():
        time.sleep(0.01)
    return "counted"


@command(scope="read")
async def count_async(ctx: Context, to: int) -> str:
    for done in range(1, to + 1):
        ctx.progress(done, to, f"[red]step {done}")
    return "counted"


@command(scope="read")
def hold(ctx: Context, connection: Connection, name: str, deaf: bool = False) -> str:
    """Run until the file `name` exists, or the call is cancelled."""
    print(f"first of {name}")
    trace(f"{name}-started")
    while not Path(name).exists():
        if ctx.cancelled and not deaf:
            trace(f"{name}-cancelled")
            return "cancelled"
        time.sleep(0.01)
    sys.stdout.buffer.write(f"last of {name}\n".encode())
    return "released"


@command(scope="read")
async def hold_async(name: str) -> str:
    trace(f"{name}-started")
    try:
        await asyncio.sleep(600)
    except asyncio.CancelledError:
        trace(f"{name}-cancelled")
        raise
    return "slept"


@command(scope="read", timeout=0.3)
def slow(ctx: Context, name: str) -> str:
    return hold(ctx, None, name)


@command(scope="read", timeout=0.3)
async def slow_async(name: str) -> str:
    return await hold_async(name)


@command(scope="read")
async def block_the_loop() -> None:
    trace("blocked")
    threading.Thread(target=time.sleep, args=[600]).start()
    time.sleep(600)


@command(scope="read")
def noisy() -> str:
    print("own print")
    child = subprocess.run([sys.executable, "-c", "print('child read', repr(open(0).read()))"], check=True)
    thread = threading.Thread(target=print, args=["stray thread"])
    thread.start()
    thread.join()
    os.write(1, b"raw write\n")
    return f"child exited with {child.returncode}"


@command(scope="read")
def flood(size: int) -> None:
    for _ in range(size // 100):
        print("x" * 99)


@command(scope="read")
def threads() -> int:
    return threading.active_count()


app = App("work", resources={Connection: connect}, max_calls=int(os.environ.get("WORK_MAX_CALLS", "256")))

if __name__ == "__main__":
    app.run()
