"""One way to run a project's tests."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

Argv = tuple[str, ...]


class Guess(NamedTuple):
    """A test command, and the one that prepares a fresh clone for it.

    Attributes:
        junit: Where the runner writes its reports, if jkz cannot get them by itself.
        last_resort: It is tried only if no other guess ran any test.
        caveat: What a person should know if it is chosen.
    """

    run: Argv
    setup: Argv = ()
    junit: str | None = None
    last_resort: bool = False
    caveat: str | None = None


def words(command: str) -> Argv:
    return tuple(shlex.split(command))


def in_sequence(*commands: Sequence[str]) -> Argv:
    """One command that runs these in turn, and stops at the first that fails."""
    given = [tuple(command) for command in commands if command]
    if len(given) < 2:
        return given[0] if given else ()
    return shell(" && ".join(map(as_text, given)))


def shell(script: str) -> Argv:
    return ("sh", "-c", script)


def as_text(command: Sequence[str]) -> str:
    """As one would type it."""
    return command[2] if len(command) == 3 and tuple(command[:2]) == ("sh", "-c") else shlex.join(command)
