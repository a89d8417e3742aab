"""What only a command line can do with an argument: take it from a variable, a file or standard input."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from runa.cli.options import called, repeats, single_value
from runa.core.errors import invalid
from runa.core.parameters import Parameter

MAX_FILE = 16 * 2**20


def gathered(parameters: Iterable[Parameter], words: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The arguments for the call path, and what to call each in an error."""
    given, names = {}, {}
    for parameter in parameters:
        name, variable = parameter.name, parameter.param.env
        names[name] = called(parameter)
        if name in words:
            given[name] = value_of(parameter, words[name])
        elif variable and (text := os.environ.get(variable)):
            given[name], names[name] = parameter.from_variable(text), f"{names[name]} (from {variable})"
    return given, names


def value_of(parameter: Parameter, words: Any) -> Any:
    if not isinstance(words, list):
        return _read(parameter, words) if isinstance(words, str) else words
    items = [_read(parameter, word, index) for index, word in enumerate(words)]
    # A lone JSON list is the whole value, unless it could be one item.
    fixed = any(len(option.get("prefixItems", ())) > 1 for option in parameter.shape.options)
    ambiguous = not fixed and _kinds(parameter, 0) & {"string", "array"}
    return items[0] if len(items) == 1 and items[0].lstrip().startswith("[") and not ambiguous else items


def _kinds(parameter: Parameter, index: int) -> set[str]:
    return {option.get("type", "string") for option in single_value(parameter, index)}


def _read(parameter: Parameter, word: str, index: int | None = None) -> str:
    kinds = parameter.kinds if index is None else _kinds(parameter, index)
    is_json = "string" not in kinds and (repeats(parameter) or kinds & {"object", "array"})
    if word == "-" and parameter.param.file:
        return _text_of(parameter, sys.stdin.fileno())
    if word.startswith("@") and (parameter.param.file or is_json):
        text = word[1:] if word.startswith("@@") else _text_of(parameter, os.path.expanduser(word[1:]))  # noqa: PTH111
        if is_json and not text:  # It would count as left out.
            raise invalid(f"{called(parameter)}: {word[1:]} is empty, and JSON was expected.")
        return text
    return word


def _text_of(parameter: Parameter, source: str | int) -> str:
    cannot = f"{called(parameter)}: cannot read {source if isinstance(source, str) else 'standard input'}"
    try:
        with open(source, encoding="utf-8-sig", closefd=isinstance(source, str)) as file:
            text = file.read(MAX_FILE + 1)
    except OSError as error:
        raise invalid(f"{cannot}: {error.strerror}.", "To pass text that starts with @, write @@.") from None
    except UnicodeDecodeError:
        raise invalid(f"{cannot}: it is not UTF-8 text.", "Save it as UTF-8.") from None
    if len(text) > MAX_FILE:
        raise invalid(f"{cannot}: it is over the limit of 16 MiB.")
    return text
