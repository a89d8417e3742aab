import json
import signal
import socket
import subprocess

import pytest

from tests.processes import HttpServer, Process, Terminal, until

pytestmark = pytest.mark.slow
SECRET = 'dummy-"key"/42'


def survivors(repository):
    pids = ",".join((repository.root / "pids").read_text().split())
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True).stdout.split()
    return [state for state in states if not state.startswith("Z")]


def test_the_written_entry_starts_the_pipeline_with_sixteen_tools(repository):
    repository.run("servers", "add", "all")
    (repository.root / ".env").write_text("FASTMCP_PORT=not-a-number\n")
    done = repository.run("servers", "check", "jkz-pipeline")
    assert (done.returncode, done.stderr) == (0, "")
    assert "jkz-pipeline  16 tools" in done.stdout


def test_each_failure_gets_its_cause_and_fix_and_no_process_is_left(repository):
    modes = {mode: repository.scripted(mode) for mode in ("ok", "modern", "parent", "hang", "exit", "junk")}
    (repository.root / "script").write_text("no interpreter line")
    (repository.root / "script").chmod(0o755)
    keyless = {"command": "git", "args": ["${NO_SUCH_KEY}"]}
    repository.declare(**modes, absent={"command": "no-such-program"}, keyless=keyless, odd={"command": "./script"})
    before = repository.file.read_bytes()
    done = repository.run("servers", "check", "--timeout", "8", "--json", SECRET=SECRET)
    rows = {row["name"]: row for row in json.loads(done.stdout)["servers"]}
    assert (done.returncode, done.stderr) == (1, "")
    assert [name for name, row in rows.items() if row["ok"]] == ["ok", "modern", "parent"]
    assert rows["ok"]["tools"] == rows["modern"]["tools"] == ["echo", "fail"]
    assert {name: row["cause"] for name, row in rows.items() if row["fix"]} == {
        "hang": "It did not answer within 8 s.",
        "exit": "It exited with status 3 before it answered.\n  stderr: the key ${SECRET} was refused",
        "junk": "It printed something that is not MCP on stdout: \x1b[2JWelcome ${SECRET}",
        "absent": "The program `no-such-program` was not found.",
        "keyless": "NO_SUCH_KEY is not set.",
        "odd": "It could not be started: Exec format error.",
    }
    until(lambda: not survivors(repository))
    assert repository.file.read_bytes() == before


def test_a_server_that_speaks_only_2026_07_28_passes_however_it_refuses_the_handshake(repository):
    entries = {str(code): repository.scripted("modern", str(code)) for code in (-32020, -32022, -32600, -32602)}
    remote = repository.scripted("modern-http", "-32020")
    with Process([remote["command"], *remote["args"]]) as server:
        url = f"http://127.0.0.1:{int(server.lines.get(timeout=60))}/mcp"
        repository.declare(**entries, remote={"type": "http", "url": url})
        rows = repository.data("servers", "check")["servers"]
    assert [(row["cause"], row["tools"]) for row in rows] == [(None, ["echo", "fail"])] * 5


def test_only_a_program_whose_entry_names_the_forges_token_gets_it(repository):
    entry = repository.scripted("ok")
    script = 'echo "$JKZ_FORGE_TOKEN,$OTHER" >> seen; exec "$@"'
    plain = {"command": "sh", "args": ["-c", script, "sh", entry["command"], *entry["args"]]}
    repository.declare(plain=plain, naming=plain | {"env": {"JKZ_FORGE_TOKEN": "${JKZ_FORGE_TOKEN}"}})
    for words in (["check", "plain"], ["call", "plain", "echo"], ["check", "naming"]):
        assert repository.run("servers", *words, JKZ_FORGE_TOKEN="dummy", OTHER="kept").returncode == 0
    assert (repository.root / "seen").read_text().split() == [",kept", ",kept", "dummy,kept"]


def test_servers_start_side_by_side(repository):
    # None of these answers until all three are running.
    repository.declare(**{name: repository.scripted("meet") for name in "abc"})
    assert repository.data("servers", "check")["ok"]


def test_a_terminal_shows_which_servers_are_awaited(repository):
    repository.declare(slow=repository.scripted("meet"))
    with Terminal(["jkz", "servers", "check"], cwd=repository.root) as terminal:
        terminal.expect("Waiting for slow")
        for name in ("here-1", "here-2"):
            (repository.root / name).touch()
        assert terminal.wait() == 0


def test_a_servers_control_characters_do_not_reach_the_terminal(repository):
    repository.declare(junk=repository.scripted("junk"))
    for arguments in (["check"], ["call", "junk", "echo"]):
        done = repository.run("servers", *arguments)
        assert "Welcome" in done.stdout + done.stderr
        assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("interruption", "first"), [(signal.SIGINT, ""), (signal.SIGTERM, ""), (signal.SIGTERM, "trap '' INT;")]
)
def test_an_interrupted_check_leaves_no_process(repository, interruption, first):
    repository.declare(hang=repository.scripted("hang"))
    pids = repository.root / "pids"
    with Process(["sh", "-c", f"{first} exec jkz servers check"], cwd=repository.root) as check:
        until(lambda: pids.exists() and pids.read_text())
        check.process.send_signal(interruption)
        assert (check.wait(30), check.log) == (130, "")
    until(lambda: not survivors(repository))


def test_a_call_expands_variables_for_the_server_and_masks_them_in_the_result(repository):
    repository.declare(s=repository.scripted("ok", "${UNSET:-fallback}", "$(touch x); *"))
    answer = repository.data("servers", "call", "s", "echo", '{"n": [1]}', SECRET=SECRET)
    seen = {"arguments": {"n": [1]}, "key": "${SECRET}", "length": len(SECRET), "argv": ["fallback", "$(touch x); *"]}
    assert answer["structured"] == json.loads(answer["content"][0]["text"]) == seen


def test_an_ordinary_setting_does_not_garble_a_result(repository):
    repository.declare(s=repository.scripted("ok") | {"env": {"STAGE": "production", "PART": "${PART}"}})
    answer = repository.data("servers", "call", "s", "echo", '{"to": "production"}', PART="content")
    assert answer["structured"]["arguments"] == {"to": "production"}


def test_a_call_that_fails_says_why(repository):
    repository.declare(s=repository.scripted("ok"))
    assert repository.data("servers", "call", "s", "fail")["error"]["code"] == "tool_error"
    assert repository.data("servers", "call", "s", "ecko")["error"]["hint"] == "Did you mean echo?"
    assert repository.data("servers", "call", "s", "echo", "[1")["error"]["code"] == "invalid_arguments"


def test_a_url_is_checked_with_its_token_and_each_refusal_is_explained(repository):
    token = repository.run("token", "create", "reader", "--scope", "read").stdout.strip()

    def remote(url, token="${TOKEN}"):
        return {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}

    with socket.socket() as closed, HttpServer(["jkz", "serve", "--http"], cwd=repository.root) as server:
        closed.bind(("127.0.0.1", 0))
        down = remote(f"http://127.0.0.1:{closed.getsockname()[1]}/?key=${{TOKEN}}")
        lost = remote(f"{server.url}/x")
        repository.declare(good=remote(server.url), wrong=remote(server.url, "wrong"), lost=lost, down=down)
        done = repository.run("servers", "check", "--json", TOKEN=token)
    good, wrong, lost, down = json.loads(done.stdout)["servers"]
    assert "get_status" in good["tools"]
    assert (wrong["cause"], lost["cause"]) == ("It refused the request (HTTP 401).", "It answered HTTP 404.")
    assert down["cause"].startswith("It could not be reached")
    assert (token in done.stdout, done.stderr) == (False, "")
