import json
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from runa.clients import ServerFile
from tests.processes import Stdio

SCRIPTS = Path(sysconfig.get_path("scripts"))
APP = '''
import os
from runa import App, command

@command(scope="read")
def key_length() -> str:
    """Say how long the key is."""
    return str(len(os.environ.get("DEMO_KEY", "")))

app = App("my-tool", version="1.0")
'''
MAIN = '\nif __name__ == "__main__":\n    app.run()\n'
DESKTOP = "home/Library/Application Support" if sys.platform == "darwin" else "home/.config"
FILES = {
    "claude-code": ("project/.mcp.json", "mcpServers", r"\$\{(\w+)\}"),
    "claude-desktop": (f"{DESKTOP}/Claude/claude_desktop_config.json", "mcpServers", None),
    "cursor": ("project/.cursor/mcp.json", "mcpServers", r"\$\{(?:env:|(?=workspaceFolder))(\w+)\}"),
    "vscode": ("project/.vscode/mcp.json", "servers", r"\$\{(?:env:|(?=workspaceFolder))(\w+)\}"),
    "codex": ("home/.codex/config.toml", "mcp_servers", None),
    "gemini": ("project/.gemini/settings.json", "mcpServers", r"\$\{(\w+)\}"),
}


class Machine:
    """A home and a project, with what each client does to start an entry."""

    def __init__(self, folder):
        self.folder, self.project = folder, folder / "project"
        self.project.mkdir()
        (self.project / "my app.py").write_text(APP + MAIN)
        self.bare = {"HOME": str(folder / "home"), "PATH": "/usr/bin:/bin"}
        self.shell = self.bare | {"PATH": f"{SCRIPTS}{os.pathsep}/usr/bin:/bin", "DEMO_KEY": "demo-secret"}

    def run(self, program, *arguments):
        argv = [SCRIPTS / program, *arguments]
        return subprocess.run(argv, cwd=self.project, env=self.shell, capture_output=True, text=True, timeout=60)

    def install(self, target, client, *options):
        return self.run("runa", "install", target, "--client", client, *options)

    def text(self, client):
        return (self.folder / FILES[client][0]).read_text()

    def entries(self, client):
        return (tomllib if client == "codex" else json).loads(self.text(client))[FILES[client][1]]

    def call(self, client, name, tool):
        entry, (file, _, reference) = self.entries(client)[name], FILES[client]
        known = self.shell | {"workspaceFolder": str(self.project)}

        def expand(text):
            return re.sub(reference, lambda found: known[found[1]], text) if reference else text

        per_user = file.startswith("home")
        env = self.bare | ({} if per_user else {"PATH": self.shell["PATH"]})
        env |= {name: expand(value) for name, value in entry.get("env", {}).items()}
        env |= {name: self.shell[name] for name in entry.get("env_vars", [])}
        argv = [expand(word) for word in (entry["command"], *entry["args"])]
        folder = self.project if client in ("claude-code", "gemini") else "/"
        with Stdio(["env", "-i", *(f"{key}={value}" for key, value in env.items()), *argv], cwd=folder) as server:
            return server.call(tool)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("client", FILES)
@pytest.mark.slow
def test_what_was_written_starts_as_the_client_would_start_it(machine, client):
    options = [] if client == "claude-desktop" else ["--env", "DEMO_KEY"]
    done = machine.install("my app.py", client, *options)
    assert done.returncode == 0, done.stderr
    assert machine.call(client, "my-tool", "key_length")["content"][0]["text"] == ("11" if options else "0")
    assert "demo-secret" not in machine.text(client) + done.stdout + done.stderr
    assert (str(machine.project) in machine.text(client)) == FILES[client][0].startswith("home")


@pytest.mark.parametrize(
    ("target", "client"), [("tools.cli:app", "claude-desktop"), ("tools.cli", "cursor"), ("tools/cli.py", "codex")]
)
@pytest.mark.slow
def test_a_module_or_a_file_that_does_not_run_itself_is_a_target(machine, target, client):
    (machine.project / "tools").mkdir()
    (machine.project / "tools/cli.py").write_text(APP + MAIN.replace("app.run()", "print(key_length())"))
    machine.install(target, client)
    assert machine.call(client, "my-tool", "key_length")["content"][0]["text"] == "0"


def test_jkz_is_a_target_and_gets_its_project_as_a_flag(machine):
    machine.run("jkz", "init-project")
    machine.run("jkz", "transition-phase", "7", "ready", "--title", "Export")
    assert json.loads(machine.install("jkz:app", "claude-code", "--json").stdout)["changed"] is False
    machine.install("jkz.app:app", "claude-desktop", "--", "--project", machine.project)
    status = machine.call("claude-desktop", "jkz-pipeline", "get_status")
    assert status["structuredContent"]["issues"][0]["title"] == "Export"


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini"])
def test_an_entry_of_an_earlier_runa_is_brought_up_to_date_unless_it_was_changed(machine, client):
    settings = "import dataclasses\n@dataclasses.dataclass\nclass Settings:\n    api_key: str = ''\n"
    (machine.project / "my app.py").write_text(settings + APP.replace('"1.0"', '"1.0", settings=Settings') + MAIN)
    machine.install("my app.py", client)
    current, file = machine.entries(client), ServerFile(machine.folder / FILES[client][0], FILES[client][1])
    earlier = {"command": current["my-tool"]["command"], "args": current["my-tool"]["args"][-2:]}
    assert file.add({"my-tool": earlier}, force=True).changed
    assert (machine.install("my app.py", client).returncode, machine.entries(client)) == (0, current)
    file.add({"my-tool": earlier | {"env": {"MINE": "1"}}}, force=True)
    assert "--force" in machine.install("my app.py", client).stderr


def test_claude_code_finds_the_projects_own_python_and_script_from_a_subfolder(machine):
    venv.create(machine.project / ".venv", symlinks=True)
    [packages] = machine.project.glob(".venv/lib/*/site-packages")
    (packages / "runa.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    install = ["-c", "from runa.tool import app; app()", "install", "my app.py", "--client", "claude-code"]
    machine.run(machine.project / ".venv/bin/python", *install)
    entry, below = machine.entries("claude-code")["my-tool"], machine.project / "docs"
    assert ".venv/bin/python" in entry["args"]
    below.mkdir()
    for name in ("my app.py", "shutil.py"):
        (below / name).write_text("raise SystemExit('the wrong file')")
    with Stdio([entry["command"], *entry["args"]], cwd=below) as server:
        assert list(server.tools()) == ["key_length"]


URL = "https://tools.example/mcp"


@pytest.mark.parametrize(
    ("client", "entry"),
    [
        ("claude-code", {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${MY_TOOL_TOKEN}"}}),
        ("cursor", {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${env:MY_TOOL_TOKEN}"}}),
        ("vscode", {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${env:MY_TOOL_TOKEN}"}}),
        ("gemini", {"type": "http", "httpUrl": URL, "headers": {"Authorization": "Bearer ${MY_TOOL_TOKEN}"}}),
        ("codex", {"url": URL, "bearer_token_env_var": "MY_TOOL_TOKEN"}),
    ],
)
def test_a_url_is_written_with_its_tokens_name(machine, client, entry):
    machine.shell["MY_TOOL_TOKEN"] = "demo-secret"
    machine.install("my app.py", client, "--url", URL)
    assert machine.entries(client) == {"my-tool": entry}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["my app.py", "claude-desktop", "--url", URL], "takes no URL"),
        (["my app.py", "cursor", "--url", URL, "--token-env", "demo_secret"], "not its value"),
        (["my app.py", "cursor", "--env", "KEY=demo_secret"], "not its value"),
        (["my app.py", "cursor", "--url", "https://me:demo_secret@tools.example/"], "no user or password"),
        (["my app.py", "cursor", "--url", "http://[::1/mcp"], "http or https address"),
        (["my app.py", "cursor", "--token-env", "TOKEN"], "needs --url"),
        (["my app.py", "gemini", "--name", "my_tool"], "--name my-tool"),
        (["my app.py:other", "cursor"], "my app.py:app"),
        (["missing.py", "cursor"], "no Python file"),
        (["missing:app", "cursor"], "no module missing"),
        (["broken.py", "cursor"], "ZeroDivisionError"),
        (["site.py", "cursor"], "cannot be imported by its name"),
        (["my app.py", "cursor", "--name", "n" * 60], "shorter --name"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(machine, arguments, message):
    (machine.project / "broken.py").write_text("1 / 0")
    (machine.project / "site.py").write_text(APP)
    done = machine.install(*arguments)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert message in done.stderr
    assert "demo_secret" not in done.stderr
    assert not (machine.folder / FILES[arguments[1]][0]).exists()


def test_another_entry_needs_force_and_uninstall_gives_back_the_file(machine):
    file = machine.folder / FILES["codex"][0]
    file.parent.mkdir(parents=True)
    file.write_text(before := '# mine\n[mcp_servers.other]\ncommand = "x"\n')
    assert "+[mcp_servers.my-tool]" in machine.install("my app.py", "codex", "--dry-run").stdout
    assert file.read_text() == before
    machine.install("my app.py", "codex")
    assert "--force" in machine.install("my app.py", "codex", "--url", URL).stderr
    machine.install("my app.py", "codex", "--url", URL, "--force")
    assert machine.entries("codex")["my-tool"]["url"] == URL
    machine.run("runa", "uninstall", "my-tool", "--client", "codex")
    assert file.read_text() == before
