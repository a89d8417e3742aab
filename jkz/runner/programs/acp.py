"""Any program that speaks the Agent Client Protocol, and what opencode and Qwen Code need beside it."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from jkz.runner.agent_sign_ins import OwnFiles
from jkz.runner.programs import troubles
from jkz.runner.programs.program import (
    READ_AGENTS_MD,
    SERVER,
    SERVER_COMMAND,
    JobPaths,
    Launch,
    Program,
    Reading,
    amount,
    call_line,
    from_checkout,
    values_in,
)
from jkz.runner.programs.troubles import Trouble

CLIENT = Path(__file__).with_name("acp_client.py")
NOT_STARTED = 127
BY_CODE = {-32000: Trouble.SIGNED_OUT, -32003: Trouble.LIMIT, -32004: Trouble.OUTAGE}


class Acp(Program):
    """`acp_client.py` talks to it. Some programs retry a vendor's error in silence, until their time is up."""

    sign_in = "Sign it in, or name its key's variable in the agent's `env`"
    retries_in_silence = True

    def command(self, root: Path) -> list[str]:
        return from_checkout(root, [*self.agent.acp, *self.agent.args])

    def launch(self, paths: JobPaths) -> Launch:
        orders = {"server": SERVER, "command": SERVER_COMMAND, "folder": str(paths.folder), "model": self.agent.model}
        return Launch([sys.executable, "-P", str(CLIENT), json.dumps(orders), *self.command(paths.root)])

    def take(self, event: Any, reading: Reading) -> str | None:
        match event["type"]:
            case "text":
                reading.has_begun = True
                return str(event["text"])
            case "tool":
                reading.has_begun = True
                return "\n" + call_line(event["title"], event["input"])
            case "tokens":
                reading.tokens = int(amount(event["amount"]))
            case "dollars":  # A program that does not know a model's price says 0.
                reading.dollars = amount(event["amount"]) or None
            case "error":
                return _take_error(event, reading)
            case _:
                raise KeyError("It is the program's own JSON.")
        return None

    def take_exit_code(self, exit_code: int | None, reading: Reading) -> None:
        reading.could_not_start = exit_code == NOT_STARTED


def _take_error(error: Any, reading: Reading) -> str:
    message = error["message"]
    if error["data"]:
        message += f" {json.dumps(error['data'], ensure_ascii=False)}"
    reading.trouble = troubles.in_error(message) or BY_CODE.get(error["code"]) or troubles.BY_STATUS.get(error["code"])
    return f"\n{message}\n"


class Opencode(Acp):
    """The clone's `opencode.json` and `.opencode` are an agent's to write, and can hold plugins and servers."""

    sign_in = "Run `opencode auth login`, or name its key's variable in the agent's `env`"
    own_variables = ("OPENCODE_*",)

    def own_files(self) -> list[OwnFiles]:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "opencode")
        return [
            OwnFiles(".config/opencode", config, ("opencode.json", "opencode.jsonc", "AGENTS.md")),
            OwnFiles(".local/share/opencode", data, sign_in="auth.json"),
        ]

    def launch(self, paths: JobPaths) -> Launch:
        env = {"OPENCODE_DISABLE_PROJECT_CONFIG": "true", "OPENCODE_DISABLE_AUTOUPDATE": "true"}
        return super().launch(paths)._replace(env=env)

    def prompt(self, brief: str) -> str:
        return READ_AGENTS_MD + brief


class Qwen(Acp):
    """jkz's own files stand in for the clone's settings and `.env`, which could hold a hook or a server."""

    sign_in = "Run `qwen` and sign in, or name its key's variable in the agent's `env`"
    own_variables = ("QWEN_*", "DASHSCOPE_*")
    home_variable = "QWEN_HOME"

    @property
    def _folder(self) -> Path:
        return Path(os.environ.get(self.home_variable) or Path.home() / ".qwen")

    def own_files(self) -> list[OwnFiles]:
        return [OwnFiles(".qwen", self._folder, ("settings.json", "QWEN.md"), "oauth_creds.json")]

    def variables(self) -> dict[str, str]:
        return values_in(self._folder / ".env") | super().variables()

    def launch(self, paths: JobPaths) -> Launch:
        settings = {  # By default it asks its model about each command, and for memories and suggestions at the end.
            "$version": 4,  # Without this, it would rewrite the file.
            "tools": {"approvalMode": "default"},
            "memory": {"enableManagedAutoMemory": False},
            "ui": {"enableFollowupSuggestions": False},
        }
        files = {".qwen/settings.json": json.dumps(settings), ".qwen/.env": ""}
        env = {"QWEN_CODE_LEGACY_MCP_BLOCKING": "1"}  # Otherwise its first turn may come before it has jkz's tools.
        return super().launch(paths)._replace(env=env, files=files)
