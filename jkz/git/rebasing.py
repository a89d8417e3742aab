"""Whether a change still fits its base, and moving it off dropped commits, which a merge would bring back."""

from typing import NamedTuple

from jkz.config import git
from jkz.config.git import GitError
from jkz.git import diffs, merges
from jkz.git.merges import MergedTree
from jkz.git.repository import Repository
from jkz.pipeline.issue import Change


class Moved(NamedTuple):
    """The change as one commit on the base's head, and the files that conflicted on the way."""

    commit: str
    conflicts: tuple[str, ...]


class Misfit(NamedTuple):
    """What keeps a change from being merged into the base as it is now."""

    conflicts: tuple[str, ...] = ()
    base_rewritten: bool = False


def misfit(repository: Repository, change: Change) -> Misfit:
    try:
        base = repository.base.head
        if base == change["merge_base"]:
            return Misfit()
        if base_was_rewritten(repository, change):
            found = Misfit(base_rewritten=True)
        else:
            found = Misfit(conflicts=merges.merge(repository, base, change["commit"]).conflicts)
        if any(found) and not diffs.is_in_base(repository, change["merge_base"], change["commit"]):
            return found
    except GitError:  # A lost commit has a warning of its own, and `jkz merge` reports any other cause.
        pass
    return Misfit()


def base_was_rewritten(repository: Repository, change: Change) -> bool:
    """Whether the base has lost the commit that the change was built on, as by a reset, an amend or a rebase."""
    built_on = change["merge_base"]
    if built_on == repository.base.head or repository.contains(repository.base.head, built_on):
        return False
    if not repository.policy.remote:
        return True
    fetched = Repository(repository.workspace, repository.policy)  # This clone may only be behind.
    fetched.fetch()
    return not (fetched.fetch_error or fetched.contains(fetched.base.head, built_on))


def holds_dropped_commits(repository: Repository, head: str, change: Change | None) -> bool:
    if not change or not repository.commits(change["merge_base"])[0]:
        return False
    return base_was_rewritten(repository, change) and repository.contains(head, change["merge_base"])


def how_to_move(change: Change, base_name: str) -> str:
    command = f"git rebase --onto {base_name} {change['merge_base'][:12]}"
    return f"`jkz run` moves the change to {base_name} as it is now. By hand, run `{command}`."


def off_dropped_commits(repository: Repository, key: str, head: str, change: Change | None) -> Moved | None:
    """The work at `head` on the base as it is now, or None if it holds no dropped commit. It moves no branch."""
    if not (change and holds_dropped_commits(repository, head, change)):
        return None
    base = repository.base
    merged = merges.apply(repository, change["merge_base"], head, onto=base.head)
    tree = base_side_where_unmarked(repository, merged, base.head)
    message = merges.message(f"Move issue {key} to the rewritten {base.name}", key, [("runner", "jkz")])
    return Moved(merges.commit_tree(repository, tree, [base.head], message), merged.conflicts)


def base_side_where_unmarked(repository: Repository, merged: MergedTree, base: str) -> str:
    """The merged tree, with the base's side of each conflict that has no markers, such as a deleted file."""
    if not merged.conflicts:
        return merged.tree
    top = repository.top
    marked = set(git.stream(top, "diff-tree", "-r", "--name-only", "-z", "-G^<<<<<<< ", base, merged.tree))
    unmarked = set(merged.conflicts) - marked
    entries = git.stream(top, "diff-tree", "-r", "--raw", "--no-renames", "-z", base, merged.tree)
    restored = []
    for entry in entries:
        path = next(entries)
        base_mode, _, base_hash, _, _ = entry.removeprefix(":").split()
        if path in unmarked:
            restored.append(f"{base_mode} {base_hash}\t{path}\0")  # The mode 0 removes the file.
    with repository.scratch_folder() as folder:
        index = {"GIT_INDEX_FILE": str(folder / "index")}
        git.run(top, "read-tree", "--no-sparse-checkout", merged.tree, variables=index)
        git.run(top, "update-index", "-z", "--index-info", stdin="".join(restored), variables=index)
        return git.run(top, "write-tree", "--missing-ok", variables=index).strip()
