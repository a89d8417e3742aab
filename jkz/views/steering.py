"""The digest, and the routes that a project has."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jkz.views.issues import format_changed
from jkz.views.layout import columns, line, paragraphs, section, when
from jkz.views.runner import format_total

if TYPE_CHECKING:
    from jkz.operations.digest import Digest
    from jkz.operations.route_costs import ShownRoute
    from jkz.runner.by_hand import Taken
    from jkz.runner.trying import Tried

TITLE = 40


def format_digest(digest: Digest) -> str:
    merged = [(when(each["at"]), each["issue"], line(each["title"], 2 * TITLE)) for each in digest["merged"]]
    waiting = [
        (each["issue"], line(each["title"], TITLE), line(each["why"], 60), each["command"] or "")
        for each in digest["waiting"]
    ]
    failed = [(when(each["at"]), each["issue"], line(each["what"], 100)) for each in digest["failed"]]
    cut_short = digest["cut_short"]
    return paragraphs(
        f"Since {when(digest['since'])}",
        section("Merged", columns(merged, "  ")) or "Nothing was merged.",
        section("Waiting now", columns(waiting, "  ")) or "Nothing waits.",
        section("Failed", columns(failed, "  ")) or "Nothing failed.",
        f"There is more under {' and '.join(cut_short)}: see `jkz get-status` and `jkz log`." if cut_short else None,
        format_total(digest["cost"]),
    )


def format_taken(taken: Taken) -> str:
    return paragraphs(format_changed(taken), f"The work so far\n  cd {shlex.quote(taken['folder'])}")


def format_tried(tried: Tried) -> None:
    """The command has printed all that there is to say."""


def routes_section(routes: Sequence[ShownRoute]) -> str | None:
    rows = []
    for route in routes:
        name = f"{route['name']} (default)" if route["default"] else route["name"]
        rows.append((name, route["runs"], ", ".join(route["roles"])))
    title = "Routes, with the agent runs of a feature that passes each round. Choose with --route or default_route."
    return section(title, columns(rows, "  "))
