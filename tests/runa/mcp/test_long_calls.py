"""Progress, timeouts, cancellation and the bound on running calls."""

import http.client
import json
from uuid import uuid4

import pytest

from tests.processes import ERAS, Terminal, text_of, until


@pytest.fixture
def name():
    return uuid4().hex


@pytest.fixture(scope="module", params=ERAS)
def stdio(request, shared_work):
    with shared_work.stdio(era=request.param) as server:
        yield server


@pytest.fixture(scope="module")
def server(shared_work):
    with shared_work.http() as server:
        yield server


@pytest.mark.parametrize("tool", ["count", "count_async"])
def test_progress_arrives_in_order_before_the_result(shared_work, stdio, server, tool):
    params = {"name": tool, "arguments": {"to": 3}, "_meta": {"progressToken": "p"}}
    expected = [
        {"progressToken": "p", "progress": done, "total": 3, "message": f"[red]step {done}"} for done in (1, 2, 3)
    ]
    stdio.notifications.clear()
    stdio.call(tool, {"to": 3})
    assert not stdio.notifications
    stdio.request("tools/call", params)
    assert [each["params"] for each in stdio.notifications] == expected
    *notifications, answer = server.client(shared_work.token(), era=stdio.era).post("tools/call", params).messages
    assert [each["params"] for each in notifications] == expected
    assert text_of(answer["result"]) == "counted"


def test_a_tight_loop_does_not_flood_the_client(stdio):
    stdio.notifications.clear()
    stdio.call("count", {"to": 50_000}, _meta={"progressToken": 1})
    assert len(stdio.notifications) < 2000
    assert stdio.notifications[-1]["params"]["progress"] == 50_000


@pytest.mark.parametrize("remote", [False, True])
def test_a_terminal_shows_a_bar_and_a_pipe_does_not(shared_work, server, name, remote):
    env = {"WORK_REMOTE": server.url, "WORK_TOKEN": shared_work.token()} if remote else {}
    with Terminal([*shared_work.argv, "count", "3", "--hold", name], cwd=shared_work.folder, env=env) as terminal:
        terminal.expect("[red]step 3")
        (shared_work.folder / name).touch()
        assert terminal.wait() == 0
        assert "100%" in terminal.screen
        assert terminal.screen.endswith("counted\n")
    assert shared_work("count", "3", env=env).stderr == ""


@pytest.mark.parametrize("tool", ["slow", "slow_async"])
def test_a_timeout_is_answered_and_stops_the_work(shared_work, stdio, server, name, tool):
    for number, client in enumerate((stdio, server.client(shared_work.token(), era=stdio.era))):
        text = text_of(client.call(tool, {"name": f"{name}{number}"}))
        assert text.startswith("timeout: No result within 0.3 seconds. The work may still have happened.")
        until(lambda: shared_work.traces(f"{name}{number}-cancelled"))  # noqa: B023


@pytest.mark.parametrize("tool", ["slow", "slow-async"])
def test_a_timeout_ends_a_command(work, tool):
    done = work(tool, "a")
    assert done.returncode == 1
    assert done.stderr.startswith("Error (timeout)")


@pytest.mark.parametrize("tool", ["hold", "hold_async"])
def test_a_clients_cancel_stops_the_work(shared_work, stdio, name, tool):
    key = stdio.start("tools/call", {"name": tool, "arguments": {"name": name}})
    until(lambda: shared_work.traces(f"{name}-started"))
    stdio.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": key}})
    until(lambda: shared_work.traces(f"{name}-cancelled"))
    assert text_of(stdio.call("count", {"to": 1})) == "counted"
    assert stdio.log == ""


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("tool", ["hold", "hold_async"])
def test_a_client_that_vanishes_leaves_no_work_behind(shared_work, server, name, tool, era):
    client, params = server.client(shared_work.token(), era=era), {"name": tool, "arguments": {"name": name}}
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(
        "POST", "/mcp", json.dumps(client.message("tools/call", params)), client.headers("tools/call", params)
    )
    until(lambda: shared_work.traces(f"{name}-started"))
    connection.close()
    until(lambda: shared_work.traces(f"{name}-cancelled"))
    until(lambda: "runa_calls_in_flight 0.0" in server.fetch("/metrics").text)
    assert "Traceback" not in server.log


def test_past_the_bound_a_caller_is_told_busy(work):
    with work.stdio(env={"WORK_MAX_CALLS": 2}) as server:
        keys = [server.start("tools/call", {"name": "hold", "arguments": {"name": "a"}}) for _ in range(2)]
        until(lambda: work.traces("a-started") == 2)
        assert text_of(server.call("count", {"to": 1})).startswith("busy")
        (work.folder / "a").touch()
        assert all("result" in server.answer(key) for key in keys)
        assert text_of(server.call("count", {"to": 1})) == "counted"
