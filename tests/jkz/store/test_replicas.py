"""Three replicas on PostgreSQL, behind the manual's own nginx configuration."""

import http.client
import json
import re
import shutil
import socket
import ssl
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.jkz.driver import JKZ, code_of, only
from tests.processes import HttpClient, HttpServer, Process, Response, run, until

HOST = "jkz.example.com"
ISSUES, RACERS = [str(number) for number in range(1, 37)], 4
AUTOMATION = """
import fcntl, json, sys, time
with open(sys.argv[1], "a") as runs:
    try:
        fcntl.flock(runs, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        print("overlap", file=runs)
    time.sleep(0.05)
    print(json.load(sys.stdin)["issue"], file=runs)
"""


class Proxied(HttpClient):
    def __init__(self, port, token, certificate):
        super().__init__(port, token)
        self.trust = ssl.create_default_context(cafile=certificate)

    def fetch(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=self.trust, timeout=60)) as connection:
            connection.request(method, path, body, {"Host": HOST, **(headers or {})})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read().decode())

    def answer(self, tool, arguments):
        """A call's result, or None if the replica or the database failed it."""
        params = {"name": tool, "arguments": arguments}
        try:
            response = self.fetch(
                "POST", "/mcp", json.dumps(self.message("tools/call", params)), self.headers("tools/call")
            )
        except (OSError, http.client.HTTPException):
            return None
        assert response.status in (200, 502, 503), response
        result = response.messages[-1]["result"] if response.status == 200 and response.messages else None
        return None if result and code_of(result) == "store_unavailable" else result

    def insist(self, tool, **arguments):
        return until(lambda: self.answer(tool, arguments), "an answer")


@contextmanager
def nginx(folder, ports):
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "nginx is not installed"
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", "jkz.key", "-subj", "/CN=test"]
    run(["openssl", "req", "-x509", *key, "-addext", "subjectAltName=IP:127.0.0.1", "-out", "jkz.crt"], cwd=folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    page = (Path(__file__).parents[3] / "docs/jkz/deployment.md").read_text("utf-8")
    site = re.search(r"```nginx\n(.*?)```", page, re.DOTALL)[1].replace("/etc/ssl", str(folder))
    site = re.sub(r":800(\d)", lambda found: f":{ports[int(found[1]) - 1]}", site).replace(
        "listen 443", f"listen 127.0.0.1:{port}"
    )
    paths = "".join(f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    frame = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths} {site} }}"
    (folder / "nginx.conf").write_text(frame)
    with Process([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as server:
        until(lambda: (folder / "pid").exists() or server.process.poll() is not None, "nginx")
        assert server.process.poll() is None, server.log
        yield port


@pytest.fixture
def team(jkz, tmp_path):
    """The replicas, each in a folder of its own with nothing but jkz.toml, and a client of the proxy."""
    argv = json.dumps([sys.executable, "-c", AUTOMATION, str(tmp_path / "runs")])
    env = jkz.env | {"JKZ_AUTOMATIONS_ENABLED": "true", "JKZ_APPROVERS": "ada"}
    with ExitStack() as stack:
        replicas = []
        for number in range(3):
            (folder := tmp_path / f"replica{number}").mkdir()
            (folder / "jkz.toml").write_text(
                f'[automations.note]\non = "phase.planning"\nrun = {argv}\ntimeout = "3s"\n'
            )
            replicas.append(
                stack.enter_context(HttpServer([*JKZ, "dashboard", "--allow-host", HOST], env=env, cwd=folder))
            )
        port = stack.enter_context(nginx(tmp_path, [replica.port for replica in replicas]))
        yield replicas, Proxied(port, jkz.token("ada", "admin"), tmp_path / "jkz.crt")


@only("postgres")
def test_races_have_one_winner_through_a_killed_replica_and_a_database_restart(jkz, team, postgres, tmp_path):
    replicas, client = team
    start, wins, registered = threading.Barrier(RACERS, timeout=90), [], []

    def race(racer):
        for issue in ISSUES:
            registered.append(
                client.insist("transition_phase", issue=issue, to="ready", request_id=f"register {issue}")
            )
            start.wait()
            result = client.insist(
                "transition_phase", issue=issue, to="planning", round=1, request_id=f"{issue} by {racer}"
            )
            assert code_of(result) in (None, "conflict"), result
            wins.extend([] if result["isError"] else [issue])

    with ThreadPoolExecutor(RACERS) as pool:
        racers = [pool.submit(race, racer) for racer in range(RACERS)]
        until(lambda: len(wins) >= 10)
        replicas[0].process.kill()
        until(lambda: len(wins) >= 20)
        postgres.stop()
        assert len(wins) < len(ISSUES)
        assert client.fetch("GET", "/health").status == 200
        postgres.start()
        for racer in racers:
            racer.result()

    assert Counter(wins) == Counter(ISSUES)
    assert not any(result["isError"] for result in registered)
    events = Counter((event["issue"], event["target"]) for event in jkz.contents()["event"] if event["issue"])
    assert events == Counter((issue, phase) for issue in ISSUES for phase in ("ready", "planning"))
    until(lambda: not jkz.contents()["queued_event"], "the automation to catch up")
    assert set((tmp_path / "runs").read_text().split()) == set(ISSUES)
    assert all("tool=transition_phase" in replica.log and "s3cret" not in replica.log for replica in replicas)


@only("postgres")
def test_a_person_stays_signed_in_whichever_replica_answers(jkz, team):
    _, client = team
    origin = {"Origin": f"https://{HOST}"}
    cookie = client.fetch("POST", "/sign-in", urlencode({"token": client.token}), origin).headers["Set-Cookie"]
    assert "Secure" in cookie
    assert {client.fetch("GET", "/", headers={"Cookie": cookie.partition(";")[0]}).status for _ in range(6)} == {200}
    assert client.fetch("GET", "/metrics").status == 404
