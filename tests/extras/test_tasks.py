"""`task=True`, through FastMCP's extension. It needs the extra `tasks`."""

import pytest

from tests.processes import STATELESS, text_of, until
from tests.runa.conftest import APPS, Program

ENV = {"GATEWAY": "tasks"}
TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(APPS / "gateways.py", tmp_path_factory.mktemp("tasks"))


@pytest.fixture(scope="module")
def server(program):
    with program.http(env=ENV) as running:
        yield running


@pytest.fixture
def client(program, server):
    return server.client(program.token(), era=STATELESS, capabilities=TASKS)


def about(client, method, task, **more):
    params = {"taskId": task["taskId"], **more}
    if hasattr(client, "post"):
        return client.post(method, params, headers={"Mcp-Name": task["taskId"]}).messages[-1]
    return client.request(method, params)


def reaches(client, task, status):
    return until(lambda: (found := about(client, "tasks/get", task)["result"])["status"] == status and found, status)


def outcome(client, **arguments):
    return reaches(client, client.call("audit", arguments), "completed")["result"]


def test_a_task_runs_as_its_caller(client):
    assert outcome(client)["structuredContent"] == {"by": "http admin {}"}


def test_a_task_keeps_the_rules_of_http(client):
    assert "shares no folder" in text_of(outcome(client, path="/"))
    assert text_of(outcome(client, how="crash")).startswith("internal_error: The command failed unexpectedly")


def test_a_weak_token_starts_no_task_and_reads_none(program, server, client):
    reader = server.client(program.token("read"), era=STATELESS, capabilities=TASKS)
    assert reader.post("tools/call", {"name": "audit"}).status == 403
    assert "error" in about(reader, "tasks/get", client.call("audit"))


def test_a_task_shows_its_progress_and_can_be_cancelled(program, client):
    task = client.call("audit", {"how": "slowly"})
    until(lambda: about(client, "tasks/get", task)["result"].get("statusMessage") == "halfway")
    about(client, "tasks/cancel", task)
    until((program.folder / "ended-slowly").exists)


def test_a_task_waits_for_the_persons_answer(program, client):
    task = client.call("audit", {"how": "ask"})
    [key] = reaches(client, task, "input_required")["inputRequests"]
    assert not (program.folder / "ended-ask").exists()
    about(client, "tasks/update", task, inputResponses={key: {"action": "accept", "content": {"confirm": True}}})
    assert not reaches(client, task, "completed")["result"].get("isError")
    assert (program.folder / "ended-ask").exists()


def test_it_is_a_plain_call_for_other_clients_and_on_the_command_line(program, server):
    assert server.client(program.token()).call("audit")["structuredContent"] == {"by": "http admin {}"}
    assert program("audit", env=ENV).stdout == "by: cli None {}\n"


def test_a_task_on_stdio(program):
    with program.stdio(env=ENV, era=STATELESS, capabilities=TASKS) as client:
        assert outcome(client)["structuredContent"] == {"by": "stdio None {}"}
