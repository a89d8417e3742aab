"""Gemini CLI."""

import json
import os
import re
from pathlib import Path
from typing import Any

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
)
from jkz.runner.sign_ins import OwnFiles

# It exits with 41 if it has no sign-in, and otherwise with the low byte of the API's status.
SIGNED_OUT, LIMITED = (41, 401 % 256), 429 % 256
_RESET = re.compile(r"reset after (?:(\d{1,4})h)?(?:(\d{1,4})m(?!s))?(?:(\d{1,4})s)?")


class Gemini(Program):
    """It takes a server only from a settings file, so jkz's stands in for the clone's own, which could hold a hook."""

    sign_in = "Run `gemini` and sign in, or set GEMINI_API_KEY"
    own_variables = ("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GENAI_*", "GOOGLE_GEMINI_*", "GOOGLE_CLOUD_*")
    home_variable = "GEMINI_CLI_HOME"

    def own_files(self) -> OwnFiles:
        actual = Path(os.environ.get(self.home_variable) or Path.home(), ".gemini")
        return OwnFiles(".gemini", actual, ("settings.json", "GEMINI.md", "google_accounts.json"), "oauth_creds.json")

    def launch(self, paths: JobPaths) -> Launch:
        server = {
            "command": SERVER_COMMAND[0],
            "args": SERVER_COMMAND[1:],
            "env": {"JKZ_JOB": str(paths.channel)},
            "timeout": SERVER_SECONDS * 1000,
        }
        argv = ["gemini", "--approval-mode=yolo", f"--allowed-mcp-server-names={SERVER}", "--output-format=stream-json"]
        return Launch(
            [*argv, *self._model_and_args("--model")],
            env={"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_SANDBOX": "false"},
            files={".gemini/settings.json": json.dumps({"mcpServers": {SERVER: server}})},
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
            reading.tokens, reading.model = int(sum(used.values())), max(used, key=used.__getitem__, default=None)
            message = event.get("error", {}).get("message", "")
            reading.signed_out = "API key not valid" in message  # which the API answers with 400
            if reset := _RESET.search(message):
                hours, minutes, seconds = (int(part or 0) for part in reset.groups())
                reading.lifts_in = hours * 3600 + minutes * 60 + seconds
            return f"\n{message}\n"
        return f"{event['message']}\n" if event["type"] == "error" else None

    def take_exit_code(self, exit_code: int | None, reading: Reading) -> None:
        reading.signed_out |= exit_code in SIGNED_OUT
        reading.limited = exit_code == LIMITED
