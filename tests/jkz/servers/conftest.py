import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import run

NO_KEYS = dict.fromkeys(("FRED_API_KEY", "OCTAGON_API_KEY", "MASSIVE_API_KEY"), "")


class Repository:
    """A project in which `jkz` runs as a real process."""

    def __init__(self, root):
        self.root, self.file = root, root / ".mcp.json"

    def run(self, *arguments, wrapper=(), **variables):
        return run([*wrapper, "jkz", *arguments], cwd=self.root, env=NO_KEYS | variables, timeout=200)

    def data(self, *arguments, **options):
        done = self.run(*arguments, "--json", **options)
        return json.loads(done.stdout or done.stderr)

    def declare(self, **entries):
        self.file.write_text(json.dumps({"mcpServers": entries}))

    def scripted(self, mode, *arguments):
        script = str(Path(__file__).with_name("scripted_server.py"))
        return {"command": sys.executable, "args": [script, mode, *arguments], "env": {"KEY": "${SECRET:-}"}}


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "project"
    subprocess.run(["git", "init", "-q", root], check=True)
    repository = Repository(root)
    done = repository.run("init-project")
    assert done.returncode == 0, done.stderr
    return repository
