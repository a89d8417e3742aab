"""The variables that an agent gets, and keeping their secrets out of what it prints."""

import os
import re
import shutil
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from jkz.config import git
from jkz.config.workspace import Workspace
from jkz.jobs import processes
from jkz.runner.turns import Turn

# These would lead a command back to the person's checkout.
LOCATING = ("CLAUDE_PROJECT_DIR", "VIRTUAL_ENV", "OLDPWD", *git.LOCATING_VARIABLES)
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|^JKZ_JOB$")
SHORTEST_SECRET = 12


def for_setup(top: Path, folder: Path) -> dict[str, str]:
    env = processes.environment_for_agents(LOCATING)
    if not shutil.which("jkz"):
        env["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    return env | {
        "JKZ_PORT": str(processes.free_port()),
        "PWD": str(folder),
        "GIT_CEILING_DIRECTORIES": str(top.parent),
    }


def for_agent(workspace: Workspace, turn: Turn, top: Path, folder: Path, temporary: Path) -> dict[str, str]:
    env = for_setup(top, folder) | {"TMPDIR": str(temporary), "JKZ_PROJECT": str(workspace.project.root)}
    env |= {"JKZ_ISSUE": turn.issue.key, "JKZ_ROLE": turn.role, "JKZ_JOB": turn.secret}
    env |= {"JKZ_NAME": workspace.name}  # In a monorepo it is part of the branch's name.
    if url := workspace.settings.database_url:
        env |= {"JKZ_DATABASE_URL": url} | {name: os.environ[name] for name in ["PGPASSWORD"] if name in os.environ}
    return env


def needed_by_jkz(env: Mapping[str, str]) -> list[str]:
    return [name for name in env if name.startswith(("JKZ_", "PG", "GIT_AUTHOR_", "GIT_COMMITTER_"))]


def without_secrets(text: str, env: Mapping[str, str]) -> str:
    for name, value in env.items():
        if (name == "PGPASSWORD" and value) or (len(value) >= SHORTEST_SECRET and _SECRET_NAME.search(name.upper())):
            text = text.replace(value, "***")
    return text
