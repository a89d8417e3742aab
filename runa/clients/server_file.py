"""Read and edit the file in which a client declares its servers, keeping all else in it as the user wrote it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from runa import CommandError
from runa.clients.masking import mask, pasted_secrets
from runa.core.atomic import write_atomically

_BOM = "\ufeff"
_MAX_BYTES = 1024 * 1024
_LOCK_SECONDS = 20
_SECTION_NAMES = ("mcpservers", "mcp_servers", "mcp-servers", "servers")


@dataclass(frozen=True)
class Edit:
    """What an edit did, or would do.

    Attributes:
        changed: The names whose entries were written or taken out.
        kept: The names left alone because the file's entry is not the one given.
        diff: The changed lines, with any keys that were pasted into the file masked.
    """

    changed: list[str]
    kept: list[str]
    diff: str


class ServerFile:
    """The servers under `key` in a file of JSON (with comments or without) or, by its suffix, TOML.

    A missing or empty file declares none. Every method raises `CommandError` for a file that it cannot read or write.
    """

    def __init__(self, path: Path, key: str = "mcpServers") -> None:
        self.path = path
        self.key = key

    def entries(self) -> dict[str, Any]:
        """Each server's entry as written, with no variable expanded."""
        with self._errors():
            return self._entries(self._read().removeprefix(_BOM))

    def add(self, entries: Mapping[str, dict[str, Any]], *, force: bool = False, dry_run: bool = False) -> Edit:
        """Declare servers. Another entry under the same name is kept, unless `force` is true."""

        def plan(found: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
            writes = {}
            kept = []
            for name, entry in entries.items():
                differs = name in found and _without_defaults(found[name]) != _without_defaults(entry)
                if name not in found or (differs and force):
                    writes[name] = entry
                elif differs:
                    kept.append(name)
            return writes, kept

        return self._edit(plan, dry_run)

    def remove(self, names: Iterable[str], *, dry_run: bool = False) -> Edit:
        """Take out those of the servers that are declared."""
        wanted = list(names)
        return self._edit(lambda found: ({name: None for name in wanted if name in found}, []), dry_run)

    @property
    def _syntax(self) -> ModuleType:
        if self.path.suffix == ".toml":
            module = "runa.clients.toml"
        else:
            module = "runa.clients.jsonc"
        return import_module(module)

    def _edit(self, plan: Callable[[dict[str, Any]], tuple[dict[str, Any], list[str]]], dry_run: bool) -> Edit:
        def attempt() -> tuple[Edit, str]:
            stored = self._read()
            before = stored.removeprefix(_BOM)
            writes, kept = plan(self._entries(before))
            after = self._apply(before, writes)
            bom = _BOM if stored.startswith(_BOM) else ""
            return Edit(list(writes), kept, self._diff(before, after)), bom + after

        with self._errors():
            edit, text = attempt()
            if dry_run or not edit.changed:
                return edit
            target = Path(os.path.realpath(self.path))
            with _locked(target):
                edit, text = attempt()
                if edit.changed:
                    if target.exists():
                        target.open("ab").close()  # A rename would replace even a read-only file.
                    write_atomically(target, text.encode())
            return edit

    def _apply(self, text: str, writes: dict[str, Any]) -> str:
        expected = {name: entry for name, entry in self._entries(text).items() if name not in writes}
        for name, entry in writes.items():
            if entry is None:
                text = self._syntax.remove_entry(text, self.key, name)
            else:
                text = self._syntax.set_entry(text, self.key, name, entry)
                expected[name] = entry
        if self._entries(text) != expected:
            raise self._invalid("its layout does not allow a safe edit", "Make this change by hand.")
        return text

    def _entries(self, text: str) -> dict[str, Any]:
        data = self._syntax.parse(text)
        if not isinstance(data, dict) or not isinstance(data.get(self.key, {}), dict):
            raise self._invalid(f'"{self.key}" must map names to servers', f'Write {{"{self.key}": {{"NAME": ...}}}}.')
        sections = [key for key in data if key.lower() in _SECTION_NAMES]
        if sections and self.key not in data:
            raise self._invalid(f'it has "{sections[0]}" where this client reads "{self.key}"', "Rename that key.")
        self._refuse_misplaced_servers(data)
        return dict(data.get(self.key, {}))

    def _refuse_misplaced_servers(self, data: dict[str, Any]) -> None:
        """A client ignores a server outside `key`, and an edit would leave the file with two layouts."""
        only_servers = self.path.name.lower().endswith("mcp.json")  # Other files hold a client's settings too.
        section = data.get(self.key, {})
        others = {name: value for name, value in data.items() if name != self.key}
        found = [*_find_servers(section, 0)]
        for name in section:  # A whole file's text, pasted into the section.
            if name.lower() in _SECTION_NAMES:
                found += [(self.key, name, *keys) for keys in _find_servers(section[name], 1) if keys]
        if self.key not in data:
            depth = 4 if only_servers else 1
            found += _find_servers(others, depth)
        elif only_servers:  # People keep the servers that they have switched off in a second section.
            found += _find_servers(others, 1)
        for keys in found:
            hint = f'Put each server under "{self.key}", by its name. The file was not changed.'
            if not keys:
                raise self._invalid("it holds one server with no name", hint)
            place = "directly under" if self.key in keys else "under"
            raise self._invalid(f'"{".".join(keys)}" is a server, but it is not {place} "{self.key}"', hint)

    def _read(self) -> str:
        if not self.path.exists():
            return ""
        if self.path.stat().st_size > _MAX_BYTES:
            raise self._invalid("it is larger than 1 MiB", "Check that this is the right file.")
        return self.path.read_bytes().decode()

    def _diff(self, before: str, after: str) -> str:
        from difflib import unified_diff

        # Without lines of context, which would show the neighbours' entries.
        lines = unified_diff(before.splitlines(), after.splitlines(), str(self.path), str(self.path), n=0, lineterm="")
        hidden = {value: "***" for entry in self._entries(before).values() for value in pasted_secrets(entry)}
        return mask("\n".join(lines), hidden)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from runa.clients.syntax import MalformedError

        try:
            yield
        except MalformedError as error:
            raise self._invalid(str(error), "Correct it and try again. The file was not changed.") from None
        except UnicodeDecodeError:
            raise self._invalid("it is not UTF-8 text", "Save it as UTF-8.") from None
        except RecursionError:
            raise self._invalid("it is nested too deeply", "Check that this is the right file.") from None
        except OSError as error:
            hint = "Check that it is a file, and that you may read and write it and its folder."
            raise CommandError(f"{self.path}: {error.strerror}.", code="file_error", hint=hint) from None

    def _invalid(self, cause: str, hint: str) -> CommandError:
        return CommandError(f"{self.path}: {cause.rstrip('.')}.", code="invalid_config", hint=hint)


def _find_servers(value: Any, depth: int) -> Iterator[tuple[str, ...]]:
    """The keys that lead to each object that looks like a server's entry, down to `depth` levels."""
    if not isinstance(value, dict):
        return
    if any(isinstance(value.get(field), str | list) for field in ("command", "url", "httpUrl", "serverUrl")):
        yield ()
    elif depth:
        for name, inner in value.items():
            for keys in _find_servers(inner, depth - 1):
                yield (name, *keys)


def _without_defaults(entry: Any) -> Any:
    """Some clients write out the defaults when they save an entry, and it is still the same entry."""
    if not isinstance(entry, dict):
        return entry
    return {key: value for key, value in entry.items() if value not in ([], {}) and (key, value) != ("type", "stdio")}


@contextmanager
def _locked(target: Path) -> Iterator[None]:
    # A soft lock deletes its file on release, so nothing is left in the user's repository.
    from filelock import SoftFileLock, Timeout

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = SoftFileLock(f"{target}.runa-lock", timeout=_LOCK_SECONDS)
    try:
        with lock:
            yield
    except Timeout:
        hint = f"Try again. If nothing else is running, delete {lock.lock_file}."
        raise CommandError(f"Another process is editing {target}.", code="busy", hint=hint) from None
