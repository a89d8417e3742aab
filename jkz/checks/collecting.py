"""Getting a result for each test out of a check, with no setting.

Variables ask the runners for reports, so it also works behind make, npm or a script.
"""

import json
import os
import re
import shlex
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from pathlib import Path

from jkz.checks import console, reports
from jkz.checks.results import Case, Results
from jkz.config.policy import Check
from jkz.jobs.clones import Clone
from jkz.text.output import without_colour

PROBES = ("sitecustomize.py", "preload.cjs", "reporter.cjs")
READERS: dict[str, Callable[[bytes], list[Case]]] = {
    ".xml": reports.junit,
    ".json": reports.jest,
    ".jsonl": reports.lines,
}
_PYTEST_REPORT = re.compile(r"^-+ generated xml file: .*jkz-probes.* -+\n", re.MULTILINE)
_JEST_REPORT = re.compile(r"^(Test results|JSON report) written to:? .*jkz-probes.*\n", re.MULTILINE)


class UnreadableReport(Exception):
    """A file that `junit` names is not a report."""


class Collector:
    """Prepares one run of a check in a clone, and then reads what the run reported."""

    def __init__(self, clone: Clone, check: Check) -> None:
        self.clone = clone
        self.check = check
        self.project = clone.inside(clone.folder)
        self.folder = Path(tempfile.mkdtemp(prefix="jkz-probes-", dir=clone.tmp))
        (self.folder / "reports").mkdir()
        for name in PROBES:
            (self.folder / name).write_bytes((resources.files(__package__) / "probes" / name).read_bytes())
        self.earlier = self._named_reports()  # A report that was committed, or made by `setup`, is not this run's.

    def command(self) -> list[str]:
        """cargo has no variable for this: it must name each test, and go on after a target fails."""
        words = list(self.check.run)
        if Path(words[0]).stem != "cargo" or words[1:2] != ["test"] or self.check.junit:
            return words
        rest = [word for word in words[2:] if word not in ("-q", "--quiet", "--no-fail-fast")]
        return [*words[:2], "--no-fail-fast", *rest]

    def variables(self) -> dict[str, str]:
        if self.check.junit:
            return {}
        folder = str(self.clone.inside(self.folder))
        report = shlex.quote(f"--junitxml={folder}/reports/$JKZ_REPORT.xml")
        preload = json.dumps(f"{folder}/preload.cjs", ensure_ascii=False)
        given = self.clone.command(self.check.run).env

        def before_given(name: str, value: str, separator: str = " ") -> str:
            return separator.join(filter(None, [value, given.get(name)]))

        pytest_options = f"{report} -o junit_family=xunit1 --continue-on-collection-errors"
        return {
            "PYTEST_ADDOPTS": before_given("PYTEST_ADDOPTS", pytest_options),
            "PYTHONPATH": before_given("PYTHONPATH", folder, os.pathsep),
            "NODE_OPTIONS": before_given("NODE_OPTIONS", f"--require {preload}"),
            "GOFLAGS": before_given("GOFLAGS", "-test.v"),  # which only `go test` takes, unlike -v and -json
        }

    def runner_started(self) -> bool:
        return os.path.lexists(self.folder / "reports" / "started")

    def results(self, output: str) -> Results | None:
        """None if no test runner reported."""
        if self.check.junit:
            found = self._read_named_reports()
        else:
            found = self._read_own_reports(output)
        if not found and not self.check.junit and (totals := console.python_totals(output)) is not None:
            found = [totals]
        if not found:
            return None
        return Results.of(Case(self._storable(case.id), case.status) for report in found for case in report)

    def _storable(self, name: str) -> str:
        text = without_colour(name).encode(errors="replace").decode().replace("\0", "")
        return self._relative(self.clone.secrets.mask(text))

    def tidy(self, output: str) -> str:
        """The output as it would be without the probes, and with paths that are the same in every clone."""
        output = _JEST_REPORT.sub("", _PYTEST_REPORT.sub("", output))
        return self._relative(console.without_go_progress(output))

    def _relative(self, text: str) -> str:
        folder = self.project
        return text.replace(f"file://{folder}/", "").replace(f"{folder}/", "").replace(str(folder), ".")

    def _read_own_reports(self, output: str) -> list[list[Case]]:
        paths = [path for path in sorted(self.folder.glob("reports/*")) if path.stem != "nested"]
        found = [console.go(output), console.cargo(output)]
        for path in paths:
            with suppress(OSError, ValueError):  # A report that was cut short is no report.
                if path.suffix in READERS:
                    found.append(READERS[path.suffix](self.clone.read(path)))
        return [cases for cases in found if cases is not None]

    def _named_reports(self) -> dict[Path, int]:
        paths = self.clone.folder.glob(self.check.junit) if self.check.junit else ()
        return {path: path.lstat().st_ctime_ns for path in sorted(paths) if not path.is_dir()}

    def _read_named_reports(self) -> list[list[Case]]:
        found = []
        for path, changed in self._named_reports().items():
            if self.earlier.get(path) != changed:
                try:
                    found.append(reports.junit(self.clone.read(path)))
                except (OSError, ValueError) as error:
                    name = path.relative_to(self.clone.folder)
                    raise UnreadableReport(f"The report {name} cannot be read: {error}.") from None
        return found
