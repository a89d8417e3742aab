"""Claude Code."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from jkz import clock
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
)
from jkz.runner.programs.troubles import Trouble

TOOLS = ("Bash", "Read", "Edit", "Write", "WebFetch", "WebSearch")
TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
# The Agent SDK's SDKAssistantMessageError, less the errors that an issue can cause.
BY_ERROR = {
    "authentication_failed": Trouble.SIGNED_OUT,
    "cloud_credential_error": Trouble.SIGNED_OUT,
    "oauth_org_not_allowed": Trouble.ACCOUNT,
    "account_on_hold": Trouble.ACCOUNT,
    "verification_required": Trouble.ACCOUNT,
    "billing_error": Trouble.ACCOUNT,
    "model_not_found": Trouble.MODEL,
    "rate_limit": Trouble.LIMIT,
    "overloaded": Trouble.OUTAGE,
    "server_error": Trouble.OUTAGE,
}


class Claude(Program):
    """The sandbox is the limit, so it may use its shell and its editing tools freely."""

    sign_in = "Run `claude auth login`, or set ANTHROPIC_API_KEY. On macOS, use `claude setup-token`"
    own_variables = ("ANTHROPIC_*", "CLAUDE_CODE_*", "DISABLE_*", "MAX_*_TOKENS", "API_TIMEOUT_MS", "CLOUD_ML_REGION")
    home_variable = "CLAUDE_CONFIG_DIR"

    def own_files(self) -> list[OwnFiles]:
        actual = Path(os.environ.get(self.home_variable) or Path.home() / ".claude")
        return [OwnFiles(".claude", actual, ("settings.json", "CLAUDE.md", "rules"), ".credentials.json")]

    def launch(self, paths: JobPaths) -> Launch:
        server = {"command": SERVER_COMMAND[0], "args": SERVER_COMMAND[1:], "alwaysLoad": True}
        settings = {"permissions": {"allow": [f"mcp__{SERVER}", *TOOLS]}, "sandbox": {"enabled": False}}
        program, *arguments = self.command(paths.root)
        flags = [
            *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
            *("--mcp-config", json.dumps({"mcpServers": {SERVER: server}}), "--strict-mcp-config"),
            # It refuses the mode bypassPermissions as root.
            *("--permission-mode", "acceptEdits", "--settings", json.dumps(settings)),
            # The folder's own settings are an agent's to write, and can hold permissions and hooks.
            *("--add-dir", str(paths.top), str(paths.folder), "--setting-sources", "user"),
        ]
        # Without those settings, CLAUDE.md is read only from a folder that was added.
        env = {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1", "MCP_TIMEOUT": str(SERVER_SECONDS * 1000)}
        account = self._account()
        return Launch(
            [program, *flags, *arguments],
            env,
            home_files={".claude.json": json.dumps(account)},
            secrets=[str(account.get("primaryApiKey", ""))],
        )

    def _account(self) -> dict[str, Any]:
        """The rest of .claude.json is about the person's other projects and servers."""
        with suppress(OSError, ValueError):
            state = json.loads(Path(os.environ.get(self.home_variable) or Path.home(), ".claude.json").read_bytes())
            return {key: state[key] for key in ("oauthAccount", "primaryApiKey") if key in state}
        return {}

    def take(self, event: Any, reading: Reading) -> str | None:
        if event["type"] == "assistant":
            text = "".join(map(_shown, event["message"]["content"]))
            reading.trouble = None
            if error := event.get("error"):
                reading.trouble = BY_ERROR.get(error) or troubles.in_error(text)
            return text
        if event["type"] == "user":
            refused = (block for block in event["message"]["content"] if block.get("is_error"))
            return "".join(call_line("failed:", block["content"]) for block in refused)
        if event["type"] == "rate_limit_event" and (limit := event["rate_limit_info"])["status"] == "rejected":
            reading.lifts_in = amount(limit["resetsAt"]) - clock.now()
        if event["type"] == "result":
            used = {name: sum(amount(usage[key]) for key in TOKENS) for name, usage in event["modelUsage"].items()}
            reading.tokens = int(sum(used.values()))
            reading.dollars = amount(event["total_cost_usd"])
            reading.model = max(used, key=used.__getitem__, default=None)
            reading.trouble = reading.trouble or troubles.BY_STATUS.get(event.get("api_error_status"))
            return "".join(f"{error}\n" for error in event.get("errors", ()))
        return None


def _shown(block: Any) -> str:
    if block["type"] == "tool_use":
        return call_line(block["name"], block["input"])
    return f"{block['text']}\n" if block["type"] == "text" else ""
