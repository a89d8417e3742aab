"""Codex."""

import json
import os
from pathlib import Path
from typing import Any

from jkz.runner.agent_sign_ins import OwnFiles
from jkz.runner.programs import troubles
from jkz.runner.programs.program import (
    READ_AGENTS_MD,
    SERVER,
    SERVER_COMMAND,
    SERVER_SECONDS,
    JobPaths,
    Launch,
    Program,
    Reading,
    amount,
    call_line,
)


class Codex(Program):
    """Its own sandbox is off. Inside jkz's it would fail every command, while Codex exits 0."""

    gives_only_tokens = True
    sign_in = "Run `codex login`"
    own_variables = ("OPENAI_*", "CODEX_*", "AZURE_OPENAI_*")
    home_variable = "CODEX_HOME"

    def own_files(self) -> list[OwnFiles]:
        actual = Path(os.environ.get(self.home_variable) or Path.home() / ".codex")
        return [OwnFiles(".codex", actual, ("config.toml", "AGENTS.md"), "auth.json")]

    def prompt(self, brief: str) -> str:
        return READ_AGENTS_MD + brief  # Codex loads none from a folder that it does not trust.

    def launch(self, paths: JobPaths) -> Launch:
        server = {
            "command": SERVER_COMMAND[0],
            "args": SERVER_COMMAND[1:],
            "env_vars": ["JKZ_JOB"],
            "required": True,
            "startup_timeout_sec": SERVER_SECONDS,
            "default_tools_approval_mode": "approve",
        }
        settings = {f"mcp_servers.{SERVER}.{key}": value for key, value in server.items()}
        settings |= {"approval_policy": "never", "sandbox_mode": "danger-full-access"}
        settings["allow_login_shell"] = False  # /etc/profile would replace the PATH on which the checks are found
        # The clone's `.codex` is an agent's to write, and can hold hooks and servers.
        folders = (paths.folder, *paths.folder.parents)
        settings["projects"] = {str(folder): {"trust_level": "untrusted"} for folder in folders}
        flags = [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]
        program, *arguments = self.command(paths.root)
        return Launch([program, "exec", "--json", "--ephemeral", *flags, *arguments, "-"])

    def take(self, event: Any, reading: Reading) -> str | None:
        if event["type"] == "turn.completed":  # Its input_tokens include the cached ones.
            reading.tokens = int(amount(event["usage"]["input_tokens"]) + amount(event["usage"]["output_tokens"]))
        if event["type"] == "turn.failed":
            reading.trouble = troubles.in_error(event["error"]["message"])
        if event["type"] == "error":
            return f"{event['message']}\n"
        if event["type"].startswith("item."):
            return _shown(event["item"], starts=event["type"] == "item.started")
        return None


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _shown(item: Any, starts: bool) -> str | None:
    if item["type"] == "command_execution" and starts:
        return call_line("shell", item["command"])
    if item["type"] == "mcp_tool_call" and starts:
        return call_line(item["tool"], item["arguments"])
    if item.get("status") == "failed":
        return call_line("failed:", item.get("error") or item.get("result") or item.get("aggregated_output"))
    if item["type"] == "file_change" and not starts:
        return call_line("edit", [change["path"] for change in item["changes"]])
    if item["type"] == "agent_message":
        return f"{item['text']}\n"
    return None
