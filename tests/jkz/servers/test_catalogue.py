import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from jkz import servers
from jkz.servers.catalogue import catalogue

FINANCE = ["polygon", "yahoo-finance", "fred", "octagon"]
CODE = ["context-mode", "codebase-memory-mcp", "playwright"]


def test_this_repository_declares_the_whole_catalogue():
    declared = json.loads((Path(__file__).parents[3] / ".mcp.json").read_bytes())["mcpServers"]
    assert declared == {name: offer["entry"] for name, offer in catalogue().items()}
    assert list(declared) == ["jkz-pipeline", *FINANCE, *CODE]


@pytest.mark.parametrize("name", FINANCE + CODE)
def test_a_third_party_server_is_pinned(name):
    assert any(re.search(r"@v?\d+\.\d+\.\d+$", word) for word in catalogue()[name]["entry"]["args"])


def test_adding_all_and_removing_all_gives_back_the_file_and_writes_no_value(repository):
    before = repository.file.read_bytes().replace(b"\n", b" // mine\r\n")
    repository.file.write_bytes(before)
    added = repository.data("servers", "add", "all", FRED_API_KEY="fred-secret")
    assert (added["added"], added["unchanged"]) == (FINANCE + CODE, ["jkz-pipeline"])
    assert any(note.startswith("octagon needs OCTAGON_API_KEY") for note in added["notes"])
    assert '"${FRED_API_KEY}"' in repository.file.read_text()
    assert "fred-secret" not in repository.file.read_text() + json.dumps(added)
    assert repository.data("servers", "remove", "all")["removed"] == FINANCE + CODE
    assert repository.file.read_bytes() == before


def test_the_list_says_what_is_declared_and_what_is_missing(repository, tmp_path):
    repository.declare(mine={"command": "no-such-program", "args": ["${NO_SUCH_KEY}", "${OPTIONAL:-x}"]})
    rows = {row["name"]: row for row in repository.data("servers", "list", FRED_API_KEY="x")["servers"]}
    assert (rows["mine"]["declared"], rows["mine"]["missing"]) == (True, ["NO_SUCH_KEY", "no-such-program"])
    assert (rows["octagon"]["declared"], rows["octagon"]["missing"][0]) == (False, "OCTAGON_API_KEY")
    assert not {"FRED_API_KEY", "MASSIVE_API_KEY"} & {*rows["fred"]["missing"], *rows["polygon"]["missing"]}


def test_a_changed_entry_is_replaced_only_by_force_and_removed_only_by_name(repository):
    repository.declare(fred={"command": "my-fred"})
    before = repository.file.read_bytes()
    assert repository.data("servers", "add", "playwright", "fred")["error"]["code"] == "conflict"
    assert '-{"mcpServers"' in repository.run("servers", "add", "fred", "--force", "--dry-run").stdout
    assert repository.data("servers", "add", "Finance")["kept"] == ["fred"]
    assert repository.data("servers", "remove", "finance")["kept"] == ["fred"]
    assert repository.file.read_bytes() == before
    assert repository.data("servers", "add", "fred", "--force")["added"] == ["fred"]
    assert json.loads(repository.file.read_bytes())["mcpServers"]["fred"] == catalogue()["fred"]["entry"]


def test_an_unknown_name_changes_nothing_and_gets_a_suggestion(repository):
    before = repository.file.read_bytes()
    done = repository.run("servers", "add", "fred", "playwrite")
    assert (done.returncode, repository.file.read_bytes()) == (1, before)
    assert "Did you mean playwright?" in done.stderr
    assert "jkz servers add fred" in repository.run("servers", "check", "fred").stderr


@pytest.mark.parametrize(
    ("entry", "cause", "fix"),
    [
        ("npx x", "not an object", '"command"'),
        ({}, 'no "command"', '"url"'),
        ({"url": "http://127.0.0.1/mcp"}, 'no "type"', '"type": "http"'),
        ({"type": "pigeon"}, "pigeon", '"stdio"'),
        ({"command": "x", "args": "-y"}, '"args" is not a list', "list"),
        ({"command": "x", "env": {"PORT": 1}}, '"env" is not', "quotes"),
        ({"command": "x", "env": {"K": "${env:KEY}"}}, "another client's syntax", "Write ${KEY}."),
        ({"command": "x", "env": {"K": "$KEY"}}, "$KEY is not expanded", "Write ${KEY}."),
        ({"command": "${NO_SUCH_KEY}/x"}, "NO_SUCH_KEY is not set", "Set NO_SUCH_KEY"),
        ({"command": "uvx", "env": {"PATH": "/nowhere"}}, "`uvx` was not found", "Install uv"),
        ({"command": "uvx x@1"}, "`uvx x@1` was not found", '"args"'),
    ],
)
def test_a_mistake_in_an_entry_has_one_cause_and_its_fix(tmp_path, entry, cause, fix):
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"jkz-pipeline": entry}}))
    [(found_cause, found_fix)] = servers.problems(tmp_path)
    assert cause in found_cause
    assert fix in found_fix


def test_a_broken_file_is_a_problem_with_its_line(tmp_path):
    (tmp_path / ".mcp.json").write_text("{\n\n  oops")
    [(cause, _)] = servers.problems(tmp_path)
    assert "line 3" in cause


def test_the_pipeline_is_declared_once_and_never_overwritten(tmp_path):
    assert "jkz servers add jkz-pipeline" in servers.problems(tmp_path)[0][1]
    assert servers.declare_pipeline(tmp_path)
    mine = '{"mcpServers": {"jkz-pipeline": {"type": "http", "url": "${URL}"}, "b": {"command": "${URL:-x}"}}}'
    (tmp_path / ".mcp.json").write_text(mine)
    assert not servers.declare_pipeline(tmp_path)
    assert (tmp_path / ".mcp.json").read_text() == mine
    assert servers.needed_variables(tmp_path) == {"URL": ["jkz-pipeline", "b"]}


def test_jkz_warns_unless_it_is_on_the_path_outside_a_virtual_environment(tmp_path, monkeypatch):
    for folder in ("venv", "user"):
        (tmp_path / folder / "bin").mkdir(parents=True)
        (tmp_path / folder / "bin/jkz").touch(0o755)
    (tmp_path / "venv/pyvenv.cfg").touch()

    def warning(*folders):
        monkeypatch.setenv("PATH", os.pathsep.join(str(tmp_path / folder / "bin") for folder in folders))
        return servers.path_warning()

    assert "not on the PATH" in warning("nowhere")
    assert "virtual environment" in warning("venv")
    assert warning("venv", "user") is None


def test_reading_and_editing_the_file_does_not_load_the_mcp_client(tmp_path):
    code = """
import pathlib, sys
from jkz import servers
root = pathlib.Path()
servers.declare_pipeline(root), servers.problems(root), servers.needed_variables(root)
print(sorted({"fastmcp", "mcp", "pydantic", "tomlkit"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "[]\n"
