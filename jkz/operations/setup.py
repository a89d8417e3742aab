"""Setting a project up. It is safe to repeat or to run concurrently, and it overwrites nothing."""

from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from pathlib import Path

from typing_extensions import TypedDict

from jkz import limits, servers
from jkz.config import discovery, schema
from jkz.config.workspace import Workspace
from runa import CommandError

README = """\
This folder holds jkz's store, unless JKZ_DATABASE_URL names one.

Do not copy jkz.db by itself while jkz is running: the latest changes may still be in jkz.db-wal.
`jkz trigger-automation backup` writes a complete copy.
"""
LOCK_SECONDS = 60


class Initialized(TypedDict):
    """What setting up a project created, and what was already there."""

    name: str
    root: str
    created: list[str]
    existing: list[str]
    warnings: list[str]


def initialize(workspace: Workspace, name: str | None, *, server: bool = False) -> Initialized:
    with own_workspace(workspace) as own:
        result = _initialize(own, name)
    if server and own is not workspace:
        result["warnings"].append(
            f"Restart this server. Until then it works on the project in {workspace.project.root}."
        )
    return result


def own_workspace(workspace: Workspace) -> AbstractContextManager[Workspace]:
    """The project that the operator named, if it is to be set up inside the one that was found."""
    if requested := workspace.project.requested:
        return closing(Workspace(requested, replace(workspace.settings, name=None)))
    return nullcontext(workspace)


def check_place(workspace: Workspace) -> None:
    if discovery.is_home_or_root(root := workspace.project.root) and not workspace.project.is_named:
        hint = "Start jkz in the project's folder, or name that folder with --project or JKZ_PROJECT."
        raise limits.invalid(f"jkz was started in {root}, which is not a project's folder.", hint)
    _refuse_stranded_worktree(workspace)


def _initialize(workspace: Workspace, name: str | None) -> Initialized:
    import tomlkit

    root = workspace.project.root
    name = limits.short("name", name)
    check_place(workspace)
    try:
        made, warnings = _create_missing(workspace, name or workspace.name)
    except OSError as error:
        message = f"The project cannot be set up: {error}."
        raise CommandError(
            message, code="store_unavailable", hint="Check the folder's permissions and free space."
        ) from None
    kept = tomlkit.parse((root / discovery.FILE).read_text(encoding="utf-8-sig")).get("name", workspace.name)
    if name and name != kept:
        warnings.append(f"The name stays {str(kept)!r}. To change it, edit {discovery.FILE}.")
    if made["store"] and (restore := workspace.store.location.restore_hint()):
        warnings.append(f"The new store is empty, but this project had one before. {restore}")
    warnings += filter(None, [schema.unread_file(workspace.project), *project_warnings(workspace)])
    created = [what for what in made if made[what]]
    existing = [what for what in made if not made[what]]
    return Initialized(name=str(kept), root=str(root), created=created, existing=existing, warnings=warnings)


def project_warnings(workspace: Workspace) -> list[str]:
    if workspace.settings.database_url:
        unused = []
    else:
        unused = workspace.project.unused_stores()
    return [*unused, *workspace.project.warnings]


def _refuse_stranded_worktree(workspace: Workspace) -> None:
    """When a repository is moved, its worktrees lose the way to its store, and would each start another."""
    project = workspace.project
    layout = workspace.project.layout
    if layout and not (
        layout.own.exists() or project.is_named or project.store_folder.is_dir() or workspace.settings.database_url
    ):
        raise limits.invalid(
            f"{layout.top / '.git'} points to {layout.own}, which is not there, so the project cannot be found.",
            f"If the repository has moved, run `git worktree repair {layout.top}` in it. "
            "To start a separate store here, name this folder with --project or JKZ_PROJECT.",
        )


def state_folder(workspace: Workspace) -> bool:
    """Make the store's folder. Outside git it ignores itself, in case the project gets a repository."""
    folder = workspace.project.store_folder
    workspace.store.location.make_folder()
    if not workspace.project.folder_in_git():
        _write_new(folder / ".gitignore", "*\n")
    return _write_new(folder / "README.txt", README)


def _create_missing(workspace: Workspace, name: str) -> tuple[dict[str, bool], list[str]]:
    from filelock import FileLock

    project = workspace.project
    made = {project.store_folder_name: state_folder(workspace)}
    project.root.mkdir(parents=True, exist_ok=True)  # Beside a bare repository, a monorepo's folder is not there yet.
    if project.layout:
        project.layout.remember_main_worktree()
    with FileLock(project.store_folder / "init.lock", timeout=LOCK_SECONDS):
        made["store"] = workspace.store.create()
        made[discovery.FILE] = _write_new(project.root / discovery.FILE, first_settings(workspace, name))
    try:
        made[".mcp.json entry"] = servers.declare_pipeline(workspace.project.root)
    except CommandError as error:  # The file is the user's, and jkz is of use without it.
        return made, [f"jkz-pipeline was not added to .mcp.json. {error.message} {error.hint or ''}".strip()]
    if warning := servers.path_warning():
        return made, [warning]
    return made, []


def first_settings(workspace: Workspace, name: str) -> str:
    """A bare repository's root has no working files, so it starts with a copy of the worktree's."""
    import tomlkit

    if (committed := workspace.project.checkout / discovery.FILE).is_file():
        return committed.read_text(encoding="utf-8-sig", errors="replace")
    template = Path(__file__).with_name("template.toml").read_text(encoding="utf-8")
    if workspace.settings.database_url:
        template = template.replace("# require_database_url", "require_database_url")
    return template.replace('name = ""', f"name = {tomlkit.string(name).as_string()}")


def _write_new(path: Path, text: str) -> bool:
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
