"""The servers that jkz offers, and the words that select them."""

import tomllib
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from runa import CommandError

PIPELINE = "jkz-pipeline"


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8"))


def select(words: Iterable[str], names: Collection[str]) -> list[str]:
    """The selected `names`. Each word is a name, a group or `all`, in any letter case."""
    meanings = {"all": list(names)}
    for name, offer in catalogue().items():
        if "group" in offer:
            members = meanings.setdefault(offer["group"], [])
            if name in names:
                members.append(name)
    meanings |= {name.lower(): [name] for name in names} | {name: [name] for name in names}
    selected = []
    for word in words:
        spelling = word if word in meanings else word.lower()
        if spelling not in meanings:
            raise unknown(word, meanings)
        selected += meanings[spelling]
    return list(dict.fromkeys(selected))


def unknown(word: str, choices: Collection[str]) -> CommandError:
    if (name := word.lower()) in catalogue():
        return CommandError(f"{name} is not in .mcp.json.", code="not_found", hint=f"Run `jkz servers add {name}`.")
    near = get_close_matches(word, choices, n=1)
    hint = "`jkz servers list` shows the names."
    if near:
        hint = f"Did you mean {near[0]}?"
    return CommandError(f'There is no server "{word}".', code="not_found", hint=hint)
