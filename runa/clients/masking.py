"""Keep the values of variables, and keys pasted into a file, out of what is shown."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

# Masking "1" or "true" would garble the text, and nothing so short is a key.
_SHORTEST = 6


def literals(entry: Any) -> list[str]:
    """What an entry spells out in its variables and headers, where a reference would have been safer."""
    sections = [entry.get(key) for key in ("env", "headers", "http_headers")] if isinstance(entry, dict) else []
    values = [value for section in sections if isinstance(section, dict) for value in section.values()]
    return [value.removeprefix("Bearer ") for value in values if isinstance(value, str) and "${" not in value]


def mask(text: str, hidden: Mapping[str, str]) -> str:
    """Replace each key of `hidden` with its value, also where it is quoted for JSON or a URL, or split into lines."""
    spellings = {
        spelling: label
        for value, label in hidden.items()
        for spelling in (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"), *value.splitlines())
        if len(spelling) >= _SHORTEST
    }
    if not spellings:
        return text
    pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(pattern, lambda found: spellings[found[0]], text)
