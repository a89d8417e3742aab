"""`nox` runs the checks that need only Python. The sessions that are not listed below are run by name."""

import subprocess
import tempfile
from pathlib import Path

import nox

nox.options.sessions = ["lint", "tests", "wheel"]
nox.options.default_venv_backend = "uv|virtualenv"
ROOT = Path(__file__).parent
RUNA_TESTS = ["tests/runa"]
NEIGHBOURS = ["typer", "fastmcp", "pydantic-ai", "google-adk", "gradio"]
UNPINNED = {"UV_CONSTRAINT": None}


@nox.session
def lint(session: nox.Session) -> None:
    session.install("-e", ".[dev]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session(python=["3.11", "3.12", "3.13"])
def tests(session: nox.Session) -> None:
    session.install("-e", ".[test]")
    session.run("pytest", "-n", "auto", "-m", "not outside", *session.posargs)


@nox.session(python="3.11", venv_backend="uv")
def lowest(session: nox.Session) -> None:
    """runa's tests at the lowest versions that pyproject.toml allows, with FastMCP's tasks and code mode."""
    session.install("--resolution=lowest-direct", "-e", ".[tasks,test]", "fastmcp[code-mode]", env=UNPINNED)
    session.run(
        "pytest",
        "-n",
        "auto",
        "tests/extras/test_tasks.py",
        "tests/extras/test_code_mode.py",
        *(session.posargs or RUNA_TESTS),
    )


@nox.session(venv_backend="uv")
def newest(session: nox.Session) -> None:
    """runa's tests at the newest versions. The extra `tasks` is left out, since it holds FastMCP back."""
    session.install("--upgrade", "-e", ".[test]", "fastmcp[code-mode]", env=UNPINNED)
    session.run(
        "pytest",
        "-n",
        "auto",
        "tests/extras/test_code_mode.py",
        "tests/extras/test_collections.py",
        *(session.posargs or RUNA_TESTS),
    )


@nox.session(venv_backend="none")
def neighbours(session: nox.Session) -> None:
    """runa resolves beside each neighbour's newest release. Unpinned, a resolver would go back to an old one."""
    for name in NEIGHBOURS:
        pin = _resolve(session, name, "--no-deps").strip()
        _resolve(session, f"{pin}\n-e .")
        session.log(f"runa resolves beside {pin}")


def _resolve(session: nox.Session, requirements: str, *options: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "requirements.in")
        file.write_text(requirements)
        command = ["uv", "pip", "compile", "--no-header", "--no-annotate", *options, file]
        return str(session.run(*command, env=UNPINNED, silent=True, stderr=None))


@nox.session
def outside(session: nox.Session) -> None:
    """The slow tests, and those that need other programs. .ci/run installs those."""
    session.install("-e", ".[dev]")
    session.run("pytest", "-n", "auto", "-m", "outside or slow", *session.posargs)


@nox.session
def wheel(session: nox.Session) -> None:
    """Use the package as a user would: installed from git as a wheel, away from the checkout, and under mypy."""
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    session.install(f"git+{ROOT.as_uri()}@{commit}", "mypy")
    with tempfile.TemporaryDirectory() as folder, session.chdir(folder):
        session.run("python", ROOT / "docs/examples/tour.py", silent=True)
        session.run("runa", "check", ROOT / "docs/examples/cleanup.py")
        session.run("mypy", "--strict", ROOT / "docs/examples/cleanup.py")


@nox.session
def bench(session: nox.Session) -> None:
    """The figures of docs/performance.md, from an installed wheel. It needs Linux and PostgreSQL."""
    session.install(".[postgres,test]", env={"UV_COMPILE_BYTECODE": "1"})
    session.run("python", "-m", "tests.benchmarks", *session.posargs)
