"""The short spellings that people type on a command line or in a variable."""

import json
import re
from typing import Any

from runa.core.schemas import MEMBERS, Schema

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|[smhdw]) ?"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def as_word(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def from_word(word: str, options: list[Schema]) -> Any:
    """A duration such as `1h30m`, or an enum member's name, as a caller over MCP would send it."""
    values = [as_word(value) for option in options for value in option.get("enum", ())]
    if word in values or any(map(_is_free_text, options)):
        return word
    for option in options:
        if option.get("format") == "duration" and re.fullmatch(f"(?:{_AMOUNT})+", word, re.ASCII):
            seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_AMOUNT, word))
            return round(seconds, 6)
        members = option.get(MEMBERS, {})
        if word in members:
            return members[word]
        alike = [name for name in members if name.casefold() == word.casefold().replace("-", "_")]
        if len(alike) == 1:
            return members[alike[0]]
    return word


def _is_free_text(option: Schema) -> bool:
    return option.get("type") == "string" and "enum" not in option and "format" not in option
