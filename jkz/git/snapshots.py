"""What an agent has done to its folder: the difference between a snapshot after `setup` and one now.

jkz takes only the files. It copies those that changed to a folder of its own, and runs git there.
"""

import hashlib
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jkz.config import git
from jkz.config.git import GitError
from jkz.git import copies, files, leftovers
from jkz.git.cloning import GITLINK
from jkz.git.repository import Repository
from jkz.git.work_trees import WorkTree

MOST_DIGESTED_BYTES = 4 << 20
RULE_FILES = (".gitignore", ".gitattributes")


class Snapshot(NamedTuple):
    """A folder's files. A stamp changes with every write. `digests` has the contents of the files that jkz made."""

    stamps: dict[str, str]
    digests: dict[str, str]


class Difference(NamedTuple):
    """The tree with the agent's work in it, and the files of its work that no commit can hold."""

    tree: str
    left_out: list[str]


def take(repository: Repository, commit: str, top: Path, checked_out_at: int) -> Snapshot:
    """With the digests, running `setup` again or writing the same bytes is no change."""
    tracked = git.files_of(repository.top, commit)
    snapshot = Snapshot({}, {})
    for name, info in files.walk(top):
        snapshot.stamps[name] = _stamp(info)
        is_made = name not in tracked or info.st_mtime_ns >= checked_out_at
        if is_made and "node_modules/" not in name and "site-packages/" not in name:
            snapshot.digests[name] = _digest(top, name, info)
    return snapshot


def difference(repository: Repository, commit: str, top: Path, before: Snapshot, withheld: set[str]) -> Difference:
    """`commit` is what the folder was made from, and the `withheld` files stay as it has them. The agent may run on."""
    now = dict(files.walk(top))
    written = {name for name, info in now.items() if _has_changed(top, name, info, before)}
    deleted = before.stamps.keys() - now.keys()
    found = apply(repository, commit, top, written - withheld, deleted - withheld, present=now, made=before.stamps)
    return found._replace(left_out=sorted({*found.left_out, *(written & withheld)}))


def apply(
    repository: Repository,
    commit: str,
    top: Path,
    written: set[str],
    deleted: set[str],
    *,
    present: Collection[str],
    made: Collection[str],
) -> Difference:
    """The commit's tree with these files changed. `present` has all that are there, and `made` those from before."""
    if not (written or deleted):
        return Difference(repository.tree(commit), [])
    with repository.scratch_folder() as folder:
        stage = WorkTree(repository.common, folder / "files", folder / "index")
        stage.folder.mkdir()
        stage.git("read-tree", commit)
        tracked = stage.entries()
        for name in present:
            if name.endswith(RULE_FILES) and PurePosixPath(name).name in RULE_FILES and not leftovers.is_output(name):
                _copy(top, name, stage.folder)

        submodules = tuple(f"{name}/" for name, (mode, _) in tracked.items() if mode == GITLINK)
        new = {name for name in written - tracked.keys() if not leftovers.is_cache(name)}
        in_submodules = {name for name in new | deleted if name.startswith(submodules)}
        copied = {name for name in new if name in made and copies.is_listed(repository, name)}
        new -= in_submodules | copied
        ignored = _ignored(stage, new) | _installed(new, made)

        wanted = (written & tracked.keys()) | (new - ignored)
        wanted = {name for name in wanted if _copy(top, name, stage.folder)}
        stage.git("update-index", "--force-remove", "-z", "--stdin", entries=deleted & tracked.keys())
        stage.git("update-index", "--add", "--replace", "-z", "--stdin", entries=sorted(wanted))
        refused = wanted - stage.entries().keys()  # git takes no name such as `.GIT`.

        left_out = refused | leftovers.work_among(ignored | in_submodules, {*tracked, *wanted})
        left_out |= {name for name in copied if not leftovers.is_output(name)}
        return Difference(stage.write_tree(), sorted(left_out))


def _has_changed(top: Path, name: str, info: os.stat_result, before: Snapshot) -> bool:
    if before.stamps.get(name) == _stamp(info):
        return False
    return not before.digests.get(name) or before.digests[name] != _digest(top, name, info)


def _stamp(info: os.stat_result) -> str:
    return f"{info.st_ino} {info.st_size} {info.st_ctime_ns}"  # No program can set the last.


def _digest(top: Path, name: str, info: os.stat_result) -> str:
    """It is empty where the file is too large, or is no ordinary one."""
    if info.st_size <= MOST_DIGESTED_BYTES:
        with suppress(OSError), files.opened(top, name) as file:
            return hashlib.sha256(file.read(MOST_DIGESTED_BYTES + 1)).hexdigest() + f" {info.st_mode & stat.S_IXUSR}"
    return ""


def _copy(top: Path, name: str, target: Path) -> bool:
    """False if the file has gone meanwhile."""
    with suppress(FileNotFoundError):
        files.copy(top, name, target)
        return True
    return False


def _ignored(stage: WorkTree, names: set[str]) -> set[str]:
    try:
        found = stage.git("check-ignore", "--no-index", "-z", "--stdin", entries=(f"./{name}" for name in names))
    except GitError as error:
        if str(error):  # git exits 1, and says nothing, if it ignores none of them.
            raise
        return set()
    return {name.removeprefix("./") for name in found}


def _installed(names: set[str], made: Collection[str]) -> set[str]:
    """The files in a folder of dependencies that `setup` made, and that the project forgot to ignore."""
    markers = ("node_modules/", "pyvenv.cfg")
    folders = {name.partition(each)[0] + each for each in markers for name in made if each in name}
    folders = {folder.removesuffix("pyvenv.cfg") for folder in folders} - {""}
    return {name for name in names if name.startswith(tuple(folders))}
