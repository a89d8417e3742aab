"""What the steps of one pass share: the forge, the store under the pass's lease, and the account of what was done."""

from collections.abc import Callable
from contextlib import suppress

from typing_extensions import TypedDict

from jkz.config.policy import Policy
from jkz.config.workspace import Actor, Workspace
from jkz.forge.api import Api
from jkz.forge.client import Halt
from jkz.issues import links, records
from jkz.issues.inspection import Inspection
from jkz.jobs import leases
from jkz.pipeline.issue import Event
from jkz.text.digests import digest
from runa import CommandError

FORGE = Actor("forge", "sync")


def mark_of(workspace: Workspace) -> str:
    """Tells this process's token from others, so that one's failures make no other wait. It reveals nothing of it."""
    return digest((workspace.settings.forge_token or "").strip())[:8]


class Line(TypedDict):
    """Something that a pass did, or could not do. `issue` is None if it is about no single one."""

    issue: str | None
    text: str


class _Undo(Exception):
    """Leaves a dry run's transaction."""


class Pass:
    """One pass. A dry run has no lease: it sends nothing, and its transactions are undone.

    So that its later steps see what the earlier ones found, `unsaved` keeps the queued links that have a pull request.
    """

    def __init__(self, workspace: Workspace, policy: Policy, api: Api, lease: leases.Lease | None) -> None:
        self.workspace, self.policy, self.api, self._lease = workspace, policy, api, lease
        self.forge, self.is_dry = api.forge, lease is None
        self.mark = mark_of(workspace)
        self.unsaved: dict[str, links.Link] = {}
        self.done: list[Line] = []
        self.problems: list[Line] = []

    def say(self, issue: str | None, text: str) -> None:
        self.done.append(Line(issue=issue, text=text))

    def complain(self, issue: str | None, text: str) -> None:
        if (line := Line(issue=issue, text=text)) not in self.problems:
            self.problems.append(line)

    def write(self, work: Callable[[Inspection], object]) -> None:
        """One transaction, which holds only while no other pass has taken over and the policy is the same."""
        inspection = Inspection(self.workspace)

        def guarded() -> None:
            if self._lease and not leases.update(inspection.tx, self._lease):
                raise CommandError("Another pass has taken over from this one.", code="conflict", hint="It goes on.")
            if inspection.policy != self.policy:
                raise Halt("The policy changed during the pass.", "The next pass follows the new one.")
            for key, link in self.unsaved.items():
                links.update(inspection.tx, key, **vars(link))
            work(inspection)
            if self.is_dry:
                rows = inspection.tx.rows("SELECT issue FROM forge_link WHERE pull IS NOT NULL AND sent = 0")
                self.unsaved = {row["issue"]: links.update(inspection.tx, row["issue"]) for row in rows}
                raise _Undo

        with suppress(_Undo):
            inspection.run(guarded, write=True)

    def update(self, key: str, **changes: object) -> None:
        self.write(lambda inspection: links.update(inspection.tx, key, **changes))

    def link(self, key: str) -> links.Link:
        with self.workspace.store.read() as tx:
            return self.unsaved.get(key) or links.find(tx, key) or links.Link(key)

    def record(self, inspection: Inspection, key: str, note: str, pr: str | None = None) -> None:
        """Put a note in the issue's timeline."""
        issue = records.load(inspection.tx, key)
        issue.pr = pr or issue.pr
        records.save(
            self.workspace, inspection.tx, issue, [Event("forge", issue.round, note=note)], FORGE, inspection.now
        )

    def warn(self, inspection: Inspection, key: str, code: str, text: str | None) -> bool:
        """Give the issue a warning, or with no text take it away. Returns whether the warning is new."""
        known = links.update(inspection.tx, key).warnings
        others = {name: said for name, said in known.items() if name != code}
        links.update(inspection.tx, key, warnings=others | {code: text} if text else others)
        if text != known.get(code):
            self.record(inspection, key, f"{code}: {text or 'It no longer applies.'}")
        return text not in (None, known.get(code))
