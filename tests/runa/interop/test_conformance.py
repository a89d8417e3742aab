"""The official conformance suite. docs/conformance.md is the one list of what may fail, and it must be exact."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.processes import ERAS, HANDSHAKE, STATELESS, Process, run, until

pytestmark = pytest.mark.outside

PAGE = (Path(__file__).parents[3] / "docs" / "conformance.md").read_text(encoding="utf-8")
CALLED = {
    "test_simple_text",
    "test_image_content",
    "test_audio_content",
    "test_embedded_resource",
    "test_multiple_content_types",
    "test_error_handling",
    "test_tool_with_progress",
}
ASKED = {f"test_input_required_result_{name}" for name in ("elicitation", "request_state", "tampered_state")}


@pytest.fixture(scope="module", params=ERAS)
def suite(request, node_tools, tmp_path_factory):
    """The revision, the checks of each scenario that it requires, and the server's log."""
    era, folder = request.param, tmp_path_factory.mktemp("results")
    listed = run([node_tools / "conformance", "list", "--server", "--requirements", era]).stdout
    required = re.findall(r"- (\S+)", listed.partition("Server scenarios")[2].partition("\n\n")[0])
    with Process([sys.executable, Path(__file__).with_name("conformance_app.py")]) as server:
        url = until(lambda: re.search(r"http://\S+/mcp", server.log), "the server's address")[0]
        run([node_tools / "conformance", "server", "--url", url, "--requirements", era, "-o", folder], timeout=300)
    files = {name: next(folder.glob(f"server-{name}-20*/checks.json")) for name in required}
    return era, {name: json.loads(file.read_bytes()) for name, file in files.items()}, server.log


def failures(scenarios):
    """A warning counts, since it is about something that the specification recommends."""
    return {
        (name, check["id"])
        for name, checks in scenarios.items()
        for check in checks
        if check["status"] in ("FAILURE", "WARNING")
    }


def expected(era):
    rows = re.findall(r"^\| (both|[\d-]+) \| (.*?) \| .+ \|$", PAGE.partition("## Expected failures")[2], re.MULTILINE)
    return {name for when, names in rows if when in (era, "both") for name in re.findall("`(.*?)`", names)}


def test_just_the_listed_failures_occur(suite):
    era, scenarios, _ = suite
    listed = expected(era)
    assert {name if name in listed else f"{name}:{check}" for name, check in failures(scenarios)} == listed


def test_the_page_gives_the_score(suite):
    era, scenarios, _ = suite
    passed = len(scenarios) - len({name for name, _ in failures(scenarios)})
    assert f"| {era} | {passed} of {len(scenarios)} |" in PAGE


def test_the_tools_really_ran(suite):
    """Two of the scenarios would also pass on an error that says that the tool is unknown."""
    era, _, log = suite
    assert set(re.findall(r"^ran (\w+)$", log, re.MULTILINE)) >= {HANDSHAKE: CALLED, STATELESS: CALLED | ASKED}[era]
    assert "Traceback" not in log
