"""What a commit changes. git's output goes to a file and is read in pieces, so its size does not matter."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from jkz.config import git, layouts
from jkz.config.policy import Policy
from jkz.git import generated, path_patterns
from jkz.git.repository import Repository
from jkz.pipeline.proofs import Files
from jkz.text.digests import digest

KEPT_FILES = 300
SEARCHED_COMMITS = 1000  # of the base, for a squash
ALWAYS_PROTECTED = (
    *("jkz.toml", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"),
    *(".claude", ".codex", ".gemini", ".agents", ".cursor", ".cursorrules"),
    *("**/.github/copilot-instructions.md", "**/.vscode/mcp.json"),
)
# diff-tree is plumbing, which no setting of the user's changes.
DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
RENAMES = ("--find-renames", "-l1000")  # git's own limit. Among more files, only an exact copy counts as renamed.
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class File(TypedDict):
    """A changed file. A binary or very large one has no counts of lines, and a renamed one has its `old_path`."""

    path: str
    added: int | None
    removed: int | None
    old_path: NotRequired[str]


class Summary(TypedDict):
    """A change's first files, its totals, and the protected paths that it touches.

    Generated files come last. `protecting` is the digest of what the policy protected then.
    `edits` is a digest of each file's name and contents, before and after. A rebase past other files keeps it.
    `start` is the commit that the change was compared with.
    """

    files: list[File]
    file_count: int
    added: int
    removed: int
    protected: list[str]
    protecting: str
    edits: NotRequired[str]
    start: NotRequired[str]
    noted: NotRequired[Files]


def summarise(repository: Repository, start: str, end: str) -> Summary:
    is_generated = generated.matcher(repository, start)
    is_protected = protected_matcher(repository.policy)
    protecting = protected_digest(repository.policy)
    summary = Summary(files=[], file_count=0, added=0, removed=0, protected=[], protecting=protecting, start=start)
    generated_files: list[File] = []
    edits = hashlib.sha256()
    folder, variables = without_attributes(repository)
    entries = git.stream(folder, *DIFF, *RENAMES, "--raw", "--numstat", "-z", start, end, variables=variables)
    for entry in entries:
        if entry.startswith(":"):  # --raw gives a file's modes and hashes, and then its path, or a rename's two
            is_rename = entry.split()[-1].startswith("R")
            paths = islice(entries, 2 if is_rename else 1)
            edits.update("".join(f"{field}\0" for field in (entry, *paths)).encode())
            continue
        file = read_numstat(entry, entries)
        kept = generated_files if is_generated(file["path"]) else summary["files"]
        file = _in_project(file, repository.prefix)
        summary["file_count"] += 1
        summary["added"] += file["added"] or 0
        summary["removed"] += file["removed"] or 0
        if len(kept) < KEPT_FILES:
            kept.append(file)
        for path in filter(None, [file.get("old_path"), file["path"]]):
            if len(summary["protected"]) < KEPT_FILES and is_protected(path):
                summary["protected"].append(path)
    summary["files"] = (summary["files"] + generated_files)[:KEPT_FILES]
    summary["edits"] = edits.hexdigest()
    return summary


def without_attributes(repository: Repository) -> tuple[Path, dict[str, str]]:
    """A folder and variables with which git finds no .gitattributes, where `-diff` would hide a file's lines."""
    if git.is_checkout(repository.top):
        folder = layouts.git_folder(repository.top)
    else:
        folder = repository.top
    return folder, {"GIT_DIR": ".", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": "jkz-no-index"}


def read_numstat(entry: str, rest: Iterator[str]) -> File:
    """One file of `--numstat -z`. A rename's entry has no path, and its two follow."""
    added, removed, path = entry.split("\t", 2)
    file = File(path=path, added=None, removed=None)
    if added != "-":
        file["added"] = int(added)
        file["removed"] = int(removed)
    if not path:
        file["old_path"] = next(rest)
        file["path"] = next(rest)
    return file


def _in_project(file: File, prefix: str) -> File:
    """Paths are relative to the project's folder. Files outside it are listed too, since they would be merged."""
    if prefix:
        file["path"] = posixpath.relpath(f"/{file['path']}", f"/{prefix}")
        if "old_path" in file:
            file["old_path"] = posixpath.relpath(f"/{file['old_path']}", f"/{prefix}")
    return file


def name_of(file: File) -> str:
    if "old_path" in file:
        return f"{file['old_path']} => {file['path']}"
    return file["path"]


def protected_matcher(policy: Policy) -> Callable[[str], bool]:
    """It takes a path from the project's folder."""
    matches = path_patterns.matcher(protected_patterns(policy), ignore_case=True)
    named = _named_by_commands(policy)
    return lambda path: matches(path) or path.casefold() in named


def protected_patterns(policy: Policy) -> list[str]:
    """Brackets are also read as part of a name, as in `app/[id]/`."""
    literal = [re.sub(r"[][]", r"\\\g<0>", pattern) for pattern in policy.protected if "[" in pattern]
    alternatives = [each for pattern in policy.protected if _BRACES.search(pattern) for each in _expanded(pattern)]
    return [*ALWAYS_PROTECTED, *policy.protected, *literal, *alternatives]


def _expanded(pattern: str) -> list[str]:
    """`*.{pem,key}` as a shell would expand it. .gitignore has no braces, so as it stands it would protect nothing."""
    if not (braces := _BRACES.search(pattern)):
        return [pattern]
    before = pattern[: braces.start()]
    endings = _expanded(pattern[braces.end() :])
    return [before + choice + ending for choice in braces[1].split(",") for ending in endings]


def _named_by_commands(policy: Policy) -> set[str]:
    """Every word of `setup` and the checks, since any may be a file's path."""
    arguments = [*policy.setup, *(word for check in policy.checks for word in check.run)]
    shell_words = re.split(r"""[\s=:;&|'"()<>]+""", " ".join(arguments))
    return {posixpath.normpath(word).casefold() for word in [*arguments, *shell_words] if word}


def protected_digest(policy: Policy) -> str:
    """It differs between two policies that protect other paths."""
    return digest([protected_patterns(policy), sorted(_named_by_commands(policy))])


def has_reached_base(repository: Repository, merge_base: str, commit: str) -> bool:
    """By a merge, by a rebase that kept each commit's patch, or by a squash of them all into one."""
    repository.fetch()
    return is_in_base(repository, merge_base, commit)


def is_in_base(repository: Repository, merge_base: str, commit: str) -> bool:
    """The same, with no fetch."""
    base = repository.base.head
    if repository.contains(base, commit):
        return True
    merged = _patch_ids(repository, repository.git("rev-list", f"-{SEARCHED_COMMITS}", f"{commit}..{base}", "--"))
    squashed = _patch_ids(repository, f"{commit} {merge_base}\n")
    each = _patch_ids(repository, repository.git("rev-list", f"{merge_base}..{commit}", "--"))
    return any(ids and ids <= merged for ids in (squashed, each))


def _patch_ids(repository: Repository, commits: str) -> set[str]:
    """With no lines of context, a patch's id does not depend on what else has changed nearby."""
    import tempfile

    with tempfile.TemporaryFile() as patches:
        git.run(repository.top, *DIFF, "--stdin", "-U0", "--full-index", stdin=commits, stdout=patches)
        patches.seek(0)
        return {line.split()[0] for line in git.run(repository.top, "patch-id", "--stable", stdin=patches).splitlines()}
