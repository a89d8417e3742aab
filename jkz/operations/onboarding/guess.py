"""One way to run a project's tests."""

from typing import NamedTuple

from jkz.text.command_lines import Argv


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
