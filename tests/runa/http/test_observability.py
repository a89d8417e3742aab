"""Logs, traces and metrics, and a server whose log nobody reads."""

import json
import re
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.processes import HttpClient, Process, child_env, fetch, text_of, until

OBSERVED = """
import json, logging, os, sys
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from pydantic import SecretStr
from runa import App, CommandError, command

class Json(logging.Formatter):
    def format(self, record):
        keys = ("name", "levelname", "caller", "tool", "outcome", "duration", "error_id")
        fields = {key: getattr(record, key, None) for key in keys}
        return json.dumps(fields | {"error": record.exc_info and self.formatException(record.exc_info)})

handler = logging.FileHandler("log.jsonl")
handler.setFormatter(Json())
logging.root.addHandler(handler)
exporter = ConsoleSpanExporter(out=open("spans.jsonl", "w"), formatter=lambda span: span.to_json(indent=None) + "\\n")
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(exporter))

@command(scope="read")
def act(password: SecretStr, how: str) -> str:
    with trace.get_tracer("app").start_as_current_span("inside"):
        pass
    if how == "crash":
        raise ValueError(f"bad password {password.get_secret_value()}")
    if how == "refuse":
        raise CommandError(f"Not with {password.get_secret_value()}.", code="closed")
    return "done"

app = App("tool")
"""


@pytest.mark.parametrize("surface", ["stdio", "http"])
def test_a_log_handler_and_a_tracer_see_a_failing_call_whole(program, surface):
    tool = program(OBSERVED)
    token, log, spans = tool.token("read", "ada"), tool.folder / "log.jsonl", tool.folder / "spans.jsonl"
    if surface == "http":
        server = Process([*tool.argv, "serve", "--http", "--port", port := free_port()], env=tool.env, cwd=tool.folder)
        until(lambda: log.stat().st_size, "the record of the start")
        client = HttpClient(port, token)
    else:
        server = client = tool.stdio()
    with server:
        told = [text_of(client.call("act", {"password": "hunter22", "how": how})) for how in ("", "refuse", "crash")]
    assert server.log == ""
    assert "hunter22" not in log.read_text() + spans.read_text()

    records = [each for each in map(json.loads, log.read_text().splitlines()) if each["tool"]]
    expected = [("INFO", "ok"), ("WARNING", "closed"), ("ERROR", "internal_error")]
    assert [(each["levelname"], each["outcome"]) for each in records] == expected
    crash = records[-1]
    assert (crash["name"], crash["tool"], crash["caller"]) == ("runa", "act", "ada" if surface == "http" else None)
    assert 0 < crash["duration"] < 60
    assert re.search(r"(?s)in act\n.*ValueError: bad password \*\*\*", crash["error"])
    assert (crash["error_id"] in told[-1]) == (surface == "http")

    found = list(map(json.loads, spans.read_text().splitlines()))
    calls = [span for span in found if span["name"] == "tools/call act"]
    assert [span["status"]["status_code"] for span in calls] == ["UNSET", "ERROR", "ERROR"]
    assert calls[1]["status"]["description"] == "closed: Not with ***."
    assert (calls[2]["attributes"]["gen_ai.tool.name"], calls[2]["attributes"]["error.type"]) == ("act", "tool_error")
    assert "ValueError: bad password ***" in calls[2]["events"][0]["attributes"]["exception.stacktrace"]
    inside = [span["parent_id"] for span in found if span["name"] == "inside"]
    assert inside == [span["context"]["span_id"] for span in calls]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


CHATTY = """
import logging, os, sys
from runa import App, command

if os.environ.get("WITH_HANDLER"):
    logging.basicConfig()

@command(scope="read")
def chat() -> str:
    print("x" * 50_000, sys.stderr.name, sys.stderr.mode, file=sys.stderr)
    logging.getLogger("app").warning("y" * 50_000)
    raise RuntimeError("z" * 50_000)

app = App("tool")
"""


@pytest.mark.parametrize("handler", ["", "1"], ids=["runa's lines", "the app's handler"])
@pytest.mark.slow
def test_a_server_goes_on_when_nobody_reads_its_stderr(program, handler):
    tool = program(CHATTY)
    token, argv = tool.token(), [*tool.argv, "serve", "--http", "--port", "0"]
    with subprocess.Popen(argv, env=child_env(**tool.env, WITH_HANDLER=handler), stderr=subprocess.PIPE) as server:
        try:
            port = int(re.search(rb":(\d+)/mcp", server.stderr.readline())[1])
            for _ in range(20):
                assert text_of(HttpClient(port, token).call("chat")).startswith("internal_error")
            assert fetch(port, "GET", "/health").status == 200
            assert any(b"bytes of this log were dropped" in line for line in server.stderr)
        finally:
            server.kill()


@pytest.mark.slow
def test_several_workers_add_up_their_metrics(program, tmp_path_factory):
    tool = program(CHATTY.replace('raise RuntimeError("z" * 50_000)', 'return "ok"').replace("50_000", "1"))
    (tool.folder / "site_app.py").write_text("from tool import app\nserver = app.asgi()\n")
    token, env = tool.token(), tool.env | {"PROMETHEUS_MULTIPROC_DIR": tmp_path_factory.mktemp("metrics")}
    ports = [free_port(), free_port()]  # Each worker on a port of its own, so that both are sure to get calls.
    with ExitStack() as stack:
        for port in ports:
            argv = [sys.executable, "-m", "uvicorn", "site_app:server", "--port", port]
            worker = stack.enter_context(Process(argv, env=env, cwd=tool.folder))
            until(lambda: "Uvicorn running" in worker.log)  # noqa: B023
        for port in ports * 10:
            assert text_of(HttpClient(port, token).call("chat")) == "ok"
        assert 'runa_calls_total{outcome="ok",tool="chat"} 20.0' in fetch(ports[0], "GET", "/metrics").text
