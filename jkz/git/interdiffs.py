"""Comparing two commits of one change, without what their bases differ in."""

from typing import NamedTuple

from jkz.git import merges
from jkz.git.repository import Repository


class Version(NamedTuple):
    """A commit that was handed in, and its merge base then. A report from before 0.2.0 has no record of that."""

    commit: str
    base: str | None


def starting_point(repository: Repository, earlier: Version, later: Version, present_base: str) -> str:
    """What to compare `later` with: the earlier commit, or if the base has moved, the tree that it gives on that base.

    Where the two conflict, that tree has git's markers, so the diff shows how each conflict was resolved.
    """
    old_base = _base_of(repository, earlier, present_base)
    new_base = _base_of(repository, later, present_base)
    if old_base == new_base:
        return earlier.commit
    if repository.contains(new_base, old_base):
        return merges.merge(repository, new_base, earlier.commit).tree
    return merges.apply(repository, before=old_base, after=earlier.commit, onto=new_base).tree


def _base_of(repository: Repository, version: Version, present_base: str) -> str:
    return version.base or repository.git("merge-base", version.commit, present_base).strip()
