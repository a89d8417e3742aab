"""Matching paths against patterns, as .gitignore does."""

import re
from collections.abc import Callable, Iterable


def matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> Callable[[str], bool]:
    """A name with no slash matches at any depth, and a folder stands for all that it holds."""
    from pathspec import PathSpec  # Most commands match no path, and need not wait for this import.
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    def plain(text: str) -> str:
        text = text.replace("\n", "?")  # pathspec's wildcards stop at a line break, which a file's name can hold.
        return text.lower() if ignore_case else text

    compiled = []
    for pattern in patterns:
        anchored = pattern.removeprefix(".") if pattern.startswith("./") else pattern
        try:
            compiled.append(GitIgnoreBasicPattern(plain(anchored)))
        except (ValueError, re.error):  # For git too, a malformed pattern matches nothing.
            continue
    spec = PathSpec(compiled)
    return lambda path: spec.match_file(plain(path))
