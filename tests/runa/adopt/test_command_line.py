"""An adopted program's command line: what stays as it was, and what it gains."""

import json
import sys
from pathlib import Path

import pytest
import typer

from runa import App, CommandError, DefinitionError, command
from runa.testing import call
from tests.processes import HttpServer, Stdio, run, text_of

pytestmark = pytest.mark.slow
PROGRAM = [sys.executable, Path(__file__).with_name("program.py")]


def seen(result):
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize(
    ("line", "stdin"),
    [
        ("", ""),
        ("--help", ""),
        ("--version", ""),
        ("user list", ""),
        ("-r west users --org x list -n 10", ""),
        ("kinds serve token --colour BLUE", ""),
        ("-r serve kinds", ""),
        ("-r --mcp kinds -- --json", ""),
        ("report --json", ""),
        ("report --json --help", ""),
        ("forward --json --mcp --remote x", ""),
        ("fail complain", ""),
        ("ask typer", "Ada\n"),
        ("wipe mark", "n\n"),
    ],
)
def test_its_own_command_line_is_as_it_was(tmp_path, line, stdin):
    argv = [*PROGRAM, *line.split()]
    assert seen(run(argv, stdin=stdin, cwd=tmp_path)) == seen(run(argv, stdin=stdin, cwd=tmp_path, env={"PLAIN": 1}))


def test_a_command_error_is_a_message_and_no_traceback(capsys):
    cli = typer.Typer()

    @cli.command()
    def remove():
        raise CommandError("There is no such user.", exit_code=3)

    with pytest.raises(SystemExit, match="3"):
        App.from_typer(cli, "team").run([])
    assert capsys.readouterr().err == "Error: There is no such user.\n"


def test_a_plain_command_loads_no_server():
    imports = run([sys.executable, "-X", "importtime", PROGRAM[1], "report"]).stderr
    assert "runa.adopt.adoption" in imports
    assert not [name for name in ("fastmcp", "starlette", "runa.adopt.tool", "runa.cli") if name in imports]


def test_json_gives_the_returned_value_and_moves_prints_to_stderr():
    result = run([*PROGRAM, "-r", "west", "users", "list", "-n", "2", "--json"])
    assert json.loads(result.stdout).items() >= {"region": "west", "limit": 2, "source": "COMMANDLINE"}.items()
    assert (result.returncode, result.stderr) == (0, "closed list\n")


@pytest.mark.parametrize(
    ("line", "status", "code"),
    [
        ("--json fail exit", 4, "exited"),
        ("users list -n 10 --json", 2, "invalid_arguments"),
        ("kinds --json --what", 2, "invalid_arguments"),
        ("--json --remote", 2, "invalid_arguments"),
    ],
)
def test_json_gives_an_error_as_json(line, status, code):
    result = run([*PROGRAM, *line.split()])
    assert (result.returncode, json.loads(result.stderr.splitlines()[-1])["error"]["code"]) == (status, code)


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote")
    state = {"XDG_STATE_HOME": folder}
    tokens = {
        scope: run([*PROGRAM, "token", "create", scope, "--scope", scope], env=state).stdout.strip()
        for scope in ("read", "admin")
    }
    with HttpServer(
        [*PROGRAM, "serve", "--http", "--root", tmp_path_factory.getbasetemp()], env=state, cwd=folder
    ) as server:

        def on_server(*words, scope="admin", env=(), **options):
            variables = {"PROGRAM_TOKEN": tokens[scope], **dict(env)}
            return run([*PROGRAM, "--remote", server.url, *words], env=variables, **options)

        yield on_server


@pytest.mark.parametrize("line", ["kinds a b --colour BLUE --quiet -vv --pair x 7", "users --org x list", "fail exit"])
def test_a_remote_run_reads_the_programs_own_flags_and_matches_a_local_one(remote, line):
    assert seen(remote(*line.split())) == seen(run([*PROGRAM, *line.split()]))


def test_a_failure_has_its_status_and_code_on_a_server_too_but_an_id_in_place_of_its_stderr(remote):
    line = ["fail", "complain", "--json"]
    here, there = run([*PROGRAM, *line]), remote(*line)
    assert (here.returncode, there.returncode) == (3, 3)
    assert here.stderr.splitlines()[-1] == '{"error": {"code": "failed", "message": "the disk is full", "hint": null}}'
    assert '{"error": {"code": "failed", "message": "The command failed with status 3 (error id' in there.stderr
    assert "the disk is full" not in there.stderr


def test_a_variable_that_a_server_would_ignore_is_refused(remote):
    result = remote("report", env={"REGION": "west"})
    assert (result.returncode, "REGION is set, and cannot be sent to a server." in result.stderr) == (2, True)


def test_remote_stands_before_runas_own_commands_too(remote, tmp_path):
    variables = {"XDG_STATE_HOME": tmp_path, "PROGRAM_REMOTE": "not a URL"}
    assert run([*PROGRAM, "--remote", "", "token", "list", "--json"], env=variables).stdout == "[]\n"
    assert "token list is for people only" in remote("token", "list").stderr


def test_a_remote_run_reads_files_and_variables_on_the_callers_side(remote, tmp_path):
    (tmp_path / "in.txt").write_text("quiet")
    assert remote("shout", "in.txt", cwd=tmp_path).stdout == "QUIET"
    assert remote("login", env={"PASSWORD": "four", "LOGIN_USER": "ada"}).stdout == "ada 4\n"


def test_a_remote_confirmation_takes_the_programs_own_yes(remote, tmp_path):
    assert "confirmation_required" in remote("wipe", f"remote:{tmp_path}/mark").stderr
    assert not (tmp_path / "mark").exists()
    assert remote("wipe", f"remote:{tmp_path}/mark", "-y").returncode == 0
    assert (tmp_path / "mark").exists()


@pytest.mark.parametrize(
    ("line", "scope", "words"),
    [
        ("report", "read", "insufficient_scope"),
        ("shell", "admin", "shell cannot run on a server: scopes keeps it for people."),
        ("-r west kinds", "admin", "--region cannot be sent to a server."),
        ("users list -n 10", "read", "--limit: expected an integer"),
    ],
)
def test_a_remote_run_refuses_what_the_server_does_not_offer(remote, line, scope, words):
    result = remote(*line.split(), scope=scope)
    assert (result.stdout, words in result.stderr, result.returncode > 0) == ("", True, True)


def test_the_remote_variable_never_runs_a_command_here_and_leaves_help_alone():
    variables = {"PROGRAM_REMOTE": "not a URL", "PROGRAM_TOKEN": "x"}
    assert seen(run([*PROGRAM, "report"], env=variables))[:2] == (2, "")
    assert run([*PROGRAM, "--version"], env=variables).stdout == "program 7\n"
    assert "How many." in run([*PROGRAM, "users", "list", "--help"], env=variables).stdout


def saved(folder, body):
    file = folder / "my_tool.py"
    file.write_text(
        f"import typer\nfrom runa import App, command\ncli = typer.Typer()\n{body}\nApp.from_typer(cli).run()"
    )
    return [sys.executable, file]


def test_a_program_of_one_command_keeps_serve_as_a_value(tmp_path):
    program = saved(tmp_path, "@cli.command()\ndef greet(name: str, word: str = 'Hello'):\n    print(word, name)")
    assert run([*program, "serve"]).stdout == "Hello serve\n"
    assert run([*program, "--word=Hi", "--", "--mcp"]).stdout == "Hi --mcp\n"
    assert run([*program, "token", "list", "--json"], env={"XDG_STATE_HOME": tmp_path}).stdout == "[]\n"
    with Stdio([*program, "--mcp"]) as server:
        assert server.greeting["serverInfo"]["name"] == "my-tool"
        assert list(server.tools()["greet"]["inputSchema"]["properties"]) == ["name", "word"]
        assert text_of(server.call("greet", {"name": "Ada"})) == "Hello Ada\n"


def test_a_programs_own_serve_wins_and_runas_stands_behind_mcp(tmp_path):
    body = "@cli.command()\ndef serve():\n    print('mine')\n@cli.command()\ndef other():\n    pass"
    program = saved(tmp_path, body)
    assert run([*program, "serve"]).stdout == "mine\n"
    with HttpServer([*program, "--mcp", "serve", "--http"], env={"XDG_STATE_HOME": tmp_path}) as server:
        assert server.fetch("/health").status == 200
        assert "The command 'serve' is not a tool" in server.log


def test_a_variable_of_the_programs_own_is_not_taken_for_a_servers_address(tmp_path):
    body = "@cli.command()\ndef push(to: str = typer.Option(envvar='MY_TOOL_REMOTE')):\n    print(to)"
    assert run(saved(tmp_path, body), env={"MY_TOOL_REMOTE": "origin"}).stdout == "origin\n"


TOP = "@cli.callback()\ndef top(key: str = typer.Option(envvar='KEY'), n: int = 1): ...\n@cli.command()\ndef a(): ..."


@pytest.mark.parametrize(
    ("line", "fault"),
    [("--mcp", "--key or KEY: missing"), ("--key k --n x serve --http --port 0", "--n: expected an integer")],
)
def test_a_server_does_not_start_with_a_missing_or_bad_top_option(tmp_path, line, fault):
    result = run([*saved(tmp_path, TOP), *line.split()])
    assert (result.returncode, result.stderr.splitlines()[0]) == (2, f"Error (invalid_arguments): {fault}")


def test_a_token_needs_no_top_option_even_if_it_is_named_serve(tmp_path):
    result = run([*saved(tmp_path, TOP), "token", "create", "serve", "--scope=read"], env={"XDG_STATE_HOME": tmp_path})
    assert result.stdout.startswith("runa_")


def test_runa_commands_stand_beside_the_programs(tmp_path):
    body = "@cli.command()\ndef old():\n    print('old')\n@command\ndef new(count: int) -> int:\n    return count + 1"
    program = saved(tmp_path, body)
    assert [run([*program, *words]).stdout for words in ([], ["new", "1"])] == ["old\n", "2\n"]


def program_with(*names):
    cli = typer.Typer()
    for name in names:
        cli.command(name)(lambda debug=False: typer.echo(debug))
    return cli


def test_names_are_fitted_to_tools_and_a_clash_leaves_the_later_one_out():
    @command(scope="read")
    def taken():
        pass

    cli = program_with("list | ls", "db:migrate", "db_migrate", "taken", "x" * 65, "größe")
    assert list(App.from_typer(cli, commands=[taken]).commands) == ["list", "db-migrate", "taken"]


def test_a_group_that_is_only_a_callback_is_a_tool():
    cli, group = program_with("one"), typer.Typer(invoke_without_command=True)
    group.callback()(lambda count=1: typer.echo(count + 1))
    cli.add_typer(group, name="two")
    assert call(App.from_typer(cli), "two", {"count": 2}, surface="stdio").printed == "3\n"


@pytest.mark.parametrize("surface", ["cli", "stdio", "http"])
def test_runa_testing_and_middleware_work_on_an_adopted_app(surface):
    calls = []
    app = App.from_typer(program_with("one"), middleware=[lambda call, go: calls.append(call.tool) or go()])
    assert call(app, "one", {"debug": True}, surface=surface).printed == "True\n"
    assert calls == ["one"]


def test_a_command_that_cannot_be_described_leaves_the_others_served():
    class Odd(typer.core.TyperCommand):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.help = b"Not text."

    cli = program_with("one")
    cli.command("two", cls=Odd)(lambda: None)
    assert list(App.from_typer(cli).commands) == ["one"]


def test_a_mistake_in_scopes_is_named():
    with pytest.raises(DefinitionError, match="'one' has 'reed'"):
        App.from_typer(program_with("one"), scopes={"one": "reed"})
    with pytest.raises(DefinitionError, match="scopes names 'ones', which is no command; did you mean 'one'"):
        App.from_typer(program_with("one"), scopes={"ones": "read"}).schema()


def test_the_surface_shows_the_programs_own_flags():
    line = json.loads(run(["runa", "schema", PROGRAM[1]]).stdout)["commands"]
    assert line["kinds"]["cli"]["loud"]["flags"] == ["--loud", "--quiet"]
    assert line["kinds"]["cli"]["words"]["flags"] == []
    assert line["login"]["cli"]["user"]["variable"] == "LOGIN_USER"
