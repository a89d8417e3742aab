"""The automations that need no switch, since they run no program. Each returns what it did."""

from collections.abc import Callable

from jkz import clock
from jkz.config import schema
from jkz.config.workspace import Actor, Workspace
from jkz.issues import records
from jkz.operations import backups
from jkz.operations.automations import notices
from jkz.pipeline import holds
from jkz.store import issue_rows
from runa import Context


def stale_scan(workspace: Workspace, actor: Actor, ctx: Context) -> str:
    cleared = 0
    with workspace.store.write() as tx:
        now = clock.now()
        for row in issue_rows.with_active_agents(tx):
            issue = records.issue_in(row)
            if happened := holds.clear_idle(issue, now):
                records.save(workspace, tx, issue, happened, actor, now)
                cleared += len(happened)
    return f"Idle agents cleared: {cleared}."


def backup(workspace: Workspace, actor: Actor, ctx: Context) -> str:
    return backups.back_up(workspace, ctx)


BY_NAME: dict[str, Callable[[Workspace, Actor, Context], str]] = {
    "stale-scan": stale_scan,
    "backup": backup,
    schema.NOTIFY.name: notices.send,
}
