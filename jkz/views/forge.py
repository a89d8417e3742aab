"""A pass between jkz and the forge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from jkz.views.layout import columns, paragraphs, section

if TYPE_CHECKING:
    from jkz.forge.passes import Line
    from jkz.forge.sync import Synced

SHOWN = 60


def format_synced(result: Synced) -> str:
    requests = result["requests"]
    summary = f"{result['repo']}: {requests} {'request' if requests == 1 else 'requests'}"
    if result["dry_run"]:
        title = "A pass would do this. Nothing has been changed."
    else:
        title = "Done"
        summary += f", {_waiting(result['waiting'])}"
    if not (result["done"] or result["problems"]):
        return paragraphs("Nothing has changed.", f"{summary}.")
    problems = section("Problems", _lines(result["problems"]))
    return paragraphs(section(title, _lines(result["done"])), problems, f"{summary}.")


def _waiting(issues: int) -> str:
    if not issues:
        return "nothing to send"
    if issues == 1:
        return "1 issue has something to send"
    return f"{issues} issues have something to send"


def _lines(lines: Sequence[Line]) -> str:
    rest = ""
    if len(lines) > SHOWN:
        rest = f"\n  and {len(lines) - SHOWN} more, which --json lists"
    return columns(((each["issue"], each["text"]) for each in lines[:SHOWN]), "  ") + rest
