"""The release and today's code, each with its own Python, and how their answers are compared."""

import json
import os
import shlex
import sys
from pathlib import Path

from tests.processes import PATIENCE, HttpServer, run

RELEASE = "a2bc76a"
"""Programs that were written against this commit keep working."""
STORED_BY = ("088823c", RELEASE)
"""What these commits stored keeps opening."""
ROOT = Path(__file__).parents[2]


def succeed(argv, **options):
    done = run(argv, **options)
    assert done.returncode == 0, f"{shlex.join(map(str, argv))}\n{done.stdout}{done.stderr}"
    return done.stdout


class Version:
    """An environment in which runa and jkz are installed."""

    def __init__(self, scripts, **env):
        self.scripts = scripts
        self.env = {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}", **env}

    def at(self, folder, **env):
        """The same version, with `folder` as its home and working directory."""
        folder.mkdir(exist_ok=True)
        return Session(folder, self.env | {"HOME": folder.parent, "XDG_STATE_HOME": folder / "state"} | env)


class Session:
    """A user's shell, with one version on the PATH."""

    def __init__(self, folder, env):
        self.folder, self.env = folder, env

    def run(self, line, timeout=PATIENCE, **env):
        return run(shlex.split(line), cwd=self.folder, env=self.env | env, timeout=timeout)

    def text(self, line, **env):
        return succeed(shlex.split(line), cwd=self.folder, env=self.env | env, timeout=300).strip()

    def data(self, line, **env):
        return json.loads(self.text(f"{line} --json", **env))

    def jkz_lines(self, lines):
        """What each of several jkz command lines prints with `--json`. They share the cost of one start."""
        argv = ["python", Path(__file__).with_name("lines.py"), *lines]
        printed = succeed(argv, cwd=self.folder, env=self.env, timeout=300)
        return [json.loads(line) for line in printed.splitlines()]

    def serve(self, program):
        return HttpServer([*shlex.split(program), "serve", "--http"], cwd=self.folder, env=self.env)


TODAY = Version(Path(sys.executable).parent)


def install_release(commit, folder):
    """Take a release out of git's history, and install it with the libraries that it was tested with."""
    source, venv = folder / "source", folder / "venv"
    source.mkdir()
    succeed(["git", "archive", "--output", folder / "source.tar", commit], cwd=ROOT)
    succeed(["tar", "-xf", folder / "source.tar"], cwd=source)
    succeed(["uv", "venv", "--python", sys.executable, venv])
    pins = {"UV_CONSTRAINT": source / ".ci/constraints.txt", "UV_COMPILE_BYTECODE": "0"}
    succeed(["uv", "pip", "install", "--python", venv, f"{source}[postgres]"], env=pins, timeout=600)


def lost(before, after, path="answer"):
    """Where `after` lacks or changes something of `before`. It may have more keys."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            if key not in after:
                yield f"{path}.{key} is gone"
            elif key not in ("why", "score"):  # Advice may be reworded, and a pattern's score fades with time.
                yield from lost(value, after[key], f"{path}.{key}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from lost(*pair, f"{path}[{index}]")
    elif before != after:
        yield f"{path} was {before!r}, and is {after!r}"
