"""What each page shows. Every query is bounded, so a page costs the same however long the history."""

from collections.abc import Callable, Mapping
from typing import Any

from jkz.config.workspace import Workspace

Values = dict[str, Any]
Query = Mapping[str, str]
Page = Callable[[Workspace, Query], Values]
"""Gives the values for the template of its own name."""
