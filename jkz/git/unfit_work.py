"""Why the work in a worktree cannot be committed as it is. Each check raises GitError, with the way out."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from jkz.config import git
from jkz.config.git import GitError
from jkz.git import checkouts, submodules
from jkz.git.own_files import OwnFiles
from jkz.git.repository import Repository
from jkz.text.names import first_few

_MARKER = re.compile(rb"^(?:<{7}|>{7}) [^\r\n]*", re.MULTILINE)
_MERGED_COMMIT = re.compile(rb"^>{7} ([0-9a-f]{40,64})", re.MULTILINE)


def unmerged(top: Path) -> set[str]:
    return {entry.partition("\t")[2] for entry in git.listed(top, "--unmerged")}


def check_resolved(repository: Repository, top: Path, *, is_merging: bool) -> None:
    if marked := _left_by_a_merge(repository, top) | (_marked_in_this_merge(top) if is_merging else set()):
        raise GitError(f"Conflict markers remain in {some(marked)}. Resolve them.")


def _marked_in_this_merge(top: Path) -> set[str]:
    """It reads every file that both sides changed, since staging one resolves nothing. A side may have an example."""

    def is_marked(name: str) -> bool:
        found = Counter(_MARKER.findall((top / name).read_bytes()))
        for side in ("HEAD", "MERGE_HEAD") if found else ():
            with suppress(GitError), git.output(top, "cat-file", "blob", f"{side}:{name}") as file:
                found -= Counter(_MARKER.findall(file.read()))
        return bool(found)

    sides = ("HEAD...MERGE_HEAD", "MERGE_HEAD...HEAD")
    ours, theirs = ({*git.stream(top, "diff", "--name-only", "--no-renames", "-z", each)} for each in sides)
    return {name for name in ours & theirs | unmerged(top) if (top / name).is_file() and is_marked(name)}


def _left_by_a_merge(repository: Repository, top: Path) -> set[str]:
    """An agent can end jkz's merge itself. Its markers name a commit of this repository, which an example's do not."""

    def is_marked(name: str) -> bool:
        labels = {label.decode() for label in _MERGED_COMMIT.findall((top / name).read_bytes())}
        return bool(labels) and any(repository.commits(*labels))

    start = repository.merge_base(git.run(top, "rev-parse", "HEAD").strip())
    diff = ("diff", "--name-only", "--no-renames", "--no-textconv", "-z", "-G^>>>>>>> [0-9a-f]{40}", start, "--")
    return {name for name in git.stream(top, *diff) if (top / name).is_file() and is_marked(name)}


def check_whole(own: OwnFiles, changed: Collection[str]) -> None:
    """A commit holds no file of another repository."""
    if nested := next((name for name in sorted(changed) if name.endswith("/")), None):
        raise GitError(f"{nested} is a git repository of its own. Delete {nested}.git, or have git ignore {nested}.")
    if (inside := submodules.unsaved(own.top)) and (work := inside - own.untouched(inside)):
        raise GitError(
            f"A commit here cannot hold what was changed or committed in a submodule: {some(work)}. "
            "Undo that, or if the issue needs it, leave it for a person to publish."
        )


def check_history(repository: Repository, own: OwnFiles) -> None:
    """A later commit can drop a copied file, but a push would still give it away."""
    if not (pathspecs := checkouts.copy_pathspecs(repository)):
        return
    top, base = own.top, repository.base.head
    log = ("log", "-c", "--format=", "--name-only", "--no-renames", "--diff-filter=d", "--full-history", "-z")
    written = set(git.stream(top, *log, f"{base}..HEAD", "--", *pathspecs))
    found = written & own.new() | checkouts.copied(repository, written)  # A worktree made again has no record.
    if found and (leaked := found - git.files_of(top, base)):
        start = repository.merge_base(git.run(top, "rev-parse", "HEAD").strip())
        raise GitError(
            f"A commit on the branch holds {some(leaked)}, which jkz copied in and which may be secret. "
            f"`git reset --soft {start[:12]}` undoes the commits, and keeps the work."
        )


def some(names: Collection[str]) -> str:
    return first_few(sorted(names)).encode(errors="replace").decode()
