"""Wiring only."""

from collections.abc import Callable

from jkz import __version__
from jkz.cli import (
    agents,
    backlog,
    code,
    dashboard,
    forge,
    knowledge,
    middleware,
    operations,
    people,
    prompts,
    runner,
    servers,
    sessions,
    setup,
    steering,
)
from jkz.config import schema, workspace
from jkz.config.discovery import Project
from jkz.config.settings import Settings
from runa import App

INSTRUCTIONS = """\
jkz holds the state of a coding pipeline and enforces its rules. You do the work; jkz checks your commits.
An issue goes ready > planning > building > reviewing > qa > approved. Its route says which phases it skips, \
and which roles judge the work. A failed review or QA goes through fixing. A person approves the plan and the result.

The loop:
1. get_status lists the open issues. Register a new one with transition_phase(issue, to="ready", title, description).
2. Each answer about an issue has `next`. Take its first step: do the work that `why` describes, then call `tool` with \
its `arguments` plus those in `needs`. The answer has the next step.
3. A step whose `tool` is null is a person's. Tell them its `command`, and never run it yourself. \
get_status(issue, wait=50, after=its version) returns when they have acted. On stdio, asking transition_phase for \
the move at a gate has your client ask the person, if it can.
4. Your part ends at `approved`. If you cannot go on, move the issue to "blocked" with a `reason`.

Before a role's work, read its brief: get_deliberation_state(issue, brief=true). librarian_query searches the docs \
and earlier decisions. set_agent(issue="*", role, session) takes the best free issue.
Commit on a branch before you report. Never judge work that you made or have judged: give that role to a fresh agent.
A challenger's pass needs `evidence`, a fail needs `findings`, and a verdict is final.
A refusal changes nothing and names the call to make. With a `request_id`, a retry is safe. With a `session`, the \
issue is yours for 30 minutes. save_session and restore_session carry your notes into the next conversation.
To keep an idea for later, put <!-- jkz:propose-issue: Title | Description --> in a report.
If tools answer not_initialized, call init_project."""

BACKGROUND: dict[Callable[..., None], float] = {
    code.run_checks: 0.5,
    forge.repeat_sync: 1,
    operations.run_automations: 1,
    operations.checkpoint_store: 1,
}

app: App = App(
    "jkz",
    version=__version__,
    description="Holds the state of an AI coding pipeline, and enforces its rules.",
    commands=[
        agents,
        backlog,
        people,
        prompts,
        runner,
        steering,
        code,
        forge,
        dashboard,
        sessions,
        knowledge,
        operations,
        setup,
        servers,
    ],
    sections={
        "Every day": ["add", "run", "status", "approve", "reject", "merge", "digest", "dashboard"],
        "Steer an issue": [
            "tell",
            "edit",
            "try",
            "take",
            "hand-back",
            "unblock",
            "complete",
            "cancel",
            "reopen",
            "revert",
        ],
        "Look at the work": ["diff", "check", "verify", "log", "jobs", "cost"],
        "Set up": ["setup", "trust", "init-project", "sync", "servers", "serve", "token"],
        "For agents": [
            *("get-status", "transition-phase", "set-agent", "get-deliberation-state", "brief", "work"),
            *("save-session", "restore-session", "list-sessions"),
        ],
        "Knowledge": ["librarian-query", "list-vault", "vault", "query-governed-patterns", "pattern"],
        "Operations": [
            *("health-report", "get-metrics", "query-env", "export", "import"),
            *("list-automations", "trigger-automation", "automation"),
        ],
    },
    groups={
        "vault": "Keep ideas for later.",
        "pattern": "Choose the recurring findings that agents hear of.",
        "automation": "Run automations where no server does.",
        "servers": "Declare and check the project's MCP servers.",
    },
    mcp_name="jkz-pipeline",
    instructions=INSTRUCTIONS,
    settings=Settings,
    sources=[schema.source],
    resources={Project: workspace.find_project, workspace.Workspace: workspace.open_workspace, App: lambda: app},
    middleware=[middleware.ask_the_runner, middleware.drop_abandoned_writes],
    max_calls=2048,  # room for the most waiters and queued writes that jkz allows, and for reads beside them
    tokens=operations.token_store,
    background={} if middleware.job_channel() else BACKGROUND,
    metrics=operations.metric_families,
)
