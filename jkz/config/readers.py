"""The parts that jkz.toml's schema is made of.

A reader takes a key and its value. It returns the value as the program uses it, or raises an error that names the key.
"""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from jkz.config import discovery
from jkz.limits import invalid
from jkz.text.names import choices
from runa import CommandError

Reader = Callable[[str, Any], Any]

# Agents and clones can write the file, so it must not be able to set these.
VARIABLES_ONLY = (
    "auto_approve",
    "automations_enabled",
    "approvers",
    "database_url",
    "job",
    "forge_token",
    "notify",
    "project",
    "session",
)
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def mistake(key: str, what: str, hint: str | None = None) -> CommandError:
    return invalid(f"{discovery.FILE}: `{key}` {what}.", hint)


def flag(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise mistake(key, "must be true or false")
    return value


def text(key: str, value: Any) -> str:
    if not isinstance(value, str):
        raise mistake(key, "must be text in quotes")
    return value


def texts(key: str, value: Any) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise mistake(key, "must be a list")
    if not all(isinstance(item, str) and item and "\0" not in item for item in value):
        raise mistake(key, "must be a list of texts in quotes, none of them empty")
    return tuple(value)


def in_seconds(duration: str) -> int | None:
    """The seconds of a text such as "15m", or None if it is not one."""
    match = re.fullmatch(r"([1-9][0-9]{0,5}) ?([smhd])", duration.strip().lower())
    return int(match[1]) * UNITS[match[2]] if match else None


def seconds(key: str, value: Any) -> int:
    if not isinstance(value, str):
        raise mistake(key, 'must be text in quotes, such as "60s"')
    found = in_seconds(value)
    if found is None:
        raise mistake(key, 'must be a whole number and a unit, such as "90s", "15m", "24h" or "7d"')
    return found


def number(low: float, high: float, *, whole: bool = False) -> Reader:
    def read(key: str, value: Any) -> Any:
        if type(value) not in (int, float) or (whole and not isinstance(value, int)):
            raise mistake(key, "must be a whole number" if whole else "must be a number")
        if not low <= value <= high:
            raise mistake(key, f"must be from {low} to {high}")
        return value

    return read


def one_of(known: Collection[str], what: str, advice: str = "") -> Reader:
    def read(key: str, value: Any) -> str:
        if text(key, value) not in known:
            raise mistake(key, f"is not {what}", f"{choices(value, known)} {advice}".strip())
        return str(value)

    return read


def each(item: Reader) -> Reader:
    """A list of texts, each of which `item` reads."""
    return lambda key, value: tuple(item(key, one) for one in texts(key, value))


def such_that(reader: Reader, holds: Callable[[Any], object], otherwise: str, hint: str | None = None) -> Reader:
    """`reader`, with one more condition on what it returns."""

    def read(key: str, value: Any) -> Any:
        found = reader(key, value)
        if not holds(found):
            raise mistake(key, otherwise, hint)
        return found

    return read


def table(fields: Mapping[str, Reader], *, required: Mapping[str, Any] | None = None) -> Reader:
    """A table with only these keys. A `required` key that is absent is read as its empty value, for the error."""

    def read(key: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise mistake(key, "must be a table")
        prefix = f"{key}." if key else ""
        for name in value:
            check_known(prefix, name, fields)
        given = {**(required or {}), **value}
        return {name: fields[name](prefix + name, item) for name, item in given.items()}

    return read


def check_known(prefix: str, name: str, known: Collection[str]) -> None:
    if name.lower() in VARIABLES_ONLY:
        hint = f"Remove it, and set JKZ_{name.upper()} in the environment."
        raise mistake(prefix + name, "cannot be set in this file, which agents and clones can write", hint)
    if name not in known:
        raise mistake(prefix + name, "is not a known key", choices(name, known))


def named(entry: Reader, most: int = 100) -> Reader:
    """Tables under names of the user's choice, such as [checks.NAME]."""

    def read(key: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise mistake(key, "must be a table")
        if len(value) > most:
            raise mistake(key, f"can have at most {most} {key}")
        for name, item in value.items():
            if not isinstance(item, Mapping) or not re.fullmatch(r"\w[\w.-]{0,63}", name):
                raise mistake(f"{key}.{name}", "must be a table, named with up to 64 letters, digits, dots and dashes")
        return {name: entry(f"{key}.{name}", item) for name, item in value.items()}

    return read
