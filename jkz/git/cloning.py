"""Making a job's clone: all the files of a commit, and a git folder that holds only that commit's history."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jkz.config import git
from jkz.config.git import GitError
from jkz.git import files, scratch, submodules
from jkz.git.repository import Repository
from jkz.git.work_trees import SECONDS, WorkTree
from jkz.text.names import first_few

GITLINK = "160000"
# A prepared clone is copied, which gives its files new inodes.
CONFIG = """\
[core]
\trepositoryformatversion = {version}
\tcheckStat = minimal
\ttrustctime = false
[gc]
\tauto = 0
"""


def clone(repository: Repository, commit: str, top: Path, history: Path) -> None:
    """`history` is a folder of objects that the clones share. The project's own would show a job every stash."""
    _check_out(repository.common, commit, top, repository.common / "jkz" / "cache" / "submodules")
    refs = _tags(repository, commit)
    shared = None
    with suppress(GitError):  # A commit that shares no history with the base can still be checked.
        refs[f"refs/heads/{repository.base.name}"] = repository.merge_base(commit)
        shared = _share_history(repository, history)
    wanted = [commit, *refs.values()]
    if shared:
        wanted.append(f"^{shared}")
        (top / ".git/objects/info/alternates").write_bytes(os.fsencode(history / shared) + b"\n")
    _pack(repository.common, wanted, top / ".git/objects")
    (top / ".git/packed-refs").write_text("".join(f"{refs[name]} {name}\n" for name in sorted(refs)), encoding="utf-8")
    if (repository.common / "shallow").is_file():
        shutil.copyfile(repository.common / "shallow", top / ".git/shallow")


def lay_over(repository: Repository, commit: str, names: Iterable[str], top: Path) -> None:
    """Give these files of a clone the commit's version. One that the commit lacks is removed."""
    with repository.scratch_folder() as folder:
        source = WorkTree(repository.common, folder / "files", folder / "index")
        source.folder.mkdir()
        source.git("read-tree", commit)
        wanted = set(names)
        there = {name for name, (mode, _) in source.entries().items() if name in wanted and mode != GITLINK}
        source.git("checkout-index", "-z", "--stdin", entries=there)
        for name in wanted - there:
            files.discard(top, name)
        for name in there:
            files.copy(source.folder, name, top)


def _check_out(git_folder: Path, commit: str, top: Path, cache: Path) -> None:
    """The files, the submodules, and a git folder that has no objects yet."""
    for folder in ("objects/info", "objects/pack", "refs/heads"):
        (top / ".git" / folder).mkdir(parents=True)
    (top / ".git/HEAD").write_text(f"{commit}\n", encoding="ascii")
    (top / ".git/config").write_text(_config(git_folder, commit), encoding="utf-8")
    tree = WorkTree(git_folder, top, top / ".git/index")
    tree.git("read-tree", "--reset", "-u", commit)
    entries = tree.entries()
    if missing := sorted(name for name in entries if not os.path.lexists(top / name)):
        raise GitError(f"git could not check out {first_few(missing)}. If this is a partial clone, reach its remote.")
    if any(name.endswith(".gitattributes") for name in entries):
        _settle_filtered_files(tree)
    pinned = {name: object_id for name, (mode, object_id) in entries.items() if mode == GITLINK}
    for name, source in submodules.sources(git_folder, commit, pinned, cache):
        _check_out(source, pinned[name], top / name, cache)
        _pack(source, [pinned[name]], top / name / ".git/objects", with_history=False)
        (top / name / ".git/shallow").write_text(f"{pinned[name]}\n", encoding="ascii")


def _config(git_folder: Path, commit: str) -> str:
    is_sha256 = len(commit) == 64
    text = CONFIG.format(version=int(is_sha256))
    if is_sha256:
        text += "[extensions]\n\tobjectFormat = sha256\n"
    if url := submodules.remote_url(git_folder):  # Build tools read it.
        public = re.sub(r"(?<=://)[^/]*@", "", url)
        text += f'[remote "origin"]\n\turl = {json.dumps(public, ensure_ascii=False)}\n'
    return text


def _settle_filtered_files(tree: WorkTree) -> None:
    """The clone's git has none of the project's filters, and would take each filtered file for a changed one."""
    if not (filtered := tree.git("ls-files", "-z", "--", ":(exclude,attr:!filter)")):
        return
    drivers = set(tree.git("check-attr", "-z", "--stdin", "filter", entries=filtered)[2::3])
    for driver in (name for name in drivers if name.startswith("git-crypt")):
        if not git.run(tree.git_folder, "config", "--default=", f"filter.{driver}.smudge").strip():
            raise GitError("git-crypt has locked this repository, so its files are unreadable. Run `git-crypt unlock`.")
    tree.git("update-index", "--assume-unchanged", "-z", "--stdin", entries=filtered)


def _tags(repository: Repository, commit: str) -> dict[str, str]:
    """Build tools take a version from them."""
    listed = repository.git("for-each-ref", "--format=%(refname) %(objectname)", f"--merged={commit}", "refs/tags")
    return dict(line.split(" ") for line in listed.splitlines())


def _share_history(repository: Repository, history: Path) -> str:
    """Pack the base's history once, and return the commit that it goes up to. Later clones add only what is newer."""
    history.mkdir(parents=True, exist_ok=True)
    base = repository.base.head
    packed = sorted(path.name for path in history.iterdir() if not path.name.startswith("."))
    commits = repository.commits(*packed) if packed else []
    for commit in commits:
        if commit and repository.contains(base, commit):
            return commit
    with scratch.folder(history) as draft:
        (draft / "objects/pack").mkdir(parents=True)
        _pack(repository.common, [base], draft / "objects")
        with suppress(OSError):  # Another job was quicker.
            (draft / "objects").rename(history / base)
    return base


def _pack(git_folder: Path, revisions: Iterable[str], objects: Path, *, with_history: bool = True) -> None:
    """A partial clone lacks old files and trees. `rev-list` can pass over both, and `pack-objects` only over files."""
    given = "".join(f"{revision}\n" for revision in revisions)
    walk = "--missing=allow-any" if with_history else "--no-walk"
    listed = git.run(git_folder, "rev-list", "--objects", walk, "--stdin", stdin=given, timeout=SECONDS)
    options = ["--quiet", "--non-empty", "--delta-base-offset"]
    # git writes a pack beside the objects that it reads, and cannot move it to another disk.
    # With this prefix, `git gc` removes what a killed process leaves there.
    with tempfile.TemporaryDirectory(dir=git_folder / "objects", prefix="tmp_jkz_") as draft:
        git.run(git_folder, "pack-objects", *options, f"{draft}/pack", stdin=listed, timeout=SECONDS)
        for path in Path(draft).iterdir():
            shutil.move(path, objects / "pack")
