"""Reading a link that jkz 0.1 stored. That is done on each read, so it also covers a link that comes from an export."""

import re
from typing import Any

from jkz.text.digests import digest

_UNCHANGED = ("failures", "failed_with", "error", "merged", "marker", "comment", "comment_digest", "opening_at")


def from_first_format(old: dict[str, Any], number: int | None, pull: int | None) -> dict[str, Any]:
    """The first format kept warnings as text. This gives the state that the same warnings are derived from."""
    warnings = old["warnings"]
    state = {name: old[name] for name in _UNCHANGED if name in old}
    state["remote_issue"] = _issue(old, number) if number else None
    state["remote_pull"] = _pull(old, pull) if pull else None
    state["taken"] = {name: seen for name, seen in old["seen"].items() if name not in old["edits"]}
    state["closed"] = old["closed"] and not old["closing"]
    state["reopened_in"] = 0 if "reopened_on_forge" in warnings else None
    state["alarm"] = warnings.get("unapproved_merge")
    state["told"] = {code: digest(text) for code, text in warnings.items()}
    if old["reviews"]:
        state["told"]["review_comments"] = digest(old["reviews"])
    return state


def _issue(old: dict[str, Any], number: int) -> dict[str, Any]:
    warnings = old["warnings"]
    state = "closed" if old["closed"] else "open"
    other_store = warnings.get("other_store", "")
    return {
        "number": number,
        "url": old["url"],
        "state": "gone" if "gone_from_forge" in warnings else state,
        "is_labelled": "unlabelled_on_forge" not in warnings,
        "phase_labels": [old["label"]] if old["label"] else [],
        "edits": old["edits"],
        "first_label": _word(r"It had the label (\S+)", other_store),
        "stray_label": old["other_label"],
        "stray_at": old["other_label_at"],
        "stray_times": 2 if "keeps coming back" in other_store else int(bool(old["other_label"])),
    }


def _pull(old: dict[str, Any], number: int) -> dict[str, Any]:
    warnings = old["warnings"]
    if old["merged"] == number:
        state = "merged"
    elif "was deleted. Reopen" in warnings.get("pull_closed", ""):
        state = "deleted"
    elif old["pull_ended"]:
        state = "closed"
    else:
        state = "open"
    misdirected = warnings.get("pull_retargeted") or warnings.get("merged_elsewhere", "")
    return {
        "number": number,
        "url": old["pull_url"],
        "branch": old["pull_branch"],
        "base": _word(r"into (\S+), and not into", misdirected),
        "state": state,
        "head": old["pull_pushed"],
        "commit": old["pull_ended"],
        "is_foreign": bool(old["pull_pushed"]),
        "comments": old["reviews"],
        "earlier": old["earlier_pulls"],
    }


def _word(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None
