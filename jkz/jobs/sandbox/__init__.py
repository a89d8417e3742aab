"""The sandbox of a project's jobs: which kind is in use, the proof that it holds, and what a job can reach."""

import json
import os
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from jkz.config.policy import read_trusted
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.jobs import processes
from jkz.jobs.sandbox import kinds, toolchains, variables
from jkz.jobs.sandbox.access import Access, real_paths
from jkz.jobs.sandbox.kinds import Kind
from runa import CommandError

PROOF_SECONDS = 60
PROBE = Path(__file__).with_name("probe.py")
UNCONFINED = 'To run agents and checks as you, with no sandbox, set kind = "none" in [sandbox], and run `jkz trust`.'
LEAKS = {
    "files": (
        "A job could read the store's folder.",
        "Remove it from `read` and `write` in [sandbox], and run `jkz trust`.",
    ),
    "postgresql": (
        "PostgreSQL lets a job into the store with no password.",
        "Give the store's user a password, and replace `trust` with `scram-sha-256` in pg_hba.conf.",
    ),
}

_proven: dict[object, Kind] = {}
_proving = threading.Lock()


class Unsafe(CommandError):
    """No sandbox holds, so nothing may run."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"Nothing was run, since the sandbox does not hold. {cause}", code="disabled", hint=fix)


def require_working(repository: Repository) -> Kind:
    """The kind in use. A process proves it once: a program runs in it, and cannot open the store."""
    workspace = repository.workspace
    key = (repository.policy.sandbox, workspace.project.root, workspace.settings.database_url)
    with _proving:
        if key not in _proven:
            _proven[key] = _choose(repository)
        return _proven[key]


def describe(kind: Kind) -> str:
    """One or two sentences for a person: the kind, what it leaves open, and how to do better."""
    if kind.name == "none":
        return "Agents and checks run with no sandbox, and can do all that you can."
    said = f"Agents and checks run under {kind.name}."
    if gaps := kind.gaps():
        said += f" A job can still {'; '.join(gaps)}."
    if kind.name == "landlock":
        said += f" bubblewrap closes that. {kinds.GET_BUBBLEWRAP}"
    return said


def at_the_gate(workspace: Workspace) -> str | None:
    """The kind in use, for an approver. None if the policy runs nothing."""
    with workspace.store.read() as tx:
        policy = read_trusted(tx).policy
    repository = Repository(workspace, policy)
    if not (repository.exists and (policy.checks or policy.cast)):
        return None
    try:
        kind = require_working(repository)
    except Unsafe as error:
        return error.message
    if kind.name == "none":
        return describe(kind)
    return f"Sandbox: {kind.name}."


def access(
    repository: Repository, env: Mapping[str, str], own: Iterable[tuple[Path, Path]], named: Iterable[Path] = ()
) -> Access:
    """What a program with these variables can reach. `named` has the files that its command line names."""
    policy = repository.policy.sandbox
    checkouts = [repository.top, repository.workspace.project.checkout]
    git_folders = [repository.common] if repository.exists else []
    private = real_paths([Path.home(), *checkouts, *git_folders])
    installed = toolchains.readable(env, private)
    for path in named:
        installed += toolchains.program(path, private)
    installed += [path for path in variables.files_named_in(env) if not toolchains.exposes(path, private)]
    hidden = [*private, *_store_folders(repository), *toolchains.credentials(installed)]
    return Access(
        read=(*installed, *toolchains.jkz_itself(private), *_paths(repository, policy.read)),
        write=_paths(repository, policy.write),
        hidden=tuple(path for path in real_paths(hidden) if path != path.parent),
        own=tuple(own),
    )


def allowed_by_policy(repository: Repository) -> tuple[Path, ...]:
    policy = repository.policy.sandbox
    return _paths(repository, [*policy.read, *policy.write])


def _paths(repository: Repository, written: Sequence[str]) -> tuple[Path, ...]:
    return tuple(Path(os.path.normpath(repository.root / os.path.expanduser(path))) for path in written)  # noqa: PTH111


def _store_folders(repository: Repository) -> list[Path]:
    location = repository.workspace.store.location
    all_projects = [repository.common / "jkz"] if repository.exists else []
    return real_paths([location.folder, location.outside_git, *all_projects])


def _choose(repository: Repository) -> Kind:
    causes = []
    tried = kinds.candidates(repository.policy.sandbox.kind)
    for kind in tried:
        if kind.name == "none":
            return kind
        if not (cause := kind.why_missing() or _why_it_does_not_start(repository, kind)):
            return kind
        causes.append(cause)
    raise Unsafe(" ".join(causes), f"{tried[0].fix} {UNCONFINED}")


def _why_it_does_not_start(repository: Repository, kind: Kind) -> str | None:
    """It raises Unsafe if the probe starts, and gets at the store."""
    files = [str(path) for folder in _store_folders(repository) for path in folder.iterdir() if path.is_file()]
    with repository.workspace.store.read() as tx:
        targets = {"files": files, "postgresql": tx.dialect.address_without_password()}
    env = variables.inherited(repository.policy.sandbox.env)
    command = kind.command(access(repository, env, ()), Path("/"), [sys.executable, "-I", str(PROBE)])
    outcome = processes.run(
        command, cwd=Path("/"), env=env, timeout=PROOF_SECONDS, should_continue=lambda: True, stdin=json.dumps(targets)
    )
    last_line = outcome.output.strip().rpartition("\n")[2]
    if last_line in LEAKS:
        raise Unsafe(*LEAKS[last_line])
    if outcome.status == "ok" and last_line == "closed":
        return None
    return f"{kind.name} does not start: {last_line.rstrip('.') or outcome.status}."
