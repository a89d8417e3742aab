"""jkz: its speed at 2,000 issues, and how little that changes with ten times the history."""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

from tests.benchmarks import framework
from tests.benchmarks.history import JKZ, advance, payload, register, relax, succeed, write_export
from tests.benchmarks.measuring import command, compare, show, timed
from tests.jkz.postgres import Postgres
from tests.processes import HttpServer, Stdio, run

# A child's peak starts at its parent's, so a small process stands between.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
PAGES = {
    "The board": ("/", 'class="card'),
    "A search for words that every title has": ("/search?q=export+csv", 'class="row'),
    "A search for one key": ("/search?q=S3-7", 'class="row'),
    "A search that finds nothing": ("/search?q=export+zeppelin", "No issue matches"),
    "/metrics": ("/metrics", "jkz_issues{"),
}


class Project:
    def __init__(self, folder, issues, url=None, work=None):
        root = folder / f"project-{issues}"
        root.mkdir()
        self.options = {"cwd": root, "env": {"JKZ_AUTO_APPROVE": "true", "JKZ_DATABASE_URL": url or ""}}
        succeed("init-project", **self.options)
        self.peaks = {
            "import": self._peak("import", write_export(folder, issues, work)),
            "export": self._peak("export", "out"),
        }
        relax(**self.options)

    def _peak(self, *words):
        """The most memory that a command used, in MB."""
        done = run([sys.executable, "-c", PEAK, *JKZ, *words], timeout=900, **self.options)
        assert done.returncode == 0, done.stderr
        return int(done.stdout) / 1024

    def stdio(self):
        return Stdio([*JKZ, "--mcp"], **self.options)


def writes(server):
    """Each call is the next write in an issue's life: its registration, a transition, a report or a verdict."""
    keys, entry = itertools.count(), None

    def write():
        nonlocal entry
        entry = advance(server, entry) if entry and entry["next"][0]["tool"] else register(server, f"NEW-{next(keys)}")

    return timed(write, 32)


def reads(server, tool, field, times=20):
    def read():
        assert payload(server.call(tool))[field]

    return timed(read, times)


def speed(folder):
    project = Project(folder, 2000)
    with project.stdio() as server, framework.stdio(folder, "fastmcp") as plain:
        no_op = timed(framework.greeting(plain), 32)
        compare("A page of get_status, against a plain FastMCP call", reads(server, "get_status", "issues"), no_op, 41)
        compare("A durable write, against a plain FastMCP call", writes(server), no_op, 41)
    status = command([*JKZ, "get-status", "--json"], '"next_cursor":"', **project.options)
    compare("jkz get-status --json, against a Typer hello", status, framework.hello(folder), 31)


def on_sqlite(folder):
    _scale(Project(folder, 20_000), Project(folder, 2000))


def on_postgres(folder):
    with Postgres() as server:
        _scale(Project(folder, 20_000, server.new_database()), Project(folder, 2000, server.new_database()))


def _scale(*projects):
    print("  At 20,000 issues, against 2,000:")
    for name in ("import", "export"):
        large, small = (project.peaks[name] for project in projects)
        show(f"Memory of {name}", f"{large / small:.2f}", f"{large:.1f} MB against {small:.1f} MB")
    with ExitStack() as stack:
        servers = [stack.enter_context(project.stdio()) for project in projects]
        sites = [stack.enter_context(HttpServer([*JKZ, "dashboard"], **project.options)) for project in projects]
        cookies = [sign_in(site, **project.options) for project, site in zip(projects, sites, strict=True)]
        for tool, field in (("get_status", "issues"), ("get_metrics", "slos"), ("health_report", "checks")):
            compare(tool, *(reads(server, tool, field, 5) for server in servers), 21)
        for title, (path, expected) in PAGES.items():
            pages = (_page(site, path, cookie, expected) for site, cookie in zip(sites, cookies, strict=True))
            compare(title, *pages, 21)
        compare("A write", *map(writes, servers), 21)


def sign_in(site, **options):
    token = succeed("token", "create", "reader", "--scope", "read", **options)
    return site.fetch("/sign-in", "POST", urlencode({"token": token})).headers["Set-Cookie"].partition(";")[0]


def _page(site, path, cookie, expected):
    def get():
        assert expected in site.fetch(path, headers={"Cookie": cookie}).text

    return timed(get, 5)


def librarian(folder):
    with Postgres() as server:
        _librarian(folder, "SQLite", lambda: "")
        _librarian(folder, "PostgreSQL", server.new_database)


def _librarian(folder, store, new_database):
    def library(files):
        options = {
            "cwd": _library(Path(tempfile.mkdtemp(dir=folder)), files),
            "env": {"JKZ_DATABASE_URL": new_database()},
        }
        succeed("init-project", **options)
        return options

    def query(options, word="zeppelin", source="docs/0/0.md"):
        return command([*JKZ, "librarian-query", word], source, **options)()

    compare(
        f"{store}: a first index, 10,000 files against 1,000",
        lambda: query(library(10_000)),
        lambda: query(library(1000)),
        3,
    )
    edited, numbers = library(10_000), itertools.count()
    first = query(edited)

    def after_an_edit():
        word = f"fresh{next(numbers)}"
        (edited["cwd"] / "docs/1/100.md").write_text(f"# {word}\n")
        return query(edited, word, "docs/1/100.md")

    compare(f"{store}: a query after one edit, against the first", after_an_edit, lambda: first, 7)


def _library(root, files):
    words, chance = [f"word{number}" for number in range(5000)], random.Random(1)
    for number in range(files):
        path = root / f"docs/{number // 100}/{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        paragraphs = (" ".join(chance.choices(words, k=60)) for _ in range(4))
        path.write_text("\n\n".join([f"# Page {number if number else 'zeppelin'}", *paragraphs]))
        os.utime(path, (time.time() - 3600,) * 2)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    return root
