"""The stdio server, on real pipes and in both eras."""

import json
import signal
import threading

import pytest

from tests.processes import ERAS, text_of, until

both_eras = pytest.mark.parametrize("era", ERAS)
STOPS = {
    "end of input": (lambda process: process.stdin.close(), 0),
    "SIGTERM": (lambda process: process.send_signal(signal.SIGTERM), 0),
    "SIGINT": (lambda process: process.send_signal(signal.SIGINT), 130),
}


def start(server, name, /, **arguments):
    return server.start("tools/call", {"name": name, "arguments": arguments})


def test_the_server_has_the_apps_identity(cases_stdio):
    older, newer = (server.greeting for server in cases_stdio)
    identity = {"name": "cases", "version": "1.2.3", "description": "A table of cases."}
    assert older["serverInfo"] == newer["_meta"]["io.modelcontextprotocol/serverInfo"] == identity
    assert older["instructions"] == newer["instructions"] == "Hi."


@pytest.mark.parametrize("era", ["2024-11-05", "2025-06-18"])
@pytest.mark.slow
def test_older_clients_are_served_by_plain_serve(cases, era):
    with cases.stdio("serve", era=era) as server:
        assert server.greeting["protocolVersion"] == era
        assert text_of(server.call("untagged")) == "done"


@both_eras
def test_nothing_but_protocol_reaches_stdout(work, era):
    (work.folder / ".env").write_bytes(b"FASTMCP_PORT=none\n\xff\xfe")
    with work.stdio(era=era, env={"WORK_NOISY": 1}) as server:
        assert [block["text"] for block in server.call("noisy")["content"]] == ["child exited with 0", "own print\n"]
        server.process.stdin.close()
        assert server.wait() == 0
        assert server.lines.get() is None
    expected = ["noise at import", "child read ''", "stray thread", "raw write", "noise at exit"]
    assert server.log.splitlines() == expected


@both_eras
@pytest.mark.slow
def test_slow_calls_block_nothing_and_keep_their_own_output(work, era):
    names = [f"call{number}" for number in range(60)]
    with work.stdio(era=era) as server:
        keys = [start(server, "hold", name=name) for name in names]
        until(lambda: all(work.traces(f"{name}-started") for name in names))
        assert "hold" in server.tools()
        assert text_of(server.call("count", {"to": 1})) == "counted"
        for name in names:
            (work.folder / name).touch()
        for name, key in zip(names, keys, strict=True):
            assert text_of(server.answer(key)["result"]) == f"released\nfirst of {name}\nlast of {name}\n"
        assert work.traces("opened") == 1
        until(lambda: server.call("threads")["structuredContent"]["result"] <= 4, "the idle threads to end")


@both_eras
@pytest.mark.parametrize("how", STOPS)
@pytest.mark.slow
def test_a_stopping_server_answers_what_finishes_and_leaves_what_is_stuck(work, era, how):
    stop, status = STOPS[how]
    with work.stdio(era=era) as server:
        quick, stuck = start(server, "hold", name="quick"), start(server, "hold", name="stuck", deaf=True)
        until(lambda: work.traces("quick-started") and work.traces("stuck-started"))
        stop(server.process)
        threading.Timer(0.3, (work.folder / "quick").touch).start()
        assert text_of(server.answer(quick)["result"]).startswith("released")
        assert "before the server had to stop" in text_of(server.answer(stuck)["result"])
        assert server.wait() == status
    assert work.traces("closed") == 1
    assert server.log == ""


@pytest.mark.parametrize("how", STOPS)
@pytest.mark.slow
def test_a_server_answers_and_stops_while_an_async_command_blocks(work, how):
    stop, status = STOPS[how]
    with work.stdio() as server:
        start(server, "block_the_loop")
        until(lambda: work.traces("blocked"))
        assert text_of(server.call("count", {"to": 1})) == "counted"
        stop(server.process)
        assert server.wait() == status


def test_an_idle_server_stops_at_the_first_interrupt(work):
    with work.stdio() as server:
        server.process.send_signal(signal.SIGINT)
        assert (server.wait(), server.log) == (130, "")


def test_requests_that_are_piped_in_at_once_are_all_answered(cases, cases_stdio):
    calls = [cases_stdio[1].message("tools/call", {"name": "write"}) for _ in range(20)]
    done = cases("--mcp", stdin="\ufeff" + "\r\n\r\n".join(map(json.dumps, calls)))
    assert {json.loads(line)["id"] for line in done.stdout.splitlines()} == {call["id"] for call in calls}


@pytest.mark.parametrize(
    ("line", "key", "code"),
    [
        (b"not json", None, -32700),
        (b'{"jsonrpc":"2.0","id":-1,"method":"tools/call","params":{"name":"\xff"}}', -1, -32700),
        (b'{"jsonrpc":"2.0","id":-2,"method":"tools/call","params":' + b"[" * 100_000, -2, -32700),
        (
            b'{"method":"ping","params":{"id":1,"a":"' + b"x" * 2**24 + b'"},"jsonrpc":"2.0","id":"last"}',
            "last",
            -32600,
        ),
        (b'{"jsonrpc":"2.0","id":-3,"method":"tools/call","params":{"arguments":[]}}', -3, -32602),
        (b'{"jsonrpc":"2.0","id":-4,"method":"nothing"}', -4, -32601),
        (b"[]", None, -32600),
        (b'{"jsonrpc":"2.0","id":-5}', -5, -32600),
        (b'{"jsonrpc":"2.0","id":01,"method":"ping"}', None, -32700),
        (b'{"id":-6,"method":"ping"}', -6, -32600),
        (b'{"jsonrpc":"2.0","method":"ping","params":[{}],"id":"a/b","more":{}}', "a/b", -32600),
        (b'{"jsonrpc":"2.0","id":1.5,"method":"ping"}', None, -32600),
    ],
    ids=[
        *("junk", "not UTF-8", "too deep", "too long", "no name", "no such method", "a batch", "no method"),
        *("a leading zero", "no version", "params in a list", "a fraction for an id"),
    ],
)
def test_a_bad_line_is_refused_and_the_next_call_answered(cases_stdio, line, key, code):
    server = cases_stdio[0]
    server.send(line)
    assert server.answer(key)["error"]["code"] == code
    assert text_of(server.call("write")) == "written"


def test_what_a_call_prints_is_capped(work):
    with work.stdio() as server:
        text = text_of(server.call("flood", {"size": 2**21}))
    assert text.endswith("[output cut at 1 MiB]")
    assert len(text) < 2**20 + 100


def test_a_client_may_probe_and_then_fall_back_to_initialize(cases):
    with cases.stdio(era=ERAS[1]) as server:
        assert "result" in server.request("server/discover")
        server.era = ERAS[0]
        client = {"protocolVersion": ERAS[0], "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
        assert server.request("initialize", client)["result"]["protocolVersion"] == ERAS[0]
        server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        assert text_of(server.call("untagged")) == "done"


SHORT_OF_THREADS = """
import threading
from pathlib import Path
from runa import App, command

start = threading.Thread.start

def start_unless_told(thread):
    if Path("no-threads").exists():
        raise RuntimeError("can't start new thread")
    start(thread)

threading.Thread.start = start_unless_told

@command(scope="read")
async def hello() -> str:
    return "hello"

app = App("tool", max_calls=2)
"""


def test_a_server_recovers_when_threads_can_start_again(program):
    tool = program(SHORT_OF_THREADS)
    with tool.stdio() as server:
        (tool.folder / "no-threads").touch()
        for _ in range(3):
            assert text_of(server.call("hello")).startswith("busy: The system gives the server no more threads")
        (tool.folder / "no-threads").unlink()
        assert text_of(server.call("hello")) == "hello"


PRINTING = """
from runa import App, command

@command(scope="read")
def count() -> int:
    print("counting")
    return 3

@command(scope="read")
def totals() -> dict[str, int]:
    print("adding")
    return {"a": 1}

app = App("tool")
"""


def test_clients_that_show_only_structured_content_get_the_prints_inside_it(program):
    with program(PRINTING).stdio(era=ERAS[1]) as server:
        for name, inside in [("claude-code", True), ("codex-mcp-client", True), ("tests", False)]:
            meta = {"io.modelcontextprotocol/clientInfo": {"name": name, "version": "1"}}
            result = server.call("count", _meta=meta)
            assert result["structuredContent"] == {"result": 3} | ({"_printed": "counting\n"} if inside else {})
            assert result["content"][-1]["text"] == "counting\n"
            assert server.call("totals", _meta=meta)["structuredContent"] == {"a": 1}  # Its schema allows no text.
