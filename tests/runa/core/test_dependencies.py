"""Factories of every form, once a process and once a call, and async middleware."""

import asyncio
import io
import signal
import sqlite3
import sys
import threading
from contextlib import asynccontextmanager, closing, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Protocol, TextIO
from unittest.mock import MagicMock

import anyio
import pytest

from runa import App, CommandError, command
from runa.testing import call
from tests.processes import Process, text_of, until

surfaces = pytest.mark.parametrize("surface", ["cli", "stdio", "http"])


class Thing:
    def __init__(self, loop=None):
        self.loop = loop


def passing_through(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def factories(events):
    """Each notes when it opens, the failure that it sees, and when it closes."""

    def generator():
        events.append("open")
        try:
            yield Thing()
        except CommandError as error:  # Swallowed, which must not make the call a success.
            events.append(error.message)
        events.append("close")

    async def async_generator():
        loop = asyncio.get_running_loop()
        async with anyio.create_task_group():  # It must be left by the task that entered it.
            with contextmanager(generator)():
                yield Thing(loop)
        assert asyncio.get_running_loop() is loop

    class Manager:
        def __enter__(self):
            self.inner = contextmanager(generator)()
            return self.inner.__enter__()

        def __exit__(self, *failure):
            return self.inner.__exit__(*failure)

    class AsyncManager:
        async def __aenter__(self):
            self.inner = asynccontextmanager(async_generator)()
            return await self.inner.__aenter__()

        async def __aexit__(self, *failure):
            return await self.inner.__aexit__(*failure)

    return {
        "generator": generator,
        "wrapped generator": passing_through(generator),
        "contextmanager": contextmanager(generator),
        "manager class": Manager,
        "function that returns a manager": lambda: Manager(),
        "async generator": async_generator,
        "asynccontextmanager": asynccontextmanager(async_generator),
        "wrapped asynccontextmanager": passing_through(asynccontextmanager(async_generator)),
        "async manager class": AsyncManager,
    }


@surfaces
@pytest.mark.parametrize("lifetime", ["resources", "per_call"])
@pytest.mark.parametrize("form", factories([]))
def test_a_factory_of_any_form_is_opened_used_and_closed(form, lifetime, surface):
    @command(scope="read")
    async def use(thing: Thing) -> None:
        assert thing.loop in (None, asyncio.get_running_loop())
        events.append(type(thing).__name__)
        raise CommandError("failed")

    events = []
    outcome = call(App("tool", **{lifetime: {Thing: factories(events)[form]}}), "use", surface=surface)
    assert outcome.message == "failed"
    assert events == ["open", "Thing", *(["failed"] if lifetime == "per_call" else []), "close"]


@surfaces
def test_a_coroutine_opens_on_the_commands_loop_and_a_finished_value_is_not_entered(surface):
    async def connect():
        return Thing(asyncio.get_running_loop())

    @command(scope="read")
    async def use(thing: Thing, lock: threading.Semaphore) -> bool:
        return thing.loop is asyncio.get_running_loop() and lock.acquire(blocking=False)

    app = App("tool", resources={Thing: connect, threading.Semaphore: lambda: threading.Semaphore(1)})
    assert call(app, "use", surface=surface).data == {"result": True}


@surfaces
def test_async_middleware_wraps_a_call_that_stays_on_its_thread(surface):
    def outer(call, proceed):
        threads.append(threading.get_ident())
        return proceed() + " outer"

    async def inner(call, proceed):
        await asyncio.sleep(0)
        try:
            return await proceed() + " inner"
        except KeyError:
            raise CommandError("Translated.", code="not_found") from None

    @command(scope="read", confirm="Sure?")
    def use(key: str) -> str:
        threads.append(threading.get_ident())
        return {"a": "found"}[key] if key else next(iter(()))

    threads, app = [], App("tool", middleware=[outer, inner])
    assert call(app, "use", {"key": "a"}, surface=surface, confirm=True).data == "found inner outer"
    assert threads[-1] == threads[-2]
    assert call(app, "use", {"key": "b"}, surface=surface, confirm=True).code == "not_found"
    assert call(app, "use", {"key": ""}, surface=surface, confirm=True).code == "internal_error"


def test_a_stand_in_for_the_type_is_not_entered_and_a_manager_of_one_is():
    class Greeter(Protocol):
        def greet(self): ...

    class Opener:
        async def __aenter__(self):
            return mock

        async def __aexit__(self, *_): ...

    @command(scope="read")
    def use(stream: TextIO, greeter: Greeter, connection: sqlite3.Connection) -> bool:
        return greeter is connection is mock

    stream, mock = io.StringIO(), MagicMock()
    app = App("tool", resources={TextIO: lambda: stream, Greeter: Opener, sqlite3.Connection: lambda: mock})
    assert (call(app, "use").data, stream.closed) == ({"result": True}, False)


@surfaces
def test_a_command_sees_the_context_variable_that_an_async_factory_sets(surface):
    async def tenant():
        token = variable.set("acme")
        yield Thing()
        variable.reset(token)

    @command(scope="read")
    async def use(thing: Thing) -> str:
        return variable.get()

    variable = ContextVar("tenant", default="none")
    assert (call(App("tool", per_call={Thing: tenant}), "use", surface=surface).data, variable.get()) == (
        "acme",
        "none",
    )


def test_a_process_wide_factory_cannot_take_a_per_call_value():
    def shared(thing: Thing):
        return sqlite3.Row

    @command(scope="read")
    def use(row: sqlite3.Row) -> None: ...

    app = App("tool", resources={sqlite3.Row: shared}, per_call={Thing: lambda: Thing()})
    assert "lives too long to take a key of per_call=" in call(app, "use", surface="stdio").message


@surfaces
def test_a_failure_to_commit_fails_the_call_and_a_clean_exit_commits(surface):
    def transaction():
        yield Thing()
        raise CommandError("Could not commit.", code="conflict")

    @command(scope="read")
    def use(thing: Thing, leave: bool = False):
        return sys.exit() if leave else "done"

    app = App("tool", per_call={Thing: transaction})
    assert [call(app, "use", {"leave": leave}, surface=surface).code for leave in (False, True)] == ["conflict"] * 2


BANK = """
import asyncio, sqlite3, time
from pathlib import Path
from fastmcp.server.dependencies import get_access_token
from starlette.responses import PlainTextResponse
from runa import App, CommandError, Context, Route, command

class Shared(str): ...
class Own(str): ...
class Pool: ...

def shared(ctx: Context):
    return Shared(f"{ctx.caller} {ctx.scope} {get_access_token()}")

def own(ctx: Context, shared: Shared):
    return Own(ctx.caller)

async def pool():
    made = Pool()
    made.loop = asyncio.get_running_loop()
    yield made
    Path("closed").write_text(str(made.loop is asyncio.get_running_loop()))

def transaction():
    connection = sqlite3.connect("bank.db", timeout=30)
    try:
        with connection:
            yield connection
    finally:
        connection.close()
        Path("released").touch()

@command(scope="write")
def whoami(shared: Shared, own: Own) -> str:
    return f"{shared}; {own}"

def insert(ctx: Context, db: sqlite3.Connection, name: str, fail: bool = False) -> None:
    db.execute("insert into rows values (?)", [name])
    Path(f"{name}-inserted").touch()
    while not (Path(name).exists() or ctx.cancelled):
        time.sleep(0.01)
    if fail:
        raise CommandError("No.")

@command(scope="write", timeout=0.5)
def hurried(ctx: Context, db: sqlite3.Connection) -> None:
    insert(ctx, db, "late")

@command(scope="write")
async def pooled(pool: Pool, seconds: float = 0) -> bool:
    Path("started").touch()
    await asyncio.sleep(seconds)
    return pool.loop is asyncio.get_running_loop()

async def page(pool: Pool):
    return PlainTextResponse(str(await pooled(pool)))

insert = command(scope="write")(insert)
app = App(
    "tool",
    resources={Shared: shared, Pool: pool},
    per_call={Own: own, sqlite3.Connection: transaction},
    routes=[Route("/page", page, "self")],
)
"""


def test_a_failed_or_cancelled_call_rolls_back_while_another_commits(program):
    tool = program(BANK)
    with closing(sqlite3.connect(tool.folder / "bank.db")) as db, tool.stdio() as server:
        db.execute("create table rows (name)")
        assert text_of(server.call("hurried")).startswith("timeout")
        until(lambda: (tool.folder / "released").exists())
        failing = server.start("tools/call", {"name": "insert", "arguments": {"name": "bad", "fail": True}})
        until(lambda: (tool.folder / "bad-inserted").exists())
        passing = server.start("tools/call", {"name": "insert", "arguments": {"name": "good"}})
        for name in ("good", "bad"):
            (tool.folder / name).touch()
        assert [server.answer(key)["result"]["isError"] for key in (failing, passing)] == [True, False]
        assert db.execute("select name from rows").fetchall() == [("good",)]


@pytest.mark.slow
def test_a_shared_value_holds_nothing_of_its_first_caller_and_one_loop_serves_all(program):
    tool = program(BANK)
    with tool.http() as server:
        for name in ("ada", "bob"):
            client = server.client(tool.token("admin", name))
            assert text_of(client.call("whoami")) == f"None read None; {name}"
        assert (server.fetch("/page").text, client.call("pooled")["structuredContent"]) == ("True", {"result": True})
    assert (tool.folder / "closed").read_text() == "True"


def test_ctrl_c_closes_an_async_dependency(program):
    tool = program(BANK)
    with Process([*tool.argv, "pooled", "--seconds", "600"], cwd=tool.folder) as running:
        until(lambda: (tool.folder / "started").exists())
        running.process.send_signal(signal.SIGINT)
        assert (running.wait(), running.log) == (130, "")
    assert (tool.folder / "closed").read_text() == "True"
