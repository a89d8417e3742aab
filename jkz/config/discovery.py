"""Finding the project. Every command does this first, so in the usual layouts it only reads git's files."""

import os
from pathlib import Path

from jkz.config import layouts
from jkz.limits import invalid

FILE = "jkz.toml"
STATE = ".jkz"


class Project:
    """Where a project is, whether or not `init_project` has run.

    Attributes:
        root: The folder that holds jkz.toml and the store: the main worktree, or a folder in it.
        checkout: The same folder in the worktree that the caller is in.
        named: The operator named the root itself, with --project or JKZ_PROJECT.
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
        named: bool = False,
        layout: layouts.Layout | None = None,
        folder: Path = Path(),
    ) -> None:
        self.root, self.checkout, self.named = root, checkout or root, named
        self.layout, self.folder = layout, folder
        self.warnings: list[str] = []
        self.requested: Project | None = None

    @property
    def state(self) -> Path:
        return self.root / STATE

    def worktree(self) -> Path | None:
        """The top of the caller's worktree. There is none outside git, or in a bare repository's own folder."""
        layout = self._current_layout()
        return layout.top if layout and not layout.is_bare() else None

    def safe_folder(self) -> Path | None:
        """The project's own folder inside git's, where `git clean` does not reach."""
        layout = self._current_layout()
        return layout.safe_folder(self.folder) if layout and layout.common.is_dir() else None

    def _current_layout(self) -> layouts.Layout | None:
        return self.layout or layouts.at(self.checkout)  # A server may be older than the repository.


def find(named: str | None, *, server: bool) -> Project:
    given = named or (os.environ.get("CLAUDE_PROJECT_DIR") if server else None)
    start = Path(os.path.expanduser(given or ".")).resolve()  # noqa: PTH111 (Path's own raises on an unknown user)
    if not start.is_dir():
        raise invalid(
            f"The project folder {start} does not exist.", "Check --project, JKZ_PROJECT and CLAUDE_PROJECT_DIR."
        )
    # A repository of dotfiles in the home folder must not claim every folder below it.
    upward = [start, *(folder for folder in start.parents if not is_too_wide(folder) or _has_state(folder))]
    if layout := next(filter(None, map(layouts.at, upward)), None):
        return _in_repository(layout, start, bool(named))
    marked = (folder for folder in upward if (folder / FILE).is_file() or _has_state(folder))
    return Project(start if given else next(marked, start), named=bool(named))


def is_too_wide(folder: Path) -> bool:
    """Whether this is the home or root folder, where desktop clients start servers but no project is."""
    return folder == folder.parent or folder == Path(os.path.expanduser("~")).resolve()  # noqa: PTH111


def _has_state(folder: Path) -> bool:
    return (folder / STATE).is_dir()


def _in_repository(layout: layouts.Layout, start: Path, named: bool) -> Project:
    """The nearest folder upward that has been set up as a project of its own, or else the whole repository."""
    homes = layout.homes()

    def project_at(folder: Path) -> Project:
        roots = [home / folder for home in homes]
        # Where two stores exist already, each folder goes on with the one that it has been using.
        used = sorted(filter(_has_state, roots), key=lambda root: root != layout.nearest_home() / folder)
        root = used[0] if used else roots[0]
        project = Project(root, layout.top / folder, named=named and root == start, layout=layout, folder=folder)
        project.warnings += [
            f"{other / STATE} is a second store of this project, and is not used here." for other in used[1:]
        ]
        return project

    inside = start.relative_to(layout.top)
    *nested, project = map(project_at, [inside, *inside.parents])
    unused = []
    for candidate in nested:
        has_file = (candidate.checkout / FILE).is_file()
        if _has_state(candidate.root) or (has_file and layout.safe_folder(candidate.folder).is_dir()):
            project = candidate
            break
        unused += [candidate] * has_file
    if named and unused and unused[0].checkout == start:
        if not _has_state(project.root):
            return unused[0]
        project.requested = unused[0]
    project.warnings += [
        f"{each.checkout / FILE} is not read, since that folder has no store. "
        f"`jkz init-project --project {each.checkout}` makes it a project of its own."
        for each in unused
    ]
    if _has_state(project.root):
        layout.remember_main_worktree()
    return project
