"""The automations that need no switch, since they run no program. Each returns what it did."""

from collections.abc import Callable
from datetime import UTC, datetime

from jkz import clock, initial, transfer
from jkz.issues import records
from jkz.pipeline import holds
from jkz.store.sqlite import Sqlite
from jkz.workspace import Actor, Workspace
from runa import Context

KEPT_BACKUPS = 5


def stale_scan(workspace: Workspace, actor: Actor, ctx: Context) -> str:
    cleared = 0
    with workspace.store.write() as tx:
        now = clock.now()
        for row in tx.rows("SELECT state FROM issue WHERE active_since <= ?", now - holds.IDLE_SECONDS):
            issue = records.issue_in(row)
            happened = holds.clear_idle(issue, now)
            records.save(workspace, tx, issue, happened, actor, now)
            cleared += len(happened)
    return f"Idle agents cleared: {cleared}."


def backup(workspace: Workspace, actor: Actor, ctx: Context) -> str:
    """A copy of SQLite's file, or an export of a PostgreSQL store."""
    initial.state_folder(workspace)
    folder, dialect = workspace.project.state / "backups", workspace.store.dialect
    folder.mkdir(exist_ok=True)
    path = folder / f"jkz-{datetime.now(UTC):%Y%m%dT%H%M%S-%f}.{'db' if isinstance(dialect, Sqlite) else 'jsonl'}"
    if isinstance(dialect, Sqlite):
        with workspace.store.read(), transfer.replacing(path) as draft:
            dialect.copy_to(draft)
    else:
        transfer.export(workspace.store, path, ctx.progress)
    for old in sorted(folder.glob(f"jkz-*T*-*{path.suffix}"))[:-KEPT_BACKUPS]:
        old.unlink()
    return f"Wrote {path}"


BY_NAME: dict[str, Callable[[Workspace, Actor, Context], str]] = {"stale-scan": stale_scan, "backup": backup}
