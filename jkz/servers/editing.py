"""Add and remove servers. A group passes over an entry that the user has changed; its name does not."""

from pathlib import Path

from jkz.servers import offered, path_warning, server_file
from jkz.servers.catalogue import PIPELINE, catalogue, select
from runa import CommandError
from runa.clients import Edit


def add(root: Path, words: list[str], *, force: bool, dry_run: bool) -> tuple[list[str], Edit]:
    """The servers that the words mean, and the edit."""
    file = server_file(root)
    entries = {name: catalogue()[name]["entry"] for name in select(words, catalogue())}
    kept = file.add(entries, force=force, dry_run=True).kept
    if refused := [name for name in kept if name in map(str.lower, words)]:
        hint = "Replace it with --force. --force --dry-run shows the change."
        raise CommandError(f".mcp.json has another entry for {', '.join(refused)}.", code="conflict", hint=hint)
    return list(entries), file.add(entries, force=force, dry_run=dry_run)


def remove(root: Path, words: list[str], *, dry_run: bool) -> Edit:
    file = server_file(root)
    found = file.entries()
    named = {word.lower() for word in words}
    selected = [name for name in select(words, [*found, *catalogue()]) if name in found]
    entries = {name: catalogue()[name]["entry"] for name in selected if name in catalogue() and name != PIPELINE}
    untouched = entries.keys() - file.add(entries, dry_run=True).kept
    kept = [name for name in selected if name not in untouched and name.lower() not in named]
    edit = file.remove([name for name in selected if name not in kept], dry_run=dry_run)
    return Edit(edit.changed, kept, edit.diff)


def notes(root: Path, names: list[str]) -> list[str]:
    """What these servers of the catalogue still need on this machine."""
    servers = offered(root)
    lacking = {name: servers[name].missing() for name in names if name != PIPELINE}
    found = [f"{name} needs {' and '.join(missing)}." for name, missing in lacking.items() if missing]
    if PIPELINE in names and (warning := path_warning()):
        return [*found, warning]
    return found
