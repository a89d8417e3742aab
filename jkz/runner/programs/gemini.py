"""Gemini CLI."""

import json
import os
import re
from pathlib import Path
from typing import Any

from jkz.runner.agent_sign_ins import OwnFiles
from jkz.runner.programs import troubles
from jkz.runner.programs.program import (
    SERVER,
    SERVER_COMMAND,
    SERVER_SECONDS,
    JobPaths,
    Launch,
    Program,
    Reading,
    amount,
    call_line,
    values_in,
)
from jkz.runner.programs.troubles import Trouble

# Beside its own codes, it exits with the low byte of the API's status.
BY_EXIT_CODE: dict[int | None, Trouble] = {status % 256: trouble for status, trouble in troubles.BY_STATUS.items()}
BY_EXIT_CODE |= {41: Trouble.SIGNED_OUT, 44: Trouble.SETTINGS, 52: Trouble.SETTINGS}
ESCAPED = "In this message, a backslash before an at sign is no part of the text.\n\n"
_AT_WORD = re.compile(r"@(?=[^ \t\r\n])")
_RESET = re.compile(r"reset after (?:(\d{1,4})h)?(?:(\d{1,4})m(?!s))?(?:(\d{1,4})s)?")


class Gemini(Program):
    """It takes a server only from a settings file, so jkz's stands in for the clone's own, which could hold a hook."""

    gives_only_tokens = True
    sign_in = "Run `gemini` and sign in, or set GEMINI_API_KEY"
    own_variables = ("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GENAI_*", "GOOGLE_GEMINI_*", "GOOGLE_CLOUD_*")
    home_variable = "GEMINI_CLI_HOME"

    @property
    def _folder(self) -> Path:
        return Path(os.environ.get(self.home_variable) or Path.home(), ".gemini")

    def own_files(self) -> list[OwnFiles]:
        settings = ("settings.json", "GEMINI.md", "google_accounts.json")
        return [OwnFiles(".gemini", self._folder, settings, "oauth_creds.json")]

    def variables(self) -> dict[str, str]:
        return values_in(self._folder / ".env") | super().variables()

    def prompt(self, brief: str) -> str:
        """It would take each `@word` for a file to attach, or for an agent to call."""
        escaped, count = _AT_WORD.subn(r"\\@", brief)
        return ESCAPED + escaped if count else brief

    def launch(self, paths: JobPaths) -> Launch:
        server = {
            "command": SERVER_COMMAND[0],
            "args": SERVER_COMMAND[1:],
            "env": {"JKZ_JOB": str(paths.channel)},
            "timeout": SERVER_SECONDS * 1000,
        }
        program, *arguments = self.command(paths.root)
        flags = ["--approval-mode=yolo", f"--allowed-mcp-server-names={SERVER}", "--output-format=stream-json"]
        return Launch(
            [program, *flags, *arguments],
            env={"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_SANDBOX": "false"},
            # It loads only the first `.env` that it finds, and a commit's could replace its system prompt.
            files={".gemini/settings.json": json.dumps({"mcpServers": {SERVER: server}}), ".gemini/.env": ""},
        )

    def take(self, event: Any, reading: Reading) -> str | None:
        if event["type"] == "message":  # in pieces
            return event["content"] if event["role"] == "assistant" else None
        if event["type"] == "tool_use":
            return "\n" + call_line(event["tool_name"], event["parameters"])
        if event["type"] == "tool_result" and event["status"] == "error":
            return call_line("failed:", event["error"]["message"])
        if event["type"] == "result":
            used = {name: amount(usage["total_tokens"]) for name, usage in event["stats"]["models"].items()}
            reading.tokens = int(sum(used.values()))
            reading.model = max(used, key=used.__getitem__, default=None)
            message = event.get("error", {}).get("message", "")
            reading.trouble = troubles.in_error(message)
            if reset := _RESET.search(message):
                hours, minutes, seconds = (int(part or 0) for part in reset.groups())
                reading.lifts_in = hours * 3600 + minutes * 60 + seconds
            return f"\n{message}\n"
        return f"{event['message']}\n" if event["type"] == "error" else None

    def take_exit_code(self, exit_code: int | None, reading: Reading) -> None:
        reading.trouble = reading.trouble or BY_EXIT_CODE.get(exit_code)
