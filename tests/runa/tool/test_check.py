"""`runa check` finds each fault that it names, and none in a sound app."""

import json
from pathlib import Path

import pytest

from tests.processes import run

pytestmark = pytest.mark.slow
FAULTY = Path(__file__).with_name("faulty.py")
SOUND = '''
import os, sys, time
from runa import App, command

@command(scope="read")
def greet(name: str) -> str:
    """Greet.

    Args:
        name: Whom.
    """

app = App("sound")
'''
MAIN = "\nif __name__ == '__main__':\n    {}\n    app.run()\n"


def check(folder, source, *flags):
    (folder / "app.py").write_text(source)
    return run(["runa", "check", "app.py", *flags], cwd=folder)


def found(result):
    return {(each["code"], each["subject"]) for each in json.loads(result.stdout)["findings"]}


def test_a_sound_app_has_no_finding(tmp_path):
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("1 tool in ")
    assert result.stdout.endswith(" No findings.\n")


def test_each_fault_of_a_faulty_app_is_found():
    result = run(["runa", "check", FAULTY, "--json"])
    assert result.returncode == 1
    assert found(result) == {
        ("no_description", "undescribed"),
        ("no_scope", "unscoped"),
        ("no_argument_description", "bare"),
        ("long_name", "a" * 55),
        ("bad_name", "v1.get"),
        ("bad_name", "foreign"),
        ("untyped_argument", "loose"),
        ("recursive_schema", "recursive"),
        ("long_text", "wordy"),
        ("long_text", "faulty_app"),
        ("too_many_tools", "faulty_app"),
        ("large_list", "faulty_app"),
        ("bad_server_name", "faulty_app"),
    }


def test_a_chosen_client_brings_only_its_own_limits():
    codes = {code for code, _ in found(run(["runa", "check", FAULTY, "--json", "--client", "vscode"]))}
    assert "too_many_tools" in codes
    assert not codes & {"long_name", "long_text", "recursive_schema", "bad_server_name"}


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        (SOUND + "print('Loading')", "stray_output", "Loading"),
        (SOUND + "print()", "stray_output", "an empty line"),
        (SOUND + "os.system('echo Loading')", "stray_output", "Loading"),
        (SOUND + MAIN.format("sys.exit('No licence')"), "no_answer", "No licence"),
        (SOUND + MAIN.format("time.sleep(10)"), "slow_start", "Codex"),
        (SOUND.replace("name: str", "name: os.DirEntry"), "bad_definition", "greet(), parameter 'name'"),
        (SOUND.replace('scope="read"', "mcp=False"), "no_tools", "no tools"),
    ],
    ids=["print", "blank", "child", "exit", "slow", "type", "empty"],
)
def test_a_fault_of_the_start_is_found(tmp_path, source, code, words):
    result = check(tmp_path, source, "--json")
    [finding] = json.loads(result.stdout)["findings"]
    assert (result.returncode, finding["code"]) == (1, code)
    assert words in finding["problem"]


def test_a_server_that_never_answers_is_given_up_on(tmp_path):
    result = check(tmp_path, SOUND + MAIN.format("time.sleep(600)"), "--timeout", "0.5")
    assert result.returncode == 1
    assert result.stdout.startswith("error (no_answer): sound: It did not answer within 0.5 s.\n  Run it")


def test_a_warning_fails_only_a_strict_check(tmp_path):
    source = SOUND.replace("name: Whom.", "other: Whom.")
    assert [check(tmp_path, source, *flags).returncode for flags in ([], ["--strict"])] == [0, 1]


def test_the_apps_own_flags_reach_its_server(tmp_path):
    assert "No such option: --what" in check(tmp_path, SOUND, "--", "--what").stdout


def test_what_an_app_prints_on_exit_stays_out_of_a_report(tmp_path):
    (tmp_path / "app.py").write_text(SOUND + "import atexit; atexit.register(print, 'bye')")
    result = run(["runa", "schema", "app.py"], cwd=tmp_path)
    assert (json.loads(result.stdout)["name"], result.stderr) == ("sound", "bye\n")


def test_the_advice_for_a_typer_program_keeps_its_app(tmp_path):
    assert "Add runa_app = App.from_typer(app)," in check(tmp_path, "import typer\napp = typer.Typer()").stderr


@pytest.mark.parametrize("words", [["check"], ["docs"], ["schema"]])
def test_a_bad_definition_is_one_clear_error(tmp_path, words):
    (tmp_path / "app.py").write_text(SOUND + "@command('greet')\ndef again(): pass")
    result = run(["runa", *words, "app.py"], cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error (bad_target): app.py: greet() and again() both have the tool name")
