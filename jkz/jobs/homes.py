"""A job's home folder. It is new, but the package managers' folders in it lead to a cache that lasts."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jkz.git import files
from jkz.jobs.sandbox import toolchains

# Only folders of downloads. A folder of settings or programs would let one job change what another runs.
CACHED = (
    *(".cache/pip", ".cache/uv", ".cache/pypoetry/artifacts", ".cache/pypoetry/cache", ".cache/pdm"),
    *(".npm/_cacache", ".cache/yarn", ".cache/node/corepack", ".local/share/pnpm/store", ".bun/install/cache"),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".cache/go-build"),
    *(".m2/repository", ".gradle/caches", ".gradle/wrapper", ".nuget/packages", ".cache/composer"),
)
GIT_CONFIG = "[user]\n\tname = jkz\n\temail = jkz@localhost\n"


def furnish(home: Path, cache_seen_as: Path, allowed: Iterable[Path]) -> None:
    """`allowed` has the policy's paths. Each that is in the person's home is at the same place in this one."""
    home.mkdir()
    for path in sorted(allowed, reverse=True):  # A folder's link replaces those inside it.
        if Path.home() in path.parents:
            with suppress(OSError):
                files.make_way(home, path.relative_to(Path.home()).as_posix()).symlink_to(path)
    files.make_way(home, ".gitconfig").write_text(GIT_CONFIG, encoding="ascii")
    for name in CACHED:
        with suppress(OSError):  # Windows makes links only for some users.
            files.make_way(home, name).symlink_to(cache_seen_as / _in_cache(name), target_is_directory=True)
    for name in toolchains.VERSION_FILES:
        with suppress(OSError):
            shutil.copyfile(Path.home() / name, files.make_way(home, name))


def furnish_cache(cache: Path) -> None:
    for name in CACHED:
        with suppress(FileExistsError):
            (cache / _in_cache(name)).mkdir()


def variables(home: Path) -> dict[str, str]:
    """Java takes the home from the system's list of users, and uv would warn that it cannot link from its cache."""
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "MAVEN_OPTS": f"-Duser.home={home}",
        "GRADLE_USER_HOME": str(home / ".gradle"),
        "UV_LINK_MODE": "copy",
    }


def _in_cache(name: str) -> str:
    return name.removeprefix(".cache/").removeprefix(".").replace("/", "-")
