"""The files that a guess is made from: those of the base, since that is what a check will see."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from jkz.config import git
from jkz.config.git import GitError
from jkz.git.repository import Repository

MOST_BYTES = 4 * 1024 * 1024  # that are read of one file
MOST_UNCOMMITTED_FILES = 10_000
# Others' code, and samples that only look like projects or tests.
_NOT_OWN = re.compile(r"(^|/)(\.[^/]+|node_modules|vendor|third_party|site-packages|venv|testdata|fixtures)/")


class ProjectFiles:
    """Names are relative to the project's folder. A file that is missing or malformed reads as empty."""

    def __init__(self, names: Iterable[str], read: Callable[[str], bytes]) -> None:
        self._names = set(names)
        self._read = read
        self._texts: dict[str, str] = {}

    @classmethod
    def of_commit(cls, repository: Repository, commit: str) -> "ProjectFiles":
        prefix = repository.prefix

        def read(name: str) -> bytes:
            with git.output(repository.top, "cat-file", "blob", f"{commit}:{prefix}{name}") as file:
                return file.read(MOST_BYTES)

        names = git.files_of(repository.top, commit)
        return cls((name.removeprefix(prefix) for name in names if name.startswith(prefix)), read)

    @classmethod
    def of_folder(cls, root: Path) -> "ProjectFiles":
        """For a project that has no commit yet."""

        def read(name: str) -> bytes:
            with (root / name).open("rb") as file:
                return file.read(MOST_BYTES)

        paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
        files = filter(Path.is_file, islice(paths, MOST_UNCOMMITTED_FILES))
        return cls((path.relative_to(root).as_posix() for path in files), read)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def matching(self, pattern: str) -> list[str]:
        """The project's own files whose whole name matches a regular expression."""
        matches = re.compile(pattern).fullmatch
        return sorted(name for name in self._names if matches(name) and not _NOT_OWN.search(name))

    def text(self, name: str) -> str:
        if name in self._names and name not in self._texts:
            with suppress(GitError, OSError):
                self._texts[name] = self._read(name).decode("utf-8-sig", errors="replace")
        return self._texts.get(name, "")

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """The table under these keys of a TOML or JSON file."""
        parse = tomllib.loads if name.endswith(".toml") else json.loads
        try:
            found = parse(self.text(name))
        except (ValueError, RecursionError):
            return {}
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def malformed(self) -> list[str]:
        """A sentence on each file that a guess would have been made from."""
        sentences = []
        for name, kind, parse in (("package.json", "JSON", json.loads), ("pyproject.toml", "TOML", tomllib.loads)):
            try:
                if name in self:
                    parse(self.text(name))
            except (ValueError, RecursionError) as error:
                sentences.append(f"{name} is not valid {kind}: {error}.")
        return sentences
