"""Finding a repository that has each submodule's commit: the person's own copy, or else one that jkz fetches."""

import hashlib
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from jkz.config import git, layouts
from jkz.config.git import GitError
from jkz.git.work_trees import SECONDS

Settings = dict[str, str]


def sources(git_folder: Path, commit: str, pinned: Mapping[str, str], cache: Path) -> Iterator[tuple[str, Path]]:
    """Each submodule's path, with the git folder that has its commit. `pinned` has the commits, by path."""
    if not pinned:
        return
    declared = _settings(git_folder, f"--blob={commit}:.gitmodules")
    # An agent can edit .gitmodules, so the person's own settings and their own branch's come first.
    settings = declared | _settings(git_folder, "--blob=HEAD:.gitmodules") | _settings(git_folder)
    for key, path in declared.items():
        name = key.removeprefix("submodule.").removesuffix(".path")
        if key != f"submodule.{name}.path" or path not in pinned or ".." in name.split("/"):
            continue
        if settings.get(f"submodule.{name}.update") == "none":
            continue
        own = [git_folder / "modules" / name, layouts.git_folder(git_folder.parent / path)]
        found = next((folder for folder in own if _has(folder, pinned[path])), None)
        try:
            yield (
                path,
                found or _fetch(_url(git_folder, settings.get(f"submodule.{name}.url", "")), pinned[path], cache),
            )
        except GitError as error:
            raise GitError(
                f"The submodule {path} could not be fetched: {error} Run `git submodule update --init`, "
                f"or leave it out with `git config submodule.{name}.update none`."
            ) from None


def remote_url(git_folder: Path) -> str:
    return git.run(git_folder, "config", "--default=", "remote.origin.url").strip()


def _settings(git_folder: Path, *source: str) -> Settings:
    with suppress(GitError):  # There is none.
        entries = git.stream(git_folder, "config", *source, "-z", "--get-regexp", r"^submodule\.")
        return {key: value for key, _, value in (entry.partition("\n") for entry in entries)}
    return {}


def _has(git_folder: Path, commit: str) -> bool:
    with suppress(GitError):
        git.run(git_folder, "cat-file", "-e", f"{commit}^{{tree}}", variables={"GIT_DIR": str(git_folder)})
        return True
    return False


def _url(git_folder: Path, url: str) -> str:
    """A relative one starts at the remote's, or else at the repository itself."""
    if not url.startswith(("./", "../")):
        return url
    start = remote_url(git_folder) or str(git_folder.parent)
    if start.startswith("."):
        start = str(git_folder.parent / start)
    separator = "://" if "://" in start else ":"
    host, colon, path = start.partition(separator)
    if not colon:
        return posixpath.normpath(f"{start}/{url}")
    return host + colon + posixpath.normpath(f"{path}/{url}")


def _fetch(url: str, commit: str, cache: Path) -> Path:
    folder = cache / hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
    if not _has(folder, commit):
        folder.mkdir(parents=True, exist_ok=True)
        git.run(folder, "init", "--quiet", "--bare", "--template=")
        git.run(folder, "config", "--", "remote.origin.url", url)
        options = ("--quiet", "--no-auto-gc", "--no-recurse-submodules")
        git.run(folder, "fetch", *options, "origin", "+refs/heads/*:refs/heads/*", timeout=SECONDS)
        if not _has(folder, commit):
            git.run(folder, "fetch", *options, "origin", f"{commit}:refs/pinned/{commit}", timeout=SECONDS)
    return folder
