"""Finding the project. Every command does this first, so in the usual layouts it only reads git's files."""

import os
from pathlib import Path

from jkz.config import layouts
from jkz.limits import invalid
from jkz.store.location import DATABASE, MARKER

FILE = "jkz.toml"
STATE = ".jkz"


class Project:
    """Where a project is, whether or not `init_project` has run.

    Attributes:
        root: The folder that holds jkz.toml: the main worktree, or a folder in it.
        checkout: The same folder in the worktree that the caller is in.
        is_named: The operator named the root itself, with --project or JKZ_PROJECT.
        layout: The git repository as the caller sees it, if there is one.
        folder: The project's path within the repository. It is empty unless the project is part of a monorepo.
        warnings: About a jkz.toml or a store nearby that is not used.
        requested: The project that the operator named, if it has its own jkz.toml but has not been set up yet.
    """

    def __init__(
        self,
        root: Path,
        checkout: Path | None = None,
        *,
        is_named: bool = False,
        layout: layouts.Layout | None = None,
        folder: Path = Path(),
    ) -> None:
        self.root = root
        self.checkout = checkout or root
        self.is_named = is_named
        self.layout = layout
        self.folder = folder
        self.warnings: list[str] = []
        self.requested: Project | None = None

    @property
    def store_folder(self) -> Path:
        """The store's folder. It is inside git's folder, where `git clean` does not reach. Outside git it is `.jkz`."""
        return self.folder_in_git() or self.root / STATE

    @property
    def store_folder_name(self) -> str:
        return f"{Path(os.path.relpath(self.store_folder, self.root)).as_posix()}/"

    def unused_stores(self) -> list[str]:
        """A warning for each store that is still in a `.jkz` of this project. Ask it once the store is open."""
        possible_tops = self.layout.homes() if self.layout else []
        found = (top / self.folder / STATE for top in possible_tops)
        return [
            f"{folder} is a second store of this project, and is not used. To read it, copy it to a folder outside git."
            for folder in found
            if (folder / DATABASE).exists()
        ]

    def worktree(self) -> Path | None:
        """The top of the caller's worktree. There is none outside git, or in a bare repository's own folder."""
        layout = self._current_layout()
        return layout.top if layout and not layout.is_bare() else None

    def folder_in_git(self) -> Path | None:
        layout = self._current_layout()
        if layout and layout.common.is_dir():
            return layout.folder_for(self.folder)
        return None

    def _current_layout(self) -> layouts.Layout | None:
        return self.layout or layouts.at(self.checkout)  # `git init` may have run since a server started.


def find(project_setting: str | None, *, server: bool) -> Project:
    given = project_setting
    if server and not given:
        given = os.environ.get("CLAUDE_PROJECT_DIR")
    start = Path(os.path.expanduser(given or ".")).resolve()  # noqa: PTH111 (pathlib would raise on an unknown user)
    if not start.is_dir():
        raise invalid(
            f"The project folder {start} does not exist.", "Check --project, JKZ_PROJECT and CLAUDE_PROJECT_DIR."
        )
    # A repository of dotfiles in the home folder must not claim every folder below it.
    upward = [start, *(folder for folder in start.parents if not is_home_or_root(folder) or _folder_is_set_up(folder))]
    if layout := next(filter(None, map(layouts.at, upward)), None):
        return _in_repository(layout, start, bool(project_setting))
    marked = (folder for folder in upward if (folder / FILE).is_file() or _has_dot_jkz(folder))
    root = start if given else next(marked, start)
    return Project(root, is_named=bool(project_setting))


def is_home_or_root(folder: Path) -> bool:
    """Whether this is the home or root folder, where desktop clients start servers but no project is."""
    return folder == folder.parent or folder == Path(os.path.expanduser("~")).resolve()  # noqa: PTH111


def _has_dot_jkz(folder: Path) -> bool:
    return (folder / STATE).is_dir()


def _has_database(folder: Path) -> bool:
    return (folder / DATABASE).exists() or (folder / MARKER).exists()


def _folder_is_set_up(folder: Path) -> bool:
    return _has_dot_jkz(folder) or _has_database(folder / ".git" / "jkz")


def _in_repository(layout: layouts.Layout, start: Path, is_named: bool) -> Project:
    """The nearest folder upward that has been set up as a project of its own, or else the whole repository."""
    possible_tops = layout.homes()

    def project_at(folder: Path) -> Project:
        roots = [top / folder for top in possible_tops]
        nearest = layout.nearest_home() / folder
        with_old_store = sorted(filter(_has_dot_jkz, roots), key=lambda root: root != nearest)  # nearest first
        with_file = [root for root in roots if (root / FILE).is_file()]
        by_preference = [*with_old_store, *with_file, *roots]
        root = by_preference[0]
        return Project(root, layout.top / folder, is_named=is_named and root == start, layout=layout, folder=folder)

    def project_is_set_up(project: Project) -> bool:
        return _has_dot_jkz(project.root) or _has_database(project.store_folder)

    inside = start.relative_to(layout.top)
    *nested, whole_repository = map(project_at, [inside, *inside.parents])
    project = whole_repository
    unused = []
    for candidate in nested:
        has_file = (candidate.checkout / FILE).is_file()
        if project_is_set_up(candidate) or (has_file and candidate.store_folder.is_dir()):
            project = candidate
            break
        if has_file:
            unused.append(candidate)
    if is_named and unused and unused[0].checkout == start:
        if not project_is_set_up(project):
            return unused[0]
        project.requested = unused[0]
    project.warnings += [
        f"{each.checkout / FILE} is not read, since that folder has no store. "
        f"`jkz init-project --project {each.checkout}` makes it a project of its own."
        for each in unused
    ]
    if project_is_set_up(project):
        layout.remember_main_worktree()
    return project
