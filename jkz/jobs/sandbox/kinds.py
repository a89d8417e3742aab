"""The kinds of sandbox. Each turns one `Access` into the command that confines a program."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from jkz.jobs.sandbox import enter
from jkz.jobs.sandbox.access import Access, real_paths

GET_BUBBLEWRAP = (
    "Install the package bubblewrap. Ubuntu 24.04 also needs an AppArmor profile that allows /usr/bin/bwrap `userns`, "
    "and a container must be allowed user namespaces."
)
MOST_LINKS = 40


class Kind:
    """No sandbox, and the base of the others."""

    name = "none"
    remaps_paths = False  # whether each job can see its own folders at the same paths
    fix = ""  # if it cannot be used

    def why_missing(self) -> str | None:
        return None

    def command(self, access: Access, cwd: Path, argv: Sequence[str]) -> list[str]:
        return list(argv)

    def gaps(self) -> list[str]:
        """What a job can still do under this kind."""
        return ["do all that you can"]

    def exit_code(self, code: int) -> int:
        """The program's own, which is negative if a signal ended it."""
        return code


class Bubblewrap(Kind):
    """Linux namespaces: what is out of reach does not exist."""

    name = "bubblewrap"
    remaps_paths = True
    fix = GET_BUBBLEWRAP

    def why_missing(self) -> str | None:
        return None if shutil.which("bwrap") else "bwrap is not on the PATH."

    def command(self, access: Access, cwd: Path, argv: Sequence[str]) -> list[str]:
        return [
            shutil.which("bwrap") or "bwrap",
            *("--unshare-all", "--share-net", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
            *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            *_mounts(access),
            *("--remount-ro", "/", "--chdir", str(cwd), "--"),
            *_entering({"apply": "scopes", "version": enter.landlock_version()}, argv),
        ]

    def gaps(self) -> list[str]:
        if enter.landlock_version() < enter.HAS_SCOPES:
            return ["connect to abstract Unix sockets, such as X11's (Linux 6.12 closes that)"]
        return []

    def exit_code(self, code: int) -> int:
        return 128 - code if 128 < code <= 128 + 15 else code  # Above that are agent programs' own codes.


class Landlock(Kind):
    """The Linux kernel's own access control, which needs no install. `version` is that of its interface."""

    name = "landlock"
    fix = GET_BUBBLEWRAP

    def __init__(self, version: int | None = None) -> None:
        self.version = enter.landlock_version() if version is None else version

    def why_missing(self) -> str | None:
        # The first version lets no file move between two folders.
        if self.version >= 2:
            return None
        return "This kernel has no Landlock, or is older than Linux 5.19."

    def command(self, access: Access, cwd: Path, argv: Sequence[str]) -> list[str]:
        access = access._replace(read=(*access.read, Path("/proc")), write=(*access.write, Path("/dev/shm")))
        return _entering({"apply": "landlock", "version": self.version, **access.allow_lists()}, argv)

    def gaps(self) -> list[str]:
        gaps = ["see that your files exist, and change their modes and times", "list your processes", "use /dev/shm"]
        if self.version < enter.HAS_SCOPES:
            gaps.append("send signals to your processes")
        return gaps


class Seatbelt(Kind):
    """The sandbox of macOS, through nono-py."""

    name = "seatbelt"
    fix = "Install nono-py beside jkz."

    def why_missing(self) -> str | None:
        return None if find_spec("nono_py") else "nono-py is not installed."

    def command(self, access: Access, cwd: Path, argv: Sequence[str]) -> list[str]:
        orders = {"apply": "seatbelt", **access.allow_lists()}
        return [sys.executable, "-I", enter.__file__, json.dumps(orders), *argv]

    def gaps(self) -> list[str]:
        return ["see that your files exist", "connect to Unix sockets, such as your SSH agent's"]


def candidates(name: str) -> list[Kind]:
    """The kinds to try for the policy's `kind`, the best first."""
    if name == "auto":
        if sys.platform == "darwin":
            return [Seatbelt()]
        return [Bubblewrap(), Landlock()]
    return [kind() for kind in (Kind, Bubblewrap, Landlock, Seatbelt) if kind.name == name]


def _entering(orders: dict[str, object], argv: Sequence[str]) -> list[str]:
    return [sys.executable, "-I", "-S", enter.__file__, json.dumps(orders), *argv]


def _mounts(access: Access) -> Iterator[str]:
    """bubblewrap's options. It mounts in the order given, so a parent comes before what lies in it."""
    rights = dict.fromkeys(access.hidden, "hidden")
    rights |= dict.fromkeys(real_paths(access.read), "read")
    rights |= dict.fromkeys(real_paths(access.write), "write")

    def inherited(path: Path) -> str:
        return next((rights[parent] for parent in path.parents if parent in rights), "hidden")

    for path, right in sorted(rights.items()):
        if right == inherited(path):
            continue
        if right == "write":
            yield from ("--bind-try", str(path), str(path))
        elif right == "read":
            yield from ("--ro-bind-try", str(path), str(path))
        elif path.is_dir():
            yield from ("--tmpfs", str(path))
        else:
            yield from ("--ro-bind", os.devnull, str(path))
    links = {link for path in (*access.read, *access.write) for link in _links_on_the_way(path)}
    for link in sorted(links):
        if inherited(link) == "hidden":
            yield from ("--symlink", str(link.readlink()), str(link))
    for real, seen in access.own:
        yield from ("--bind", str(real), str(seen))


def _links_on_the_way(path: Path, depth: int = 0) -> Iterator[Path]:
    """The links that the system follows to open a path."""
    for part in (*reversed(path.parents), path):
        if os.path.islink(part) and depth < MOST_LINKS:  # noqa: PTH114 (pathlib would raise PermissionError)
            link = part.parent.resolve() / part.name
            yield link
            yield from _links_on_the_way(link.parent / link.readlink(), depth + 1)
