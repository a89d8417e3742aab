"""Add and remove servers. A group skips the entries that the user has edited: those are changed only by name."""

from pathlib import Path
from typing import Any

from jkz.servers import catalogue_servers, path_warning, server_file
from jkz.servers.catalogue import PIPELINE, catalogue, select
from runa import CommandError
from runa.clients import Edit, ServerFile


def add(root: Path, selectors: list[str], *, force: bool, dry_run: bool) -> tuple[list[str], Edit]:
    """Returns the names of the selected servers, and the edit."""
    file = server_file(root)
    entries = {name: catalogue()[name]["entry"] for name in select(selectors, catalogue())}
    conflicts = [] if force else _edited(file, entries)
    if refused := [name for name in conflicts if name in map(str.lower, selectors)]:
        hint = "Replace it with --force. --force --dry-run shows the change."
        raise CommandError(f".mcp.json has another entry for {', '.join(refused)}.", code="conflict", hint=hint)
    return list(entries), file.add(entries, force=force, dry_run=dry_run)


def remove(root: Path, selectors: list[str], *, dry_run: bool) -> Edit:
    file = server_file(root)
    declared = file.entries()
    by_name = {selector.lower() for selector in selectors}
    selected = [name for name in select(selectors, [*declared, *catalogue()]) if name in declared]
    # jkz's own entry, like the user's, is removed only by name.
    bundled = {name: catalogue()[name]["entry"] for name in selected if name in catalogue() and name != PIPELINE}
    unedited = bundled.keys() - _edited(file, bundled)
    removable = [name for name in selected if name in unedited or name.lower() in by_name]
    skipped = [name for name in selected if name not in removable]
    edit = file.remove(removable, dry_run=dry_run)
    return Edit(edit.changed, skipped, edit.diff)


def _edited(file: ServerFile, entries: dict[str, Any]) -> list[str]:
    """The names under which the file has something other than these entries."""
    return file.add(entries, dry_run=True).kept


def notes(root: Path, names: list[str]) -> list[str]:
    """What these servers of the catalogue still need on this machine."""
    servers = catalogue_servers(root)
    lacking = {name: servers[name].missing() for name in names if name != PIPELINE}
    found = [f"{name} needs {' and '.join(missing)}." for name, missing in lacking.items() if missing]
    if PIPELINE in names and (warning := path_warning()):
        return [*found, warning]
    return found
