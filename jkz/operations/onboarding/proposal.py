"""The policy that `jkz setup` proposes, and adding it to jkz.toml without changing a line that is there."""

import json
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from jkz.config import discovery, forge
from jkz.config.agent_programs import ACP_PROGRAMS
from jkz.config.policy import Declared
from jkz.pipeline.roles import BUILT_IN
from runa import CommandError

# The template's example of a policy, which a real one replaces.
EXAMPLE = '# [checks.tests]\n# run = ["pytest", "-q"]\n'


def propose(root: Path, declared: Declared, programs: list[str], *, has_token: bool) -> tuple[Declared, list[str]]:
    """The keys to add to those that are `declared`, and what the person should know of them."""
    added: Declared = {}
    notes = []
    if "agents" not in declared:
        if programs:
            added |= {"agents": {name: _agent(name) for name in programs}, "roles": _roles(programs)}
        else:
            notes.append(
                "No agent program is on the PATH, and `jkz run` needs one. Install Claude Code, Codex, Gemini CLI, "
                f"opencode or Qwen Code and run `jkz setup` again, "
                f"or declare your own in {discovery.FILE}, under [agents]."
            )
    whole = added | declared
    if whole.get("agents") and not any("agent" in role for role in whole.get("roles", {}).values()):
        notes.append(f'No role has an agent. Set agent = "{min(whole["agents"])}" in [roles.default], and trust it.')
    # With a forge, issues get their numbers there and merge there, which is of no use without its token.
    if not declared.keys() & {"forge", "remote"} and shutil.which("git") and (table := forge.propose(root)):
        if has_token:
            added |= {"remote": "origin", "forge": table}
        else:
            notes.append(
                f"jkz works locally. To link it to {table['repo']} on {forge.NAMES[table['kind']]}, "
                "set JKZ_FORGE_TOKEN and run `jkz setup` again."
            )
    return {key: value for key, value in added.items() if key not in declared}, notes


def _agent(program: str) -> dict[str, Any]:
    if program in ACP_PROGRAMS:
        return {"acp": ACP_PROGRAMS[program]}
    return {"program": program}


def _roles(programs: list[str]) -> dict[str, dict[str, str]]:
    """The first program creates, a second challenges, and a third confirms."""
    roles = {"default": {"agent": programs[0]}}
    for role in BUILT_IN.values():
        place = 1 if role.challenges else 2
        if not role.creates and place < len(programs):
            roles[role.name] = {"agent": programs[place]}
    return roles


def merged(text: str, added: Declared) -> str:
    """The file's text with the keys in it. Plain keys must come before its first table, and tables go last."""
    if not added:
        return text
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.removeprefix(bom)
    keys = _lines({key: value for key, value in added.items() if not isinstance(value, dict)})
    tables = "".join(_tables(key, value) for key, value in added.items() if isinstance(value, dict))
    keys, tables, example = (part.replace("\n", newline) for part in (keys, tables, EXAMPLE))
    ending = tables if text.endswith("\n") else newline + tables
    keys_first = keys + newline + text if keys else text
    for candidate in (text.replace(example, keys, 1), keys_first):
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(candidate + ending) == tomllib.loads(text) | added:
                return bom + candidate + ending
    raise CommandError(
        f"{discovery.FILE} has a layout that jkz cannot add to.", hint=f"Add this yourself:\n{keys}{tables}"
    )


def _lines(values: dict[str, Any]) -> str:
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())


def _tables(name: str, table: dict[str, Any]) -> str:
    if all(isinstance(value, dict) for value in table.values()):
        return "".join(_tables(f"{name}.{key}", value) for key, value in table.items())
    return f"\n[{name}]\n{_lines(table)}"
