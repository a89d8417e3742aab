"""Whether a commit only resolves the conflicts between a reviewed commit and a newer base."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jkz.config import git
from jkz.config.git import GitError
from jkz.git import diffs, merges
from jkz.git.repository import Repository

LARGEST_FILE = 5 * 1024 * 1024  # A conflict in a larger one gets a whole review.


class Resolved(NamedTuple):
    """`marked` is the tree of git's own merge, with its conflict markers."""

    marked: str
    files: list[str]


def find(repository: Repository, reviewed: str, merge_base: str, commit: str) -> Resolved | None:
    """None if there was no conflict, or if the commit differs from git's merge anywhere outside the conflicts."""
    try:
        marked, conflicts = merges.merge(repository, merge_base, reviewed)
        if not conflicts:
            return None
        edited = git.stream(repository.top, *diffs.DIFF, "--name-only", "-z", marked, commit)
        if not set(edited) <= set(conflicts):
            return None
        sides = (merge_base, reviewed)
        if all(_is_resolved(repository, path, marked, sides, commit) for path in conflicts):
            return Resolved(marked, list(conflicts))
    except GitError:  # The reviewed commit may be gone.
        pass
    return None


def _is_resolved(repository: Repository, path: str, marked: str, sides: Sequence[str], commit: str) -> bool:
    merged = _entry(repository, marked, path)
    resolved = _entry(repository, commit, path)
    markers = _conflict(*sides)
    kept = markers.split(_content(repository, merged))
    if len(kept) == 1:  # A binary, or a file that one side deleted: only a choice of sides resolves it.
        return resolved in [_entry(repository, side, path) for side in sides]
    if not (merged and resolved) or merged.mode != resolved.mode or resolved.size > LARGEST_FILE:
        return False
    content = _content(repository, resolved)
    return keeps(kept, content) and not markers.search(content)


def keeps(stretches: Sequence[bytes], content: bytes) -> bool:
    """Whether the content is these stretches of whole lines, in order, with anything between them."""
    first, *middle, last = stretches
    if not content.startswith(first):
        return False
    rest = b"\n" + content[len(first) :]
    for stretch in filter(None, middle):
        _, found, rest = rest.partition(b"\n" + stretch)
        if not found:
            return False
        rest = b"\n" + rest
    return not last or rest.endswith(b"\n" + last)


def _conflict(ours: str, theirs: str) -> re.Pattern[bytes]:
    """git labels its markers with the two hashes, so a file's own text cannot pass for them."""
    return re.compile(rf"^<+ {ours}.*?^>+ {theirs}[^\n]*\n?".encode(), re.MULTILINE | re.DOTALL)


class _Entry(NamedTuple):
    """A path's entry in a tree. A submodule or a folder has no size."""

    mode: str
    object_id: str
    size: int


def _entry(repository: Repository, tree: str, path: str) -> _Entry | None:
    listed = repository.git("--literal-pathspecs", "ls-tree", "--long", "--full-tree", tree, "--", path)
    if not listed:
        return None
    mode, _, object_id, size = listed.partition("\t")[0].split()
    return _Entry(mode, object_id, int(size) if size.isdigit() else 0)


def _content(repository: Repository, entry: _Entry | None) -> bytes:
    if not entry or not 0 < entry.size <= LARGEST_FILE:
        return b""
    with git.output(repository.top, "cat-file", "blob", entry.object_id) as file:
        return file.read()
