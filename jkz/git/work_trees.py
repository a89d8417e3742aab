"""Running the project's own git on another folder, with an index of its own.

So the project's filters, such as Git LFS and git-crypt, and its way to fetch missing files apply as they do for the
person. The folder must be one that no job has had.
"""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jkz.config import git

SECONDS = 600
WHOLE = {
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "core.ignoreStat": "false",
    "core.safecrlf": "false",
    "index.sparse": "false",
    "submodule.recurse": "false",
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.required": "true",
    "lfs.fetchinclude": "",
    "lfs.fetchexclude": "",
    "lfs.skipdownloaderrors": "false",
}


class WorkTree(NamedTuple):
    """`folder` as the work tree of the repository in `git_folder`."""

    git_folder: Path
    folder: Path
    index_file: Path

    def git(self, *arguments: str, entries: Iterable[str] = ()) -> list[str]:
        """What git printed, split at NUL. Its input is `entries`, each ended with NUL."""
        variables = git.with_settings(WHOLE) | {
            "GIT_DIR": str(self.git_folder),
            "GIT_WORK_TREE": str(self.folder),
            "GIT_INDEX_FILE": str(self.index_file),
            "GIT_LFS_SKIP_SMUDGE": "0",
            "GIT_LFS_SKIP_DOWNLOAD_ERRORS": "0",
        }
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed:
            given.writelines(os.fsencode(entry) + b"\0" for entry in entries)
            given.seek(0)
            git.run(self.folder, *arguments, stdin=given, stdout=printed, variables=variables, timeout=SECONDS)
            printed.seek(0)
            return [os.fsdecode(entry) for entry in printed.read().split(b"\0") if entry]

    def entries(self) -> dict[str, tuple[str, str]]:
        """The index: each name with its mode and its object."""
        found = {}
        for entry in self.git("ls-files", "--stage", "-z"):
            about, _, name = entry.partition("\t")
            mode, object_id, _ = about.split()
            found[name] = (mode, object_id)
        return found

    def write_tree(self) -> str:
        return self.git("write-tree", "--missing-ok")[0].strip()  # A partial clone lacks files that nobody changed.
