"""A real repository whose roles `jkz run` gives to the scripted stand-in."""

import json
import os
import signal
import sys
from pathlib import Path

from tests import processes
from tests.jkz.driver import JKZ
from tests.jkz.shop import STRICT, Shop, check

STAND_IN = Path(__file__).with_name("stand_in.py")


def stand_in(stage, name="stand-in", **keys):
    keys = {"run": [sys.executable, "-S", str(STAND_IN), str(stage)], **keys}
    return f"[agents.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def setup(code):
    return f"setup = {json.dumps([sys.executable, '-S', '-c', code])}\n"


class Crew(Shop):
    """The person's checkout stays on `main`."""

    def __init__(self, jkz):
        super().__init__(jkz)
        self.git("checkout", "-q", "main")
        self.stage = self.root.parent / "stage"
        self.stage.mkdir()
        self.plays()
        self.hire()

    def hire(self, top="", tables="", checks=None, sandbox="", **keys):
        """The stand-in keeps its notes on the stage, which is outside its clone."""
        tables += f"\n[sandbox]\nwrite = [{json.dumps(str(self.stage))}]\n{sandbox}\n"
        checks = check() if checks is None else checks
        self.trust(f'{STRICT}{top}{checks}{stand_in(self.stage, **keys)}[roles.default]\nagent = "stand-in"\n{tables}')

    def add_remote(self):
        remote = self.root.with_name("remote.git")
        self.git("clone", "-q", "--bare", str(self.root), str(remote))
        self.git("remote", "add", "origin", str(remote))
        return remote

    def plays(self, scripts=None, **by_role):
        (self.stage / "plays.json").write_text(json.dumps((scripts or {}) | by_role))

    def add(self, title="Export orders", route="quick", **more):
        return self.jkz("add", title=title, route=route, **more)["issue"]

    def run(self, *words, status=0, **options):
        done = self.jkz.run("run", *words, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def running(self, *words, cwd=None):
        return processes.Process([*JKZ, "run", *words], env=self.jkz.env, cwd=cwd or self.root)

    def notes(self, having="start"):
        lines = (self.stage / "notes.jsonl").read_text().splitlines()
        return [each for each in map(json.loads, lines) if having in each]

    def jobs(self, issue=None):
        return self.jkz("jobs", issue=issue, limit=100)["jobs"][::-1]

    def turns(self, issue="1"):
        return [f"{job['role']} {job['status']}" for job in self.jobs(issue)]

    def output(self, job):
        return self.jkz("jobs", job=job["id"])["jobs"][0]["output"]

    def waits_for(self, issue="1"):
        return self.jkz.status(issue)["waits_for"]

    def job_folders(self):
        """Those that jkz has a record of."""
        return [Path(path.read_text()) for path in self.root.glob(".git/jkz/jobs/*/path")]

    def suspend(self, runner):
        """As by Ctrl-Z, at a moment when it has no lock on the store."""
        with self.jkz.workspace.store.write():
            runner.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, runner.process.pid, os.WSTOPPED)

    def age_leases(self):
        """As if their half minute had passed."""
        with self.jkz.workspace.store.write() as tx:
            tx.run("UPDATE job SET renewed_at = renewed_at - 31 WHERE status = 'running'")
