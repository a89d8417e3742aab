"""The commands with which people keep the backlog."""

from __future__ import annotations

from typing import Annotated

from jkz.config.workspace import Workspace, actor
from jkz.issues.status import Entry
from jkz.limits import invalid
from jkz.pipeline.table import IssueType
from jkz.views.issues import format_changed
from runa import Context, Param, command

Text = Annotated[str | None, Param(file=True)]


def _split(values: list[str] | None) -> list[str] | None:
    return values and [part for value in values for part in value.split(",")]


@command(mcp=False, view=format_changed)
def add(
    workspace: Workspace,
    ctx: Context,
    title: Annotated[str | None, Param(positional=True)] = None,
    description: Text = None,
    issue_type: IssueType | None = None,
    route: str | None = None,
    priority: int | None = None,
    depends_on: list[str] | None = None,
    labels: list[str] | None = None,
    idea: str | None = None,
) -> Entry:
    """Add an issue, under the next free number.

    Args:
        title: What is wanted, in a line.
        description: All that an agent needs to know, and how to tell that it is done.
        issue_type: Default: feature, which must pass QA.
        route: standard, light, quick, or one of the policy's. Default: its default_route, or standard.
        priority: 0 (most urgent) to 4. Default: 2.
        depends_on: Issues that must be completed first, such as 3,4.
        labels: Words to filter by, such as api,billing.
        idea: The slug of an idea in the vault, which gives the title, description and labels.
    """
    from jkz.issues import backlog
    from jkz.issues.inputs import Fields

    fields = Fields(title, description, issue_type, route, priority, _split(depends_on), _split(labels))
    if idea is not None:
        return backlog.add_idea(workspace, idea, fields, actor(ctx))
    if title is None:
        raise invalid("An issue needs a title.", 'Give one, as in `jkz add "Export as CSV"`, or use --idea SLUG.')
    return backlog.add(workspace, fields, actor(ctx))


@command(mcp=False, view=format_changed)
def edit(
    workspace: Workspace,
    ctx: Context,
    issue: str,
    title: str | None = None,
    description: Text = None,
    issue_type: IssueType | None = None,
    route: str | None = None,
    priority: int | None = None,
    depends_on: list[str] | None = None,
    labels: list[str] | None = None,
) -> Entry:
    """Change what an issue asks for. Its timeline keeps the old values.

    Args:
        issue: The tracker's key.
        title: The new title.
        description: The new description. A gate warns if it changed after the plan.
        issue_type: Only while the issue is in ready.
        route: Only while the issue is in ready.
        priority: 0 (most urgent) to 4.
        depends_on: All the issues that must be completed first, such as 3,4. "" for none.
        labels: All its labels, such as api,billing. "" for none.
    """
    from jkz.issues import backlog
    from jkz.issues.inputs import Fields

    fields = Fields(title, description, issue_type, route, priority, _split(depends_on), _split(labels))
    return backlog.edit(workspace, issue, fields, actor(ctx))
