import sys
from pathlib import Path

import pytest

from tests.processes import ERAS, HttpServer, Stdio, run

APPS = Path(__file__).parent / "apps"


class Program:
    """An app's file, with a home and a working directory of its own."""

    def __init__(self, file, folder):
        self.argv = [sys.executable, file]
        self.folder = folder
        self.env = {"HOME": folder, "XDG_STATE_HOME": folder / "state"}
        self._tokens = {}

    def __call__(self, *words, env=None, stdin=""):
        return run([*self.argv, *words], env=self.env | (env or {}), cwd=self.folder, stdin=stdin)

    def token(self, scope="admin", name=None):
        name = name or scope
        if name not in self._tokens:
            made = self("token", "create", name, "--scope", scope)
            assert made.returncode == 0, made.stderr
            self._tokens[name] = made.stdout.strip()
        return self._tokens[name]

    def stdio(self, *words, env=None, **options):
        return Stdio([*self.argv, *(words or ["--mcp"])], env=self.env | (env or {}), cwd=self.folder, **options)

    def http(self, *words, env=None):
        return HttpServer([*self.argv, "serve", "--http", *words], env=self.env | (env or {}), cwd=self.folder)

    def traces(self, name):
        return len(path.read_text()) if (path := self.folder / name).exists() else 0


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    return Program(APPS / "cases.py", tmp_path_factory.mktemp("cases"))


@pytest.fixture(scope="session")
def cases_http(cases):
    with cases.http("--allow-host", "proxy.example") as server:
        yield server


@pytest.fixture(scope="session")
def cases_stdio(cases):
    with cases.stdio(era=ERAS[0]) as older, cases.stdio(era=ERAS[1]) as newer:
        yield older, newer


@pytest.fixture
def work(tmp_path):
    return Program(APPS / "work.py", tmp_path)


@pytest.fixture(scope="module")
def shared_work(tmp_path_factory):
    return Program(APPS / "work.py", tmp_path_factory.mktemp("work"))


@pytest.fixture
def program(tmp_path):
    """Makes a program of some source, which defines `app`."""

    def make(source):
        (tmp_path / "tool.py").write_text(f"{source}\nif __name__ == '__main__':\n    app.run()\n")
        return Program(tmp_path / "tool.py", tmp_path)

    return make
