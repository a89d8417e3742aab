"""A tour of jkz in a scratch git repository: a feature and a fix go from an idea to main.

The agents are a scripted stand-in, stand_in.py, so no model and no account is used. All else is real.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from textwrap import indent
from typing import Any

JKZ = [sys.executable, "-m", "jkz"]
PATIENCE = 120  # seconds
# The tour must not reach a store, a server or a repository that your own variables name.
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("JKZ_", "CLAUDE_", "GIT_"))}
ENV |= {"PYTHONUTF8": "1", "GIT_CONFIG_GLOBAL": os.devnull}
FILES = {
    ".gitignore": "__pycache__/\n.env\n",
    ".env": "BANK_PIN=1234\n",
    "orders.py": """def rows():
    yield ["tea, green", 2]


def count_items():
    return len(list(rows()))
""",
    "test_orders.py": """import unittest

import orders


class Orders(unittest.TestCase):
    def test_there_are_some(self):
        self.assertTrue(list(orders.rows()))
""",
    "jkz.toml": f"""[agents.stand-in]
run = {json.dumps([sys.executable, str(Path(__file__).resolve().with_name("stand_in.py"))])}
env = ["TOUR_SHOP"]

[roles.default]
agent = "stand-in"
""",
}


def chapter(title: str) -> None:
    print(f"\n=== {title} ===", flush=True)


def run(*argv: str, status: int = 0) -> str:
    done = subprocess.run(argv, env=ENV, capture_output=True, encoding="utf-8", timeout=PATIENCE, check=False)
    if done.returncode != status:
        sys.exit(done.stdout + done.stderr)
    return (done.stderr if status else done.stdout).rstrip()


def show(line: str, status: int = 0) -> None:
    program, *words = shlex.split(line)
    print(f"\n$ {line}", flush=True)
    argv = JKZ if program == "jkz" else [program]
    print(indent(run(*argv, *words, status=status), "  "), flush=True)


def ask(*words: str) -> Any:
    return json.loads(run(*JKZ, *words, "--json"))


@contextmanager
def watching() -> Iterator[None]:
    """As in a second terminal. Its lines appear as the agents work."""
    print("\n$ jkz run --watch", flush=True)
    env = ENV | {"TOUR_SHOP": str(Path.cwd())}  # The stand-in is told where to try to break in.
    with subprocess.Popen([*JKZ, "run", "--watch"], env=env, stdout=subprocess.DEVNULL) as runner:
        try:
            yield
        finally:
            runner.send_signal(signal.SIGTERM)


def wait_for_the_gate(issue: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while (entry := ask("get-status", issue)["issues"][0])["waits_for"] != "approve":
        if entry["waits_for"] or time.monotonic() > deadline:
            sys.exit(f"The tour did not expect this:\n{run(*JKZ, 'log')}")
        ask("get-status", issue, "--wait", "10", "--after", str(entry["version"]))


def tour() -> None:
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")
    run("git", "init", "-q", "-b", "main")
    run("git", "add", ".")
    run("git", "-c", "user.name=Tour", "-c", "user.email=tour@example.com", "commit", "-qm", "List the orders")

    chapter("Set up a small shop, whose agents are a scripted stand-in. --yes answers for you")
    show("jkz setup --yes")
    show('jkz add "Export orders as CSV"')

    chapter("Agents plan, and stop at the first gate")
    with watching():
        wait_for_the_gate("1")
        show("jkz approve 1 --yes")
        chapter("Agents build, review and test. The builder says that 541 tests pass, and jkz runs them")
        wait_for_the_gate("1")
        show("jkz approve 1 --yes")
        show("jkz merge 1")

        chapter("A bug. The builder breaks a test and skips it, and the judge does not care")
        show('jkz add "The count of items is too low" --issue-type bug --route quick')
        wait_for_the_gate("2")
        show("jkz approve 2 --yes", status=1)
        show('jkz reject 2 --reason "Leave the test on."')
        chapter("The second fix comes with a test that fails without it")
        wait_for_the_gate("2")
        show("jkz approve 2 --yes")
        show("jkz merge 2")
    show("git log --oneline --first-parent main")

    chapter("What else the stand-in tried")
    for job in reversed(ask("jobs", "--issue", "1")["jobs"]):
        if job["role"] in ("doctor", "judge"):
            show(f"jkz jobs {job['id']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="jkz-tour-") as folder, chdir(folder):
        tour()
