"""Backups: checked copies in the folder `backups`, beside the store."""

from datetime import UTC, datetime
from pathlib import Path

from jkz.config.workspace import Workspace
from jkz.operations import drafts, setup, transfer
from jkz.store.location import BACKUPS
from jkz.store.sqlite import Sqlite
from runa import CommandError, Context

KEPT_BACKUPS = 5


def back_up(workspace: Workspace, ctx: Context) -> str:
    """Write a copy of SQLite's file, or an export of a PostgreSQL store. Returns where it is, in a sentence."""

    def progress(done: float, total: float, message: str) -> None:
        if ctx.cancelled:
            raise CommandError("The backup was cancelled.", code="cancelled")
        ctx.progress(done, total, message)

    setup.state_folder(workspace)
    store = workspace.store
    folder = workspace.project.store_folder / BACKUPS
    folder.mkdir(exist_ok=True)
    path = folder / f"jkz-{datetime.now(UTC):%Y%m%dT%H%M%S-%f}"
    if isinstance(dialect := store.dialect, Sqlite):
        with store.read(), drafts.replacing(path := path.with_suffix(".db")) as draft:
            dialect.copy_to(draft)
    else:
        transfer.export(store, path := path.with_suffix(".jsonl"), progress)
    _prune(path)
    return f"Wrote {path}"


def _prune(newest: Path) -> None:
    """A name later than the newest one's is from a clock that ran ahead, and counts as the oldest."""
    found = newest.parent.glob(f"jkz-*T*-*{newest.suffix}")
    for old in sorted(found, key=lambda path: (path.name <= newest.name, path.name))[:-KEPT_BACKUPS]:
        old.unlink()
