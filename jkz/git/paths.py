"""Which `paths` of roles, routes and checks a change touches."""

import posixpath
from collections.abc import Callable, Sequence

from jkz.config import git
from jkz.git import diffs, path_patterns
from jkz.git.repository import Repository


def changed(repository: Repository, start: str, end: str) -> list[str]:
    """Every changed path, from the project's folder. A renamed file counts under both its names."""
    names = git.stream(repository.top, *diffs.DIFF, "--no-renames", "--name-only", "-z", start, end)
    return [posixpath.relpath(f"/{name}", f"/{repository.prefix}") for name in names]


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """As in .gitignore. Letter case does not count, since `Auth/` is `auth/` on some systems."""
    is_listed = path_patterns.matcher(patterns, ignore_case=True)

    def matches(path: str) -> bool:
        # A submodule or a link is one entry, and stands for all that the folder would hold.
        return is_listed(path) or any(each.lower() == f"{path.lower()}/**" for each in patterns)

    return matches
