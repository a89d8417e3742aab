"""An adopted program's commands, as an MCP client meets them."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import typer

from runa import App, Context
from tests.processes import HttpClient, Stdio, Terminal, run, text_of, until

PROGRAM = [sys.executable, Path(__file__).with_name("program.py")]
EXAMPLE = [sys.executable, Path(__file__).parents[3] / "docs/examples/adopted.py"]
YES = {"action": "accept", "content": {"confirm": True}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def server(folder):
    variables = {"PASSWORD": "from-a-variable", "LOGIN_USER": "root", "REGION": "south"}
    with Stdio([*PROGRAM, "--mcp"], env=variables, cwd=folder) as started:
        yield started


@pytest.fixture(scope="module")
def attended():
    with Stdio([*PROGRAM, "-r", "east", "--mcp"], elicit=lambda _: YES) as started:
        yield started


def arguments_of(server, tool):
    return server.tools()[tool]["inputSchema"].get("properties", {})


def test_help_ranges_and_defaults_reach_the_schema(server):
    tool = server.tools()["users_list"]
    assert server.greeting["serverInfo"] | {"name": "program", "version": "7"} == server.greeting["serverInfo"]
    assert (tool["description"], tool["annotations"]) == ("List the users.", {"readOnlyHint": True})
    assert tool["inputSchema"]["properties"] == {
        "org": {"type": "string", "description": "Whose users.", "default": "acme"},
        "users_limit": {"type": "integer", "default": 0},
        "limit": {"type": "integer", "minimum": 1, "maximum": 9, "description": "How many.", "default": 5},
    }


def test_choices_and_formats_reach_the_schema_and_hidden_options_do_not(server):
    arguments = arguments_of(server, "kinds")
    assert arguments["colour"] == {"type": "string", "enum": ["red", "blue"], "default": "red"}
    assert arguments["day"] == {"type": "string", "description": "Format: %d.%m.%Y."}
    assert arguments["verbose"]["minimum"] == 0
    assert "inner" not in arguments


def test_a_datetime_is_text_that_typer_reads(server):
    moment = arguments_of(server, "since")["moment"]
    assert (moment["type"], moment["default"], "format" in moment) == ("string", "2026-01-01", False)
    assert "2026-01-31T09:30:00" in moment["description"]
    assert "(2026, 1, 31, 9, 30)" in text_of(server.call("since", {"moment": "2026-01-31T09:30:00"}))
    assert "moment: expected a date or a local time" in text_of(server.call("since", {"moment": "soon"}))


def test_a_wide_table_is_not_cut(server):
    assert "x" * 100 in text_of(server.call("since"))


def test_neither_a_version_switch_nor_the_servers_folder_reaches_the_schema(server):
    assert arguments_of(server, "handle") == {"folder": {"type": "string", "format": "path"}}


def test_callbacks_run_with_the_groups_arguments_and_the_operators_variable(server):
    result = server.call("users_list", {"org": "x", "users_limit": 2})
    got = {"region": "south", "org": "x", "outer limit": 2, "limit": 5, "source": "DEFAULT"}
    assert [json.loads(result["content"][0]["text"]), result["content"][1]["text"]] == [got, "closed list\n"]


def test_the_programs_own_options_are_the_operators(attended):
    assert '"region":"east"' in text_of(attended.call("users_list"))
    assert "region: unknown argument" in text_of(attended.call("users_list", {"region": "west"}))


def test_a_group_class_of_its_own_still_guards_its_commands(server):
    assert text_of(server.call("users_list", {"org": "closed"})) == "failed: That organisation is closed."


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, ""),
        (
            {"words": ["--help", "b"], "colour": "blue", "size": "m", "loud": False, "verbose": "2", "debug": True},
            "--colour BLUE --size m --quiet -vv --debug -- --help b",
        ),
        (
            {"pair": ["x", 7], "day": "31.01.2026", "number": 4, "share": 3, "parsed": "1+2j", "path": "."},
            "--pair x 7 --day 31.01.2026 --number 4 --share 3 --parsed 1+2j --path .",
        ),
    ],
)
def test_the_function_gets_the_values_that_typer_would_give_it(server, arguments, words):
    assert text_of(server.call("kinds", arguments)) == run([*PROGRAM, "kinds", *words.split()], env={"PLAIN": 1}).stdout


@pytest.mark.parametrize(
    ("tool", "arguments", "start"),
    [
        ("users_list", {"limit": 10}, "invalid_arguments: limit: expected an integer (at least 1, at most 9)"),
        ("kinds", {"colour": "pink"}, 'invalid_arguments: colour: expected one of "red", "blue"'),
        ("kinds", {"number": 3}, "invalid_arguments: number: must be even"),
        ("kinds", {"path": "nothing"}, "invalid_arguments: path: path 'nothing' does not exist."),
        ("kinds", {"day": "soon"}, "invalid_arguments: day: 'soon' does not match"),
        ("fail", {"how": "complain"}, "failed: the disk is full\nso far\n"),
        ("fail", {"how": "exit"}, "exited: The command exited with status 4."),
        ("fail", {"how": "system"}, "exited: The command exited with status 5."),
        ("fail", {"how": "parameter"}, "invalid_arguments: Invalid value: not that"),
        ("fail", {"how": "abort"}, "aborted: "),
        ("fail", {"how": "crash"}, "internal_error: ValueError: boom"),
        ("login", {"password": "wrong-secret"}, "invalid_arguments: Invalid value: *** is wrong"),
    ],
)
def test_a_failure_says_why(server, tool, arguments, start):
    result = server.call(tool, arguments)
    assert result["isError"]
    assert text_of(result).startswith(start)


@pytest.mark.parametrize(
    ("tool", "arguments", "text"),
    [
        ("fail", {"how": "zero"}, "so far\n"),
        ("handle", {}, "done\n"),
        ("report", {"json": True}, "json=True\n"),
        ("forward", {"extra_args": ["--a", "b"]}, "['--a', 'b']\n"),
        ("ask", {"how": "read"}, "got ''\n"),
    ],
)
def test_a_success_gives_what_was_printed(server, tool, arguments, text):
    result = server.call(tool, arguments)
    assert (result["isError"], text_of(result)) == (False, text)


def test_a_caller_cannot_make_the_server_read_a_variable(server):
    assert text_of(server.call("login")).startswith("invalid_arguments: password: missing")
    assert text_of(server.call("login", {"password": "abc"})) == "guest 3\n"


def test_a_caller_cannot_make_the_server_open_a_file(server, folder):
    (folder / "private.txt").write_text("private")
    assert list(arguments_of(server, "shout")) == ["source"]
    assert text_of(server.call("shout", {"source": "private.txt"})) == "PRIVATE.TXT"
    assert text_of(server.call("shout", {"source": "-"})) == "-"
    assert [file.name for file in folder.iterdir()] == ["private.txt"]


ASKING = [("wipe", {}), ("wipe", {"how": "rich"}), ("wipe", {"yes": True}), ("drop", {})]


@pytest.mark.parametrize(("tool", "arguments"), ASKING)
def test_a_confirmation_needs_a_persons_yes(server, attended, tmp_path, tool, arguments):
    mark, questions = tmp_path / "mark", []
    arguments = arguments | {"mark": str(mark)}
    assert text_of(server.call(tool, arguments)).startswith("confirmation_required: ")
    attended.elicit = lambda _: {"action": "decline"}
    assert text_of(attended.call(tool, arguments)).startswith("declined: ")
    assert not mark.exists()
    attended.elicit = lambda params: questions.append(params["message"]) or YES
    assert not attended.call(tool, arguments)["isError"]
    assert mark.exists()
    assert [question.partition(": ")[0] for question in questions] == [tool]


def test_no_argument_answers_an_options_question(server):
    assert list(arguments_of(server, "drop")) == ["mark"]


def test_no_prompt_waits_even_when_the_server_has_a_terminal(tmp_path):
    state = {"XDG_STATE_HOME": tmp_path}
    token = run([*PROGRAM, "token", "create", "me", "--scope", "admin"], env=state).stdout.strip()
    with Terminal([*PROGRAM, "serve", "--http", "--port", "0"], env=state) as terminal:
        terminal.expect("/mcp")
        client = HttpClient(int(terminal.screen.partition("/mcp")[0].rpartition(":")[2]), token)
        for how in ("typer", "hidden", "input", "rich", "getpass", "key"):
            assert text_of(client.call("ask", {"how": how})).startswith("input_required: "), how


def test_concurrent_calls_keep_their_own_context_and_output(server):
    calls = [{"org": f"o{number}", "name": f"n{number}", "tags": [str(number)]} for number in range(8)]
    keys = [server.start("tools/call", {"name": "users_meet", "arguments": each}) for each in calls]
    texts = [text_of(server.answer(key)["result"]) for key in keys]
    assert texts == [f"o{number} n{number} ['{number}']\nclosed meet\n" for number in range(8)]


def test_calls_that_overlap_inside_typers_wrapper_keep_their_own_arguments(monkeypatch):
    cli, meeting, stdin = typer.Typer(add_completion=False), threading.Barrier(2, timeout=30), sys.stdin

    @cli.command()
    def echo(ctx: typer.Context, word: str):
        return word

    def current_context(real=typer.main.get_current_context):
        meeting.wait()  # The wrapper has stored the arguments, and is about to pass them on.
        return real()

    monkeypatch.setattr(typer.main, "get_current_context", current_context)
    function = App.from_typer(cli).commands["echo"].function
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda word: function(runa_context=Context(), word=word), "ab")) == ["a", "b"]
    assert sys.stdin is stdin


def test_a_parameter_may_have_a_name_that_runa_uses():
    cli = typer.Typer(add_completion=False)

    @cli.command(context_settings={"allow_extra_args": True})
    def echo(ctx: typer.Context, extra_args: str = ""):
        return [extra_args, ctx.args]

    arguments = {"tool_extra_args": "own", "extra_args": ["more"]}
    assert App.from_typer(cli, "tool").call("echo", arguments) == ["own", ["more"]]


def test_what_is_left_out_is_named_in_the_log(server):
    assert not server.tools().keys() & {"digest", "secret", "shell"}
    until(lambda: "'shell'" in server.log)
    assert server.log.splitlines()[:3] == [
        "The command 'digest' is not a tool: Typer would open 'source', and text cannot stand in for that file.",
        "The command 'secret' is not a tool: it is hidden. Name it in scopes to serve it.",
        "The command 'shell' is not a tool: scopes keeps it for people.",
    ]


def test_the_example_shares_its_notes_between_people_and_agents(tmp_path):
    assert run([*EXAMPLE, "add", "milk", "Buy milk"], cwd=tmp_path).stdout == "Added milk.\n"
    with Stdio([*EXAMPLE, "--mcp"], cwd=tmp_path, elicit=lambda _: YES) as notes:
        assert text_of(notes.call("list")) == "milk: Buy milk\n"
        assert not notes.call("remove", {"name": "milk"})["isError"]
        assert text_of(notes.call("remove", {"name": "milk"})) == "failed: There is no note milk."
    assert run(["runa", "check", "--strict", EXAMPLE[1]], cwd=tmp_path).returncode == 0
