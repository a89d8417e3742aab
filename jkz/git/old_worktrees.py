"""Taking over the worktrees in which version 0.1 kept each issue's unreported work."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jkz.config import git, layouts
from jkz.config.git import GitError
from jkz.git import files, leftovers, merges, snapshots
from jkz.git.branches import IssueBranch
from jkz.git.repository import Repository
from jkz.git.work_trees import SECONDS
from jkz.text.names import first_few

_TO_KEY = str.maketrans("+=", "/#")
TAKEN_OVER = "jkz-taken-over"


def find(repository: Repository) -> Iterator[tuple[str, Path]]:
    """Each issue's key, with its worktree."""
    own = f"jkz-{repository.prefix.replace('/', '-')}".rstrip("-")
    in_project = repository.root / ".jkz" / "worktrees"
    for pointer in sorted((repository.common / "worktrees").glob("*/gitdir")):
        top = (pointer.parent / os.fsdecode(pointer.read_bytes()).strip()).parent
        is_jkzs = top.parent == in_project or (top.parent.name == own and top.parent.parent.suffix == ".worktrees")
        if is_jkzs and not (pointer.parent / TAKEN_OVER).exists():
            yield top.name.translate(_TO_KEY), top


def take_over(repository: Repository, key: str, top: Path) -> list[str]:
    """Keep its work for the next agent, and remove it unless it has what no commit holds. Returns what to say."""
    if not git.is_checkout(top):
        repository.git("worktree", "prune")
        return []
    repository.git("worktree", "repair", str(top))  # The project may have been renamed.
    git_folder = layouts.git_folder(top)
    _take_back_lent_file(top, git_folder)
    branch = IssueBranch(repository, key)
    head, merging = repository.commits("HEAD", "MERGE_HEAD", folder=top)
    if not head:
        raise GitError(f"{top} is on a branch that has no commit. Move it away.")
    found = _difference(repository, top, git_folder, head)
    parents = [branch.head() or head, *filter(None, [merging])]
    if not repository.contains(head, parents[0]):  # The agent had left the branch.
        parents[0] = repository.git("merge-base", head, parents[0]).strip()
    said = []
    if (merging or found.tree != repository.tree(parents[0])) and not branch.unfinished():
        branch.keep_unfinished(merges.commit_tree(repository, found.tree, parents, "Keep unfinished work\n"), None)
        said.append(f"The unreported work in {top} is kept for its next builder or doctor, in {branch.unfinished_ref}.")
    git.run(top, "update-ref", "--no-deref", "HEAD", head)
    (git_folder / TAKEN_OVER).touch()
    if found.left_out or (git_folder / "modules").is_dir():
        names = first_few(found.left_out or ["its submodules"])
        return [*said, f"{top} is no longer used. It is kept for what no commit holds: {names}."]
    git.run(repository.top, "worktree", "remove", "--force", str(top), timeout=SECONDS)
    with suppress(OSError):
        top.parent.rmdir()
        top.parent.parent.rmdir()
    return [*said, f"{top} is no longer used, and was removed."]


def _difference(repository: Repository, top: Path, git_folder: Path, head: str) -> snapshots.Difference:
    record = git_folder / "jkz-written"
    made = json.loads(record.read_bytes()) if record.exists() else {}
    present = {name for name, _ in files.walk(top)}
    if not (git_folder / "index").exists():  # It was never filled.
        return snapshots.Difference(repository.tree(head), [])
    tracked = git.files_of(top, head)
    changed = set(git.stream(top, "diff", "--name-only", "--no-renames", "--ignore-submodules", "-z", head, "--"))
    written = (present - tracked) | (present & changed)
    written -= {name for name in written if name in made and _is_as_made(top / name, *made[name][:2])}
    found = snapshots.apply(repository, head, top, written, changed - present, present=present, made=made)
    # A person may have worked here too, so a file in a folder such as build/ is not taken for output.
    uncommitted = written - git.files_of(top, found.tree)
    others = {name for name in uncommitted if not (leftovers.is_cache(name) or leftovers.is_output(name))}
    return found._replace(left_out=sorted({*found.left_out, *others}))


def _is_as_made(path: Path, kind: str, fingerprint: str) -> bool:
    """Whether a file is still as `copy` or `setup` left it, by the fingerprint that was recorded."""
    if path.is_symlink():
        return fingerprint == f"link {path.readlink()}"
    info = path.stat()
    if kind == "ignored":
        return fingerprint == f"{info.st_size} {info.st_mtime_ns}"
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return fingerprint in (digest, f"{digest} {info.st_mtime_ns}")


def _take_back_lent_file(top: Path, git_folder: Path) -> None:
    """jkz had put its own settings for Gemini CLI in the place of the project's."""
    if (record := git_folder / "jkz-lent").exists():
        path = files.make_way(top, os.fsdecode(record.read_bytes()))
        if (git_folder / "jkz-kept").exists():
            shutil.copy2(git_folder / "jkz-kept", path)
        record.unlink()
