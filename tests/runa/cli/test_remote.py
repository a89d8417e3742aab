"""What can go wrong with `--remote`. That it gives what a local run does is tested with the other surfaces."""

import http.server
import json
import signal
import socket
import threading
from contextlib import contextmanager

import pytest

from tests.processes import Process, until


def failure(done):
    assert done.stdout == ""
    error = json.loads(done.stderr)["error"]
    return error["code"], error["message"]


@contextmanager
def answering(status, headers=()):
    """A server that is not runa's. It gives its URL, and the requests that it gets."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()

        def log_message(self, *_): ...

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp", requests
        server.shutdown()


def test_the_call_runs_on_the_server_as_the_tokens_holder(cases, cases_http):
    env = {"CASES_TOKEN": cases.token("read")}
    assert cases("--remote", cases_http.url, "whoami", env=env).stdout == "http read read\n"
    assert cases("--remote", "", "whoami", env=env | {"CASES_REMOTE": cases_http.url}).stdout == "cli None admin\n"
    code, message = failure(cases("--remote", cases_http.url, "write", "--json", env=env))
    assert (code, message) == ("insufficient_scope", "write needs the write scope, and this token has read.")


@pytest.mark.parametrize(
    ("token", "code"), [("", "unauthenticated"), ("é\nx", "unauthenticated"), ("hunter22", "invalid_token")]
)
@pytest.mark.slow
def test_a_bad_token_is_one_error_that_does_not_show_it(cases, cases_http, token, code):
    done = cases("--remote", cases_http.url, "whoami", "--json", env={"CASES_TOKEN": token})
    assert failure(done)[0] == code
    assert "operator" in json.loads(done.stderr)["error"]["hint"]
    assert "hunter22" not in done.stderr


@pytest.mark.parametrize("words", [["private"], ["token", "list"], ["--mcp"]])
@pytest.mark.slow
def test_what_is_for_people_is_never_run_locally_by_mistake(cases, cases_http, words):
    done = cases(*words, env={"CASES_REMOTE": cases_http.url, "CASES_TOKEN": cases.token()})
    assert (done.returncode, done.stdout) == (2, "")
    assert "for people only" in done.stderr


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "http://", "http://127.0.0.1:port", "http://ada:hunter22@127.0.0.1/mcp"]
)
@pytest.mark.slow
def test_a_bad_address_is_refused(cases, url):
    done = cases("--remote", url, "whoami", "--json", env={"CASES_TOKEN": "t"})
    assert failure(done)[0] == "invalid_arguments"
    assert "hunter22" not in done.stderr


def test_a_server_that_is_down_is_named(cases):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/mcp"
        code, message = failure(cases("--remote", url, "whoami", "--json", env={"CASES_TOKEN": "t"}))
    assert code == "remote_unavailable"
    assert message.startswith(f"Cannot reach {url}")


@pytest.mark.slow
def test_a_redirect_is_not_followed_and_a_failed_write_not_retried(cases):
    with answering(502) as (other, reached), answering(307, [("Location", other)]) as (url, redirected):
        assert "redirects" in failure(cases("--remote", url, "write", "--json", env={"CASES_TOKEN": "t"}))[1]
        assert (len(redirected), len(reached)) == (1, 0)
        assert "status 502" in failure(cases("--remote", other, "write", "--json", env={"CASES_TOKEN": "t"}))[1]
        assert len(reached) == 1


OTHER_VERSION = """
from dataclasses import dataclass
from runa import App, command

@dataclass
class Settings:
    region: str = "eu"

@command
def newer() -> None: ...
@command
def write(force: bool = False) -> str: ...
@command
def faults() -> int: ...
@command
def tree() -> list[int]: ...

app = App("cases", settings=Settings)
"""


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("newer", "version_mismatch"),
        ("write --force", "version_mismatch"),
        ("faults", "version_mismatch"),
        ("tree", "version_mismatch"),
        ("write --region us", "invalid_arguments"),
    ],
)
@pytest.mark.slow
def test_another_version_of_the_app_and_settings_are_refused(program, cases, cases_http, line, code):
    env = {"CASES_REMOTE": cases_http.url, "CASES_TOKEN": cases.token()}
    assert failure(program(OTHER_VERSION)(*line.split(), "--json", env=env))[0] == code


@pytest.mark.slow
def test_an_interrupt_cancels_the_call_and_a_dying_server_is_one_error(work):
    token = work.token()
    with work.http() as server:
        env = {"WORK_REMOTE": server.url, "WORK_TOKEN": token}
        with Process([*work.argv, "hold", "a"], env=env) as client:
            until(lambda: work.traces("a-started"))
            client.process.send_signal(signal.SIGINT)
            assert (client.wait(), client.log) == (130, "")
            until(lambda: work.traces("a-cancelled"))
        with Process([*work.argv, "hold", "b", "--json"], env=env) as client:
            until(lambda: work.traces("b-started"))
            server.process.kill()
            assert client.wait() == 1
            assert "may still have happened" in json.loads(client.log)["error"]["message"]


@pytest.mark.slow
def test_a_server_may_have_added_fields_to_a_result(program):
    source = """
from typing import TypedDict
from runa import App, command

Row = TypedDict("Row", {ROW})

@command(scope="read")
def row() -> Row:
    return dict.fromkeys(Row.__annotations__, 1)

app = App("tool")
"""
    newer = program(source.replace("ROW", '"a": int, "b": int'))
    with newer.http() as server:
        env = {"TOOL_REMOTE": server.url, "TOOL_TOKEN": newer.token()}
        assert json.loads(program(source.replace("ROW", '"a": int'))("row", "--json", env=env).stdout) == {
            "a": 1,
            "b": 1,
        }
