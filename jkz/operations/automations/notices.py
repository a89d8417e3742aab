"""Telling people, at the addresses in JKZ_NOTIFY, that an issue has started to need them.

Every process leaves a notice in the store, because an agent's own server does not have the addresses. A notice is
sent only while its issue still waits.
"""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

from jkz.config.workspace import Actor, Workspace
from jkz.issues import records
from jkz.jobs import processes
from jkz.store import Record, automation_rows
from runa import CommandError, Context

SENDER = Path(__file__).with_name("sender.py")
SEND_SECONDS = 45
RETRY_SECONDS = 60
LISTED = 10  # issues in one message
_NEEDS = {
    "approve": "waits for your approval",
    "unblock": "is blocked",
    "check": "has a check that could not run, or that the base fails too",
    "complete": "is ready to be completed",
}


def send(workspace: Workspace, actor: Actor, ctx: Context) -> str:
    """Send one message about all that waits. It is tried again only if no address took it."""
    if not find_spec("apprise"):
        raise CommandError("JKZ_NOTIFY needs Apprise: install jkz again with the extra `notify`.")
    with workspace.store.read() as tx:
        total = automation_rows.count_due_notices(tx)
        latest = automation_rows.latest_notice(tx)
        rows = automation_rows.due_notices(tx, LISTED)
    if not rows:
        return "Nothing new waits."
    sent, failed = _deliver(workspace, *_message(workspace.name, rows, total), ctx)
    if sent:
        with workspace.store.write() as tx:
            automation_rows.delete_notices_up_to(tx, latest)
    elif failed:
        failed.append("It is tried again in a minute.")
    if failed:
        raise CommandError(" ".join(failed))
    return f"Issues that wait: {total}. Sent to: {', '.join(sent)}."


def _message(project: str, rows: list[Record], total: int) -> tuple[str, str]:
    heads = []
    parts = []
    for row in rows:
        issue = records.issue_in(row)
        need = row["waits_for"]
        heads.append(f"{issue.key} {_NEEDS[need]}")
        command = "merge" if need == "complete" and issue.change else need
        why = f"\n{issue.reason[:300]}" if issue.reason else ""
        parts.append(f"Issue {heads[-1]}: {issue.title}{why}\njkz {command} {issue.key}")
    if total > len(rows):
        parts.append(f"And {total - len(rows)} more.")
    title = f"issue {heads[0]}" if total == 1 else f"{total} issues wait for you"
    return _without_mentions(f"{project}: {title}"), _without_mentions("\n\n".join(parts))


def _without_mentions(text: str) -> str:
    """Apprise makes mentions of @everyone and <!channel>, even in plain text."""
    return text.replace("@", "@\N{ZERO WIDTH SPACE}").replace("<", "<\N{ZERO WIDTH SPACE}")


def _deliver(workspace: Workspace, title: str, body: str, ctx: Context) -> tuple[list[str], list[str]]:
    """The services that took the message, and a sentence for each that did not."""
    outcome = processes.run(
        [sys.executable, "-P", str(SENDER)],
        cwd=workspace.project.root,
        env=processes.environment(),
        timeout=SEND_SECONDS,
        should_continue=lambda: not ctx.cancelled,
        stdin=json.dumps({"urls": workspace.settings.notify, "title": title, "body": body}),
    )
    if outcome.status != "ok":  # Its output is not shown, since a traceback could hold an address.
        what = "did not end in time" if outcome.status == "timeout" else "failed"
        return [], [f"Apprise {what}."]
    sent, failed = json.loads(outcome.output.splitlines()[-1])
    return sent, failed
