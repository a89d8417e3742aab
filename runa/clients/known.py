"""The clients that runa can set up: where each keeps its servers, how it spells an entry, and what it limits."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from runa import CommandError
from runa.clients.server_file import ServerFile

ClientName = Literal["claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini"]


@dataclass(frozen=True)
class Limits:
    """What a client refuses or cuts short, where one is known. A limit that has changed is given at its lowest.

    Attributes:
        tool_name: How it spells a tool's full name, and the most characters that this may have.
        description_bytes: For each tool's description, and for the server's instructions.
        tools: From all servers together.
        start_seconds: Until the tools are listed.
        references: Whether a schema may hold `$ref`.
        underscores: Whether a server's name may hold `_`.
    """

    tool_name: tuple[str, int] | None = None
    description_bytes: int | None = None
    tools: int | None = None
    start_seconds: int | None = None
    references: bool = True
    underscores: bool = True


@dataclass(frozen=True)
class Client:
    """An MCP client, and how it spells its file of servers.

    Attributes:
        title: Its name for people.
        location: A project file's path from the project's root, or a function that finds a per-user file.
        key: Where the servers stand in that file.
        reference: How it spells a variable's reference, with `%s` for the name; None if it expands none.
        workspace: What stands before a path in the project, for a client that may start servers elsewhere.
        typed: Whether it wants `"type": "stdio"`.
        withholds: Which of its own variables a server gets only if the entry names them.
        starts_in_subfolder: Whether it reads the project's file from a folder below, and starts servers there.
        url_key: The field for a Streamable HTTP address.
    """

    title: str
    location: str | Callable[[], Path]
    key: str = "mcpServers"
    reference: str | None = None
    workspace: str = ""
    typed: bool = False
    withholds: Literal["none", "secrets", "all"] = "none"
    starts_in_subfolder: bool = False
    url_key: str = "url"
    limits: Limits = Limits()

    @property
    def per_user(self) -> bool:
        return callable(self.location)

    def file(self) -> ServerFile:
        if callable(self.location):
            path = self.location()
        else:
            path = Path(self.location)
        return ServerFile(path, self.key)

    def stdio_entry(self, argv: list[str], variables: list[str]) -> dict[str, Any]:
        entry: dict[str, Any] = {"type": "stdio"} if self.typed else {}
        entry |= {"command": argv[0], "args": argv[1:]}
        if self is CODEX:
            # Without `required`, Codex waits one second and then takes its first turn without the tools. With it, a
            # server that misses the time limit stops Codex, and a first start can be slow.
            entry |= {"required": True, "startup_timeout_sec": 60}
            if variables:
                entry["env_vars"] = variables
            return entry
        if not variables:
            return entry
        hint = "Leave out --env, and give the app its settings as flags after `--`."
        return entry | {"env": {name: self._refer(name, hint) for name in variables}}

    def http_entry(self, url: str, token_variable: str) -> dict[str, Any]:
        if self is CODEX:
            return {"url": url, "bearer_token_env_var": token_variable}
        token = self._refer(token_variable, "Its file takes no URL either. Leave out --url to run the app locally.")
        return {"type": "http", self.url_key: url, "headers": {"Authorization": f"Bearer {token}"}}

    def _refer(self, variable: str, hint: str) -> str:
        if self.reference is None:
            message = f"{self.title} cannot read {variable} from the environment, and runa never writes a value."
            raise CommandError(message, code="unsupported", hint=hint)
        return self.reference % variable


def _desktop_file() -> Path:
    from platformdirs import user_config_path

    # On Linux the builds are unofficial, and differ in the folder's case.
    names = ("Claude", "claude") if sys.platform == "linux" else ("Claude",)
    folders = [user_config_path(name, False, roaming=True) for name in names]
    if sys.platform == "win32":
        # The MSIX build reads the file in its package's folder, and the one in %APPDATA% only if that is missing.
        packages = sorted(user_config_path().glob("Packages/Claude_*"))
        folders[:0] = [package / "LocalCache/Roaming/Claude" for package in packages]
    files = [folder / "claude_desktop_config.json" for folder in folders]
    return max(files, key=lambda file: (file.exists(), file.parent.exists()))


def _codex_file() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex") / "config.toml"


CODEX = Client("Codex", _codex_file, "mcp_servers", withholds="all", limits=Limits(start_seconds=10))
CLIENTS: dict[ClientName, Client] = {
    "claude-code": Client(
        "Claude Code",
        ".mcp.json",
        reference="${%s}",
        starts_in_subfolder=True,
        limits=Limits(tool_name=("mcp__{server}__{tool}", 64), description_bytes=2048),
    ),
    "claude-desktop": Client("Claude Desktop", _desktop_file),
    "cursor": Client(
        "Cursor",
        ".cursor/mcp.json",
        reference="${env:%s}",
        workspace="${workspaceFolder}/",
        typed=True,
        limits=Limits(tool_name=("{server}{tool}", 60)),
    ),
    "vscode": Client(
        "VS Code",
        ".vscode/mcp.json",
        "servers",
        reference="${env:%s}",
        workspace="${workspaceFolder}/",
        typed=True,
        limits=Limits(tools=128),
    ),
    "codex": CODEX,
    "gemini": Client(
        "Gemini CLI",
        ".gemini/settings.json",
        reference="${%s}",
        withholds="secrets",
        url_key="httpUrl",
        limits=Limits(tool_name=("mcp_{server}_{tool}", 63), references=False, underscores=False),
    ),
}
