"""What only the command line has: help, completion, files and variables, and output for people."""

import json
import signal
import subprocess
import sys

import pytest

from tests.processes import Process, Terminal, child_env, run, until


def test_help_lists_commands_groups_and_options(cases):
    text = cases("--help").stdout
    for expected in ("A table of cases.", "get-text", "Settings.", "private", "serve", "token", "--mcp", "--json"):
        assert expected in text
    assert "get  Be nested." in cases("config", "--help").stdout
    bare = cases()
    assert (bare.returncode, bare.stderr) == (2, text)
    assert cases("--version").stdout == "cases 1.2.3\n"


def test_a_commands_help_has_types_defaults_and_variables(cases):
    text = " ".join((cases("plain", "--help").stdout + cases("get-text", "--help").stdout).split())
    for expected in (
        "plain [OPTIONS] TEXT",
        "--count <int> [default: 3]",
        "--size <s|m>",
        "-t, --from <text>",
        "env: CASES_TEXT",
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["plian"], "No such command 'plian'; did you mean 'plain'?"),
        (["config", "gte"], "did you mean 'get'?"),
        (["plain", "a", "hunter22"], "Got 1 argument too many"),
        (["plain", "a", "--count"], "requires an argument"),
        (["plain", "a", "--remote", "x"], "--remote goes before the command"),
        (["containers", "--weights", "a"], "--weights: expected key=value"),
        (["--mcp", "plain"], "--mcp serves every command"),
        (["serve", "--port", "1"], "Add --http."),
        (["plain", "\udcff"], "TEXT: expected text"),
    ],
)
def test_a_usage_error_names_the_mistake(cases, words, message):
    done, as_json = cases(*words), cases("--json", *words)
    assert done.returncode == as_json.returncode == 2
    assert message in done.stderr
    assert "hunter22" not in done.stderr
    assert json.loads(as_json.stderr)["error"]["code"] == "invalid_arguments"


def test_global_options_stand_anywhere(cases):
    assert {
        cases(*line.split()).stdout for line in ("--json config get", "config --json get", "config get --json")
    } == {'"all"\n'}
    assert cases("plain", "--", "--json").stdout == "text='--json', count=3\n"


@pytest.mark.parametrize(
    ("line", "expected"),
    [("pl", ["plain"]), ("config g", ["get"]), ("plain --si", ["--size"]), ("plain --size ", ["s", "m"])],
)
def test_the_shell_completes_commands_options_and_choices(cases, line, expected):
    env = {"_CASES.PY_COMPLETE": "complete_bash", "COMP_WORDS": f"cases.py {line}", "COMP_CWORD": len(line.split(" "))}
    assert cases(env=env).stdout.split() == expected


def test_text_comes_from_a_flag_a_variable_a_file_or_stdin(cases):
    (cases.folder / "saved.txt").write_bytes("\ufeffé\r\nb\r\n".encode())
    assert cases("get-text", "--from", "@saved.txt").stdout == "é\nb\n"
    assert cases("get-text", "--from", "-", stdin="\ufeffpiped").stdout == "piped\n"
    assert cases("get-text", "--from", "@@ada").stdout == "@ada\n"
    assert cases("get-text", env={"CASES_TEXT": "variable"}).stdout == "variable\n"
    assert cases("get-text", "-t", "flag", env={"CASES_TEXT": "variable"}).stdout == "flag\n"


def test_json_comes_from_a_file(cases):
    (cases.folder / "one.json").write_text('{"name":\n"Al"}', "utf-8-sig", newline="\r\n")
    (cases.folder / "many.json").write_text('[{"name": "Al"}, {"name": "Bo"}]')
    (cases.folder / "empty.json").touch()
    assert "--owner: empty.json is empty" in cases("records", "--owner", "@empty.json").stderr
    assert cases("records", "--owner", "@one.json").stdout.count("Owner(") == 1
    assert cases("records", "--owners", "@many.json").stdout.count("Owner(") == 2
    assert cases("records", "--owners", "@one.json", "--owners", "@one.json").stdout.count("Owner(") == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), ("é".encode("utf-16"), "not UTF-8"), (b"x" * (2**24 + 1), "16 MiB")],
    ids=range(3),
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(cases, tmp_path, content, cause):
    if content:
        (tmp_path / "file").write_bytes(content)
    done = cases("get-text", "--from", f"@{tmp_path / 'file'}")
    assert done.returncode == 2
    assert f"--from: cannot read {tmp_path / 'file'}" in done.stderr
    assert cause in done.stderr


def test_results_are_fields_or_a_table(cases):
    assert cases("reading", "good").stdout == "reading: 1.5\nat:      2026-01-31T00:00:00Z\nextra:   -\ndouble:  3.0\n"
    assert cases("notes").stdout == "text    stars\na           2\n[red]b      -\n"
    assert cases("tree").stdout == "value: 1\nchildren:\n  value  children\n      2  -\n"
    assert cases("quiet").stdout == ""
    faults = cases("faults", "2")
    assert (faults.stdout, faults.returncode) == ("2\n", 3)


def test_an_error_is_a_message_and_a_hint(cases):
    done = cases("fail", "expected")
    assert (done.stdout, done.stderr) == ("", "Error (not_found): No such service.\nList them.\n")
    assert cases("fail", "exit-3").stderr == ""


VIEWS = """
from dataclasses import dataclass
from runa import App, CommandError, command

NASTY = "[red]a\\x1b[2J\\x9b\\r\\u202e:smile:"

def table(rows):
    from rich.table import Table
    table = Table("name", header_style="red")
    table.add_row(rows[0])
    return table

@dataclass
class Own:
    text: str
    def __rich__(self):
        return self.text + "!"

@command
def fields() -> dict[str, str]: return {NASTY: NASTY}
@command
def rows() -> list[dict[str, str]]: return [{NASTY: NASTY}]
@command(view=table)
def viewed() -> list[str]: return [NASTY]
@command(view=lambda text: text)
def lines() -> str: return NASTY
@command
def own() -> Own: return Own(NASTY)
@command
def error(): raise CommandError(NASTY, hint=NASTY)
@command
def untouched() -> str: return NASTY
@command
def deploy(version: str = "") -> str: return version

app = App("tool", version="9")
"""


@pytest.mark.parametrize("name", ["fields", "rows", "viewed", "lines", "own", "error"])
def test_data_is_printed_literally_and_without_control_characters(program, name):
    done = program(VIEWS)(name, stdin=b"")
    shown = (done.stdout + done.stderr).decode()
    assert "[red]a[2J:smile:" in shown
    assert not set(shown) & set("\x1b\x9b\r\u202e")


def test_text_is_untouched_and_version_is_a_commands_own_after_its_name(program):
    tool = program(VIEWS)
    assert tool("untouched", stdin=b"").stdout.decode() == "[red]a\x1b[2J\x9b\r\u202e:smile:\n"
    assert tool("deploy", "--version", "1.2").stdout == "1.2\n"


def test_a_terminal_that_cannot_show_a_character_gets_its_escape(cases):
    assert cases("get-text", "-t", "é", env={"PYTHONIOENCODING": "ascii"}).stdout == "\\xe9\n"


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": 1}, False)])
def test_a_terminal_gets_colour_unless_it_is_turned_off(program, env, coloured):
    with Terminal([*program(VIEWS).argv, "viewed"], env=env) as terminal:
        assert terminal.wait() == 0
        assert ("\x1b[31m" in terminal.screen) == coloured


def test_a_file_goes_to_a_pipe_or_is_saved_beside_the_others(cases, tmp_path):
    assert cases("file", "a.png", stdin=b"").stdout == b"\x00data"
    assert json.loads(cases("file", "a.png", "--json").stdout) == [
        {"name": "a.png", "media_type": "image/png", "data": "AGRhdGE="}
    ]
    (tmp_path / "a.png").write_text("mine")
    with Terminal([*cases.argv, "file", "../a.png"], cwd=tmp_path) as terminal:
        assert (terminal.wait(), terminal.screen) == (0, "Saved a-2.png\n")
    assert ((tmp_path / "a.png").read_text(), (tmp_path / "a-2.png").read_bytes()) == ("mine", b"\x00data")


def test_with_json_all_that_is_printed_before_the_result_goes_to_stderr(work):
    done = work("noisy", "--json", env={"WORK_NOISY": 1})
    assert done.stdout == '"child exited with 0"\nnoise at exit\n'
    assert all(text in done.stderr for text in ("noise at import", "own print", "child read", "raw write"))


@pytest.mark.parametrize("words", [["flood", "1000000"], ["count", "1"], ["count", "1", "--json"], ["--help"]])
def test_a_closed_pipe_ends_a_command_quietly(work, words):
    with subprocess.Popen(
        [*work.argv, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=child_env()
    ) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


@pytest.mark.parametrize("name", ["hold", "hold-async"])
def test_an_interrupt_exits_with_130_and_closes_resources(work, name):
    with Process([*work.argv, name, "a"], cwd=work.folder) as child:
        until(lambda: work.traces("a-started"))
        child.process.send_signal(signal.SIGINT)
        assert (child.wait(), child.log) == (130, "")
    assert work.traces("closed") == work.traces("opened")


TIDY = """
import pathlib, time
from runa import App, Context, command

@command(timeout=60)
def wait(ctx: Context) -> None:
    time.sleep(0.1)
    pathlib.Path(__file__).with_name("started").touch()
    while not ctx.cancelled:
        time.sleep(0.005)
    pathlib.Path(__file__).with_name("tidied").touch()

app = App("t")
"""


def test_an_interrupt_cancels_a_command_that_has_a_timeout(program, tmp_path):
    with Process([*program(TIDY).argv, "wait"]) as child:
        until((tmp_path / "started").exists)
        child.process.send_signal(signal.SIGINT)
        assert child.wait() == 130
    assert (tmp_path / "tidied").exists()


PLAIN = """
import datetime, enum
from runa import App, command

Size = enum.Enum("Size", {"SMALL": "s"})

@command
def hi(name: str, n: int = 1, size: Size | None = None, at: datetime.datetime | None = None) -> str: return name

app = App("t")
"""


def test_a_plain_command_loads_no_heavy_library(program):
    tool = program(PLAIN)
    for words in (["hi", "a"], ["hi", "a", "--json"], ["--help"], ["hi", "a", "--size", "s", "--at", "2026-01-31"]):
        done = tool(*words, env={"PYTHONPROFILEIMPORTTIME": 1})
        assert done.returncode == 0
        loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
        assert "typer" in loaded
        assert not loaded & {"fastmcp", "mcp", "starlette", "uvicorn", "pydantic", "pydantic_core", "rich", "asyncio"}


def test_bytes_come_from_any_file_and_go_whole_into_a_pipe(cases):
    content = bytes(range(256)) + b"\r\n"
    (cases.folder / "any.bin").write_bytes(content)
    assert cases("raw", "--data", "@any.bin", stdin=b"").stdout == content
    assert cases("raw", "--data", "-", stdin=content).stdout == content


def test_a_person_gets_a_result_that_breaks_its_type_with_a_warning(cases):
    done = cases("reading", "nan")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "reading: NaN")
    assert "result.reading: expected a finite number" in done.stderr


HABITS = """
from typing import Annotated
from pydantic import SecretStr
from runa import App, Param, command

@command("user remove", aliases=["rm"], deprecated="Use `user delete`.")
def remove(name: Annotated[str, Param(complete=lambda text: ["ada", "alan", "bob"])]) -> str: return name
@command("inner dump", hidden=True)
def dump() -> str: return "dumped"
@command
def login(
    user: Annotated[str, Param(prompt=True)],
    word: Annotated[SecretStr, Param(prompt="Passphrase")],
    port: Annotated[int, Param(prompt=True)] = 22,
    trace: Annotated[bool, Param(hidden=True)] = False,
) -> str: return f"{user} {len(word.get_secret_value())} {port} {trace}"
@command
def note(*, title: Annotated[str, Param(prompt=True)], body: Annotated[str, Param(file=True)]) -> str:
    return f"{title}: {body}"

app = App("tool")
"""


def test_a_command_can_have_aliases_and_be_hidden_or_deprecated(program):
    tool = program(HABITS)
    done = tool("user", "rm", "ada")
    assert (done.stdout, done.stderr) == ("ada\n", "Warning: `user remove` is deprecated. Use `user delete`.\n")
    assert "remove  (also: rm) (deprecated)" in tool("user", "--help").stdout
    assert "inner" not in tool("--help").stdout
    assert tool("inner", "dump").stdout == "dumped\n"
    assert "--trace" not in tool("login", "--help").stdout


@pytest.mark.parametrize(("line", "expected"), [("user rm a", ["ada", "alan"]), ("login --tr", []), ("in", [])])
def test_the_shell_completes_from_a_function_and_not_what_is_hidden(program, line, expected):
    env = {"_TOOL.PY_COMPLETE": "complete_bash", "COMP_WORDS": f"tool.py {line}", "COMP_CWORD": len(line.split())}
    done = program(HABITS)(env=env)
    assert (done.stdout.split(), done.stderr) == (expected, "")


def test_a_prompt_leaves_the_rest_of_a_pipe_for_a_dash(program):
    assert program(HABITS)("note", "--body", "-", stdin="Milk\nTwo litres").stdout == "Milk: Two litres\n"


def test_a_parameter_that_is_left_out_is_prompted_for(program):
    tool = program(HABITS)
    assert tool("login", "--trace", "--user", "ada", stdin="hunter22\n80\n").stdout == "ada 8 80 True\n"
    assert "--user: missing" in tool("login").stderr
    with Terminal([*tool.argv, "login"]) as terminal:
        for question, answer in [("User: ", ""), ("\nUser: ", "ada"), ("Passphrase: ", "hunter22"), ("[22]: ", "")]:
            terminal.expect(question)
            terminal.type(answer + "\n")
        assert terminal.wait() == 0
        assert terminal.screen.endswith("ada 8 22 False\n")
        assert "hunter22" not in terminal.screen


def test_an_import_leaves_garbage_collection_as_it_was_after_one_round():
    source = "import gc; before = gc.get_threshold(); import runa; kept = [[] for _ in range(300_000)]\n"
    source += "print(gc.get_threshold() == before, gc.callbacks, gc.isenabled())"
    assert run([sys.executable, "-c", source]).stdout == "True [] True\n"
