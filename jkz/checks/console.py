"""Reading test results from what a runner prints. Each reader gives None if its runner did not run."""

import json
import re
from collections import Counter
from contextlib import suppress

from jkz.checks.results import Case, Status, with_unnamed
from jkz.pipeline.proofs import Counts

_GO_TEST = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+) \(\d")
_GO_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)[\t ](\d|\(cached\)|\[.+\])")
_GO_PROGRESS = re.compile(r"^(=== (RUN|PAUSE|CONT|NAME) .*|\s*--- PASS: .*)\n", re.MULTILINE)
_GO_STATUSES: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}

_CARGO_TARGET = re.compile(
    r" +(?:Running (?:unittests )?(\S+) \(.*?([^/\\]+)-[0-9a-f]{16}(?:\.exe)?\)|Doc-tests (\S+))$"
)
_CARGO_START = re.compile(r"running \d+ tests?$")
_CARGO_TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b")
_CARGO_TOTALS = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored;")
_CARGO_UNBUILT = re.compile(r"error: could not compile `(\S+)` \(((?:\w+ )?test\b[^)]*)\)")
_CARGO_STATUSES: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}

_UNITTEST_TOTALS = re.compile(r"^Ran (\d+) tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)
_PYTEST_TOTALS = re.compile(r"^(?:=+ )?((?:\d+ [a-z ]+,? )+|no tests ran )in \d+\.\d\ds\b", re.MULTILINE)


def go(output: str) -> list[Case] | None:
    """`go test -v` prints a package's tests, and then a line for the package."""
    cases: list[Case] = []
    tests: list[Case] = []
    has_run = False
    for line in _without_go_json(output):
        if test := _GO_TEST.match(line):
            tests.append(Case(test[2], _GO_STATUSES[test[1]]))
        elif package := _GO_PACKAGE.match(line):
            has_run = True
            cases += [Case(f"{package[2]}::{each.id}", each.status) for each in tests]
            if package[1] == "FAIL" and not any(each.status == "failed" for each in tests):
                cases.append(Case(package[2], "failed" if tests else "unloaded"))
            elif package[1] == "ok  " and not tests and "[no tests to run]" not in line and "\nPASS\n" not in output:
                cases.append(Case(package[2], "passed"))  # The command has set GOFLAGS itself, so no test is named.
            tests = []
    return cases if has_run else None


def _without_go_json(output: str) -> list[str]:
    """The lines that `go test -json` would have printed without that flag, each package's together."""
    plain = []
    packages: dict[str, str] = {}
    for line in output.splitlines():
        if line.startswith('{"Time":'):
            with suppress(ValueError, KeyError, TypeError):
                event = json.loads(line)
                packages[event["Package"]] = packages.get(event["Package"], "") + event["Output"]
        else:
            plain.append(line)
    return plain + "".join(packages.values()).splitlines()


def without_go_progress(output: str) -> str:
    """Take out the lines that jkz's `-v` added, which would push a failure out of the kept output."""
    return _GO_PROGRESS.sub("", output)


def cargo(output: str) -> list[Case] | None:
    cases: list[Case] = []
    tests: list[Case] = []
    target = ""
    has_run = False
    for line in output.splitlines():
        if started := _CARGO_TARGET.match(line):
            target = f"{started[2]} {started[1]}::" if started[1] else f"{started[3]} doc::"
        elif _CARGO_START.match(line):
            has_run = True
        elif test := _CARGO_TEST.match(line):
            name = re.sub(r" \(line \d+\)", "", test[1])  # A doc test moves with each edit above it.
            tests.append(Case(target + name, _CARGO_STATUSES[test[2]]))
        elif totals := _CARGO_TOTALS.match(line):
            cases += with_unnamed(tests, Counts(passed=int(totals[1]), failed=int(totals[2]), skipped=int(totals[3])))
            tests = []
        elif unbuilt := _CARGO_UNBUILT.match(line):
            has_run = True
            cases.append(Case(f"{unbuilt[1]} ({unbuilt[2]})", "unloaded"))
    return [*cases, *tests] if has_run else None


def python_totals(output: str) -> list[Case] | None:
    """The last lines of pytest and unittest, for a command such as tox that hides jkz's variables from them."""
    said: Counter[str] = Counter()
    unittest_runs = _UNITTEST_TOTALS.findall(output)
    for ran, details in unittest_runs:
        others = {word: int(number) for word, number in re.findall(r"(\w[\w ]*)=(\d+)", details)}
        said.update(others)
        said["passed"] += max(0, int(ran) - sum(others.values()))
    pytest_runs = _PYTEST_TOTALS.findall(output)
    for details in pytest_runs:
        said.update({word: int(number) for number, word in re.findall(r"(\d+) (\w+)", details)})
    totals = Counts(
        passed=said["passed"],
        failed=sum(said[word] for word in ("failed", "failures", "error", "errors", "unexpected successes")),
        skipped=sum(said[word] for word in ("skipped", "xfailed", "expected failures")),
    )
    # Other programs also end with "2 errors in 0.10s".
    is_pytest = (
        said["passed"] or said["failed"] or totals["skipped"] or said["deselected"] or "no tests ran " in pytest_runs
    )
    if unittest_runs or is_pytest:
        return with_unnamed([], totals)
    return None
