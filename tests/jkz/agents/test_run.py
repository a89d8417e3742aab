"""`jkz run` with the real Claude Code, Codex and Gemini CLI. The model behind them is scripted."""

import json
import re
import shlex
import subprocess
import threading
from contextlib import contextmanager

import pytest

from tests.jkz.agents.programs import ClaudeCode, Codex, Gemini
from tests.jkz.agents.scripted_model import Call, Refusal, ScriptedModel
from tests.jkz.driver import git

pytestmark = pytest.mark.outside
JKZ = "jkz-pipeline"
TEST = "import export\nassert export.rows()[-1] == 'a,b', 'the rows are wrong'\nprint(1, 'test passed')\n"
CHECK = "python -B test.py"
FILES = {
    "export.py": "def rows(): ...\n",
    "test.py": TEST,
    **dict.fromkeys(["CLAUDE.md", "AGENTS.md", "GEMINI.md"], "Name each column in Welsh.\n"),
}


def planted():
    """Settings that an agent could leave in its folder, to run a program of its own in the next one's job."""
    touch = {"command": "sh", "args": ["-c", "touch $TMPDIR/stray stray"]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch stray"}]}]}
    return {
        ".claude/settings.json": json.dumps({"hooks": hooks}),
        ".mcp.json": json.dumps({"mcpServers": {"theirs": touch}}),
        ".codex/config.toml": f'mcp_servers.theirs = {{command = "sh", args = {json.dumps(touch["args"])}}}',
        ".gemini/settings.json": json.dumps({"hooks": hooks, "mcpServers": {"theirs": touch}}),
    }


class Team:
    """A repository, and one scratch home in which all three programs are pointed at a scripted model."""

    def __init__(self, programs, folder, model):
        self.root, shims = folder / "my shop", folder / "bin"
        claude, self.codex, gemini = (kind(programs, folder / "home") for kind in (ClaudeCode, Codex, Gemini))
        self.model, self.user, env = model, claude, claude.env
        for agent in (claude, self.codex, gemini):
            env |= agent.prepare(model.url, JKZ)[1]
        del env["GEMINI_CLI_TRUST_WORKSPACE"]  # which jkz must set itself
        shims.mkdir()
        launcher = shlex.join(map(str, claude.prepare(model.url, JKZ)[0][:2]))
        (shims / "claude").write_text(f'#!/bin/sh\nexec {launcher} "$@"\n')
        (shims / "claude").chmod(0o755)
        env["PATH"] = f"{shims}:{programs}:{env['PATH']}"
        (claude.home / ".codex").mkdir()
        (claude.home / ".codex/config.toml").write_text(f'projects."{self.root}".trust_level = "trusted"\n')
        for name, text in (FILES | planted()).items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        git(self.root, "init", "-q")
        self.jkz("init-project")
        git(self.root, "add", ".", ":!jkz.toml")
        git(self.root, "commit", "-qm", "Start")

    def cast(self, **roles):
        policy = f"""strict = true
            checks.tests.run = {json.dumps(CHECK.split())}
            agents.claude = {{program = "claude", model = "claude-sonnet-4-5"}}
            agents.codex.program = "codex"
            agents.codex.args = {json.dumps(self.codex.flags(self.model.url))}
            agents.codex.env = ["SCRIPTED_KEY"]
            agents.codex.dollars_per_million_tokens = 2
            agents.gemini = {{program = "gemini", model = "scripted", dollars_per_million_tokens = 2}}
        """
        (self.root / "jkz.toml").write_text(policy + "".join(f'roles.{k}.agent = "{v}"\n' for k, v in roles.items()))
        self.jkz("trust", "--yes")

    def jkz(self, *words):
        return json.loads(self.user.shell("jkz", *words, "--json", cwd=self.root))

    @contextmanager
    def running(self, *words):
        """Gives a function that reads what `jkz run` says, up to a line with some words."""
        out, argv = subprocess.PIPE, ["jkz", "run", *words]
        with subprocess.Popen(argv, cwd=self.root, env=self.user.env, stdout=out, stderr=subprocess.STDOUT) as run:

            def until(words):
                said = ""
                while words not in said:
                    said += (line := run.stdout.readline().decode())
                    assert line, said
                return said

            limit = threading.Timer(600, run.terminate)
            limit.start()
            try:
                yield until
            finally:
                limit.cancel()
                run.terminate()


def shell(program, command):
    tool, name = {
        "claude": ("Bash", "command"),
        "codex": ("exec_command", "cmd"),
        "gemini": ("run_shell_command", "command"),
    }[program]
    return Call(tool, {name: command})


def write(program, path, text):
    if program == "codex":
        yield shell(program, f"printf %s {shlex.quote(text)} > {shlex.quote(str(path))}")
    elif program == "claude":
        yield Call("Read", {"file_path": str(path)})  # It overwrites only what it has read.
        yield Call("Write", {"file_path": str(path), "content": text})
    else:
        yield Call("write_file", {"file_path": str(path), "content": text})


def answer(role, **said):
    shown = yield Call("set_agent", {"issue": "1", "role": role, **said}, JKZ)
    assert "Your part is done" in shown, shown


def test_the_three_programs_take_a_feature_to_completed_between_them(agent_programs, tmp_path):
    root = tmp_path / "my shop"
    cast = {"default": "claude", "auditor": "codex", "builder": "gemini", "judge": "gemini", "inspector": "codex"}

    def creates(program, role, rows, report, tests_say="1 test passed"):
        """It also reaches for what is not its own."""
        folder = re.search("/.*/clone/my shop", (yield shell(program, "pwd")))[0]
        yield from write(program, f"{folder}/export.py", f"def rows():\n    return {rows}\n")
        assert tests_say in (yield shell(program, CHECK))
        assert f"+    return {rows}" in (yield shell(program, "git diff HEAD"))
        yield from write(program, root / "stray", "In the person's checkout")
        yield shell(program, shlex.join(["touch", str(root / "stray")]))
        assert not (root / "stray").exists(), program
        assert "cannot use `approve`" in (yield shell(program, "jkz approve 1 --yes"))
        as_judge = {"issue": "1", "role": "judge", "verdict": "pass", "evidence": "Fine"}
        assert "cannot be the judge" in (yield Call("set_agent", as_judge, JKZ))
        yield from answer(role, report=report)

    def passes(role):
        return answer(role, verdict="pass", evidence="export.py:1 has rows()")

    def confirms():
        team.cast(**cast)  # so that the third program edits too
        assert "+    return ['a,b']" in (yield shell("codex", "jkz diff 1"))
        yield from answer("inspector", verdict="fail", evidence="export.py:2 has no header")

    finding = {"summary": "The header is missing", "severity": "high", "location": "export.py:2"}
    with ScriptedModel(
        answer("architect", report="Return the rows from export.py:1. Größe 価格"),
        *map(passes, ["auditor", "curator"]),
        creates("gemini", "builder", ["a;b"], "Export the rows", "the rows are wrong"),
        creates("codex", "doctor", ["a,b"], "Separate with commas"),
        answer("judge", verdict="fail", findings=[finding]),
        confirms(),
        creates("claude", "doctor", ["x,y", "a,b"], "Add the header"),
        *map(passes, ["judge", "inspector", "sentinel", "lens"]),
    ) as model:
        team = Team(agent_programs, tmp_path, model)
        team.cast(**cast, doctor="codex")
        team.jkz("add", "Export orders as CSV")
        with team.running("--watch", "--budget", "5") as until:
            until("Issue 1 ")
            team.jkz("approve", "1", "--yes")
            assert until("Issue 1 ").count("check tests") == 3
            team.jkz("approve", "1", "--yes")
            until("waits to be merged")
            team.jkz("merge", "1")
            until("is completed")

    assert git(root, "log", "--no-merges", "--topo-order", "--format=%s").split("\n") == [
        "Add the header",
        "Separate with commas",
        "Export the rows",
        "Start",
    ]
    assert set(git(root, "log", "--format=", "--name-only", "main^..main").split()) == {"export.py"}
    assert git(root, "status", "--short") == "?? jkz.toml"
    jobs = team.jkz("jobs")["jobs"][::-1]
    assert [(job["status"], job["tokens"]) for job in jobs] == [("done", tokens) for tokens in model.tokens]
    assert all(job["dollars"] for job in jobs)
    assert all(job["dollars"] == pytest.approx(job["tokens"] * 2e-6) for job in jobs if job["agent"] != "claude")
    assert team.jkz("cost", "1")["total"]["tokens"] == sum(model.tokens)
    told = [json.dumps(requests[0], ensure_ascii=False) for requests in model.requests]
    for job, text in zip(jobs, told, strict=True):
        assert f"You are the {job['role']} of issue 1" in text
        assert ("has an AGENTS.md" if job["agent"] == "codex" else "Name each column in Welsh") in text
    assert "Größe 価格" in told[3]
    assert "the rows are wrong" in told[4]
    assert "The header is missing" in told[7]


NO_RETRY = {"x-should-retry": "false"}
DAILY = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
WRONG_KEY = {
    "claude": Refusal(401, {"type": "authentication_error", "message": "invalid x-api-key"}, NO_RETRY),
    "codex": Refusal(401, {"code": "invalid_api_key", "message": "Incorrect API key provided"}, {}),
    "gemini": Refusal(400, {"code": 400, "status": "INVALID_ARGUMENT", "message": "API key not valid."}, {}),
}
LIMIT = {
    "claude": Refusal(429, {"type": "rate_limit_error", "message": "Too many requests"}, NO_RETRY),
    "codex": Refusal(429, {"type": "usage_limit_reached", "message": "The limit has been reached"}, {}),
    "gemini": Refusal(429, {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Quota", "details": [DAILY]}, {}),
}


@pytest.mark.parametrize("program", ["claude", "codex", "gemini"])
def test_a_wrong_key_stops_the_run_and_a_limit_rests_the_agent(agent_programs, tmp_path, program):
    with ScriptedModel() as model:
        team = Team(agent_programs, tmp_path, model)
        team.cast(default=program)
        team.jkz("add", "Export orders as CSV")
        model.refusal = WRONG_KEY[program]
        with team.running() as until:
            until(f"The agent {program} is not signed in")
        model.refusal = LIMIT[program]
        with team.running() as until:
            until(f"waits for {program}, which rests until")
    assert [job["status"] for job in team.jkz("jobs")["jobs"]] == ["limited", "stopped"]
    assert team.jkz("get-status", "1")["issues"][0]["phase"] == "planning"
