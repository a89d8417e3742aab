"""Merging and reverting with no checkout. These write only objects: no branch, index or file changes."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from jkz.config import git
from jkz.config.git import GitError
from jkz.git.repository import Repository
from jkz.text.references import defuse

MERGE_SECONDS = 600
LINE_CHARACTERS = 200


class Target(NamedTuple):
    """The local base branch. `start` is its `head`, or the remote's if the local branch only lags behind that."""

    name: str
    head: str | None
    start: str


class MergedTree(NamedTuple):
    """The result of a merge. The files in `conflicts` have markers in it, if they are text."""

    tree: str
    conflicts: tuple[str, ...] = ()


def target(repository: Repository) -> Target:
    repository.fetch()
    base = repository.base
    local = repository.commits(f"refs/heads/{base.name}")[0]
    if not local or repository.contains(base.head, local):
        return Target(base.name, local, base.head)
    if repository.contains(local, base.head):
        return Target(base.name, local, local)
    raise GitError(f"{base.name} and {base.label} have diverged. Bring them together first, as `git pull` does.")


def merge(repository: Repository, start: str, commit: str) -> MergedTree:
    if repository.contains(commit, start):
        return MergedTree(repository.tree(commit))
    return _merge_tree(repository, start, commit)


def conflicts(repository: Repository, start: str, commit: str) -> list[str]:
    return list(merge(repository, start, commit).conflicts)


def apply(repository: Repository, before: str, after: str, onto: str) -> MergedTree:
    """Apply the difference between two commits to a third, as `git cherry-pick` and `git revert` do.

    `git merge-tree` takes a merge base only from git 2.40, so both sides get a stand-in whose parent is `before`.
    """
    if repository.tree(before) == repository.tree(onto):
        return MergedTree(repository.tree(after))
    ours = commit_tree(repository, repository.tree(onto), [before], "Ours\n")
    theirs = commit_tree(repository, repository.tree(after), [before], "Theirs\n")
    return _merge_tree(repository, ours, theirs)


def _merge_tree(repository: Repository, ours: str, theirs: str) -> MergedTree:
    """git prints the tree and then the files in conflict. It exits 1 if there are any."""
    arguments = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    with tempfile.TemporaryFile() as printed:
        try:
            git.run(repository.top, *arguments, stdout=printed, timeout=MERGE_SECONDS)
        except GitError as error:
            if "usage:" in str(error) or "--write-tree" in str(error):
                raise GitError("Merging into a base that has moved needs git 2.38.") from None
            if not printed.tell():
                raise
        printed.seek(0)
        tree, *files = printed.read().decode(errors="replace").rstrip("\0").split("\0")
    return MergedTree(tree, tuple(files))


def commit_tree(repository: Repository, tree: str, parents: Sequence[str], message: str) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    return repository.git(*git.identity(repository.top), "commit-tree", *options, tree, stdin=message).strip()


def message(subject: str, key: str, authors: Sequence[tuple[str, str]], body: str | None = None) -> str:
    """A commit's message with jkz's trailers. Each author is a role and the agent that played it."""
    trailers = [f"Jkz-Issue: {key}"]
    for role, agent in authors:
        trailers.append(f"Jkz-Role: {one_line(role)}")
        trailers.append(f"Jkz-Agent: {one_line(agent)}")
    paragraphs = [one_line(subject), body, "\n".join(trailers)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def one_line(text: str, most: int = LINE_CHARACTERS) -> str:
    """Others' text, made unable to add a trailer, or to close or mention anything on a forge."""
    printable = "".join(filter(str.isprintable, " ".join(text.split())))
    return defuse(printable[:most])


def parents(repository: Repository, commit: str) -> list[str]:
    return repository.git("rev-list", "--parents", "--max-count=1", commit, "--").split()[1:]


def merge_of(repository: Repository, commit: str, head: str) -> str | None:
    """The merge on the first-parent line of `head` that brought in exactly this commit."""
    listed = repository.git("rev-list", "--first-parent", "--merges", "--parents", head, f"^{commit}", "--")
    for line in listed.splitlines():
        found, _first_parent, *others = line.split()
        if others == [commit]:
            return found
    return None


def pending_ref(repository: Repository, key: str) -> str:
    """The ref of a result that is on its way into the base. Only a killed jkz leaves one."""
    name = hashlib.sha256(f"{repository.prefix}\0{key}".encode()).hexdigest()  # Not every key is a ref's name.
    return f"refs/jkz/pending/{name[:16]}"


@contextmanager
def kept(repository: Repository, key: str, commit: str) -> Iterator[None]:
    """Keep `git gc` from pruning a commit that no branch holds yet."""
    ref = pending_ref(repository, key)
    repository.git("update-ref", ref, commit)
    try:
        yield
    finally:
        release(repository, key)


def release(repository: Repository, key: str) -> None:
    with suppress(GitError):
        repository.git("update-ref", "-d", pending_ref(repository, key))
