"""Reading the files in which test runners report. Each reader raises ValueError for a file that is not a report."""

import json
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from jkz.checks.results import Case, Status

JEST_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}
LINE_STATUSES = ("passed", "failed", "skipped", "unloaded")


def junit(content: bytes) -> list[Case]:
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not XML: {error}") from None
    if root.tag not in ("testsuites", "testsuite"):
        raise ValueError(f"it starts with <{root.tag}>, where JUnit XML has <testsuites> or <testsuite>")
    return [_junit_case(element) for element in root.iter("testcase")]


def _junit_case(element: ElementTree.Element) -> Case:
    name = _junit_id(element.get("file", ""), element.get("classname", ""), element.get("name", ""))
    error = element.find("error")
    if error is not None and error.get("message") == "collection failure":  # pytest's words
        return Case(name, "unloaded")
    if error is not None or element.find("failure") is not None:
        return Case(name, "failed")
    if element.find("skipped") is not None or element.get("status") in ("notrun", "disabled", "skipped"):
        return Case(name, "skipped")
    return Case(name, "passed")


def _junit_id(file: str, classname: str, name: str) -> str:
    """For pytest, the id that its command line takes."""
    module = file.removesuffix(".py").replace("/", ".")
    if file and not classname and name == module:
        return file
    if file and f"{classname}.".startswith(f"{module}."):
        return "::".join([file, *classname.removeprefix(module).split(".")[1:], name])
    return "::".join(filter(None, [classname, name]))


def jest(content: bytes) -> list[Case]:
    """What `jest --json` writes, and vitest's reporter `json`."""
    try:
        return [case for file in json.loads(content)["testResults"] for case in _jest_cases(file)]
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"it is not in jest's form: {error!r}") from None


def _jest_cases(file: dict[str, Any]) -> Iterator[Case]:
    tests = file["assertionResults"]
    for test in tests:
        titles = filter(None, [file["name"], *test["ancestorTitles"], test["title"]])
        yield Case("::".join(titles), JEST_STATUSES.get(test["status"], "skipped"))
    if file["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
        yield Case(file["name"], "failed" if tests else "unloaded")


def lines(content: bytes) -> list[Case]:
    """What jkz's own probes write: a JSON list of an id and a status on each line."""
    try:
        cases = [Case(*json.loads(line)) for line in content.splitlines()]
    except (TypeError, RecursionError) as error:
        raise ValueError(f"a line is not a test's result: {error}") from None
    if not all(isinstance(case.id, str) and case.status in LINE_STATUSES for case in cases):
        raise ValueError("a line is not a test's result")
    return cases
