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
    if not isinstance(entry, dict):
        return []
    pairs = []
    for key in ("env", "headers", "http_headers"):
        if isinstance(entry.get(key), dict):
            pairs += entry[key].items()
    words = json.dumps([entry.get(key) for key in ("args", "url", "httpUrl")])
    pairs += _NAMED_VALUE.findall(words)
    return [value.removeprefix("Bearer ") for name, value in pairs if _may_be_a_key(name, value)]


def _may_be_a_key(name: str, value: object) -> bool:
    if not isinstance(value, str) or "${" in value:
        return False
    return bool(_SECRET_NAME.search(name)) or len(value) >= _MIN_KEY_LENGTH


def mask(text: str, hidden: Mapping[str, str]) -> str:
    """Replace each key of `hidden` with its value, also where it is quoted for JSON or a URL, or split into lines."""
    spellings = {}
    for value, label in hidden.items():
        in_json = json.dumps(value)[1:-1]
        in_url = quote(value, safe="", errors="replace")
        for spelling in (value, in_json, in_url, *value.splitlines()):
            if len(spelling) >= _MIN_MASKED_LENGTH:
                spellings[spelling] = label
    if not spellings:
        return text
    pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(pattern, lambda found: spellings[found[0]], text)
