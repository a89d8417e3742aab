"""Commands as lists of words, and as one would type them."""

import shlex
from collections.abc import Sequence

Argv = tuple[str, ...]


def words(command: str) -> Argv:
    return tuple(shlex.split(command))


def in_sequence(*commands: Sequence[str]) -> Argv:
    """One command that runs these in turn, and stops at the first that fails."""
    given = [tuple(command) for command in commands if command]
    if not given:
        return ()
    if len(given) == 1:
        return given[0]
    return shell(" && ".join(map(as_text, given)))


def shell(script: str) -> Argv:
    return ("sh", "-c", script)


def as_text(command: Sequence[str]) -> str:
    """As one would type it."""
    if len(command) == 3 and tuple(command[:2]) == ("sh", "-c"):
        return command[2]
    return shlex.join(command)
