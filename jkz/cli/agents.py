"""The tools of an agent's loop."""

from __future__ import annotations

from typing import Annotated

from jkz.config.workspace import Workspace, actor
from jkz.issues import reading, status
from jkz.issues.reading import State
from jkz.issues.status import Entry, Status
from jkz.limits import invalid, short
from jkz.pipeline.contributions import Contribution, Finding
from jkz.pipeline.issue import Part
from jkz.pipeline.table import IssueType, Phase, Role, Verdict
from jkz.views.deliberations import format_dialog, format_state
from jkz.views.issues import format_changed, format_status
from runa import Context, Param, command

Text = Annotated[str | None, Param(file=True)]


def _session(workspace: Workspace, ctx: Context, given: str | None = None) -> str | None:
    """The given session, or else JKZ_SESSION. Over HTTP that variable is ignored, since all callers would share it."""
    if session := short("session", given):
        return session
    if ctx.surface == "http":
        return None
    return short("session", workspace.settings.session)


@command(scope="read", view=format_status)
def get_status(
    workspace: Workspace,
    ctx: Context,
    issue: Annotated[str | None, Param(positional=True)] = None,
    phase: Phase | None = None,
    wait: float | None = None,
    after: int | None = None,
    limit: int | None = None,
    cursor: str | None = None,
    commit: str | None = None,
    label: str | None = None,
    query: str | None = None,
    free: bool = False,
) -> Status:
    """Show the open issues, or one with its timeline. The latest change comes first. Each has its `next` step.

    Args:
        issue: The tracker's key, such as 7 or ENG-42.
        phase: Only issues in this phase.
        wait: Wait up to this many seconds (at most 50) for a change.
        after: With wait: the issue's `version` that you last saw.
        limit: Most items to return.
        cursor: The last result's next_cursor, or an event's `more`.
        commit: Find the issue by a reported commit.
        label: Only issues with this label.
        query: A key, or words of the title.
        free: Only what an agent can take up now, most urgent first.
    """
    from jkz.issues import commits

    filters = {"phase": phase, "label": label, "query": query, "free": free}
    first_filter = next((name for name, value in filters.items() if value), None)
    if commit and (issue or first_filter):
        raise invalid("`commit` finds one issue.", f"Leave out `{first_filter or 'issue'}`.")
    if commit:
        issue = commits.issue_of(workspace, commit, local=ctx.surface != "http")
    if issue and first_filter:
        raise invalid(f"`{first_filter}` filters the list, and `issue` names one issue.", "Give only one of them.")
    session = _session(workspace, ctx)

    def read() -> Status:
        if issue:
            return status.one(workspace, issue, session=session, limit=limit, cursor=cursor)
        return status.board(
            workspace, phase=phase, label=label, query=query, free=free, session=session, limit=limit, cursor=cursor
        )

    if wait:
        change = status.wait(workspace, issue, wait, after, ctx)
        question = (issue, *filters.values(), session, limit, cursor)  # Waiters who ask the same share one answer.
        return change.answer(question, read)
    return read()


@command(scope="write", destructive=False, open_world=False, view=format_changed)
def transition_phase(
    workspace: Workspace,
    ctx: Context,
    issue: str,
    to: Phase,
    reason: str | None = None,
    title: str | None = None,
    description: Text = None,
    issue_type: IssueType | None = None,
    route: str | None = None,
    round: int | None = None,
    session: str | None = None,
    take_over: bool = False,
    request_id: str | None = None,
    priority: int | None = None,
    depends_on: list[str] | None = None,
    labels: list[str] | None = None,
) -> Entry:
    """Move an issue to another phase. Moving a new one to ready registers it.

    Args:
        issue: The tracker's key, such as 7 or ENG-42.
        to: The phase to enter.
        reason: Why. Needed for blocked.
        title: To register: the title.
        description: To register: what is wanted.
        issue_type: To register. Default: feature, which must pass QA.
        route: To register. standard, light, quick, or one of the policy's.
        round: The round that you saw. An old one is refused.
        session: A name for yourself. The issue is then yours for 30 minutes.
        take_over: Take the issue from its holder.
        request_id: A unique id, for safe retries.
        priority: To register: 0 (most urgent) to 4. Default: 2.
        depends_on: To register: issues that must be completed first.
        labels: To register: words to filter by.
    """
    from jkz.issues import asking
    from jkz.issues.inputs import Move, Write
    from jkz.runner import job_permissions

    write = Write(issue, round, _session(workspace, ctx, session), take_over, request_id)
    move = Move(to, reason, title, description, issue_type, route, priority, depends_on, labels)
    if workspace.job:
        return job_permissions.of(workspace).transition(write, move)
    return asking.transition(workspace, write, move, ctx, format_dialog)


@command(scope="write", destructive=False, open_world=False, view=format_changed)
def set_agent(
    workspace: Workspace,
    ctx: Context,
    issue: str,
    role: Role,
    verdict: Verdict | None = None,
    report: Text = None,
    evidence: Text = None,
    findings: list[Finding] | None = None,
    false_positives: list[str] | None = None,
    pr: str | None = None,
    commit: str | None = None,
    model: str | None = None,
    tokens: int | None = None,
    round: int | None = None,
    session: str | None = None,
    take_over: bool = False,
    request_id: str | None = None,
    parts: list[Part] | None = None,
) -> Entry:
    """Record a role's report or verdict. A creator reports, and the others judge. With only a role, mark it active.

    Args:
        issue: The tracker's key. "*", with only role and session, takes the best free issue.
        role: architect, builder and doctor create; curator, inspector and lens confirm; all others challenge.
        verdict: A judging role's verdict, final for the round.
        report: A creator's result. The architect's is the plan.
        evidence: Output that you saw, or file:line citations. Needed for a challenger's pass, and for false_positives.
        findings: What is wrong, each as {"summary": "..."}. Needed for a fail.
        false_positives: For a confirmer: ids of the challenger's wrong findings.
        pr: A creator's pull request.
        commit: The commit that a report is about. Default: your checkout's HEAD.
        model: The model that did the work.
        tokens: How many tokens it used.
        round: The round that you worked on. An old one is refused.
        session: Your own name, which tells agents apart. A creator holds the issue by it.
        take_over: Take the issue from its holder.
        request_id: A unique id, for safe retries.
        parts: With a plan: smaller issues to split this one into.
    """
    from jkz.issues import agent_writes
    from jkz.issues.inputs import Write
    from jkz.runner import job_permissions

    write = Write(issue, round, _session(workspace, ctx, session), take_over, request_id)
    given = Contribution(
        role, verdict, report, evidence, findings or [], false_positives or [], pr, commit, model, tokens, parts or []
    )
    if workspace.job:
        return job_permissions.of(workspace).contribute(write, given)
    return agent_writes.contribute(workspace, write, given, actor(ctx))


@command(scope="read", view=format_state)
def get_deliberation_state(
    workspace: Workspace,
    ctx: Context,
    issue: str,
    role: Role | None = None,
    round: int | None = None,
    limit: int | None = None,
    cursor: str | None = None,
    brief: bool = False,
) -> State:
    """Read an issue's plan, reports and verdicts. Also its description, who is awaited, and what is unresolved.

    Args:
        issue: The tracker's key.
        role: Only this role's work. The plan is the architect's.
        round: Only this round.
        limit: Most items to return.
        cursor: The last result's next_cursor, or one from `more`.
        brief: Give the brief of `role`, or of the role that is due: all that a fresh agent needs.
    """
    from jkz.issues import briefs

    if brief:
        text = briefs.brief(workspace, issue, role, job=bool(workspace.job), surface=ctx.surface)
        return reading.state(workspace, issue, brief=briefs.page(text, cursor))
    return reading.state(workspace, issue, role=role, round=round, limit=limit, cursor=cursor)
