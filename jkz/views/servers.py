"""What `jkz servers` shows."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from jkz.views.layout import table

if TYPE_CHECKING:
    from jkz.servers.command_results import Added, Answer, Checks, Overview, Removed


def format_overview(result: Overview) -> str:
    rows = [
        (
            row["name"],
            row["group"],
            "yes" if row["declared"] else "no",
            ", ".join(row["missing"]) or None,
            row["description"],
        )
        for row in result["servers"]
    ]
    return table("name, group, declared, missing, gives", rows, "No server.")


def _edit(result: Added | Removed, lines: dict[str, list[str]]) -> list[str]:
    summary = [text.format(", ".join(names)) for text, names in lines.items() if names] or ["Nothing to change."]
    if result["dry_run"] and result["diff"]:
        return [result["diff"], *summary]
    return summary


def format_added(result: Added) -> str:
    added = "Would add {}." if result["dry_run"] else "Added {}."
    lines = {
        added: result["added"],
        "Already there: {}.": result["unchanged"],
        "Kept your own entry for {}; --force replaces it.": result["kept"],
    }
    return "\n".join([*_edit(result, lines), *(f"Note: {note}" for note in result["notes"])])


def format_removed(result: Removed) -> str:
    removed = "Would remove {}." if result["dry_run"] else "Removed {}."
    lines = {
        removed: result["removed"],
        "Kept (remove these by name): {}.": result["kept"],
    }
    return "\n".join(_edit(result, lines))


def format_checks(result: Checks) -> str:
    width = max(len(row["name"]) for row in result["servers"])
    lines = []
    for row in result["servers"]:
        if row["ok"]:
            count = f"{len(row['tools'])} tool{'s' * (len(row['tools']) != 1)}"
            lines.append(f"ok      {row['name']:{width}}  {count} in {row['seconds']:.1f} s")
        else:
            lines += [f"failed  {row['name']}", *(f"  {line}" for line in f"{row['cause']}\n{row['fix']}".split("\n"))]
    return "\n".join(lines)


def format_answer(result: Answer) -> str:
    blocks = [block.get("text", f"({block['type']}: --json shows it)") for block in result["content"]]
    if blocks:
        return "\n".join(blocks)
    return json.dumps(result["structured"], indent=2, ensure_ascii=False)
