"""`File`: a file that travels with a call, as an argument or as a result."""

from dataclasses import dataclass
from typing import Any

from runa.core.errors import Location, Problem, suggestion
from runa.core.schemas import FILE, Schema

# `--remote` adds this key to each file. A server that would take `data` for plain text refuses it.
ENCODING = "encoding"
FILE_SCHEMA: Schema = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The file's name."},
        "data": {"type": "string", "description": "Its content in base64."},
        "text": {"type": "string", "description": "Its content as text, in place of data."},
        "media_type": {"type": "string", "description": "By default, that of the name."},
    },
    "required": ["name"],
    FILE: True,
}


@dataclass(frozen=True)
class File:
    """An image, a sound or any other file, as an argument or a result. The media type defaults to that of the name."""

    name: str
    data: bytes
    media_type: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes | bytearray):
            raise TypeError("A File's data must be bytes. Encode text first.")
        if not self.media_type:
            from mimetypes import guess_type

            object.__setattr__(self, "media_type", guess_type(self.name)[0] or "application/octet-stream")


def file_as_data(file: File) -> dict[str, str]:
    from base64 import b64encode

    return {"name": file.name, "media_type": file.media_type, "data": b64encode(file.data).decode()}


def file_from_data(value: dict[str, Any], path: Location) -> File:
    """A caller's file. Its name loses any folders, so that a command can safely join it to one of its own."""
    known = FILE_SCHEMA["properties"]
    for key, item in value.items():
        if key not in known and (key, item) != (ENCODING, "base64"):
            raise Problem((*path, key), f"unknown field; {suggestion(key, known)}")
        if not isinstance(item, str | None):
            raise Problem((*path, key), "expected text")
    name = (value.get("name") or "").replace("\\", "/").rpartition("/")[2]
    if name[1:2] == ":":  # A drive, on Windows.
        name = name[2:]
    if name in ("", ".", "..") or "\0" in name:
        raise Problem((*path, "name"), "expected a file's name")
    return File(name, _content(value.get("data"), value.get("text"), path), value.get("media_type") or "")


def _content(data: str | None, text: str | None, path: Location) -> bytes:
    from base64 import b64decode

    if (data is None and text is None) or (data and text):
        raise Problem(path, 'expected either "data" in base64, or "text"')
    if not data:
        try:
            return (text or "").encode()
        except UnicodeEncodeError:
            raise Problem((*path, "text"), "expected text") from None
    if data.startswith("data:"):
        data = data.partition(";base64,")[2] or data
    try:
        return b64decode(data.replace("\r", "").replace("\n", ""), validate=True)
    except ValueError:
        raise Problem((*path, "data"), 'expected base64. Give plain text as "text"') from None
