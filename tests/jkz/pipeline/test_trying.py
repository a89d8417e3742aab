"""`jkz try`, through pipes and on a terminal."""

import json
import os
import select
import subprocess
import sys

import pytest

from tests import processes
from tests.jkz.driver import JKZ, ends, only
from tests.jkz.shop import STRICT

pytestmark = only("sqlite")
SETUP = f"setup = {json.dumps(['sh', '-c', 'echo prepared > made.txt'])}\n"
KINDS = pytest.mark.parametrize("kind", ["landlock", pytest.param("bubblewrap", marks=pytest.mark.outside)])


@pytest.fixture
def tried(shop, kind):
    shop.trust(f'{STRICT}{SETUP}[sandbox]\nkind = "{kind}"\n')
    shop.to_review({"notes.txt": "the issue's\n"})
    shop.git("checkout", "-q", "main")
    return shop


@KINDS
def test_a_command_has_its_own_input_output_and_status_in_a_prepared_sandbox(tried, jkz):
    script = "cat notes.txt made.txt -; echo oops >&2; echo x > notes.txt; exit 7"
    done = jkz.run("try", "7", "--", "sh", "-c", script, "--json", stdin="typed\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, "the issue's\nprepared\ntyped\n", "oops\n")
    outside = jkz.run("try", "7", "--", "cat", "notes.txt", str(tried.root / "export.py"))
    assert (outside.returncode, outside.stdout) == (1, "the issue's\n")
    assert jkz.run("try", "7", "--", "no-such-program").returncode == 127


def test_an_issue_with_no_commit_has_nothing_to_try(shop, jkz):
    shop.start()
    assert "jkz take 7" in jkz.refused("not_found", "try", issue="7")


@KINDS
def test_all_that_it_started_ends_when_jkz_is_killed(tried, jkz, line):
    code = "import os, socket; os.fork() and os.wait(); os.setsid(); "
    code += f"socket.create_connection({line.getsockname()}).recv(1)"
    with subprocess.Popen([*JKZ, "try", "7", "--", sys.executable, "-S", "-c", code], cwd=tried.root) as trying:
        call = line.accept()[0]
        trying.kill()
    assert ends(call)


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], processes.PATIENCE)[0], seen
        seen += os.read(terminal, 4096)
    return seen


@KINDS
def test_on_a_terminal_the_shell_has_one_of_its_own_with_ctrl_c(tried):
    terminal, inner = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], inner)
    with subprocess.Popen([*JKZ, "try", "7"], cwd=tried.root, env=os.environ | {"SHELL": "bash"}, **streams) as shell:
        try:
            read_until(terminal, b"thrown away")
            os.write(terminal, b"sh -c 'stat -L -c device=%T, /dev/stdin; cat notes.txt; exec sleep 600'\n")
            seen = read_until(terminal, b"the issue's")
            assert b"no job control" not in seen
            assert f"device={os.minor(os.fstat(inner).st_rdev):x},".encode() not in seen
            os.write(terminal, b"\x03")
            read_until(terminal, b"^C")
            os.write(terminal, b"exit $?\n")
            assert shell.wait(processes.PATIENCE) == 130
        finally:
            shell.kill()
            os.close(terminal)
            os.close(inner)
