"""What a commit changes. git's output goes to a file and is read in pieces, so its size does not matter."""

import hashlib
import posixpath
import re
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from jkz.config import git, layouts
from jkz.config.policy import Policy
from jkz.git.repository import Repository

KEPT_FILES = 300
SEARCHED_COMMITS = 1000  # of the base, for a squash
ALWAYS_PROTECTED = (
    *("jkz.toml", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"),
    *(".claude", ".codex", ".gemini", ".agents", ".cursor", ".cursorrules"),
    *("**/.github/copilot-instructions.md", "**/.vscode/mcp.json"),
)
# diff-tree is plumbing, which no setting of the user's changes.
DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


class File(TypedDict):
    """A changed file. A binary or very large one has no counts of lines."""

    path: str
    added: int | None
    removed: int | None


class Summary(TypedDict):
    """A change's first files, its totals, and the protected paths that it touches under the pattern `protecting`.

    `edits` is a digest of each file's name and contents, before and after. A rebase past other files keeps it.
    """

    files: list[File]
    file_count: int
    added: int
    removed: int
    protected: list[str]
    protecting: str
    edits: NotRequired[str]


def summarise(repository: Repository, start: str, end: str) -> Summary:
    pattern = protected_pattern(repository.policy)
    summary = Summary(files=[], file_count=0, added=0, removed=0, protected=[], protecting=pattern)
    is_protected = re.compile(pattern, re.IGNORECASE | re.DOTALL).fullmatch
    (folder, variables), edits = without_attributes(repository), hashlib.sha256()
    entries = git.stream(folder, *DIFF, "--raw", "--numstat", "-z", start, end, variables=variables)
    for entry in entries:
        if entry.startswith(":"):  # --raw gives a file's modes and hashes, and then its path
            edits.update(f"{entry}\0{next(entries)}\0".encode())
            continue
        file = _file(entry, repository.prefix)
        summary["file_count"] += 1
        summary["added"] += file["added"] or 0
        summary["removed"] += file["removed"] or 0
        if len(summary["files"]) < KEPT_FILES:
            summary["files"].append(file)
        if len(summary["protected"]) < KEPT_FILES and is_protected(file["path"]):
            summary["protected"].append(file["path"])
    summary["edits"] = edits.hexdigest()
    return summary


def without_attributes(repository: Repository) -> tuple[Path, dict[str, str]]:
    """A folder and variables with which git finds no .gitattributes, where `-diff` would hide a file's lines."""
    folder = layouts.git_folder(repository.top) if git.is_checkout(repository.top) else repository.top
    return folder, {"GIT_DIR": ".", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": "jkz-no-index"}


def _file(numstat: str, prefix: str) -> File:
    """Paths are relative to the project's folder. Files outside it are listed too, since they would be merged."""
    added, removed, path = numstat.split("\t", 2)
    counts = (None, None) if added == "-" else (int(added), int(removed))
    path = posixpath.relpath(f"/{path}", f"/{prefix}") if prefix else path
    return File(path=path, added=counts[0], removed=counts[1])


def protected_pattern(policy: Policy) -> str:
    """A regular expression for every path whose change the approver is warned of."""
    commands = " ".join([*policy.setup, *(word for check in policy.checks for word in check.run)])
    whole = (word for check in policy.checks for word in check.run)
    named = {posixpath.normpath(word) for word in [*whole, *re.split(r"""[\s=:;&|'"()<>]+""", commands)] if word}
    return "|".join([*map(_glob, (*ALWAYS_PROTECTED, *policy.protected)), *map(re.escape, sorted(named))])


def _glob(pattern: str) -> str:
    """As in .gitignore: a name with no slash matches at any depth, and a folder stands for all that it holds."""
    anywhere = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern.removeprefix("./").strip("/"))
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    return anywhere + "".join(wild.get(part) or re.escape(part) for part in parts) + "(?:/.*)?"


def patch(repository: Repository, start: str, end: str, most: int) -> tuple[str, bool]:
    """The first `most` bytes of the diff, and whether there is more."""
    folder, variables = without_attributes(repository)
    with git.output(folder, *DIFF, "--find-renames", "--patch", start, end, variables=variables) as file:
        return file.read(most).decode(errors="replace"), bool(file.read(1))


def has_reached_base(repository: Repository, merge_base: str, commit: str) -> bool:
    """By a merge, by a rebase that kept each commit's patch, or by a squash of them all into one."""
    repository.fetch()
    base = repository.base.head
    if repository.holds(base, commit):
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
