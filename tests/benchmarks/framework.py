"""runa against the two libraries that it stands on."""

import json
import selectors
import socket
import sys
import time
from contextlib import ExitStack

from tests.benchmarks.measuring import command, compare, megabytes, show, timed
from tests.processes import ERAS, HANDSHAKE, HttpClient, HttpServer, Process, Stdio, run, text_of, until

FUNCTION = '''
@{decorator}
def {name}(name: str, times: int = 1) -> str:
    """Greet someone."""
    {give}(f"Hello {{name}}" * times)
'''
WITH_ENUM = '''
import enum
from datetime import datetime

class Tone(enum.Enum):
    WARM = "warm"
    COOL = "cool"

@{decorator}
def {name}(name: str, tone: Tone = Tone.COOL, at: datetime | None = None) -> str:
    """Greet someone."""
    {give}(f"Hello {{name}}, {{tone.value}} at {{at:%H:%M}}")
'''
WITH_MODEL = '''
from pydantic import BaseModel

class Greeting(BaseModel):
    text: str
    times: int

@{decorator}
def {name}(name: str, times: int = 1) -> Greeting:
    """Greet someone."""
    {give}(Greeting(text=f"Hello {{name}}", times=times))
'''
ROWS = """
import atexit, re, sys
from collections.abc import Iterator
from typing import TypedDict
from runa import App, command

class Row(TypedDict):
    number: int
    name: str

@command
def rows(count: int) -> Iterator[Row]:
    for number in range(count):
        yield {"number": number, "name": f"row {number}"}

atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
App("rows").run()
"""
FRAMES = {
    "runa": ("from runa import App, command\napp = App('bench')", "command(scope='read')", "return", "app.run()"),
    "typer": ("import typer\napp = typer.Typer()", "app.command()", "print", "app()"),
    "fastmcp": (
        "import sys\nfrom fastmcp import FastMCP\napp = FastMCP('bench')",
        "app.tool",
        "return",
        "app.run('http', show_banner=False, port=int(sys.argv[-1]), stateless_http=True, log_level='warning')"
        " if '--port' in sys.argv else app.run(show_banner=False)",
    ),
}


def program(folder, library, commands=2, first=FUNCTION):
    """The same functions under one library. They are in a module, so that their bytecode is cached as an app's is."""
    head, decorator, give, start = FRAMES[library]
    sources = {"hello": first} | {f"other{number}": FUNCTION for number in range(1, commands)}
    functions = [source.format(decorator=decorator, name=name, give=give) for name, source in sources.items()]
    module = f"with_{library}_{commands}_{len(first)}"
    (folder / f"{module}.py").write_text("\n".join([head, *functions, f"def main():\n    {start}\n"]))
    (folder / f"run_{module}.py").write_text(f"from {module} import main\nmain()\n")
    return [sys.executable, folder / f"run_{module}.py"]


def hello(folder, library="typer", commands=2):
    return command([*program(folder, library, commands), "hello", "Ada"], "Hello Ada", cwd=folder)


def stdio(folder, library, era=HANDSHAKE):
    return Stdio([*program(folder, library), "--mcp"], era=era, cwd=folder)


def greeting(server):
    def call():
        assert text_of(server.call("hello", {"name": "Ada"})) == "Hello Ada"

    return call


def start(folder):
    compare("A command, against plain Typer", hello(folder, "runa"), hello(folder), 31)
    compare("With 500 commands, against plain Typer with two", hello(folder, "runa", 500), hello(folder), 31)
    for title, source, words in (
        ("With an enum and a datetime, against Typer", WITH_ENUM, ["--tone", "warm", "--at", "2026-01-31T09:30:00"]),
        ("With a pydantic result, against Typer", WITH_MODEL, []),
    ):
        lines = [[*program(folder, library, first=source), "hello", "Ada", *words] for library in ("runa", "typer")]
        compare(title, *(command(line, "Hello Ada", cwd=folder) for line in lines), 31)

    def first_list(library):
        began = time.perf_counter()
        with stdio(folder, library) as server:
            assert "hello" in server.tools()
            return time.perf_counter() - began

    compare("Spawn to the first tools/list", lambda: first_list("runa"), lambda: first_list("fastmcp"), 15)


def calls(folder):
    for era in ERAS:
        with stdio(folder, "runa", era) as ours, stdio(folder, "fastmcp", era) as plain:
            compare(f"A stdio call, {era}", timed(greeting(ours), 100), timed(greeting(plain), 100), 21)
    env, argv = {"XDG_STATE_HOME": folder}, program(folder, "runa")
    token = run([*argv, "token", "create", "bench", "--scope", "read"], env=env, cwd=folder).stdout.strip()
    with HttpServer([*argv, "serve", "--http"], env=env, cwd=folder) as ours, _plain_http(folder) as plain:
        for era in ERAS:
            sides = [
                _load(HttpClient(port, secret, era=era)) for port, secret in ((ours.port, token), (plain.port, None))
            ]
            compare(f"HTTP calls on 8 connections, {era}", *sides, 15)


def _plain_http(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = Process([*program(folder, "fastmcp"), "--port", port], cwd=folder)
    server.port = port
    until(lambda: _listens(port), "plain FastMCP")
    return server


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _load(client, calls=1000):
    """Seconds a call, with eight in flight. Raw sockets keep the client's share of the machine small.

    With fewer calls, only some turns would include a server's full garbage collection.
    """
    params = {"name": "hello", "arguments": {"name": "Ada"}}
    body = json.dumps(client.message("tools/call", params))
    headers = client.headers("tools/call", params) | {"Host": "127.0.0.1", "Content-Length": len(body)}
    request = "\r\n".join(
        ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    ).encode()

    def measure():
        with ExitStack() as stack, selectors.DefaultSelector() as selector:
            began, sent, answered = time.perf_counter(), 8, 0
            for _ in range(8):
                connection = stack.enter_context(socket.create_connection(("127.0.0.1", client.port)))
                selector.register(connection, selectors.EVENT_READ, bytearray())
                connection.sendall(request)
            while answered < calls:
                for key, _ in selector.select():
                    key.data.extend(key.fileobj.recv(65536))
                    if key.data.endswith((b"\r\n0\r\n\r\n", b"}")):
                        assert b'"text":"Hello Ada"' in key.data, key.data
                        key.data.clear()
                        answered += 1
                        if sent < calls:
                            sent += 1
                            key.fileobj.sendall(request)
            return (time.perf_counter() - began) / calls

    return measure


def streaming(folder, count=1_000_000):
    (folder / "rows.py").write_text(ROWS)

    def peak(rows):
        done = run([sys.executable, "rows.py", "rows", rows, "--format", "jsonl"], cwd=folder, timeout=900)
        assert done.stdout.count("\n") == rows, done.stderr
        return int(done.stderr) / 1024

    few, many = peak(1000), peak(count)
    show(
        f"Peak memory of {count:,} rows of jsonl, against 1,000",
        f"{many / few:.2f}",
        f"{many:.1f} MB against {few:.1f} MB",
    )


def memory(folder):
    with stdio(folder, "runa") as ours, stdio(folder, "fastmcp") as plain:
        for server in (ours, plain):
            timed(greeting(server), 2000)()
        early, other = megabytes(ours), megabytes(plain)
        show(
            "A stdio server's memory, against plain FastMCP",
            f"{early / other:.2f}",
            f"{early:.1f} MB against {other:.1f} MB",
        )
        timed(greeting(ours), 98_000)()
        late = megabytes(ours)
        show("After 100,000 calls, against after 2,000", f"{late / early:.2f}", f"{late:.1f} MB against {early:.1f} MB")
