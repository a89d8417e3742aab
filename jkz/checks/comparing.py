"""What two or three runs of a check say about a change. Nothing here runs anything."""

import re
from collections import Counter
from collections.abc import Iterable

from jkz.checks.results import UNNAMED, Results


def broken(old_tests: Results, commit: Results) -> list[str]:
    """The base's tests that fail on the new code, where the commit's own run does not show that."""
    shown = set(commit.failures)
    return [name for name in old_tests.failures if name not in shown]


def newly_skipped(base: Results, commit: Results) -> list[str]:
    return [name for name in commit.having("skipped") if base.statuses.get(name) in ("passed", "failed")]


def arrived_skipped(base: Results, commit: Results) -> list[str]:
    """New tests that are skipped, unless as many skipped ones have gone, as in a rename."""
    arrived = [name for name in commit.having("skipped") if name not in base.statuses]
    left = [name for name in base.having("skipped") if name not in commit.statuses]
    if len(arrived) <= len(left):
        return []
    moved = set(map(_last_part, left))
    return [name for name in arrived if _last_part(name) not in moved] or arrived


def gone(base: Results, commit: Results, old_tests: Results | None = None) -> list[str]:
    """The tests that ran on the base, are not in the commit's run, and were not seen to pass on the new code."""
    missing = [name for name in base.having("passed", "failed") if name not in commit.statuses]
    if old_tests is None:
        return missing
    seen = old_tests.having("passed")
    # An id can hold a parameter that differs in each run, such as a time. Then its function's rows are counted.
    fresh_rows = Counter(_function(name) for name in seen if name not in base.statuses)
    unseen = []
    for name in missing:
        if name not in old_tests.statuses and fresh_rows[_function(name)] > 0:
            fresh_rows[_function(name)] -= 1
        elif old_tests.statuses.get(name) != "passed":
            unseen.append(name)
    return unseen


def proving(base: Results | None, without_change: Results, commit: Results) -> list[str]:
    """The tests that fail on the base's code and pass on the commit, new ones first."""
    names = [name for name in without_change.having("failed") if commit.statuses.get(name) == "passed"]
    return sorted(names, key=lambda name: base is not None and name in base.statuses)


def proving_by_not_loading(base: Results | None, without_change: Results, commit: Results) -> list[str]:
    """The new tests that pass on the commit, and whose file or package does not load on the base's code."""
    if not without_change.having("unloaded"):
        return []
    passed = [name for name in commit.having("passed") if name not in without_change.statuses]
    return [name for name in passed if base is None or name not in base.statuses]


def fails_only_what_base_fails(base: Results, commit: Results) -> bool:
    failures = commit.failures
    return bool(failures) and not has_unnamed(failures) and set(failures) <= set(base.failures)


def complains_only_as_base_does(base_output: str, output: str) -> bool:
    """For a failure that no test explains, as a linter's. Numbers are ignored, since lines move and times vary."""
    complaints = _lines(output)
    return bool(complaints) and complaints <= _lines(base_output)


def has_unnamed(names: Iterable[str]) -> bool:
    return any(name.startswith(UNNAMED) for name in names)


def _lines(output: str) -> Counter[str]:
    return Counter(re.sub(r"\d+", "0", line.strip()) for line in output.splitlines() if line.strip())


def _last_part(name: str) -> str:
    return re.split(r"::|\.", name.partition("[")[0])[-1]


def _function(name: str) -> str:
    return re.sub(r"\d+", "0", name.partition("[")[0])
