"""`jkz setup`: from nothing to a first run. It makes its whole plan before it writes anything, and only ever adds."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from typing_extensions import TypedDict

from jkz.config import discovery, policy
from jkz.config.agents import PROGRAMS
from jkz.config.git import GitError
from jkz.config.workspace import Actor, Workspace
from jkz.git.repository import Repository
from jkz.issues import trust
from jkz.issues.trust import Trusted
from jkz.operations import drafts, routes, setup
from jkz.operations.onboarding import clients, proposal
from jkz.operations.onboarding.clients import Change
from jkz.operations.routes import ShownRoute
from runa import CommandError


class Plan(NamedTuple):
    """What a person is asked to agree to. `policy` is shown as it will be once the changes are made."""

    root: str
    changes: list[Change]
    policy: Trusted
    notes: list[str]
    routes: list[ShownRoute]


class SetUp(TypedDict):
    """The files that `jkz setup` wrote or added to, the policy in force, the plan's notes, and later warnings."""

    root: str
    changed: list[str]
    trusted: bool
    policy: list[str]
    notes: list[str]
    warnings: list[str]
    routes: list[ShownRoute]


def run(workspace: Workspace, actor: Actor, agree: Callable[[Plan], object], *, asked: bool) -> SetUp:
    """`agree` raises unless the person agrees. It is not called if there is nothing to do."""
    with setup.own_workspace(workspace) as own:
        setup.check_place(own)
        plan, proposed = _plan(own)
        if plan.changes or plan.policy["changed"]:
            agree(plan)
        warnings = _carry_out(own, plan.changes)
        if plan.policy["changed"]:
            trust.accept(own, proposed, actor, asked=asked)
    return SetUp(
        root=plan.root,
        changed=[change.file for change in plan.changes],
        trusted=plan.policy["changed"],
        policy=plan.policy["policy"],
        notes=plan.notes,
        warnings=warnings,
        routes=plan.routes,
    )


def _plan(workspace: Workspace) -> tuple[Plan, trust.Proposal]:
    root, programs = workspace.project.root, [name for name in PROGRAMS if shutil.which(name)]
    path, has_store = root / discovery.FILE, _has_store(workspace)
    old = path.read_bytes().decode() if path.exists() else None
    text = setup.first_settings(workspace, workspace.name) if old is None else old
    has_token = bool(workspace.settings.forge_token)
    added, notes = proposal.propose(root, policy.declared_in(text.encode()), programs, has_token=has_token)
    new = proposal.merged(text, added)

    def write_settings() -> None:
        if (path.read_bytes().decode() if path.exists() else None) != old:
            raise CommandError(f"{path} changed while you were asked.", code="conflict", hint="Run `jkz setup` again.")
        if old is None:
            path.touch()  # for the mode that a new file gets
        with drafts.replacing(path.resolve()) as draft:
            draft.write_bytes(new.encode())
            shutil.copymode(path, draft)

    what = f"the policy's {', '.join(added)}" if added else "the settings"
    changes = [Change(discovery.FILE, what, write_settings)] if new != old else []
    if not has_store:
        changes.append(Change(workspace.project.state_name, "the store", lambda: None))
    registrations, problems = clients.changes(root, programs)
    proposed = trust.propose(workspace, policy.declared_in(new.encode()), has_store=has_store)
    notes = [*(_repository_notes(workspace) or proposed.shown["notes"]), *notes, *problems]
    shown_routes = routes.show(policy.parse(proposed.declared))
    return Plan(str(root), [*changes, *registrations], proposed.shown, notes, shown_routes), proposed


def _has_store(workspace: Workspace) -> bool:
    try:
        workspace.store.require()
    except CommandError as error:
        if error.code == "not_initialized":
            return False
        raise
    return True


def _repository_notes(workspace: Workspace) -> list[str]:
    with suppress(GitError):
        if Repository(workspace, policy.Policy()).commits("HEAD")[0]:
            return []
    return ["Agents build on a git commit, and there is none yet. Make one, and run `jkz setup` again."]


def _carry_out(workspace: Workspace, changes: list[Change]) -> list[str]:
    """Returns the warnings of `init-project`, less the one about .mcp.json that the plan has already."""
    for change in changes:
        try:
            change.make()
        except OSError as error:
            hint = "Mend that, and run `jkz setup` again. It goes on from here."
            raise CommandError(f"{change.file} cannot be written: {error}.", code="file_error", hint=hint) from None
    return [each for each in setup.initialize(workspace, None)["warnings"] if "not added to .mcp.json" not in each]
