"""`jkz try`: a shell, or a command, in a prepared sandbox of an issue's commit."""

import os
import shutil
from collections.abc import Callable, Sequence

from typing_extensions import TypedDict

from jkz.config import policy
from jkz.config.git import GitError
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.issues import records
from jkz.jobs import clones, interactive
from jkz.jobs.signals import orderly_end
from runa import CommandError


class Tried(TypedDict):
    """The commit that was tried, and the exit status of the shell or the command."""

    issue: str
    commit: str
    exit_code: int


def run(workspace: Workspace, issue: str, command: Sequence[str], say: Callable[[str], None]) -> Tried:
    """The clone is thrown away afterwards. With a `command`, nothing is said, so all output is its own."""
    with workspace.store.read() as tx:
        found = records.load(tx, records.key_of(issue))
        repository = Repository(workspace, policy.read_trusted(tx).policy)
    if not found.change:
        hint = f"`jkz take {found.key}` gives you the work so far."
        raise CommandError(f"Issue {found.key} has no reported commit to try.", code="not_found", hint=hint)
    commit = found.change["commit"]
    if not command:
        say(f"Preparing commit {commit[:12]} of issue {found.key}. Changes are thrown away when you `exit`.")
    try:
        with orderly_end(), clones.empty(repository, lambda: True, "agents") as clone:
            clone.prepare(commit)
            outcome = interactive.run(clone, command or [_shell()])
    except (GitError, OSError) as error:
        raise CommandError(f"Commit {commit[:12]} could not be prepared. {error}") from None
    if outcome.exit_code is None:
        raise CommandError(outcome.output or "The command was stopped after a day.")
    exit_code = outcome.exit_code if outcome.exit_code >= 0 else 128 - outcome.exit_code
    return Tried(issue=found.key, commit=commit, exit_code=exit_code)


def _shell() -> str:
    preferred = os.environ.get("SHELL") or os.environ.get("COMSPEC") or "bash"
    return shutil.which(preferred) or "sh"
