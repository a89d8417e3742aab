"""How each test of one run ended."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from jkz.pipeline.proofs import Counts

# A test that is expected to fail counts as skipped. `unloaded` is a file or package whose tests could not start.
Status = Literal["passed", "failed", "skipped", "unloaded"]
UNNAMED = "(unnamed)"
LONGEST_ID = 300


class Case(NamedTuple):
    """One test in a runner's report."""

    id: str
    status: Status


@dataclass(frozen=True)
class Results:
    """Each test's status, by its id."""

    statuses: dict[str, Status]

    @classmethod
    def of(cls, cases: Iterable[Case]) -> "Results":
        """An id that repeats is numbered from its second use."""
        uses: Counter[str] = Counter()
        statuses = {}
        for case in cases:
            name = " ".join(case.id.split())[:LONGEST_ID]
            uses[name] += 1
            if uses[name] > 1:
                name = f"{name} #{uses[name]}"
            statuses[name] = case.status
        return cls(statuses)

    def having(self, *wanted: Status) -> list[str]:
        return [name for name, status in self.statuses.items() if status in wanted]

    @property
    def failures(self) -> list[str]:
        return self.having("failed", "unloaded")

    @property
    def ran(self) -> int:
        return len(self.having("passed", "failed"))

    def counts(self) -> Counts:
        return Counts(passed=len(self.having("passed")), failed=len(self.failures), skipped=len(self.having("skipped")))


def with_unnamed(cases: list[Case], totals: Counts) -> list[Case]:
    """Add the tests that a runner counted but did not name."""
    named = Counter(case.status for case in cases)
    statuses: tuple[Literal["passed", "failed", "skipped"], ...] = ("passed", "failed", "skipped")
    unnamed = [
        Case(f"{UNNAMED} {status} test", status)
        for status in statuses
        for _ in range(min(totals[status], 1_000_000) - named[status])
    ]
    return [*cases, *unnamed]
