"""Lending an agent program's settings and sign-in to a job's home, and keeping a refreshed sign-in in step.

A refresh token may work only once, so new tokens must go back to the person's file. Nothing else ever does.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from jkz.git import files
from jkz.jobs.clones import Clone

_TOKEN = re.compile(r"(access|refresh|id)_?token|access|refresh", re.IGNORECASE)
_TIME = re.compile(r"expires(_?at)?|expiry_date|last_refresh", re.IGNORECASE)
_SECRET = re.compile(r"token|key|^(access|refresh)$", re.IGNORECASE)
_PLAIN = re.compile(r"[\w.~+/=:-]{1,16384}", re.ASCII)


class OwnFiles(NamedTuple):
    """What a program keeps in the home.

    Attributes:
        folder: Its folder in the home.
        actual: Where the person has that folder.
        settings: The files and folders in it that a job gets a copy of.
        sign_in: The JSON file in it that holds its tokens.
    """

    folder: str
    actual: Path
    settings: tuple[str, ...] = ()
    sign_in: str | None = None


class Loan:
    """One job's copy of a program's own files."""

    def __init__(self, clone: Clone, own: OwnFiles) -> None:
        self._clone = clone
        self._own = own
        self._agreed: bytes | None = None  # the sign-in as both copies last had it
        folder = files.make_way(clone.home, own.folder)  # In `setup`, the commit's code may have planted a hook.
        folder.mkdir()
        for name in own.settings:
            source = own.actual / name
            if source.is_dir():
                shutil.copytree(source, folder / name, ignore_dangling_symlinks=True)
            elif source.is_file():
                shutil.copyfile(source, folder / name)
        self.keep_in_step()

    def keep_in_step(self) -> None:
        """Call it often while the job runs, and once after it."""
        if not self._own.sign_in:
            return
        persons = self._own.actual / self._own.sign_in
        name = f"{self._own.folder}/{self._own.sign_in}"
        with suppress(OSError, ValueError, RecursionError):  # A file is missing, or half written.
            current = persons.read_bytes()
            if current != self._agreed:
                self._note_secrets(json.loads(current))
                files.write(self._clone.home, name, current)
                self._agreed = current
            elif (jobs := self._clone.read(self._clone.home / name)) != current:
                self._take_back(persons, json.loads(current), json.loads(jobs))

    def _take_back(self, persons: Path, old: Any, new: Any) -> None:
        """A sign-out, an emptied file or any other edit is not a refresh."""
        refreshed = _refreshed(old, new)
        changed = {name for (name, was), (_, now) in zip(_leaves(old), _leaves(refreshed), strict=True) if was != now}
        if any(map(_TOKEN.fullmatch, changed)) and any(map(_TIME.fullmatch, changed)):
            self._note_secrets(refreshed)
            self._agreed = json.dumps(refreshed, indent=2).encode()
            real = Path(os.path.realpath(persons))
            files.write(real.parent, real.name, self._agreed)

    def _note_secrets(self, sign_in: Any) -> None:
        for name, value in _leaves(sign_in):
            if isinstance(value, str) and _SECRET.search(name) and name != "token_type":
                self._clone.secrets.add(value)


def _refreshed(old: Any, new: Any, name: str = "") -> Any:
    """`old`, with the tokens and the later times of `new`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _refreshed(value, new.get(key), key) for key, value in old.items()}
    if type(old) is not type(new) or not isinstance(new, str | int | float) or not _PLAIN.fullmatch(str(new)):
        return old
    if _TOKEN.fullmatch(name) or (_TIME.fullmatch(name) and new > old):
        return new
    return old


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _leaves(each, key)
    else:
        yield name, value
