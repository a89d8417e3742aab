"""The written forms of what JSON cannot carry: bytes that are not UTF-8, and file names that hold such bytes."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

_DATA_URL = "data:application/octet-stream;base64,"


def bytes_as_text(data: bytes | bytearray) -> str:
    """UTF-8 as the text that it is, and anything else as a data URL."""
    with suppress(UnicodeDecodeError):
        if not (text := data.decode()).startswith(_DATA_URL):
            return text
    from base64 import b64encode

    return _DATA_URL + b64encode(data).decode()


def escape_file_name(text: str) -> str:
    r"""Python holds a name's undecodable byte E9 as the lone surrogate U+DCE9. This spells it out, as `\udce9`."""
    if text.isascii():
        return text
    return re.sub("[\udc80-\udcff]", lambda found: ascii(found[0])[1:-1], text)


def restore_text(value: Any, form: str | None) -> Any:
    """The bytes or the path that an argument of this schema format stands for, if it has one of the forms above."""
    if form == "binary" and isinstance(value, str) and value.startswith(_DATA_URL):
        from base64 import b64decode

        with suppress(ValueError):
            return b64decode(value.removeprefix(_DATA_URL), validate=True)
    if form and form.endswith("path") and isinstance(value, str):
        name = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda found: chr(int(found[1], 16)), value)
        if escape_file_name(name) == name:
            return value
        return Path(name)
    return value
