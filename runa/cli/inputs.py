"""What only a command line can do with an argument: take it from a variable, a file, a pipe or a prompt."""

import codecs
import io
import json
import os
import re
import stat
import sys
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runa.cli.options import display_name, repeats, takes_files, takes_pairs
from runa.core.binary import bytes_as_text, escape_file_name
from runa.core.errors import invalid
from runa.core.files import File, file_as_data
from runa.core.parameters import EMPTY, Parameter
from runa.core.schemas import is_path, is_secret, takes_empty_text
from runa.core.signature import Signature
from runa.core.words import from_word

if TYPE_CHECKING:
    from runa.core.fields import Field

MAX_FILE = 16 * 2**20


class ArgumentReader:
    """Turns a command line's words into JSON data. With no `stdin`, nothing is prompted for and `-` is text."""

    def __init__(self, stdin: Any) -> None:
        self._stdin = stdin

    def gather(
        self, signature: Signature, words: Mapping[str, Any], field_words: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """The arguments for the call path, and what to call each in an error.

        The keys of `field_words` are indexes into `signature.fields`.
        """
        given: dict[str, Any] = {}
        names: dict[str, str] = {}
        indexes = sorted(map(int, field_words))
        words_by_field = {signature.fields[index]: field_words[str(index)] for index in indexes}
        for parameter in signature.parameters.values():
            name = parameter.name
            variable = parameter.param.env
            names[name] = display_name(parameter)
            own_fields = [field for field in words_by_field if field.parameter is parameter]
            if name in words:
                given[name] = self.value_of(parameter, words[name])
            elif variable and (text := os.environ.get(variable)):
                given[name] = parameter.from_variable(text)
                names[name] = f"{names[name]} (from {variable})"
            elif parameter.param.prompt and not own_fields and (text := self._prompt(parameter)):
                if takes_files(parameter):
                    given[name] = self.value_of(parameter, text)
                else:
                    given[name] = from_word(text, parameter.word_schemas())
            if own_fields or (parameter.param.flatten and parameter.required and name not in given):
                if name in given:
                    whole = _as_object(parameter, given[name])
                else:
                    whole = _default_fields(parameter)
                for field in own_fields:
                    _set_field(whole, field, self.value_of(field, words_by_field[field]))
                given[name] = whole
                names |= {field.name: field.flag for field in signature.fields if field.parameter is parameter}
        return given, names

    def _prompt(self, parameter: Parameter) -> str:
        """Ask on stderr. An empty answer leaves the parameter out, and a terminal asks again for a required one."""
        if not self._stdin:
            return ""
        secret = is_secret(parameter.shape.schema)
        question = _question(parameter, secret=secret)
        line = self._read_answer(question, secret=secret)
        while line == "\n" and parameter.required and self._stdin.isatty():
            line = self._read_answer(question, secret=secret)
        return line.rstrip("\r\n")

    def _read_answer(self, question: str, *, secret: bool) -> str:
        """A line with its line end, or "" at the end of input."""
        if secret and self._stdin.isatty():
            from getpass import getpass

            try:
                return getpass(f"{question}: ") + "\n"
            except EOFError:
                return ""
        end = "" if self._stdin.isatty() else "\n"
        print(f"{question}: ", end=end, file=sys.stderr, flush=True)
        line: bytes = self._stdin.buffer.readline()  # The text layer would read ahead, and take what `-` is to read.
        return line.decode(self._stdin.encoding, self._stdin.errors).replace("\r\n", "\n")

    def value_of(self, parameter: Parameter, words: Any) -> Any:
        if isinstance(words, bool):
            return words
        if takes_files(parameter):
            if words == [""]:
                return []
            if isinstance(words, list):
                return [self._file(parameter, word) for word in words]
            return self._file(parameter, words)
        if words in ("null", ["null"]) and _null_means_none(parameter):
            return None
        if words == [""] and repeats(parameter) and not parameter.positional:
            return []
        if takes_pairs(parameter):
            return self._pairs(parameter, words if isinstance(words, list) else [words])
        if words in ("-", ["-"]) and repeats(parameter) and self._has_piped_list(parameter):
            return self._piped_list(parameter)
        if not isinstance(words, list):
            return self._read(parameter, words)
        return self._items(parameter, words)

    def _items(self, parameter: Parameter, words: list[str]) -> Any:
        """A lone JSON list is the whole value, unless it could be one item."""
        items = [self._read(parameter, word, index) for index, word in enumerate(words)]
        is_lone_json_list = len(items) == 1 and str(items[0]).lstrip().startswith("[")
        needs_several = any(len(option.get("prefixItems", ())) > 1 for option in parameter.shape.options)
        could_be_an_item = _kinds(parameter, 0) & {"string", "array"}
        if is_lone_json_list and (needs_several or not could_be_an_item):
            return items[0]
        return items

    def _file(self, parameter: Parameter, word: str) -> dict[str, str]:
        if not word:
            raise invalid(f"{display_name(parameter)}: expected a file's path, or - for standard input.")
        if word == "-" and self._stdin:
            return file_as_data(File("stdin", self._bytes_of(parameter, None)))
        path = os.path.expanduser(word)  # noqa: PTH111
        name = escape_file_name(Path(path).name)
        return file_as_data(File(name, self._bytes_of(parameter, path)))

    def _pairs(self, parameter: Parameter, words: list[str]) -> Any:
        """Each `key=value` adds to the dict. Of several JSON objects, the last counts."""
        whole = None
        pairs = {}
        for word in words:
            key, equals, text = word.partition("=")
            if equals and key and not word.lstrip().startswith(("{", "@")):
                pairs[key] = from_word(text, parameter.item_schemas(parameter.word_schemas()[0]))
            else:
                whole = self._read(parameter, word)
        if whole is None:
            return pairs
        is_object_or_blank = whole.lstrip()[:1] in ("{", "")
        if pairs or not is_object_or_blank:
            raise invalid(f"{display_name(parameter)}: expected key=value each time, or else one JSON object.")
        return whole

    def _has_piped_list(self, parameter: Parameter) -> bool:
        """Whether `-` stands for a list on standard input.

        In a list of strings it is an item, as in `cat -`, unless the input is empty or starts like JSON.
        """
        if parameter.param.file or not self._stdin:
            return False
        if "string" not in _kinds(parameter, 0):
            return True
        stream: Any = self._stdin.buffer
        if stat.S_ISCHR(os.fstat(stream.fileno()).st_mode):  # A terminal, or the null device.
            return False
        return stream.peek().removeprefix(codecs.BOM_UTF8).lstrip()[:1] in (b"", b'"', b"[", b"{")

    def _piped_list(self, parameter: Parameter) -> list[Any]:
        """JSON, JSON Lines, or the `{"result": [...]}` that `--json` prints."""
        text = self._text_of(parameter, None)
        values = []
        end = 0
        decoder = json.JSONDecoder()
        next_value = re.compile(r"\S")
        try:
            while start := next_value.search(text, end):
                value, end = decoder.raw_decode(text, start.start())
                values.append(value)
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError):
                place = f" at line {error.lineno}, column {error.colno}"
            else:
                place = ""
            raise invalid(f"{display_name(parameter)}: standard input is not JSON or JSON Lines{place}.") from None
        has_result = any("result" in option.get("properties", ()) for option in parameter.word_schemas())
        match values:
            case [{"result": list(items), **rest}] if not rest and not has_result:
                return items
            case [list(items)] if "array" not in _kinds(parameter, 0) or all(isinstance(each, list) for each in items):
                return items
        return values

    def _read(self, parameter: Parameter, word: str, index: int | None = None) -> Any:
        kinds = parameter.kinds if index is None else _kinds(parameter, index)
        is_json = "string" not in kinds and (repeats(parameter) or kinds & {"object", "array"})
        if word == "-" and parameter.param.file and self._stdin:
            return self._text_of(parameter, None)
        if word.startswith("@") and (parameter.param.file or is_json):
            if word.startswith("@@"):
                return word[1:]
            text = self._text_of(parameter, os.path.expanduser(word[1:]))  # noqa: PTH111
            if is_json and not text:  # It would count as left out.
                raise invalid(f"{display_name(parameter)}: {word[1:]} is empty, and JSON was expected.")
            return text
        return from_word(word, parameter.word_schemas(index or 0))

    def _text_of(self, parameter: Parameter, path: str | None) -> str:
        """A file's text, or with no path that of standard input. For `bytes`, any content in its written form."""
        data = self._bytes_of(parameter, path, "To pass text that starts with @, write @@.")
        if parameter.param.file and any(option.get("format") == "binary" for option in parameter.word_schemas()):
            return bytes_as_text(data)
        try:
            return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
        except UnicodeDecodeError:
            raise invalid(f"{_cannot_read(parameter, path)}: it is not UTF-8 text.", "Save it as UTF-8.") from None

    def _bytes_of(self, parameter: Parameter, path: str | None, hint: str | None = None) -> bytes:
        try:
            with nullcontext(self._stdin.buffer) if path is None else open(path, "rb") as file:  # noqa: PTH123
                data: bytes = file.read(MAX_FILE + 1)
        except OSError as error:
            raise invalid(f"{_cannot_read(parameter, path)}: {error.strerror}.", hint) from None
        if len(data) > MAX_FILE:
            raise invalid(f"{_cannot_read(parameter, path)}: it is over the limit of 16 MiB.")
        return data


def _question(parameter: Parameter, *, secret: bool) -> str:
    question = parameter.param.prompt
    if not isinstance(question, str):
        question = parameter.name.replace("_", " ").capitalize()
    if parameter.kinds == {"boolean"}:
        choices = "Y/n" if parameter.default is True else "y/N"
        return f"{question} [{choices}]"
    if secret or parameter.default in (EMPTY, None, ""):
        return question
    default = getattr(parameter.default, "value", parameter.default)  # An enum's member shows its value.
    return f"{question} [{default}]"


def _cannot_read(parameter: Parameter, path: str | None) -> str:
    source = "standard input" if path is None else path
    return f"{display_name(parameter)}: cannot read {source}"


def _null_means_none(parameter: Parameter) -> bool:
    """The word `null` means None only if the default is something else, and the value cannot be text.

    So a script's stray `null` cannot stand for "all".
    """
    has_other_default = parameter.factory or not (parameter.default is None or parameter.default is EMPTY)
    is_text = any(
        takes_empty_text(each) or is_path(each) or "null" in each.get("enum", ()) for each in parameter.word_schemas()
    )
    return bool(has_other_default) and parameter.takes_null and not is_text


def _default_fields(parameter: Parameter) -> dict[str, Any]:
    """A field's flag changes that field of the parameter's default, and keeps the others."""
    default = None if parameter.required else parameter.fallback()
    if default is None:
        return {}
    from runa.core.writing import as_argument

    fields: dict[str, Any] = as_argument(default)
    return fields


def _as_object(parameter: Parameter, value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if not isinstance(value, dict):
        raise invalid(f"{display_name(parameter)}: expected a JSON object, to which the flags of its fields add.")
    return value


def _set_field(whole: dict[str, Any], field: "Field", value: Any) -> None:
    """Set a field inside its parameter's JSON object."""
    for outer in field.outer_fields:
        whole[outer.key] = _as_object(outer, _pop_field(whole, outer) or {})
        whole = whole[outer.key]
    _pop_field(whole, field)
    whole[field.key] = value


def _pop_field(record: dict[str, Any], field: "Field") -> Any:
    """Remove a field's value, under whichever of its keys it stands."""
    values = [record.pop(key) for key in field.keys if key in record]
    return values[0] if values else None


def _kinds(parameter: Parameter, index: int) -> set[str]:
    return {option.get("type", "string") for option in parameter.word_schemas(index)}
