"""`--remote` works from today's code to the release's server, and from the release to today's."""

import json
from typing import NamedTuple

import pytest

from tests.compatibility.versions import TODAY

pytestmark = pytest.mark.outside
OTHER_APP = """
from runa import App, command

@command
def newer() -> None: ...
@command
def write(force: bool = False) -> str: ...
@command
def faults() -> int: ...

App("cases").run()
"""


class Case(NamedTuple):
    """A command line, and what it gives: the JSON on stdout, or an error's code and a part of its message."""

    line: str
    gives: object = None
    code: str | None = None
    names: str = ""
    status: int = 0
    token: str = "admin"


CASES = [
    Case("cases.py plain é --count 2", gives="text='é', count=2"),
    Case("cases.py tree", gives={"value": 1, "children": [{"value": 2, "children": []}]}),
    Case("cases.py faults 2", gives={"result": 2}, status=3),
    Case("cases.py untyped noisy", gives={"a": [1, None]}, names="chatter"),
    Case("cases.py quiet --say hi", gives=None, names="hi"),
    Case("cases.py fail expected", code="not_found", names="No such service.", status=4),
    Case("cases.py fail crash", code="internal_error", status=1),
    Case("cases.py scalars --port 0", code="invalid_arguments", names="--port", status=2),
    Case("cases.py reading nan", code="invalid_result", names="result.reading", status=1),
    Case("cases.py write", token="read", code="insufficient_scope", names="write", status=1),
    Case("cases.py whoami", token="wrong", code="invalid_token", status=1),
    Case("other.py newer", code="version_mismatch", status=1),
    Case("other.py write --force", code="version_mismatch", names="force", status=1),
    Case("other.py faults", code="version_mismatch", names="count", status=1),
]


@pytest.fixture(scope="module", params=["today to the release", "the release to today"])
def sides(request, release, source, tmp_path_factory):
    """The client's session and the server's."""
    versions = (TODAY, release) if request.param.startswith("today") else (release, TODAY)
    sessions = [version.at(tmp_path_factory.mktemp("home") / "work") for version in versions]
    for session in sessions:
        (session.folder / "cases.py").symlink_to(source / "tests/runa/apps/cases.py")
        (session.folder / "cleanup.py").symlink_to(source / "docs/examples/cleanup.py")
        (session.folder / "other.py").write_text(OTHER_APP)
    return sessions


@pytest.fixture(scope="module")
def cases_server(sides):
    tokens = {name: sides[1].text(f"python cases.py token create {name} --scope {name}") for name in ("admin", "read")}
    with sides[1].serve("python cases.py") as server:
        yield server.url, tokens


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.line)
def test_a_result_or_an_error_arrives(sides, cases_server, case):
    url, tokens = cases_server
    done = sides[0].run(f"python {case.line} --json", CASES_REMOTE=url, CASES_TOKEN=tokens.get(case.token, "wrong"))
    assert (done.returncode, case.names in done.stderr) == (case.status, True), done.stderr
    if case.code:
        assert json.loads(done.stderr)["error"]["code"] == case.code
    else:
        assert json.loads(done.stdout) == case.gives


def test_a_file_arrives(sides, cases_server):
    url, tokens = cases_server
    assert sides[0].text("python cases.py file a.png", CASES_REMOTE=url, CASES_TOKEN=tokens["read"]) == "\x00data"


UPLOAD_APP = """
from runa import App, File, command

@command(scope="read")
def upload(sheet: File) -> str:
    return repr(sheet.data)

App("upload").run()
"""


def test_a_file_argument_is_refused_and_not_garbled(sides):
    client, host = sides
    for session in sides:
        (session.folder / "upload.py").write_text(UPLOAD_APP)
    argument = json.dumps({"name": "a.txt", "data": "abcd"}, separators=(",", ":"))
    (client.folder / argument).write_text("abcd")  # Today that word is a path, and in the release it is JSON.
    token = host.text("python upload.py token create ann --scope read")
    with host.serve("python upload.py") as server:
        done = client.run(f"python upload.py upload '{argument}' --json", UPLOAD_REMOTE=server.url, UPLOAD_TOKEN=token)
    assert json.loads(done.stderr)["error"]["code"] == "version_mismatch"


def test_a_question_arrives_and_its_answer_goes_back(sides):
    client, host = sides
    (host.folder / "old.tmp").touch()
    token = host.text("python cleanup.py token create ann --scope write")
    with host.serve("python cleanup.py") as server:
        remote = {"CLEANUP_REMOTE": server.url, "CLEANUP_TOKEN": token}
        unanswered = client.run("python cleanup.py clean --json", **remote)
        assert json.loads(unanswered.stderr)["error"]["code"] == "confirmation_required"
        assert client.data("python cleanup.py clean --yes", **remote) == "Deleted 1 files."


def test_jkzs_results_and_refusals_arrive_and_are_shown(sides):
    client, host = sides
    host.text("jkz init-project")
    token = host.text("jkz token create ann --scope admin")
    lines = {
        "transition-phase 7 ready --title Export": "ready",
        "transition-phase 7 planning": "planning",
        "set-agent 7 architect --report 'Stream the rows.'": "auditor",
        "get-status 7": "Export",
        "get-deliberation-state 7": "Stream the rows.",
        "save-session ann 'So far'": "ann",
        "restore-session": "So far",
        "librarian-query rows": "Stream",
        "get-metrics": "architect",
        "health-report": "store",
        "trigger-automation backup": "ok",
        "list-automations": "backup",
    }
    with host.serve("jkz") as server:
        remote = {"JKZ_REMOTE": server.url, "JKZ_TOKEN": token}
        for line, shown in lines.items():
            assert shown in client.text(f"jkz {line}", **remote), line
        refused = client.run("jkz transition-phase 7 qa --json", **remote)
    assert json.loads(refused.stderr)["error"]["code"] == "illegal_transition"
