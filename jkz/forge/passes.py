"""What the steps of one pass share: the forge, the store under the pass's lease, and the account of what was done."""

from collections.abc import Callable
from dataclasses import dataclass, field

from typing_extensions import TypedDict

from jkz.config.forge import Forge
from jkz.config.policy import Policy
from jkz.config.workspace import Actor, Workspace
from jkz.forge.api import Api
from jkz.forge.client import Halt
from jkz.issues.inspection import Inspection
from jkz.issues.links import Link
from jkz.jobs import leases
from jkz.text.digests import digest
from runa import CommandError

FORGE = Actor("forge", "sync")

Confirm = Callable[[str], object]  # It asks a person, and raises on a no.


def token_mark(workspace: Workspace) -> str:
    """Tells this process's token from others, so that one's failures make no other wait. It reveals nothing of it."""
    return digest((workspace.settings.forge_token or "").strip())[:8]


def token_note(workspace: Workspace) -> str:
    return f"token {token_mark(workspace)}"


def status_name(workspace: Workspace) -> str:
    """jkz's own status. Each project of a monorepo has its own."""
    if workspace.project.folder.parts:
        return f"jkz/{workspace.name}/approved"
    return "jkz/approved"


class Line(TypedDict):
    """Something that a pass did, or could not do. `issue` is None if it is about no single one."""

    issue: str | None
    text: str


@dataclass
class Pass:
    """One pass. A dry run has no lease, and writes nothing."""

    workspace: Workspace
    policy: Policy
    api: Api
    lease: leases.Lease | None
    has_claim: bool = False
    unsaved: dict[str, Link] = field(default_factory=dict)  # the links that a dry run would have queued
    done: list[Line] = field(default_factory=list)
    problems: list[Line] = field(default_factory=list)

    @property
    def forge(self) -> Forge:
        return self.api.forge

    @property
    def is_dry(self) -> bool:
        return self.lease is None

    def say(self, issue: str | None, text: str | None) -> None:
        if text:
            self.done.append(Line(issue=issue, text=text))

    def complain(self, issue: str | None, text: str) -> None:
        if (line := Line(issue=issue, text=text)) not in self.problems:
            self.problems.append(line)

    def write(self, work: Callable[[Inspection], object]) -> None:
        """One transaction, which holds only while no other pass has taken over and the policy is the same."""
        if not (lease := self.lease):
            return
        inspection = Inspection(self.workspace)

        def guarded() -> None:
            if not leases.update(inspection.tx, lease):
                raise CommandError("Another pass has taken over from this one.", code="conflict", hint="It goes on.")
            if inspection.policy != self.policy:
                raise Halt("The policy changed during the pass.", "The next pass follows the new one.")
            work(inspection)

        inspection.run(guarded, write=True)
