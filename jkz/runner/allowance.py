"""What a run may still start: the rest of its budget, and the agents that are not resting after a usage limit."""

import threading
import time

from jkz.operations.cost import Spent
from jkz.runner.programs.program import Reading

FIRST_REST = 60
LONGEST_GUESS = 900
LONGEST_REST = 3600


class Allowance:
    """The jobs of one run share it. `has_lost_count` is set once a job under a budget has an unknown cost."""

    def __init__(self, budget: float | None) -> None:
        self.budget = budget
        self.has_lost_count = False
        self.spent = Spent(jobs=0, tokens=None, dollars=None, jobs_without_tokens=0, jobs_without_dollars=0)
        self._resting_until: dict[str, float] = {}
        self._next_guess: dict[str, int] = {}
        self._lock = threading.Lock()

    @property
    def is_spent(self) -> bool:
        if self.budget is None:
            return False
        return self.has_lost_count or (self.spent["dollars"] or 0) >= self.budget

    def rest_left(self, agent: str) -> float:
        return max(0, self._resting_until.get(agent, 0) - time.monotonic())

    def count(self, agent: str, reading: Reading, *, limited: bool) -> None:
        with self._lock:
            self._add_usage(reading)
            guess = self._next_guess.pop(agent, FIRST_REST)
            if limited:
                self._rest(agent, reading.lifts_in, guess)

    def _add_usage(self, reading: Reading) -> None:
        spent = self.spent
        spent["jobs"] += 1
        if reading.tokens is None:
            spent["jobs_without_tokens"] += 1
        else:
            spent["tokens"] = (spent["tokens"] or 0) + reading.tokens
        if reading.dollars is None:
            spent["jobs_without_dollars"] += 1
        else:
            spent["dollars"] = round((spent["dollars"] or 0) + reading.dollars, 6)

    def _rest(self, agent: str, said: float | None, guess: int) -> None:
        """An agent rests for as long as it says, up to an hour at a time, or else twice as long as last time."""
        seconds = guess if said is None else min(max(said, 1), LONGEST_REST)
        self._resting_until[agent] = time.monotonic() + seconds
        self._next_guess[agent] = min(2 * guess, LONGEST_GUESS)
