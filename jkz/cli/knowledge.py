"""The vault, the librarian and the patterns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from jkz.config.workspace import Workspace, actor
from jkz.pipeline.table import Role
from jkz.views.knowledge import format_hits, format_idea, format_ideas, format_pattern, format_patterns, format_removed
from runa import Context, Param, command

if TYPE_CHECKING:
    from jkz.knowledge import librarian, patterns, vault


@command(scope="read", view=format_hits)
def librarian_query(
    workspace: Workspace, ctx: Context, query: str, limit: int | None = None, cursor: str | None = None
) -> librarian.Hits:
    """Search the project's documents and history. That is its issues, plans, verdicts and vault. Best hits first.

    Args:
        query: A plain question, or a few words.
        limit: Most items to return.
        cursor: The last result's next_cursor.
    """
    from jkz.knowledge import librarian

    return librarian.search(workspace, query, ctx, limit=limit, cursor=cursor)


@command(scope="read", view=format_patterns)
def query_governed_patterns(
    workspace: Workspace,
    role: Role | None = None,
    state: patterns.PatternState | None = None,
    query: str | None = None,
    budget: int | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> patterns.Patterns:
    """List the faults that reviews keep finding here. Best first. Read them before you build or judge.

    Args:
        role: Only those that this role raised.
        state: Only those in this state.
        query: Only those with all of these words.
        budget: Most tokens in the answer. Default: 800 for a challenger, else 500.
        limit: Most items to return.
        cursor: The last result's next_cursor.
    """
    from jkz.knowledge import patterns

    return patterns.best(
        workspace.store, role=role, state=state, query=query, budget=budget, limit=limit, cursor=cursor
    )


@command("pattern promote", mcp=False, view=format_pattern)
def promote_pattern(workspace: Workspace, ctx: Context, id: int) -> patterns.Pattern:
    """Make a pattern active.

    Args:
        id: As query-governed-patterns shows it.
    """
    from jkz.knowledge import patterns

    return patterns.set_state(workspace.store, id, "active", actor(ctx))


@command("pattern deprecate", mcp=False, view=format_pattern)
def deprecate_pattern(workspace: Workspace, ctx: Context, id: int) -> patterns.Pattern:
    """Stop telling agents about a pattern.

    Args:
        id: As query-governed-patterns shows it.
    """
    from jkz.knowledge import patterns

    return patterns.set_state(workspace.store, id, "deprecated", actor(ctx))


@command(scope="read", view=format_ideas)
def list_vault(
    workspace: Workspace,
    query: str | None = None,
    status: vault.IdeaStatus | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> vault.Ideas:
    """List the ideas kept for later, newest first.

    Args:
        query: Only those with all of these words.
        status: Only those with this status.
        limit: Most items to return.
        cursor: The last result's next_cursor, or an item's `more` for the rest of its body.
    """
    from jkz.knowledge import vault

    return vault.page(workspace.store, query, status, limit, cursor)


@command("vault add", mcp=False, view=format_idea)
def add_idea(
    workspace: Workspace,
    ctx: Context,
    title: str,
    body: Annotated[str | None, Param(file=True)] = None,
    tags: list[str] | None = None,
) -> vault.Idea:
    """Keep an idea for later.

    Args:
        title: What it is, in a line.
        body: The details.
        tags: A tag.
    """
    from jkz.knowledge import vault

    return vault.add(workspace.store, title, body, tags or [], actor(ctx))


@command("vault show", scope="read", mcp=False, view=format_idea)
def show_idea(workspace: Workspace, slug: str) -> vault.Idea:
    """Show an idea, whole.

    Args:
        slug: As list-vault shows it.
    """
    from jkz.knowledge import vault

    return vault.show(workspace.store, slug)


@command("vault set-status", mcp=False, view=format_idea)
def set_idea_status(workspace: Workspace, ctx: Context, slug: str, status: vault.IdeaStatus) -> vault.Idea:
    """Change an idea's status.

    Args:
        slug: As list-vault shows it.
        status: The new status.
    """
    from jkz.knowledge import vault

    return vault.set_status(workspace.store, slug, status, actor(ctx))


@command("vault remove", mcp=False, view=format_removed)
def remove_idea(workspace: Workspace, ctx: Context, slug: str) -> vault.Idea:
    """Delete an idea. To keep it on record, set its status to dropped.

    Args:
        slug: As list-vault shows it.
    """
    from jkz.knowledge import vault

    return vault.remove(workspace.store, slug, actor(ctx))
