"""jkz on a large repository: a report and one issue's status, against git alone."""

import itertools
import subprocess

from tests.benchmarks.history import JKZ, payload, succeed
from tests.benchmarks.measuring import compare, megabytes, show, timed
from tests.processes import Stdio


def git(root, *arguments, stdin=""):
    done = subprocess.run(["git", *arguments], cwd=root, input=stdin, capture_output=True, text=True, check=True)
    return done.stdout


def commit(root, branch, files, parent=None):
    edits = "".join(f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files)
    head = f"commit refs/heads/{branch}\ncommitter a <a@b> 1 +0000\ndata 0\n"
    if parent:
        head += f"from {parent}\n"
    git(root, "fast-import", "--quiet", stdin=head + edits)


def speed(root, files=50_000):
    def edits(amount, text):
        return ((f"src/{number // 100}/{number}.py", f"n = {number}\n{text}") for number in range(amount))

    git(root, "init", "-q", "-b", "main")
    commit(root, "main", edits(files, ""))
    commit(root, "work", edits(20, "edited = True\n"), "main")
    commit(root, "huge", edits(files // 10, "a line of twenty ch\n" * 1000), "main")
    git(root, "checkout", "-q", "work")
    (root / "jkz.toml").write_text('strict = true\nprotected = [".github/**"]\n')
    succeed("init-project", cwd=root)
    succeed("trust", "--yes", cwd=root)
    git(root, "status")  # which settles the index
    bare = timed(lambda: (git(root, "status"), git(root, "diff", "--stat", "main...HEAD")))
    with Stdio([*JKZ, "--mcp"], cwd=root) as server:
        numbers = itertools.count()

        def call(tool, **arguments):
            return payload(server.call(tool, {"issue": "7", **arguments}))

        def report(commit=None, count=20):
            entry = call("set_agent", role="builder", session="ann", report=f"Try {next(numbers)}", commit=commit)
            assert entry["change"]["file_count"] == count

        call("transition_phase", to="ready", route="quick")
        call("transition_phase", to="building")
        compare("A report, against git status and git diff --stat", timed(report), bare, 21)
        before = megabytes(server)
        seconds = timed(lambda: report("huge", files // 10))()
        detail = f"{seconds:.1f} s; the server has {megabytes(server):.0f} MB, and had {before:.0f} MB"
        show(
            f"Memory after a report of {files // 10:,} files and {files // 500} MB",
            f"{megabytes(server) / before:.2f}",
            detail,
        )
        report()
        call("transition_phase", to="reviewing")
        compare("One issue's status, against the same", timed(lambda: call("get_status")), bare, 21)
