"""Telling a broken agent from a hard issue, whatever the words of its error: by how it does on another issue."""

import threading
from typing import NamedTuple

from jkz.pipeline.issue import Issue
from jkz.runner.turns import Turn


class Suspect(NamedTuple):
    """The last try of an issue on which an agent failed at once. `reason` is what the issue would be blocked with."""

    turn: Turn
    reason: str


class Suspects:
    """The issues of one run that are out of tries, and wait to see whether their agent is to blame."""

    def __init__(self) -> None:
        self._waiting: dict[str, Suspect] = {}
        self._confirmed: set[str] = set()
        self._lock = threading.Lock()

    def of(self, issue: Issue) -> Suspect | None:
        suspect = self._waiting.get(issue.key)
        if suspect and suspect.turn.issue.round == issue.round:
            return suspect
        return None

    def agent_failed(self, turn: Turn, reason_to_block: str | None) -> Suspect | None:
        """Returns another issue that waits because of the same agent. The agent is then to blame."""
        with self._lock:
            for key, suspect in self._waiting.items():
                if suspect.turn.agent == turn.agent and key != turn.issue.key and key not in self._confirmed:
                    return suspect
            if reason_to_block:
                self._waiting[turn.issue.key] = Suspect(turn, reason_to_block)
        return None

    def agent_worked(self, turn: Turn) -> None:
        """The earlier failures were then the issues' own. A job that began before them proves nothing."""
        with self._lock:
            for key, suspect in self._waiting.items():
                if suspect.turn.agent == turn.agent and suspect.turn.lease.job < turn.lease.job:
                    self._confirmed.add(key)

    def to_block(self, *, no_other_issue: bool) -> list[Suspect]:
        with self._lock:
            return [each for key, each in self._waiting.items() if no_other_issue or key in self._confirmed]

    def remove(self, suspect: Suspect) -> None:
        with self._lock:
            self._waiting.pop(suspect.turn.issue.key, None)
            self._confirmed.discard(suspect.turn.issue.key)
