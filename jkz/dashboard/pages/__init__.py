"""What each page shows. Every query is bounded, so a page costs the same however long the history."""

from collections.abc import Callable, Mapping
from typing import Any

from jkz import limits
from jkz.config.workspace import Workspace

Values = dict[str, Any]
Query = Mapping[str, str]
Page = Callable[[Workspace, Query], Values]
"""Gives the values for the template of its own name."""


def number(query: Query, name: str) -> int | None:
    text = query.get(name, "")
    if text and not (text.isascii() and text.isdigit() and len(text) < 10):
        raise limits.invalid(f"`{name}` must be a whole number.")
    return int(text) if text else None
