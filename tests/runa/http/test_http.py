"""The HTTP server, on real sockets."""

import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.processes import ERAS, HttpClient, Process, Terminal, fetch, text_of, until

TOOLS = {"read": "whoami", "write": "write", "admin": "untagged"}
RANK = list(TOOLS).index


def samples(server):
    families = text_string_to_metric_families(server.fetch("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("needed", TOOLS)
@pytest.mark.parametrize("held", TOOLS)
def test_a_token_lists_and_calls_the_tools_of_its_scope_and_below(cases, cases_http, held, needed, era):
    client = cases_http.client(cases.token(held), era=era)
    response = client.post("tools/call", {"name": TOOLS[needed]})
    allowed = RANK(held) >= RANK(needed)
    assert (TOOLS[needed] in client.tools()) == allowed
    if allowed:
        assert response.messages[-1]["result"]["isError"] is False
    else:
        assert response.status == 403
        assert response.headers["WWW-Authenticate"] == f'Bearer error="insufficient_scope", scope="{needed}"'
        (answer,) = response.messages
        assert isinstance(answer["id"], int)
        assert re.match(f"insufficient_scope: .* {needed} scope.* has {held}", answer["error"]["message"])


@pytest.mark.parametrize("era", ERAS)
def test_the_body_decides_which_tool_is_authorised(cases, cases_http, era):
    client = cases_http.client(cases.token("read"), era=era)
    assert client.post("tools/call", {"name": "write"}, headers={"Mcp-Name": "whoami"}).status == 403
    call = json.dumps(client.message("tools/call", {"name": "write"}))
    headers = client.headers("tools/call", {"name": "write"})
    for body in (
        f"[{call}]",
        call.replace('"name"', '"name": "whoami", "name"'),
        "\ufeff" + call,
        call.encode("utf-16"),
    ):
        response = cases_http.fetch("/mcp", "POST", body.encode() if isinstance(body, str) else body, headers)
        assert "written" not in response.text


@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
@pytest.mark.parametrize("method", ["GET", "POST", "DELETE", "PUT", "OPTIONS"])
def test_mcp_needs_a_token_by_any_method(cases_http, method, path):
    response = cases_http.fetch(path, method)
    assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("header", ["Bearer wrong", "Bearer ", "Basic {}", "{}", "Bearer é", "Bearer {} more"])
def test_a_bad_authorization_is_401(cases, cases_http, header):
    response = cases_http.client(None).post("tools/list", headers={"Authorization": header.format(cases.token())})
    assert response.status == 401
    assert response.headers["WWW-Authenticate"].startswith("Bearer")


def test_the_scheme_has_no_case_and_the_final_slash_no_redirect(cases, cases_http):
    headers = {"Authorization": f"bearer {cases.token()}"}
    assert cases_http.client(None).post("tools/list", headers=headers, path="/mcp/").status == 200


def test_new_revoked_and_expired_tokens_count_at_once(cases, cases_http):
    client = cases_http.client(cases.token("read", "brief"))
    assert client.post("tools/list").status == 200
    assert cases("token", "revoke", "brief").returncode == 0
    assert client.post("tools/list").status == 401
    client.token = cases("token", "create", "brief", "--scope", "read", "--expires", "1s").stdout.strip()
    until(lambda: client.post("tools/list").status == 401, "the token to expire")


@pytest.mark.parametrize(
    "path", ["/", "/mcp/x", "/.well-known/oauth-protected-resource", "/.well-known/oauth-authorization-server", "/sse"]
)
def test_every_other_path_is_404(cases_http, path):
    assert cases_http.fetch(path).status == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 421),
        ({"Host": "localhost@other.example"}, 421),
        ({"Host": "[bad"}, 421),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "Proxy.Example:8443", "Origin": "https://proxy.example:8443"}, 200),
        ({"Host": "localhost", "Origin": "http://[::1]:6274"}, 200),
    ],
)
def test_only_the_servers_own_names_are_served(cases, cases_http, headers, status):
    assert cases_http.client(cases.token()).post("tools/list", headers=headers).status == status


def test_probes_need_no_token_and_may_use_any_host(cases_http):
    health = cases_http.fetch("/health", headers={"Host": "probe.example"})
    assert (health.status, json.loads(health.text)) == (200, {"status": "ok"})
    assert cases_http.fetch("/metrics", headers={"Host": "probe.example"}).status == 200


@pytest.mark.parametrize(
    "framing",
    ["Content-Length: 4194305\r\n\r\n", f"Transfer-Encoding: chunked\r\n\r\n500000\r\n{'x' * 4194305}"],
    ids=["declared", "chunked"],
)
def test_a_large_body_is_refused_before_it_has_all_come(cases, cases_http, framing):
    with socket.create_connection(("127.0.0.1", cases_http.port), 30) as connection:
        connection.sendall(
            f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {cases.token()}\r\n{framing}".encode()
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(
    "body", [b"", b"{", b"\xff", b"[" * 100_000, b"null", b'{"method": "tools/call", "params": 1}'], ids=range(6)
)
def test_a_bad_body_is_400_and_the_next_call_answered(cases, cases_http, body, era):
    client = cases_http.client(cases.token(), era=era)
    before = len(cases_http.log)
    assert cases_http.fetch("/mcp", "POST", body, client.headers("tools/list")).status == 400
    assert text_of(client.call("write")) == "written"
    until(lambda: "tool=write" in cases_http.log[before:])
    assert "Traceback" not in cases_http.log[before:]


def test_metrics_and_the_log_count_calls_and_hold_nothing_that_was_sent(cases):
    with cases.http() as server:
        client = server.client(cases.token("read"))
        client.call("plain", {"text": "sent-text"})
        client.call("plain", {"sent-key": 1})
        client.call("login", {"password": "sent-secret", "fail": True})
        client.post("tools/call", {"name": "write"})
        client.post("tools/call", {"name": "sent-tool"})
        server.client("sent-token").post("tools/list")
        server.fetch("/sent-path")
        found = samples(server)
        assert "sent" not in server.fetch("/metrics").text
    assert {key[1:]: value for key, value in found.items() if key[0] == "runa_calls_total"} == {
        ("ok", "plain"): 1,
        ("invalid_arguments", "plain"): 1,
        ("error", "login"): 1,
    }
    refusals = {key[1] for key in found if key[0] == "runa_refusals_total"}
    assert refusals == {"insufficient_scope", "invalid_token", "not_found"}
    assert (found["runa_call_duration_seconds_count", "plain"], found["runa_calls_in_flight",]) == (2, 0)
    logged = re.findall(r"caller=read tool=(\w+) outcome=(\w+) duration=[\d.]+ms", server.log)
    assert logged == [
        ("plain", "ok"),
        ("plain", "invalid_arguments"),
        ("login", "denied"),
        ("write", "insufficient_scope"),
    ]
    assert "sent" not in server.log
    assert cases.token("read") not in server.log


def test_a_damaged_token_store_is_503_until_it_is_mended(work):
    token = work.token()
    file = work.folder / "state/work/tokens.json"
    whole = file.read_bytes()
    with work.http() as server:
        file.write_text("{")
        assert server.client(token).post("tools/list").status == 503
        assert server.fetch("/health").status == server.fetch("/metrics").status == 200
        file.write_bytes(whole)
        assert server.client(token).post("tools/list").status == 200
    assert "tokens.json" in server.log


def test_a_server_with_no_token_says_how_to_make_one(work):
    with work.http() as server:
        until(lambda: "work token create NAME --scope" in server.log)
        assert server.client("any").post("tools/list").status == 401


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.slow
def test_a_stopping_server_answers_its_running_calls(work, era):
    token = work.token()
    with work.http() as server, ThreadPoolExecutor() as pool:
        call = pool.submit(server.client(token, era=era).call, "hold", {"name": "a"})
        until(lambda: work.traces("a-started"))
        assert samples(server)["runa_calls_in_flight",] == 1
        server.process.send_signal(signal.SIGTERM)
        until(lambda: refuses(server.port), "the server to stop listening")
        (work.folder / "a").touch()
        assert text_of(call.result()).startswith("released")
        assert server.wait() == 0
    assert work.traces("closed") == 1


def refuses(port):
    try:
        return not fetch(port, "GET", "/health")
    except OSError:
        return True


@pytest.mark.slow
def test_a_stuck_call_does_not_hold_a_stopping_server(work):
    token = work.token()
    with work.http() as server, ThreadPoolExecutor() as pool:
        call = pool.submit(server.client(token).call, "hold", {"name": "a", "deaf": True})
        until(lambda: work.traces("a-started"))
        server.process.send_signal(signal.SIGTERM)
        assert "before the server had to stop" in text_of(call.result())
        assert server.wait() == 0
    assert work.traces("closed") == 1
    assert "Traceback" not in server.log


def test_a_childs_output_goes_to_stderr(work):
    token = work.token()
    with work.http() as server:
        server.process.stdin.close()
        assert text_of(server.client(token).call("noisy")) == "child exited with 0\nown print\n"
    assert server.lines.get() is None
    printed = [line for line in server.log.splitlines() if " caller=" not in line]  # A log line may come between.
    assert "stray thread\nraw write" in "\n".join(printed)


def test_a_port_in_use_is_one_line(cases, cases_http):
    done = cases("serve", "--http", "--port", cases_http.port)
    assert done.returncode == 1
    assert re.fullmatch(
        r"Error: Cannot listen on 127.0.0.1:\d+: Address already in use. Choose another --port.\n", done.stderr
    )


EXTENDED = """
import time
from pathlib import Path
from prometheus_client.core import GaugeMetricFamily
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from runa import App, Context, Route, Token, command

class Store:
    def find(self, digest):
        while Path("hang").exists():
            time.sleep(0.05)
        scope = {Token.digest_of(scope): scope for scope in ("read", "write")}.get(digest)
        return scope and Token("ada", scope, digest, None)

def echo(request: Request, body: bytes, ctx: Context):
    return PlainTextResponse(f"{request.path_params} {body} {ctx.caller}")

async def crash():
    raise RuntimeError("private detail")

def gauges():
    yield GaugeMetricFamily("ticks", "Ticks.", value=len(Path("ticks").read_text()))

def tick():
    with open("ticks", "a") as file:
        file.write("x")
    raise OSError("always the same")

@command(scope="read")
async def hello() -> str:
    print("printed")
    return "hello"

routes = [Route("/echo/{number:int}", echo, "write", ["POST"])]
routes += [Route("/open", echo, "self"), Route("/crash", crash, "self"), Route("/dict", lambda: {}, "self")]
app = App("tool", tokens=Store(), routes=routes, metrics=gauges, background={tick: 0.05})
"""


@pytest.mark.slow
def test_an_app_adds_routes_metrics_background_work_and_a_token_store(program):
    tool = program(EXTENDED)
    with tool.http() as server:
        bearing = {scope: {"Authorization": f"Bearer {scope}"} for scope in ("read", "write")}
        assert server.fetch("/echo/7", "POST", "hi", bearing["write"]).text == "{'number': 7} b'hi' ada"
        assert server.fetch("/echo/7", "POST", "hi", bearing["read"]).status == 403
        assert server.fetch("/echo/7", "POST", "hi").status == 401
        assert server.fetch("/echo/7").status == 405
        assert server.fetch("/open").status == 200
        assert server.fetch("/open", headers={"Host": "other.example"}).status == 421
        assert server.fetch("/open", headers={"Origin": "http://other.example"}).status == 403
        assert server.fetch("/open", headers={"Content-Length": "5000000"}).status == 413
        crashed = server.fetch("/crash")
        assert (crashed.status, "private" in crashed.text) == (500, False)
        assert json.loads(server.fetch("/dict").text)["error"] == "internal_error"
        until(lambda: samples(server)["ticks",] >= 3)
        (tool.folder / "hang").touch()
        assert server.client("read").post("tools/list").status == 503
    assert server.log.count("Background work tick failed") == 1


ANNOUNCING = """
import time
from runa import App, Context, command

class Empty:
    def all(self):
        return []

def ready(url):
    print("Open ", end="", flush=True)
    time.sleep(0.5)  # Room for another thread's line.
    print(url + "/enter")

@command(mcp=False)
def site(ctx: Context) -> None:
    ctx.serve(port=0, ready=ready)

app = App("tool", tokens=Empty())
"""


@pytest.mark.slow
def test_the_advice_to_make_a_token_waits_for_what_ready_prints(program):
    with Terminal([*program(ANNOUNCING).argv, "site"]) as terminal:
        until(lambda: "/enter\n" in terminal.screen and "--scope read\n" in terminal.screen)
        link, advice = terminal.screen.splitlines()[-2:]
    assert re.fullmatch(r"Open http://127\.0\.0\.1:\d+/enter", link)
    assert advice == "There is no token yet. Make one with: tool token create NAME --scope read"


MOUNTED = """
import socket, sys, uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from tool import app

server, stdout = app.asgi(), sys.stdout
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
outer = Starlette(routes=[Mount("/tools", server)], lifespan=server.lifespan)
try:
    uvicorn.Server(uvicorn.Config(outer, access_log=False)).run([listener])
except KeyboardInterrupt:
    print(sys.stdout is stdout)
"""


def test_the_server_can_be_mounted_in_another_app(program):
    tool = program(EXTENDED)
    with Process([tool.argv[0], "-c", MOUNTED], cwd=tool.folder) as outer:
        client = HttpClient(int(outer.lines.get()), "read")
        answer = client.post("tools/call", {"name": "hello"}, path="/tools/mcp").messages[-1]
        assert text_of(answer["result"]) == "hello\nprinted\n"
        assert fetch(client.port, "GET", "/tools/mcp").status == 401
        outer.process.send_signal(signal.SIGINT)
        assert outer.lines.get(timeout=30) == b"True\n"


def test_a_mount_without_the_lifespan_says_how_to_pass_it(program):
    tool = program(EXTENDED)
    with Process([tool.argv[0], "-c", MOUNTED.replace(", lifespan=server.lifespan", "")], cwd=tool.folder) as outer:
        assert HttpClient(int(outer.lines.get()), "read").post("tools/list", path="/tools/mcp").status == 503
    assert ("lifespan=server.lifespan" in outer.log, "FastMCP" in outer.log) == (True, False)


IMPATIENT = """
import time
import runa.http.json_mode, runa.http.requests, runa.http.serve
from runa import App, command

runa.http.serve.HEADER_SECONDS = runa.http.requests.BODY_SECONDS = 1
runa.http.json_mode.PING_SECONDS = 0.2

@command(scope="read")
def nap() -> str:
    time.sleep(2)
    return "rested"

app = App("tool")
"""


@pytest.mark.slow
def test_a_connection_that_stalls_is_closed_and_a_slow_call_is_kept_alive(program):
    tool = program(IMPATIENT)
    head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {tool.token()}\r\n"
    answered = "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    stalls = {"": b"", head: b"", head + "Content-Length: 9\r\n\r\n{": b"HTTP/1.1 408", answered: b"HTTP/1.1 200"}
    with tool.http() as server, ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30)) for _ in stalls]
        for connection, sent in zip(connections, stalls, strict=True):
            connection.sendall(sent.encode())
        assert connections[-1].recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
        connections[-1].sendall(b"GET /he")
        for era in ERAS:
            response = server.client(tool.token(), era=era).post("tools/call", {"name": "nap"})
            assert (": ping" in response.text, text_of(response.messages[-1]["result"])) == (True, "rested")
        for connection, start in zip(connections, stalls.values(), strict=True):
            assert stack.enter_context(connection.makefile("rb")).read()[:12] == start


def test_a_refusals_code_is_outside_the_range_that_2026_07_28_closes(cases, cases_http):
    clients = [cases_http.client(cases.token("read"), era=era) for era in ERAS]
    assert [client.request("tools/call", {"name": "write"})["error"]["code"] for client in clients] == [-32003, 403]


def test_a_custom_stores_token_with_an_unknown_scope_is_refused(program):
    tool = program(EXTENDED.replace('in ("read", "write")}', 'in ("root", "READ")}'))
    with tool.http() as server:
        for token in ("root", "READ"):
            assert server.client(token).post("tools/list").status == 403
            assert server.client(token).post("tools/call", {"name": "hello"}).status == 403
            assert server.fetch("/echo/7", "POST", "", {"Authorization": f"Bearer {token}"}).status == 403
