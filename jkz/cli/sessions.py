"""Snapshots, which carry an agent's notes from one conversation to the next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from jkz.config.workspace import Workspace, actor
from jkz.views.knowledge import format_restored, format_saved, format_sessions
from runa import Context, Param, command

if TYPE_CHECKING:
    from jkz.issues import sessions


@command(scope="admin", destructive=False, open_world=False, view=format_saved)
def save_session(
    workspace: Workspace,
    ctx: Context,
    session: str,
    summary: Annotated[str, Param(file=True)],
    done: list[str] | None = None,
    decisions: list[str] | None = None,
    next_steps: list[str] | None = None,
    gotchas: list[str] | None = None,
) -> sessions.Snapshot:
    """Save your notes for a later conversation. The git state and where each open issue stands go with them.

    Args:
        session: Your name for this session.
        summary: Where things stand.
        done: What is finished.
        decisions: What was decided, and why.
        next_steps: What to do next.
        gotchas: What would trip up the next reader.
    """
    from jkz.issues import sessions

    notes = sessions.Notes(
        summary=summary, done=done or [], decisions=decisions or [], next_steps=next_steps or [], gotchas=gotchas or []
    )
    return sessions.save(workspace, session, notes, actor(ctx))


@command(scope="admin", destructive=False, open_world=False, view=format_restored)
def restore_session(
    workspace: Workspace, ctx: Context, session: str | None = None, cursor: str | None = None
) -> sessions.Restored:
    """Read a saved session, and what has changed since. It renews the session's holds, and rewinds nothing.

    Args:
        session: Its name. Default: the one saved last.
        cursor: The last result's next_cursor, for more of long notes.
    """
    from jkz.issues import sessions

    if cursor:
        return sessions.more_notes(workspace, cursor)
    return sessions.restore(workspace, session, actor(ctx))


@command(scope="read", view=format_sessions)
def list_sessions(workspace: Workspace, limit: int | None = None, cursor: str | None = None) -> sessions.Sessions:
    """List the saved sessions, latest first. Each has the issues that it holds.

    Args:
        limit: Most items to return.
        cursor: The last result's next_cursor.
    """
    from jkz.issues import sessions

    return sessions.page(workspace, limit, cursor)
