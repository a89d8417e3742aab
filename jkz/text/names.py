"""Naming a few of many things in a message."""

from collections.abc import Collection, Sequence


def first_few(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and more"
    return shown


def choices(given: str, known: Collection[str]) -> str:
    """A hint for a name that is not known: the nearest one, or else all of them."""
    from difflib import get_close_matches

    if close := get_close_matches(given.lower(), known, 1):
        return f"Did you mean `{close[0]}`?"
    return f"It can be one of: {', '.join(known)}."
