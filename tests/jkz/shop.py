"""A real git repository with a small program and its test, for the tests of what jkz sees for itself."""

import json
import sys

from tests.jkz.driver import git, lax

TEST = "import export\nprint('1 test')\nassert export.rows() == 2, 'rows() is wrong'\n"
GOOD, BROKEN = "def rows():\n    return 2\n", "def rows():\n    return 3\n"
EVIDENCE = "export.py:2 returns the rows"
CREATORS = ("architect", "builder", "doctor")


def check(*run, name="tests", **keys):
    keys = {"run": list(run) or [sys.executable, "-S", "test.py"], **keys}
    return f"[checks.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def python(code, **keys):
    return check(sys.executable, "-S", "-c", code, **keys)


STRICT = "strict = true\n"


def codes(entry):
    return [warning["code"] for warning in entry["warnings"]]


class Shop:
    """The project is on `main`. Its agents work on the branch `work`, and each role names its own session."""

    def __init__(self, jkz):
        self.jkz, self.root, self.edits = jkz, jkz.root, 0
        self.git("init", "-q")
        jkz.configure()  # Its store moves into .git.
        (self.root / ".git/info/exclude").write_text("/jkz.toml\n/.mcp.json\n__pycache__\n")
        self.base = self.commit({"export.py": GOOD, "test.py": TEST})
        self.git("checkout", "-qb", "work")

    def git(self, *arguments, folder=None):
        return git(folder or self.root, *arguments)

    def commit(self, files=None, folder=None):
        """With no files, a harmless edit."""
        self.edits += 1
        files = files or {"notes.txt": f"Edit {self.edits}\n"}
        for name, text in files.items():
            path = (folder or self.root) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        self.git("add", "-f", "--", *files, folder=folder)
        self.git("commit", "-qm", f"Edit {self.edits}", folder=folder)
        return self.git("rev-parse", "HEAD", folder=folder)

    def write_policy(self, toml):
        (self.root / "jkz.toml").write_text(toml, encoding="utf-8")

    def trust(self, toml):
        self.write_policy(lax(toml))
        return self.jkz("trust")

    def start(self, issue="7"):
        self.jkz.move("ready", issue, route="quick")
        return self.jkz.move("building", issue)

    def work(self, role, issue="7", **more):
        usual = {"report": f"The {role}'s work."} if role in CREATORS else {"verdict": "pass", "evidence": EVIDENCE}
        return {"issue": issue, "role": role, "session": role, **usual, **more}

    def do(self, role, issue="7", **more):
        return self.jkz("set_agent", **self.work(role, issue, **more))

    def refused(self, warning, role, issue="7", **more):
        said = self.jkz.refused("unproven", "set_agent", **self.work(role, issue, **more))
        assert f"{warning}: " in said
        return said

    def move(self, to, issue="7", **more):
        return self.jkz.move(to, issue, take_over=True, **more)

    def to_review(self, files=None, issue="7"):
        """Start a quick issue, commit, report and enter the review. Returns the commit."""
        self.start(issue)
        commit = self.commit(files)
        self.do("builder", issue)
        self.move("reviewing", issue)
        return commit

    def to_gate(self, files=None, issue="7"):
        commit = self.to_review(files, issue)
        if self.jkz.status(issue)["checks"]:
            self.jkz("check", issue=issue)
        self.do("judge", issue)
        return commit

    def to_standard_review(self):
        self.jkz.move("ready")
        self.move("planning")
        for role in ("architect", "auditor", "curator"):
            self.do(role)
        self.jkz("approve", issue="7")
        commit = self.commit()
        self.do("builder")
        self.move("reviewing")
        return commit

    def to_fixing(self, files=None):
        commit = self.to_review(files)
        self.do("judge", verdict="fail", findings=[{"summary": "Secrets are logged", "severity": "critical"}])
        self.move("fixing")
        return commit

    def screen(self, issue="7"):
        """What `jkz approve` shows a person who then says no, with its lines joined."""
        outcome = self.jkz.outcome("approve", issue=issue, confirm=False)
        assert outcome.code == "declined", outcome
        return " ".join(outcome.printed.split())
