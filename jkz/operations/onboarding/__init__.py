"""`jkz setup`: from nothing to a first run. It makes its whole plan before it writes anything, and only ever adds."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from typing_extensions import TypedDict

from jkz.config import discovery, policy, schema
from jkz.config.agent_programs import ACP_PROGRAMS, PROGRAMS
from jkz.config.git import GitError
from jkz.config.policy import Declared
from jkz.config.workspace import Actor, Workspace
from jkz.git.repository import Repository
from jkz.issues import trust
from jkz.issues.trust import Trusted
from jkz.jobs import sandbox
from jkz.operations import drafts, route_costs, setup
from jkz.operations.onboarding import clients, first_checks, proposal
from jkz.operations.onboarding.clients import Change
from jkz.operations.onboarding.first_checks import Chosen
from jkz.operations.onboarding.guess import Guess
from jkz.operations.onboarding.project_files import ProjectFiles
from jkz.operations.onboarding.trials import Site, Trial
from jkz.operations.route_costs import ShownRoute
from runa import CommandError


class Plan(NamedTuple):
    """What a person is asked to agree to. `policy` has the first of each check's `guesses`."""

    root: str
    changes: list[Change]
    policy: Trusted
    guesses: dict[str, list[Guess]]
    notes: list[str]
    routes: list[ShownRoute]


class SetUp(TypedDict):
    """The files that `jkz setup` wrote or added to, the guesses that it ran, and the policy.

    It is not `ready` if no check runs the project's tests, or no sandbox holds. The policy is then not trusted.
    """

    root: str
    ready: bool
    changed: list[str]
    trusted: bool
    policy: list[str]
    trials: list[Trial]
    sandbox: str | None
    notes: list[str]
    warnings: list[str]
    routes: list[ShownRoute]


class _SettingsFile:
    """jkz.toml, to which set-up only adds. `original` is what it held, or else the template."""

    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.project.root / discovery.FILE
        self.text = self._read()
        if self.text is None:
            self.original = setup.first_settings(workspace, workspace.name)
        else:
            self.original = self.text

    def _read(self) -> str | None:
        if self._path.exists():
            return self._path.read_bytes().decode()
        return None

    def with_keys(self, added: Declared) -> str:
        return proposal.merged(self.original, added)

    def declared(self, added: Declared) -> Declared:
        return policy.declared_in(self.with_keys(added).encode())

    def write(self, added: Declared) -> None:
        new = self.with_keys(added)
        if new == self.text:
            return
        if self._read() != self.text:
            message = f"{self._path} changed while you were asked, or while the tests ran."
            raise CommandError(message, code="conflict", hint="Run `jkz setup` again.")
        if self.text is None:
            self._path.touch()  # for the mode that a new file gets
        with drafts.replacing(self._path.resolve()) as draft:
            draft.write_bytes(new.encode())
            shutil.copymode(self._path, draft)
        self.text = new


def run(
    workspace: Workspace,
    actor: Actor,
    agree: Callable[[Plan], object],
    *,
    asked: bool,
    should_continue: Callable[[str], bool] = lambda _: True,
) -> SetUp:
    """`agree` raises unless the person agrees. It is not called if there is nothing to do.

    `should_continue` is told which guess is running, and False stops it.
    """
    with setup.own_workspace(workspace) as own:
        setup.check_place(own)
        return _SetUp(own).run(actor, agree, asked, should_continue)


class _SetUp:
    """One run. Making it writes nothing."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.root = workspace.project.root
        self.programs = [name for name in PROGRAMS if shutil.which(name)]
        self.file = _SettingsFile(workspace)
        declared = self.file.declared({})
        has_token = bool(workspace.settings.forge_token)
        agents = self.programs + [name for name in ACP_PROGRAMS if shutil.which(name)]
        self.added, self.notes = proposal.propose(self.root, declared, agents, has_token=has_token)
        if workspace.settings.database_url and "require_database_url" not in schema.parse(self.file.original.encode()):
            self.added["require_database_url"] = True  # so that a fresh clone cannot start a second store
        self.repository = Repository(workspace, policy.parse(self.file.declared(self.added)))
        self.base, files = self._read_base()
        self.candidates = first_checks.candidates(files, declared)

    def _read_base(self) -> tuple[str | None, ProjectFiles]:
        with suppress(GitError):
            head = self.repository.base.head
            return head, ProjectFiles.of_commit(self.repository, head)
        return None, ProjectFiles.of_folder(self.root)

    def run(
        self, actor: Actor, agree: Callable[[Plan], object], asked: bool, should_continue: Callable[[str], bool]
    ) -> SetUp:
        before = self.file.text
        plan = self._plan()
        if plan.changes or plan.policy["changed"]:
            agree(plan)
        warnings = _carry_out(self.workspace, plan.changes)
        chosen, described = self._try_guesses(should_continue)
        added = self._with_checks(chosen.keys)
        _make(Change(discovery.FILE, "the checks", lambda: self.file.write(added)))
        proposed = trust.propose(self.workspace, self.file.declared(added))
        trusts = chosen.is_ready and proposed.shown["changed"]
        if trusts:
            trust.accept(self.workspace, proposed, actor, asked=asked)
        changed = [change.file for change in plan.changes if change.file != discovery.FILE or self.file.text != before]
        return SetUp(
            root=plan.root,
            ready=chosen.is_ready,
            changed=changed,
            trusted=trusts,
            policy=proposed.shown["policy"],
            trials=chosen.trials,
            sandbox=described,
            notes=plan.notes,
            warnings=warnings + chosen.notes,
            routes=plan.routes,
        )

    def _with_checks(self, keys: Declared) -> Declared:
        """A `setup` that the person wrote stays."""
        declared = self.file.declared({})
        return {key: value for key, value in keys.items() if key not in declared} | self.added

    def _plan(self) -> Plan:
        """A check goes into the file only once it has worked, so an interrupted run leaves none untried."""
        has_store = _has_store(self.workspace)
        planned = self._with_checks(self.candidates.likeliest() if self.base else {})
        changes = []
        if self.file.with_keys(planned) != self.file.text:
            what = f"the policy's {', '.join(planned)}" if planned else "the settings"
            changes.append(Change(discovery.FILE, what, lambda: self.file.write(self.added)))
        if not has_store:
            changes.append(Change(self.workspace.project.store_folder_name, "the store", lambda: None))
        registrations, problems = clients.changes(self.root, self.programs)
        proposed = trust.propose(self.workspace, self.file.declared(planned), has_store=has_store)
        about_git = _repository_notes(self.workspace) or proposed.shown["notes"]
        return Plan(
            root=str(self.root),
            changes=[*changes, *registrations],
            policy=proposed.shown,
            guesses=self.candidates.guesses if self.base else {},
            notes=[*about_git, *self.candidates.notes, *self.notes, *problems],
            routes=route_costs.show(policy.parse(proposed.declared)),
        )

    def _try_guesses(self, should_continue: Callable[[str], bool]) -> tuple[Chosen, str | None]:
        """What came of them, and a sentence on the sandbox."""
        if not self.base:
            return first_checks.choose(self.candidates, None), None
        try:
            described = sandbox.describe(sandbox.require_working(self.repository))
        except sandbox.Unsafe as error:
            return Chosen({}, [], [f"{error.message} {error.hint}"], is_ready=False), None
        site = Site(self.workspace, self.file.declared(self.added), self.base, should_continue)
        return first_checks.choose(self.candidates, site), described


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
        _make(change)
    return [each for each in setup.initialize(workspace, None)["warnings"] if "not added to .mcp.json" not in each]


def _make(change: Change) -> None:
    try:
        change.make()
    except OSError as error:
        hint = "Mend that, and run `jkz setup` again. It goes on from here."
        raise CommandError(f"{change.file} cannot be written: {error}.", code="file_error", hint=hint) from None
