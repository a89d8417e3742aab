"""One project under test, reached in this process (where a test controls the clock) or through real ones."""

import json
import sys

import pytest

from jkz.app import app
from jkz.config.discovery import Project, find
from jkz.config.settings import Settings
from jkz.config.workspace import Workspace
from jkz.issues import records
from jkz.store.tables import TABLES
from runa import testing
from tests import processes

JKZ = [sys.executable, "-m", "jkz"]
LAX = "strict = false\n"
EVIDENCE = "export.py:12 streams rows"
PASSING = {
    "planning": ["architect", "auditor", "curator"],
    "building": ["builder"],
    "reviewing": ["judge", "inspector"],
    "qa": ["sentinel", "lens"],
}
MINUTE, HOUR, DAY = 60, 3600, 86_400


def only(store):
    """For a test of what only one store has."""
    marks = [pytest.mark.outside] if store == "postgres" else []
    return pytest.mark.parametrize("store", [pytest.param(store, marks=marks)])


def lax(toml):
    """A test's policy is strict only where it says so."""
    return toml if "strict" in toml or toml.startswith("\ufeff") else LAX + toml


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
    done = processes.run(["git", *identity, *arguments], cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def faults(*summaries):
    return [{"summary": summary} for summary in summaries]


def payload(result):
    """What a tool call over MCP gave, which must be no error."""
    assert not result.get("isError"), result
    return result["structuredContent"]


def code_of(result):
    return processes.text_of(result).partition(":")[0] if result.get("isError") else None


class Driver:
    def __init__(self, root, url):
        self.root, self.url = root, url
        self.env = {"JKZ_DATABASE_URL": url} if url else {}
        self.workspace = None
        self.configure()

    def relax(self):
        """Switch `strict` off, as a project does whose work is not commits."""
        file = self.root / "jkz.toml"
        file.write_text(LAX + file.read_text(encoding="utf-8"), encoding="utf-8")
        self("trust")

    def configure(self, toml=None, *, checkout=None, **settings):
        """Start again with these settings, as a new process would."""
        if toml is not None:
            (self.root / "jkz.toml").write_text(lax(toml), encoding="utf-8")
        self.close()
        project = find(str(checkout or self.root), server=False)
        self.workspace = Workspace(project, Settings(database_url=self.url, **settings))

    def close(self):
        if self.workspace:
            self.workspace.close()

    def outcome(self, command, /, *, confirm=True, **arguments):
        resources = {Workspace: self.workspace, Project: self.workspace.project}
        return testing.call(app, command, arguments, confirm=confirm, resources=resources)

    def __call__(self, command, /, **arguments):
        outcome = self.outcome(command, **arguments)
        assert outcome.ok, outcome
        return outcome.data

    def refused(self, code, command, /, **arguments):
        """The message and hint of a refusal, which must change nothing."""
        before = self.contents()
        outcome = self.outcome(command, **arguments)
        assert outcome.code == code, outcome
        assert self.contents() == before
        return f"{outcome.message} {outcome.hint}"

    def pages(self, command, /, **arguments):
        cursor = None
        while True:
            yield (page := self(command, **arguments, cursor=cursor))
            if not (cursor := page["next_cursor"]):
                return

    def contents(self):
        """Every row that is not a cache."""
        with self.workspace.store.read() as tx:
            rows = {table: tx.rows(f"SELECT * FROM {table} ORDER BY 1") for table in TABLES}
            return rows | {"counts": records.counts(tx)}

    def status(self, issue="7"):
        return self("get_status", issue=issue)["issues"][0]

    def move(self, to, issue="7", **more):
        return self("transition_phase", issue=issue, to=to, **more)

    def agent(self, role, issue="7", **more):
        return self("set_agent", issue=issue, role=role, **more)

    def succeed(self, role, issue="7", **more):
        if role in ("architect", "builder", "doctor"):
            return self.agent(role, issue, **{"report": f"The {role}'s work.", **more})
        return self.agent(role, issue, verdict="pass", evidence=EVIDENCE, **more)

    def fail(self, role, *summaries, issue="7", **more):
        return self.agent(role, issue, verdict="fail", findings=faults(*summaries or ["It breaks"]), **more)

    def finish(self, phase, issue="7"):
        """Every role of the phase passes."""
        return [self.succeed(role, issue) for role in PASSING[phase]][-1]

    def reach(self, phase, issue="7", **registration):
        """Register an issue, and take it the standard way to the start of a phase."""
        entry = self.move("ready", issue, **registration)
        for target in ("planning", "building", "reviewing", "qa", "approved"):
            if entry["phase"] == phase:
                break
            if entry["phase"] in PASSING:
                self.finish(entry["phase"], issue)
            entry = self("approve", issue=issue) if target in ("building", "approved") else self.move(target, issue)
        return entry

    def fix(self, issue="7"):
        self.move("fixing", issue)
        self.succeed("doctor", issue)
        return self.move("reviewing", issue)

    def run(self, *words, env=None, cwd=None, stdin=""):
        return processes.run([*JKZ, *words], env=self.env | (env or {}), cwd=cwd or self.root, stdin=stdin)

    def json(self, *words, **options):
        done = self.run(*words, "--json", **options)
        return json.loads(done.stdout or done.stderr)

    def stdio(self, *flags, env=None, cwd=None, **options):
        return processes.Stdio([*JKZ, "--mcp", *flags], env=self.env | (env or {}), cwd=cwd or self.root, **options)

    def http(self, env=None, flags=()):
        return processes.HttpServer([*JKZ, "serve", "--http", *flags], env=self.env | (env or {}), cwd=self.root)

    def token(self, name, scope):
        done = self.run("token", "create", name, "--scope", scope)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


def ends(call):
    """Whether the program at the other end of a call to the fixture `line` ends."""
    with call:
        call.settimeout(processes.PATIENCE)
        return call.recv(1) == b""
