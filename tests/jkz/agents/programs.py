"""The real Claude Code, Codex and Gemini CLI, headless, with a scratch home, a dummy key and a scripted model.

A program gets none of the developer's variables, and its telemetry and updates are off.
"""

import json
import subprocess

from tests.jkz.agents.scripted_model import Call, ScriptedModel
from tests.processes import child_env

KEY = "dummy-key"


class Agent:
    """One program in one home. `client` is its name for `runa install`, and `env` holds all that it inherits.

    A subclass's `prepare(url, server)` gives the command line and the variables of a run with that server.
    """

    client: str

    def __init__(self, programs, home):
        self.programs, self.home = programs, home
        home.mkdir(exist_ok=True)
        self.env = {"HOME": str(home), "PATH": child_env()["PATH"]}

    def shell(self, *argv, cwd, **env):
        """Run a command as this home's user, and give its stdout."""
        options = {"cwd": cwd, "env": self.env | env, "input": "", "encoding": "utf-8", "timeout": 240}
        done = subprocess.run(list(map(str, argv)), capture_output=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, script, *flags, server, cwd):
        """Play a script to its end, and give the program's stdout."""
        with ScriptedModel(script) as model:
            self.requests = model.requests
            argv, env = self.prepare(model.url, server)
            return self.shell(*argv, *flags, cwd=cwd, **env)


class ClaudeCode(Agent):
    client = "claude-code"

    def prepare(self, url, server):
        off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING")
        env = dict.fromkeys([*off, "DISABLE_AUTOUPDATER"], "1") | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}
        # The launcher runs the packaged binary, which is otherwise put in place by an install script.
        launcher = self.programs.parent / "@anthropic-ai/claude-code/cli-wrapper.cjs"
        return ["node", launcher, "-p", "Go.", "--output-format", "json", "--allowedTools", f"mcp__{server}"], env

    def run(self, script, *flags, **options):
        return super().run(_searching_first(script), *flags, **options)


def _searching_first(script):
    """Claude Code offers a server's tool only once the model has looked it up, which waits a little for the server."""
    known, result = set(), None
    while True:
        try:
            call = script.send(result)
        except StopIteration as end:
            return end.value
        if call.server and (name := f"mcp__{call.server}__{call.tool}") not in known:
            known.add(name)
            for _ in range(12):  # A tool that is found comes as a reference, with no text.
                if not (yield Call("ToolSearch", {"query": f"select:{name}"})):
                    break
        result = yield call


class Codex(Agent):
    client = "codex"

    def prepare(self, url, server):
        return [self.programs / "codex", "exec", "Go.", "--json", *self.flags(url)], {"SCRIPTED_KEY": KEY}

    def flags(self, url):
        off = (
            "check_for_update_on_startup",
            "analytics.enabled",
            "feedback.enabled",
            "features.plugins",
            "features.apps",
        )
        provider = {"name": "scripted", "base_url": f"{url}/v1", "wire_api": "responses", "env_key": "SCRIPTED_KEY"}
        provider |= {"stream_max_retries": 0}
        settings = dict.fromkeys(off, False) | {"otel.metrics_exporter": "none"}
        settings |= {"model": "scripted", "model_provider": "scripted"}
        settings |= {f"model_providers.scripted.{key}": value for key, value in provider.items()}
        return [word for key, value in settings.items() for word in ("-c", f"{key}={json.dumps(value)}")]


class Gemini(Agent):
    client = "gemini"

    def prepare(self, url, server):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        (self.home / ".gemini").mkdir(exist_ok=True)
        (self.home / ".gemini/settings.json").write_text(json.dumps(settings))
        env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return [self.programs / "gemini", "-p", "Go.", "-o", "json", "-m", "scripted", "--approval-mode", "yolo"], env
