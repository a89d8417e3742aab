"""The policy's `[sandbox]`: which kind confines jobs, and what they may reach beyond the defaults."""

from typing import NamedTuple

KINDS = ("auto", "bubblewrap", "landlock", "seatbelt", "none")


class SandboxPolicy(NamedTuple):
    """A path is absolute, starts with `~`, or is relative to the project's folder. `env` names variables."""

    kind: str = "auto"
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
