"""Keep the values of variables, and keys pasted into a file, out of what is shown."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

# Masking "1" or "true" would garble the text, and nothing so short is a key.
_MIN_MASKED_LENGTH = 6
_MIN_KEY_LENGTH = 16
_SECRET_NAME = re.compile("key|token|secret|pass|auth|credential|cookie", re.IGNORECASE)
# As in `--api-key VALUE`, `?token=VALUE` and `Authorization: Bearer VALUE`, in the JSON of a list of words.
_NAMED_VALUE = re.compile(
    rf'({_SECRET_NAME.pattern})[\w-]{{0,40}}(?:=|: |", ")((?:Bearer )?[^"&\s-][^"&\s]*)', re.IGNORECASE
)


def pasted_secrets(entry: Any) -> list[str]:
    """The values in an entry that may be pasted keys: by their name, or in variables and headers by their length."""
    if isinstance(entry, dict):
        sections = [entry.get(key) for key in ("env", "headers", "http_headers")]
    else:
        sections = []
    pairs = [pair for section in sections if isinstance(section, dict) for pair in section.items()]
    if isinstance(entry, dict):
        words = json.dumps([entry.get(key) for key in ("args", "url", "httpUrl")])
    else:
        words = ""
    pairs += _NAMED_VALUE.findall(words)
    return [
        value.removeprefix("Bearer ")
        for name, value in pairs
        if isinstance(value, str) and "${" not in value and (_SECRET_NAME.search(name) or len(value) >= _MIN_KEY_LENGTH)
    ]


def mask(text: str, hidden: Mapping[str, str]) -> str:
    """Replace each key of `hidden` with its value, also where it is quoted for JSON or a URL, or split into lines."""
    spellings = {
        spelling: label
        for value, label in hidden.items()
        for spelling in (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"), *value.splitlines())
        if len(spelling) >= _MIN_MASKED_LENGTH
    }
    if not spellings:
        return text
    pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(pattern, lambda found: spellings[found[0]], text)
