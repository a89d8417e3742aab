"""The folders in which a caller over HTTP may name paths."""

import dataclasses
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

from runa.core.errors import Location, PathRefused, invalid

_NO_ROOT = (
    "names a path on the server, and the server shares no folder. "
    "Its operator can share one with `serve --root DIR`, or its author with App(roots=[...])"
)
_OUTSIDE = "expected a path inside a folder that the server shares. A relative one starts at the first of them"


class Roots:
    """The shared folders, with their links resolved."""

    def __init__(self, folders: Iterable[str | os.PathLike[str]]) -> None:
        self._folders = []
        for folder in folders:
            path = Path(folder).expanduser()
            if not os.fspath(folder) or not path.is_dir():
                raise invalid(f"The root {os.fspath(folder)!r} is not a folder.", "Create it, or name another.")
            self._folders.append(path.resolve())

    def locate(self, text: str, place: Location) -> str:
        """The absolute path that a caller's text stands for. If its last part is a link, that stays one."""
        if not self._folders:
            raise PathRefused(place, _NO_ROOT)
        path = self._folders[0] / text
        self._check_spelling(path, place)
        located = _real(path.parent) / path.name
        if path.name == ".." or not self._holds(located):
            located = _real(path)
        self._check(located, place)
        return str(located)

    def check_within(self, value: Any, place: Location) -> None:
        """Check the paths in a validated argument. A type's own validator can make one that no schema shows."""
        for path in _paths_in(value, set()):
            if not self._folders:
                raise PathRefused(place, _NO_ROOT)
            absolute = Path(path).absolute()
            self._check_spelling(absolute, place)
            self._check(absolute, place)

    def _check_spelling(self, path: Path, place: Location) -> None:
        # On Windows, resolving a path on another machine's share would already connect to that machine.
        if "\0" in str(path) or path.drive.lower() not in [folder.drive.lower() for folder in self._folders]:
            raise PathRefused(place, _OUTSIDE)

    def _check(self, path: Path, place: Location) -> None:
        # Twice, because `realpath` gives up at a loop of links, and leaves the links after it unresolved.
        if not self._holds(_real(_real(path))):
            raise PathRefused(place, _OUTSIDE)

    def _holds(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self._folders)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _paths_in(value: Any, seen: set[int]) -> Iterator[PurePath]:
    if isinstance(value, PurePath):
        yield value
    elif not isinstance(value, str | int | float | None) and id(value) not in seen:
        seen.add(id(value))
        for part in _given_parts(value):
            yield from _paths_in(part, seen)


def _given_parts(value: Any) -> Iterable[Any]:
    """A value's items or fields, but for fields that have their default. A default is the author's own choice."""
    if isinstance(value, Mapping):
        return [*value.keys(), *value.values()]
    if isinstance(value, tuple) and hasattr(value, "_field_defaults"):
        defaults = value._field_defaults.values()
        return [item for item in value if not any(item is default for default in defaults)]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return value
    if hasattr(type(value), "model_fields_set"):
        return [item for name, item in value if name in value.model_fields_set]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = [(field, getattr(value, field.name, None)) for field in dataclasses.fields(value) if field.init]
        return [item for field, item in fields if not _is_default(field, item)]
    return ()


def _is_default(field: dataclasses.Field[Any], item: Any) -> bool:
    if next(_paths_in(item, set()), None) is None:
        return False
    if field.default_factory is not dataclasses.MISSING:
        return bool(item == field.default_factory())
    return bool(item == getattr(field.default, "default", field.default))  # It may be a pydantic `Field`.
