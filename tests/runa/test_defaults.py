"""Defaults that do no harm, files and flags: one table through the command line, `--remote`, stdio and HTTP."""
# ruff: noqa: E501

import json
import select
import subprocess
from typing import NamedTuple

import pytest

from runa.testing import run
from tests.processes import ERAS, PATIENCE, STATELESS, child_env, text_of, until
from tests.runa.apps.careful import app
from tests.runa.conftest import APPS, Program


class Refused(NamedTuple):
    """An error's code, and a part of its message."""

    code: str
    says: str = ""


class Case(NamedTuple):
    """What a call `gives` on every surface, unless a later field says otherwise. `--remote` follows `http`."""

    line: str | None
    tool: str
    arguments: dict
    gives: str | Refused
    cli: str | Refused | None = None
    http: str | Refused | None = None
    remote: str | Refused | None = None


def invalid(says):
    return Refused("invalid_arguments", says)


KEY = 'p@ss/w "ö+d&'
OUTSIDE = invalid("a folder that the server shares")
UNMARKED = invalid("write remote:PATH")
WITH_AN_ID = "(error id "
BOB = "full_name='Bob' age=None vip=False address=None 2"
CASES = [
    Case("purge --customer ''", "purge", {"customer": ""}, invalid("expected an integer")),
    Case("purge --customer null", "purge", {"customer": "null"}, invalid("expected an integer")),
    Case("purge --folder ''", "purge", {"folder": ""}, invalid("expected a path")),
    Case("purge --tags ''", "purge", {"tags": ""}, "None None []"),
    Case("count --customer ''", "count", {"customer": ""}, "None None", cli=invalid("--customer"), remote=invalid("--customer")),
    Case("count --tags ''", "count", {"tags": ""}, "None []"),
    Case("enrol --customer.full-name Bob --customer.age '' 2", "enrol", {"customer": {"fullName": "Bob", "age": ""}, "seats": 2}, invalid("age: expected an integer")),
    Case("retain --days null", "retain", {"days": None, "pages": None}, "None 2"),
    Case("retain", "retain", {}, "30 2"),
    Case("preview shared/c.csv", "preview", {"path": "shared/c.csv"}, "inside", http=Refused("internal_error"), remote=UNMARKED),
    Case(None, "preview", {"path": "c.csv"}, "beside", http="inside"),
    Case("preview remote:c.csv", "preview", {"path": "shared/../../none"}, Refused("internal_error"), http=OUTSIDE, remote="inside"),
    Case(None, "preview", {"path": "{home}/c.csv"}, "beside", http=OUTSIDE),
    Case(None, "preview", {"path": "{home}/shared/c.csv"}, "inside"),
    Case(None, "preview", {"path": "{home}/second/d.csv"}, "second"),
    Case(None, "preview", {"path": "{home}/shared/link"}, "beside", http=OUTSIDE),
    Case(None, "preview", {"path": "{home}/shared/up/c.csv"}, "beside", http=OUTSIDE),
    Case(None, "preview", {"path": "loop/../up/c.csv"}, Refused("internal_error"), http=OUTSIDE),
    Case(None, "preview", {"path": "{home}/shared-not/none"}, Refused("internal_error"), http=OUTSIDE),
    Case("batch --job.sources c.csv", "batch", {"job": {"sources": ["c.csv"]}}, "beside", http="inside", remote=UNMARKED),
    Case("""batch '{"sizes": {"c.csv": 1}}'""", "batch", {"job": {"sizes": {"c.csv": 1}}}, "beside", http="inside", remote=UNMARKED),
    Case("batch --job.made c.csv", "batch", {"job": {"made": "c.csv"}}, "beside", http=OUTSIDE),
    Case("show c.csv --level 2", "show", {"path": "c.csv", "level": "HIGH"}, "beside HIGH", http="inside HIGH", remote=UNMARKED),
    Case(None, "show", {"path": "{home}/c.csv"}, "beside LOW", http=OUTSIDE),
    Case("upload c.csv", "upload", {"file": {"name": "../c.csv", "text": "beside"}}, "c.csv text/csv b'beside' 6"),
    Case("upload - --more a.png", "upload", {"file": {"name": "stdin", "data": "cGlwZWQ="}, "more": [{"name": "a.png", "data": "iQA="}]}, r"stdin application/octet-stream b'piped' 5; a.png image/png b'\x89\x00' 2"),
    Case("upload a.png --letter.scan c.csv", "upload", {"file": {"name": "a.png", "data": "iQA="}, "letter": {"scan": {"name": "c.csv", "text": "beside"}}}, r"a.png image/png b'\x89\x00' 2; c.csv text/csv b'beside' 6"),
    Case("upload none.csv", "upload", {"file": "c.csv"}, invalid("expected a file"), cli=invalid("cannot read none.csv"), remote=invalid("cannot read")),
    Case(None, "upload", {"file": {"name": "c.csv", "data": "a,b"}}, invalid("file.data: expected base64")),
    Case(None, "upload", {"file": {"name": "..", "text": ""}}, invalid("file.name")),
    Case(f"fetch '{KEY}'", "fetch", {"key": KEY}, Refused("internal_error", '/a?q=*** /b?q=*** {"q": "***"} Basic ***'), http=Refused("internal_error", WITH_AN_ID)),
    Case("spoil", "spoil", {}, Refused("invalid_result", "expected an integer")),
    Case("insert", "insert", {}, "sound"),  # The row that `spoil` wrote is not there.
    Case("""echo '{"numbers": [0, 2]}' --json""", "echo", {"event": {"numbers": "[0, 2]"}}, '{"numbers":[0,2]}'),
    Case("rank high", "rank", {"level": "HIGH"}, "HIGH"),
    Case("drop --force", "drop", {"force": True}, Refused("confirmation_required"), cli="dropped", remote="dropped"),
    Case("build --force", "build", {"force": True}, "built True"),
    Case("report 0", "report", {"status": 0}, "reported\ndb.internal is slow", cli="reported", remote="reported"),
    Case("report 3 --json", "report", {"status": 3}, Refused("failed", "db.internal"), http=Refused("failed", f"status 3 {WITH_AN_ID}")),
    Case("leave 0", "leave", {"status": 0}, "leaving"),
    Case("leave 3 --json", "leave", {"status": 3}, Refused("exited", "status 3")),
    Case("enrol --customer.full-name Bob 2", "enrol", {"customer": {"fullName": "Bob"}, "seats": 2}, BOB),
    Case("""enrol '{"fullName": "Bob"}' 2""", "enrol", {"customer": '{"fullName": "Bob"}', "seats": 2}, BOB),
    Case("enrol 2 --customer.full-name Bob --customer.vip --customer.address.lines a --customer.address.lines b", "enrol", {"customer": {"fullName": "Bob", "vip": True, "address": {"lines": ["a", "b"]}}, "seats": 2}, "full_name='Bob' age=None vip=True address=Address(city='Oslo', lines=['a', 'b']) 2"),
    Case("move --city Bodø", "move", {"to": {"city": "Bodø", "lines": ["Quay 1"]}}, "Address(city='Bodø', lines=['Quay 1'])"),
    Case("""greet --customer '{"fullName": "Al"}' --full-name Bob""", "greet", {"customer": {"fullName": "Bob"}}, "Bob"),
    Case("greet", "greet", {"customer": {}}, invalid("customer.fullName: missing"), cli=invalid("--full-name: missing"), remote=invalid("--full-name: missing")),
]  # fmt: skip
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: (case.line or str(case.arguments))[:50])


@pytest.fixture(scope="module")
def careful(tmp_path_factory):
    home = tmp_path_factory.mktemp("careful")
    for name, text in {"c.csv": "beside", "shared/c.csv": "inside", "second/d.csv": "second"}.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    (home / "a.png").write_bytes(b"\x89\0")
    for name, target in {"link": "../c.csv", "up": "..", "loop": "loop"}.items():
        (home / "shared" / name).symlink_to(target)
    return Program(APPS / "careful.py", home)


@pytest.fixture(scope="module")
def server(careful):
    with careful.http("--root", "shared", "--root", "second") as running:
        yield running


@pytest.fixture(scope="module")
def stdio(careful):
    with careful.stdio(era=STATELESS) as running:
        yield running


@pytest.fixture
def shell(careful, server, monkeypatch):
    """Runs a line in this process, here or with `--remote`."""
    monkeypatch.chdir(careful.folder)
    monkeypatch.setenv("CAREFUL_TOKEN", careful.token())
    return lambda line, remote=False: run(app, f"--remote {server.url} {line}" if remote else line, stdin="piped")


def check_line(done, expected):
    if not isinstance(expected, Refused):
        assert (done.returncode, done.stdout.strip()) == (0, expected), done.stderr
    elif '{"error"' in done.stderr:
        error = json.loads(done.stderr.splitlines()[-1])["error"]
        assert (error["code"], expected.says in error["message"]) == (expected.code, True), error
    else:
        assert done.returncode != 0
        assert f"Error ({expected.code}): " in done.stderr
        assert expected.says in done.stderr


def check_result(result, expected):
    text = text_of(result).strip()
    if isinstance(expected, Refused):
        assert (result["isError"], text.partition(":")[0], expected.says in text) == (True, expected.code, True), text
    else:
        assert (result["isError"], text) == (False, expected)


@each_case
def test_a_case_on_every_surface(careful, server, stdio, shell, case):
    arguments = json.loads(json.dumps(case.arguments).replace("{home}", str(careful.folder)))
    check_result(stdio.call(case.tool, arguments), case.gives)
    for era in ERAS:
        check_result(server.client(careful.token(), era=era).call(case.tool, arguments), case.http or case.gives)
    if case.line:
        check_line(shell(case.line), case.cli or case.gives)
        check_line(shell(case.line, remote=True), case.remote or case.http or case.gives)


def test_what_http_withholds_is_in_the_log_with_no_secret(careful, server):
    client = server.client(careful.token())
    for tool, arguments, logged in [
        ("fetch", {"key": KEY}, "/a?q=*** /b?q=***"),
        ("report", {"status": 3}, "db.internal"),
    ]:
        text = text_of(client.call(tool, arguments))
        error_id = text.split(WITH_AN_ID)[1][:12]
        assert logged not in text
        until(lambda: logged in server.log.partition(error_id)[2])  # noqa: B023
    assert "%40ss" not in server.log


def test_a_warning_stays_on_stderr(shell):
    assert [shell("report 0", remote).stderr for remote in (False, True)] == ["db.internal is slow\n"] * 2


@pytest.mark.parametrize("query", ["tags=a&tags=b%2Cc", "tags=a,b%2Cc", "tags=%5B%22a%22,%22b,c%22%5D"])
def test_a_list_in_a_resources_query(careful, server, stdio, shell, query):
    for client in (stdio, server.client(careful.token())):
        answer = client.request("resources/read", {"uri": f"shelf://hall?{query}"})
        assert answer["result"]["contents"][0]["text"] == "hall ['a', 'b,c']"
    for remote in (False, True):
        check_line(shell("shelf hall --tags a --tags b,c", remote), "hall ['a', 'b,c']")


def test_a_large_file_travels_with_remote(shell, careful):
    (careful.folder / "large.bin").write_bytes(bytes(5 * 2**20))
    assert shell("upload large.bin", remote=True).stdout.endswith(f" {5 * 2**20}\n")


def test_help_lists_a_models_fields_and_gives_the_global_options_one_line(shell):
    shown = " ".join(shell("enrol -h").stdout.split())
    assert "[CUSTOMER] SEATS" in shown
    assert "--customer.full-name <text> As on the invoice. [required]" in shown
    assert "--customer.address.city <text> The town. [default: Oslo]" in shown
    assert shown.endswith("Global options, such as --json: see `careful --help`.")
    assert "--debug" not in shown


def test_a_child_that_fills_an_unread_stderr_holds_up_no_call(careful, stdio):
    pipe = subprocess.PIPE
    options = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "cwd": careful.folder, "env": child_env(**careful.env)}
    with subprocess.Popen([*careful.argv, "--mcp"], **options) as process:
        try:
            process.stdin.write(json.dumps(stdio.message("tools/call", {"name": "noisy"})).encode() + b"\n")
            process.stdin.flush()
            assert select.select([process.stdout], [], [], PATIENCE)[0]
            assert text_of(json.loads(process.stdout.readline())["result"]) == "status 0"
        finally:
            process.kill()


def test_a_print_at_import_under_cp1252_neither_crashes_nor_reaches_the_protocol(program):
    source = "print('é')\nfrom runa import App, command\nprint('✓')\n@command\ndef hi() -> str: return 'hi'\napp = App('tool')"
    tool, env = program(source), {"PYTHONIOENCODING": "cp1252"}
    assert tool("hi", env=env, stdin=b"").stdout == b"\xe9\n\\u2713\nhi\n"
    assert tool("hi", "--json", env=env, stdin=b"").stdout == b'"hi"\n'
    with tool.stdio(env=env) as server:
        assert text_of(server.call("hi")) == "hi"
