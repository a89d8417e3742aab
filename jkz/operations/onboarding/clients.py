"""Registering jkz's server and its skill with the agent programs. Only files inside the project are written."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jkz.config.settings import Settings
from jkz.issues import briefs
from jkz.servers.catalogue import PIPELINE, catalogue
from runa import CommandError
from runa.clients import ServerFile

SKILLS = {"claude": ".claude/skills", "codex": ".agents/skills", "gemini": ".agents/skills"}


class Change(NamedTuple):
    """Something to add to a file of the project."""

    file: str
    what: str
    make: Callable[[], object]


def changes(root: Path, programs: list[str]) -> tuple[list[Change], list[str]]:
    """What is missing, and a note for each file that has to be left as it is."""
    found = []
    notes = []
    for name, (key, entry) in _entries(programs).items():
        file = ServerFile(root / name, key)
        try:
            if file.add({PIPELINE: entry}, dry_run=True).changed:
                found.append(Change(name, f"the server {PIPELINE}", partial(file.add, {PIPELINE: entry})))
        except CommandError as error:
            notes.append(f"{PIPELINE} cannot be added to {name}. {error.message} {error.hint or ''}".strip())
    for name in dict.fromkeys(f"{SKILLS[program]}/jkz/SKILL.md" for program in programs):
        if not (root / name).exists():
            found.append(Change(name, "the skill", partial(_write_skill, root / name)))
    return found, notes


def _entries(programs: list[str]) -> dict[str, tuple[str, dict[str, Any]]]:
    """Codex hides almost every variable from a server, and Gemini CLI those that look secret, unless they are named."""
    entry = catalogue()[PIPELINE]["entry"]
    entries = {".mcp.json": ("mcpServers", entry)}
    if "codex" in programs:
        variables = [f"JKZ_{each.name.upper()}" for each in fields(Settings) if each.name != "forge_token"]
        # Without `required`, Codex waits one second, and then takes its first turn without the tools.
        more = {"required": True, "startup_timeout_sec": 60, "env_vars": variables}
        entries[".codex/config.toml"] = ("mcp_servers", entry | more)
    if "gemini" in programs:
        secrets = {name: f"${{{name}}}" for name in ("JKZ_DATABASE_URL", "JKZ_NOTIFY")}
        entries[".gemini/settings.json"] = ("mcpServers", entry | {"env": secrets})
    return entries


def _write_skill(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(briefs.text_of("SKILL") + "\n")
