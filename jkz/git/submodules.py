"""Work that lies in a checkout's submodules, where no commit of the checkout can hold it."""

from pathlib import Path

from jkz.config import git

GITLINK = "160000 "


def unsaved(top: Path) -> set[str]:
    """The changed and new files in them. `NAME/.git` stands for a submodule's commits that no remote has."""
    return {f"{name}/{inside}" for name in _names(top) for inside in _unsaved_in(top / name, top / ".gitignore")}


def with_a_stash(top: Path) -> set[str]:
    """A submodule's stash is stored with the worktree, and would be deleted with it."""
    there = [name for name in _names(top) if not (top / name).is_symlink() and git.is_checkout(top / name)]
    return {name for name in there if git.run(top / name, "for-each-ref", "refs/stash") or with_a_stash(top / name)}


def _names(top: Path) -> set[str]:
    if not (top / ".gitmodules").exists():
        return set()
    return {entry.partition("\t")[2] for entry in git.listed(top, "--stage") if entry.startswith(GITLINK)}


def _unsaved_in(folder: Path, ignored: Path) -> set[str]:
    """The outer project's build writes here too, so its .gitignore counts."""
    if folder.is_symlink() or not folder.is_dir():
        return set()
    if not git.is_checkout(folder):  # git sees nothing in the folder of one that is not initialised.
        return {child.name for child in folder.iterdir()}
    has_commits = git.run(folder, "rev-list", "--max-count=1", "HEAD", "--branches", "--not", "--remotes", "--tags")
    changed = git.status(folder, untracked=False)[2]
    new = git.listed(folder, "--others", "--exclude-standard", *[f"--exclude-from={ignored}"] * ignored.is_file())
    return {*changed, *new, *unsaved(folder), *[".git"] * bool(has_commits)}
