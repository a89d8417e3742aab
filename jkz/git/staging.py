"""Filling a worktree's index with all of the agent's work, and none of jkz's own files."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from jkz.config import git
from jkz.git import checkouts, unfit_work
from jkz.git.checkouts import CHECKOUT_SECONDS
from jkz.git.own_files import OwnFiles
from jkz.git.repository import Repository

_BY_PATH = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")


def stage(repository: Repository, own: OwnFiles, *, is_merging: bool) -> None:
    """It raises GitError, and stages nothing, if the work cannot be committed."""
    top, lent, rewritten = own.top, own.lent(), own.rewritten()
    new, modified = _still_new(repository, own, is_merging), git.listed(top, "--modified")
    changed = git.listed(top, "--others", "--exclude-standard") | modified | unfit_work.unmerged(top)
    changed -= new | lent | rewritten.keys()
    unfit_work.check_resolved(repository, top, is_merging=is_merging)
    unfit_work.check_whole(own, changed)
    unfit_work.check_history(repository, own)
    _feed(top, changed, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    # The agent may have staged or committed jkz's files itself.
    _feed(top, lent, "--literal-pathspecs", "reset", *_BY_PATH)
    _feed(top, (name.rstrip("/") for name in new), "update-index", "--force-remove", "-z", "--stdin")
    entries = (f"{entry}\t{name}" for name, entry in rewritten.items() if name not in modified)
    _feed(top, entries, "update-index", "-z", "--index-info")


def make_way(repository: Repository, own: OwnFiles, commit: str) -> set[str]:
    """Undo what `setup` wrote, where git would refuse to merge the commit over it.

    Returns the files there that someone has edited. They count as work from now on, unless they came by `copy`.
    """
    if not (own.new() or own.rewritten()):
        return set()
    here = git.files_of(own.top, "HEAD")
    _feed(own.top, own.rewritten().keys() & here, "--literal-pathspecs", "checkout", *_BY_PATH, "HEAD")
    coming = own.new() & git.files_of(own.top, commit) - here
    untouched = own.untouched(coming)
    for name in untouched:
        (own.top / name).unlink(missing_ok=True)
    edited = coming - untouched - checkouts.under_copy(repository, coming)
    own.forget(untouched | edited)
    return edited


def _still_new(repository: Repository, own: OwnFiles, is_merging: bool) -> set[str]:
    """A name is no longer jkz's once the branch tracks the base's file under it, or someone's own version."""
    if not (new := own.new()):
        return new
    tracked = git.files_of(own.top, "HEAD") | (git.files_of(own.top, "MERGE_HEAD") if is_merging else set())
    if not (committed := {name for name in new if name.rstrip("/") in tracked}):
        return new
    in_base = git.files_of(own.top, repository.base.head)
    return new - committed | {name for name in own.untouched(committed) if name.rstrip("/") not in in_base}


def _feed(top: Path, entries: Iterable[str], *arguments: str) -> None:
    """With no entries it runs nothing, since git would take that for every file."""
    with tempfile.TemporaryFile() as file:
        file.writelines(os.fsencode(entry) + b"\0" for entry in sorted(entries))
        if file.tell():
            file.seek(0)
            git.run(top, *arguments, stdin=file, timeout=CHECKOUT_SECONDS)
