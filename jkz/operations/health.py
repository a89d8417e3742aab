"""What needs a person's attention, and what to do about it. No check calls a network."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from typing_extensions import TypedDict

from jkz import clock, paging, servers
from jkz.config import git, layouts, policy, schema
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.issues import links
from jkz.jobs import sandbox
from jkz.operations import metrics, setup
from jkz.pipeline.holds import IDLE_SECONDS
from jkz.store import automation_rows, forge_rows, issue_rows
from jkz.text.masking import mask
from jkz.text.names import first_few
from runa import CommandError

STALE_WORKTREE_HOURS = 4
SYNC_LAG_SECONDS = 300
MERGE_ALARM_SECONDS = 86_400
MOST_DETAIL_BYTES = 800
MOST_NAMES = 10
FETCHED_NAMES = MOST_NAMES + 1  # The extra one tells that there are more.
Level = Literal["ok", "warn", "error"]
Outcome = tuple[Level, str, str | None]


class Check(TypedDict):
    """The result of one health check, and how to fix it."""

    name: str
    status: Level
    detail: str
    fix: str | None


class Health(TypedDict):
    """All health checks, and the worst status among them."""

    status: Level
    checks: list[Check]


def report(workspace: Workspace) -> Health:
    first, _ = _run("store", _store, workspace)
    checks = [first]
    store_works = first["status"] != "error"  # If not, each check that needs it would wait for it again.
    wanted = dict(CHECKS)
    if store_works:
        with suppress(CommandError):  # The next check that needs the store reports it.
            wanted |= _checks_of_the_policy(workspace)
    for name, check in wanted.items():
        if not store_works and name not in WITHOUT_STORE:
            check = _skipped
        result, code = _run(name, check, workspace)
        checks.append(result)
        if code == "store_unavailable":
            store_works = False
    worst = max((check["status"] for check in checks), key=get_args(Level).index)
    return Health(status=worst, checks=checks)


def _checks_of_the_policy(workspace: Workspace) -> dict[str, Callable[[Workspace], Outcome]]:
    with workspace.store.read() as tx:
        declared, trusted = policy.read_trusted(tx)
        drift = policy.in_force(workspace, tx).drift
    checks: dict[str, Callable[[Workspace], Outcome]] = {}
    if declared or drift:
        checks["policy"] = _policy
    if trusted.checks or trusted.cast:
        checks["sandbox"] = _sandbox
    if trusted.forge:
        checks["forge"] = _forge
    return checks


def _run(name: str, check: Callable[[Workspace], Outcome], workspace: Workspace) -> tuple[Check, str | None]:
    """The check's result, and the code of the error that stopped it, if one did."""
    code = None
    try:
        status, detail, fix = check(workspace)
    except CommandError as error:
        if (code := error.code) == "not_initialized":
            raise
        status = "error"
        detail = error.message
        fix = error.hint
    except Exception as error:
        status = "error"
        detail = f"The check broke: {error}"
        fix = "Fix the cause, and run the report again."
    detail = paging.excerpt(mask(detail), MOST_DETAIL_BYTES)
    fix = fix and paging.excerpt(fix, MOST_DETAIL_BYTES)
    return Check(name=name, status=status, detail=detail, fix=fix), code


def _skipped(workspace: Workspace) -> Outcome:
    return "error", "The check could not use the store.", "Fix the store first."


def _warn_about(names: list[str], fine: str, trouble: str, fix: str) -> Outcome:
    if not names:
        return "ok", fine, None
    return "warn", f"{trouble}: {first_few(names, MOST_NAMES)}.", fix


def _issues_with(workspace: Workspace, column: str, value: str) -> list[str]:
    with workspace.store.read() as tx:
        return _as_issues(issue_rows.keys_with(tx, column, value, FETCHED_NAMES))


def _as_issues(keys: Iterable[str]) -> list[str]:
    return [f"issue {key}" for key in keys]


def _store(workspace: Workspace) -> Outcome:
    store = workspace.store
    project = workspace.project
    store.probe()
    if not workspace.settings.database_url and (markers := store.location.markers()):
        names = " and ".join(map(str, markers))
        detail = f"{store.dialect.where} is in use, but this project has also used a store in PostgreSQL."
        fix = f"If it has moved there, set JKZ_DATABASE_URL and move this file away. If not, delete {names}."
        return "warn", detail, fix
    if warnings := setup.project_warnings(workspace):
        return "warn", " ".join(warnings), f"Check that {project.root} is the project that you mean."
    backup = store.location.latest_backup()
    latest = f" The latest backup is {backup}." if backup else ""
    return "ok", f"{store.dialect.where} can be read and written.{latest}", None


def _git(workspace: Workspace) -> Outcome:
    if not workspace.project.worktree():
        if workspace.project.layout:
            return "ok", "This is a bare repository's own folder, which has no working files.", None
        return "warn", "The project is not a git repository.", "Run `git init`, if snapshots should hold the git state."
    try:
        branch, _, changed = git.status(workspace.project.checkout)
    except git.GitError as error:
        return "error", str(error), "Make `git status` work in the project."
    if unread := schema.unread_file(workspace.project):
        return "warn", unread, "Make the change there, if it should apply."
    return "ok", f"On {branch or 'a detached head'}. Changed files: {len(changed)}.", None


def _sandbox(workspace: Workspace) -> Outcome:
    with workspace.store.read() as tx:
        repository = Repository(workspace, policy.read_trusted(tx).policy)
    kind = sandbox.require_working(repository)
    if kind.name == "none":
        return "warn", sandbox.describe(kind), "Remove `kind` from [sandbox], and run `jkz trust`."
    return "ok", sandbox.describe(kind), None


def _agents(workspace: Workspace) -> Outcome:
    now = clock.now()
    with workspace.store.read() as tx:  # A call that lies in the future means that the clock has been set back.
        idle = _as_issues(
            issue_rows.keys_active_outside(tx, now - IDLE_SECONDS, now + clock.SKEW_SECONDS, FETCHED_NAMES)
        )
    fix = "Clear them with `jkz trigger-automation stale-scan`, and start the roles again."
    return _warn_about(
        idle, "No agent is idle.", f"Agents have been idle for over {IDLE_SECONDS // 60} minutes on", fix
    )


def _worktrees(workspace: Workspace) -> Outcome:
    project = workspace.project
    if project.layout or project.worktree():
        folders = git.linked_worktrees(project.checkout)
    else:
        folders = []
    longest = STALE_WORKTREE_HOURS * 3600
    stale = [str(folder) for folder in folders if abs(clock.now() - _last_touched(folder)) >= longest]
    fix = "Finish the work there, or remove each with `git worktree remove`."
    return _warn_about(
        stale, "No worktree has been abandoned.", f"Worktrees untouched for {STALE_WORKTREE_HOURS} hours", fix
    )


def _last_touched(folder: Path) -> float:
    if not git.is_checkout(folder):
        return 0
    own = layouts.git_folder(folder)
    times = [0.0]
    changed = [folder / name for name in git.status(folder).changed]
    for path in (own / "HEAD", own / "index", own / "logs/HEAD", *changed):
        with suppress(OSError):
            times.append(path.lstat().st_mtime)
    return max(times)


def _blocked(workspace: Workspace) -> Outcome:
    blocked = _issues_with(workspace, "phase", "blocked")
    fix = "Read why with `jkz get-status ISSUE`, then `jkz unblock ISSUE` or `jkz cancel ISSUE`."
    return _warn_about(blocked, "No issue is blocked.", "Blocked", fix)


def _approvals(workspace: Workspace) -> Outcome:
    waiting = _issues_with(workspace, "waits_for", "approve")
    fix = "Run `jkz approve ISSUE`, or `jkz reject ISSUE --reason TEXT`."
    return _warn_about(waiting, "No approval is waiting.", "Waiting for approval", fix)


def _policy(workspace: Workspace) -> Outcome:
    with workspace.store.read() as tx:
        drift = policy.in_force(workspace, tx).drift
    if drift:
        return "warn", drift, "Run `jkz trust`, which shows the change first."
    stuck = _issues_with(workspace, "waits_for", "check")
    fix = "Read why with `jkz get-status ISSUE`, fix the cause, and run `jkz check ISSUE`."
    return _warn_about(stuck, "The policy in jkz.toml is the trusted one.", "A check waits for a person on", fix)


def _forge(workspace: Workspace) -> Outcome:
    with workspace.store.read() as tx:
        last_sync = forge_rows.recall(tx, "pass")
        waiting, since = forge_rows.queue_size(tx)
        left_out = links.left_out(tx)
        doubtful = _as_issues(sorted(links.in_doubt(tx)))
        failing = links.last_failing(tx)
        merged = _as_issues(issue_rows.keys_with_forge_alarm(tx, clock.now() - MERGE_ALARM_SECONDS, FETCHED_NAMES))
    state = "No pass has ended."
    if "done_at" in last_sync:
        state = f"The last whole pass was at {clock.stamp(last_sync['done_at'])}."
    behind = clock.now() - (since or clock.now())
    if waiting:
        state += f" Issues to send: {waiting}, for up to {behind // 60} min."
    else:
        state += " Nothing waits to be sent."
    if merged:
        fix = (
            "Read the warning with `jkz get-status ISSUE`, and review or revert the merge. "
            "This ends a day after the merge, once the issue is completed or `jkz cancel ISSUE` has closed it."
        )
        return "error", f"Merged without approval: {first_few(merged, MOST_NAMES)}. {state}", fix
    if last_sync.get("error"):
        return "warn", f"{state} {last_sync['error']}", f"{last_sync['hint']} `jkz sync` tries now."
    if failing:
        return "warn", f"{state} Issue {failing.issue}: {failing.error}", "Fix the cause. `jkz sync` tries now."
    if doubtful:
        lead = f"{state} An earlier status got no answer, and may still arrive for"
        return _warn_about(doubtful, "", lead, "Passes check that for an hour. Keep them going, or run `jkz sync`.")
    if left_out:
        return _warn_about(_as_issues(left_out), "", f"{state} Not taken in", "`jkz sync` says why.")
    if "done_at" not in last_sync or behind >= SYNC_LAG_SECONDS:
        fix = "With JKZ_FORGE_TOKEN set, run `jkz sync`, or keep `jkz run --watch` or the dashboard going."
        return "warn", state, fix
    return "ok", state, None


def _automations(workspace: Workspace) -> Outcome:
    with workspace.store.read() as tx:
        results = automation_rows.last_results(tx)
    failed = [name for name in workspace.automations if name in results and json.loads(results[name])["status"] != "ok"]
    fix = "Read the output with `jkz list-automations`, fix the cause, and trigger it again."
    return _warn_about(sorted(failed), "No automation has failed.", "The last run failed for", fix)


def _slos(workspace: Workspace) -> Outcome:
    with workspace.store.read() as tx:
        slos = metrics.slos(workspace, tx).items()
    missed = [
        f"{name} ({slo['actual']:g}, against a target of {slo['threshold']:g})"
        for name, slo in slos
        if slo["status"] == "violation"
    ]
    return _warn_about(
        missed, "No SLO is missed.", "Missed over 30 days", "See `jkz get-metrics`. jkz.toml sets the targets."
    )


def _mcp_json(workspace: Workspace) -> Outcome:
    try:
        servers.declared_servers(workspace.project.root)
    except CommandError as error:
        return "error", error.message, error.hint
    if problems := servers.problems(workspace.project.root):
        causes, fixes = zip(*problems, strict=True)
        return "warn", " ".join(causes), " ".join(dict.fromkeys(fixes))
    return "ok", "Each declared server has its program and its keys.", None


CHECKS: dict[str, Callable[[Workspace], Outcome]] = {
    "git": _git,
    "idle_agents": _agents,
    "worktrees": _worktrees,
    "blocked_issues": _blocked,
    "approvals": _approvals,
    "automations": _automations,
    "slos": _slos,
    "mcp_json": _mcp_json,
}
WITHOUT_STORE = ("git", "worktrees", "mcp_json")
