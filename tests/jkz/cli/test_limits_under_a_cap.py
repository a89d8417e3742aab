"""Input past each limit is refused by a server that has too little memory and time to take it in."""

import resource
import socket
from contextlib import suppress

import pytest

from tests.jkz.driver import code_of, only, payload
from tests.processes import text_of

pytestmark = pytest.mark.slow
MIB = 2**20
MEMORY, CPU_SECONDS, FLOOD = 384 * MIB, 30, 512


def cap(server):
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def refuses_large_arguments(client):
    for arguments, limit in [
        ({"report": "x" * 3 * MIB}, "1 MiB"),
        ({"findings": "[" * MIB}, "64 levels"),
        ({"verdict": "fail", "findings": [{"summary": "x"}] * 100_000}, "200"),
    ]:
        result = client.call("set_agent", {"issue": "7", "role": "architect", **arguments})
        assert code_of(result) == "invalid_arguments"
        assert limit in text_of(result)
    assert payload(client.call("get_status"))["counts"]["planning"] == 1


@only("sqlite")
def test_on_stdio(jkz):
    jkz.reach("planning")
    with jkz.stdio() as server:
        cap(server)
        server.process.stdin.write(b'{"jsonrpc":"2.0","id":"long","method":"ping","params":{"a":"')
        server.process.stdin.writelines([b"x" * MIB] * FLOOD)
        server.send(b'"}}')
        assert "16 MiB" in server.answer("long")["error"]["message"]
        server.send(b'{"jsonrpc":"2.0","id":"deep","method":"ping","params":' + b"[" * 8 * MIB)
        assert server.answer("deep")["error"]["code"] == -32700
        refuses_large_arguments(server)


@only("sqlite")
def test_on_http(jkz):
    jkz.reach("planning")
    with jkz.http() as server, socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        cap(server)
        client = server.client(jkz.token("agent", "write"))
        head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {client.token}\r\n"
        connection.sendall(f"{head}Transfer-Encoding: chunked\r\n\r\n{FLOOD * MIB:x}\r\n".encode())
        with suppress(ConnectionError):
            for _ in range(FLOOD):
                connection.sendall(b"x" * MIB)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
        assert server.fetch("/mcp", "POST", b"[" * 3 * MIB, client.headers("tools/list")).status == 400
        refuses_large_arguments(client)
