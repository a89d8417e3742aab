"""Change one table of a TOML text, and leave every other character.

tomlkit reads and writes values. Lines are removed here, since it moves the comments and tables beside a deleted one.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from runa.clients.syntax import MalformedError, line_ending

_TOKEN = re.compile(
    r"""
      "{3} (?: \\. | [^\\] )*? "{3,5}   # A multi-line string.
    | '{3} .*? '{3,5}                   # A multi-line literal string.
    | " (?: \\. | [^"\\] )* "
    | ' [^']* '
    | \# [^\r\n]*                       # A comment.
    | [\[\]{}\n]
    """,
    re.VERBOSE | re.DOTALL,
)


def parse(text: str) -> Any:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        message = str(error)
    if " at line " not in message:  # Before 0.15, tomlkit does not say where a key is repeated.
        try:
            tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            message = str(error)
    raise MalformedError(message)


def set_entry(text: str, key: str, name: str, entry: dict[str, Any]) -> str:
    """Set `[key.name]`, as the last table of the text."""
    newline = line_ending(text)
    text = remove_entry(text, key, name)
    table = tomlkit.dumps({key: {name: entry}}).replace("\n", newline)
    if not text:
        return table
    if text.endswith("\n"):
        return text + newline + table
    return text + newline * 2 + table.removesuffix(newline)


def remove_entry(text: str, key: str, name: str) -> str:
    """Take `[key.name]` out: the exact reverse of adding it. Comments inside it stay behind."""
    document = tomlkit.parse(text)
    if isinstance(document.get(key), InlineTable):
        raise MalformedError(f"{key} is an inline table; write each server as a [{key}.NAME] table")
    if name not in document.get(key, {}):
        return text
    newline = line_ending(text)
    kept = []
    header = ""
    for statement in _statements(text):
        if statement.lstrip().startswith("["):
            header = statement
            data = parse(header)
        else:
            data = parse(header + statement)
        if name in data.get(key, {}):
            kept += [comment + newline for comment in _comments(statement)]
        else:
            kept.append(statement)
    left = "".join(kept)
    was_the_last_table = text.startswith(left) and left.endswith(newline * 2)
    if not was_the_last_table:
        return left
    if text.endswith("\n"):
        return left.removesuffix(newline)
    return left.removesuffix(newline * 2)


def _statements(text: str) -> Iterator[str]:
    """Each header, key with its value, or line of neither, with its line end."""
    start = 0
    depth = 0
    for token in _TOKEN.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        elif token[0] == "\n" and depth == 0:
            yield text[start : token.end()]
            start = token.end()
    if start < len(text):
        yield text[start:]


def _comments(statement: str) -> list[str]:
    return [token for token in _TOKEN.findall(statement) if token.startswith("#")]
