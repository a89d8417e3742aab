"""The manual's largest example, used from start to end: here, and on a server through `--remote`."""

import json
import runpy
from pathlib import Path

import pytest

from runa.testing import run
from tests.runa.conftest import Program

FILE = Path(__file__).parents[2] / "docs/examples/helpdesk.py"


def work_a_day(shell, report):
    Path("people.csv").write_text("name,email,plan\nBob,bob@example.com,paid\nEve,eve@example.com,free\n")
    Path("shot.png").write_bytes(b"\x89PNG")
    assert shell("customer add --name Ada --email ada@example.com") == {"result": 1}
    assert shell("customer import people.csv") == "Added 2 customers."
    assert shell("customer show 2")["plan"] == "paid"
    assert [shell(f"ticket open 2 {title}")["id"] for title in ("Slow", "Broken")] == [1, 2]
    assert shell("ticket attach 1 shot.png people.csv") == {"result": ["shot.png", "people.csv"]}
    assert shell("ticket download 1 shot.png") == [{"name": "shot.png", "media_type": "image/png", "data": "iVBORw=="}]
    assert shell("ticket close 1") == shell("ticket show 1")
    assert [len(shell(line)["result"]) for line in ("ticket list", "ticket list --state null")] == [1, 2]
    assert shell("stats") == {"open": 1, "closed": 1}
    assert shell(f"report {report}") == "Wrote 1 lines."
    assert Path("open.txt").read_text() == "Broken\n"
    assert shell("purge --yes --customer ''")["error"]["code"] == "invalid_arguments"
    assert shell("purge --yes --customer 2") == {"result": 1}


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = runpy.run_path(str(FILE))["app"]

    def answer(line):
        done = run(app, f"{line} --json")
        return json.loads(done.stdout or done.stderr)

    return answer


def test_here(shell):
    work_a_day(shell, "open.txt")


@pytest.mark.slow
def test_on_a_server(shell, tmp_path, monkeypatch):
    program = Program(FILE, tmp_path)
    monkeypatch.setenv("HELPDESK_TOKEN", program.token())
    with program.http() as server:
        monkeypatch.setenv("HELPDESK_REMOTE", server.url)
        work_a_day(shell, "remote:open.txt")
