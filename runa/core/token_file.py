"""The default token store: one JSON file in the user's state folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from typing import Any

from platformdirs import user_state_path

from runa.core.errors import CommandError
from runa.core.scopes import SCOPES
from runa.core.tokens import Token

FORMAT = 1


class TokenFile:
    """A token store that keeps an app's tokens in one file, which only its owner can read."""

    def __init__(self, app: str) -> None:
        self._path = user_state_path(app, appauthor=False) / "tokens.json"

    def add(self, token: Token) -> None:
        with self._editing() as tokens:
            if any(other.name == token.name for other in tokens):
                hint = "Choose another name, or revoke that token first."
                raise CommandError(f"There is a token named {token.name} already.", code="conflict", hint=hint)
            tokens.append(token)

    def find(self, digest: str) -> Token | None:
        return self._read().get(digest)

    def all(self) -> list[Token]:
        return list(self._read().values())

    def revoke(self, name: str) -> bool:
        with self._editing() as tokens:
            before = len(tokens)
            tokens[:] = [token for token in tokens if token.name != name]
            return len(tokens) < before

    def _read(self) -> dict[str, Token]:
        # Reading each time costs little, and unlike a timestamp it cannot miss a revocation.
        try:
            with self._path.open("rb", buffering=0) as file:  # A buffer would double the system calls.
                return _parsed(file.read())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self._unavailable("read", error) from None

    @contextmanager
    def _editing(self) -> Iterator[list[Token]]:
        from filelock import FileLock

        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock"), timeout=30):
                tokens = self.all()
                yield tokens
                self._write(tokens)
        except OSError as error:
            raise self._unavailable("write", error) from None

    def _write(self, tokens: list[Token]) -> None:
        from runa.core.atomic import write_atomically

        document = {"format": FORMAT, "tokens": [token._asdict() for token in tokens]}
        write_atomically(self._path, json.dumps(document, indent=2, default=datetime.isoformat).encode(), private=True)

    def _unavailable(self, action: str, error: Exception) -> CommandError:
        if isinstance(error, KeyError):
            cause = f"no key {error}"
        else:
            cause = getattr(error, "strerror", None) or str(error)
        hint = "Repair the file or its permissions. Deleting it revokes every token."
        return CommandError(f"Cannot {action} {self._path}: {cause}.", code="store_unavailable", hint=hint)


@lru_cache(maxsize=1)
def _parsed(content: bytes) -> dict[str, Token]:
    document = json.loads(content)
    if document["format"] != FORMAT:
        raise ValueError("it is from a newer version of this program")
    return {record["digest"]: _token(record) for record in document["tokens"]}


def _token(record: dict[str, Any]) -> Token:
    if record["scope"] not in SCOPES:
        raise ValueError(f"{record['name']} has an unknown scope")
    created = datetime.fromisoformat(record["created"])
    if record["expires"]:
        expires = datetime.fromisoformat(record["expires"]).astimezone(created.tzinfo)
    else:
        expires = None
    return Token(record["name"], record["scope"], record["digest"], created, expires)
