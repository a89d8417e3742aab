"""What an agent may do through its channel: read, write its own role's part of its own round, and block its issue."""

import threading
from collections.abc import Mapping
from typing import Any

from jkz.config import policy
from jkz.config.discovery import Project
from jkz.config.git import GitError
from jkz.config.workspace import Workspace
from jkz.git import merges, starts
from jkz.issues import agent_writes, inputs, records
from jkz.issues.inputs import Move, Write
from jkz.issues.status import Entry
from jkz.issues.wording import explained
from jkz.jobs.sandbox.variables import Secrets
from jkz.jobs.work import Work
from jkz.pipeline import contributions, rounds
from jkz.pipeline.contributions import Contribution
from jkz.pipeline.issue import Issue
from jkz.runner.turns import Turn
from jkz.store import agent_jobs
from jkz.text.names import first_few
from runa import App, CommandError, Context

WRITES = ("set_agent", "transition_phase")
SUBJECT_CHARACTERS = 100
DONE = "Your part is done, so stop now. jkz starts whoever comes next."
LEFT_OUT = (
    "The commit leaves out these files, which git ignores, `copy` brought, or a submodule holds: {names}. "
    "If the change needs them, move them or have git track them, and report again. If not, your part is done."
)


class JobWorkspace(Workspace):
    """The project as one job's calls see it. It shares the runner's store."""

    def __init__(self, workspace: Workspace, app: App, turn: Turn, work: Work | None, secrets: Secrets) -> None:
        vars(self).update(vars(workspace))
        self.job = turn.lease.job
        self._app = app
        self._turn = turn
        self._work = work
        self._secrets = secrets
        self._context = Context()
        self._writing = threading.Lock()

    def answer(self, tool: str, arguments: Mapping[str, Any]) -> Any:
        """Run a call that has come through the channel."""
        scopes = {command.tool: command.scope for command in self._app.commands.values()}
        if scopes.get(tool) != "read" and tool not in WRITES:
            raise self._forbidden(f"use `{tool[:100]}`")
        resources = {Workspace: self, Project: self.project}
        return self._app.call(tool, self._without_secrets(arguments), context=self._context, resources=resources)

    def end_calls(self) -> None:
        self._context.cancelled = True

    def contribute(self, write: Write, given: Contribution) -> Entry:
        with self._writing:
            write = self._as_job(write)
            if given.role != self._turn.role:
                raise self._forbidden(f"be the {given.role}")
            given = inputs.contribution(given._replace(model=self._turn.agent.model_name, tokens=None, commit=None))
            if given.hands_in_code and self._work:
                return self._hand_in(self._work, write, given)
            entry = agent_writes.contribute(self, write, given, self._turn.agent_actor)
            if given.finishes:
                return entry | {"next": [], "notice": DONE}
            return entry

    def transition(self, write: Write, move: Move) -> Entry:
        write = self._as_job(write)
        if move.to != "blocked":
            raise self._forbidden(f"move it to {move.to}")
        entry = agent_writes.transition(self, write, move, self._turn.agent_actor)
        return entry | {"next": [], "notice": "A person will take it from here, so stop now."}

    def _hand_in(self, work: Work, write: Write, given: Contribution) -> Entry:
        issue = self._check_allowed(given)
        message = merges.message(subject_of(given.report or ""), issue.key, [(given.role, self._turn.agent.name)])
        try:
            found = work.difference()
            if marked := starts.unresolved(work.repository, found.tree, work.start, issue):
                raise GitError(f"Conflict markers remain in {first_few(marked)}. Resolve them.")
            left_out = [name.encode(errors="replace").decode() for name in found.left_out]
            with work.committing(found, message) as commit:
                given = given._replace(commit=commit)
                entry = agent_writes.contribute(self, write, given, self._turn.agent_actor, left_out=left_out)
        except (GitError, OSError) as error:
            hint = "Mend that and report again, or block the issue and say why."
            raise CommandError(f"jkz could not commit the work. {error}", code="conflict", hint=hint) from None
        if left_out:
            notice = LEFT_OUT.format(names=first_few(left_out, 20))
        else:
            notice = DONE
        return entry | {"next": [], "notice": notice}

    def _check_allowed(self, given: Contribution) -> Issue:
        """Apply the rules before jkz commits the work, so that a refused report leaves no commit."""
        with self.store.read() as tx:
            issue = records.load(tx, self._turn.issue.key)
            rules = policy.in_force(self, tx).rules
        with explained("cli"):
            rounds.check_round(issue, self._turn.issue.round)
            contributions.check(issue, given, rules)
        return issue

    def _as_job(self, write: Write) -> Write:
        """The job is its identity, so it needs no session, and one that it names holds nothing."""
        issue = self._turn.issue
        with self.store.read() as tx:
            if not agent_jobs.is_running(tx, *self._turn.lease):
                raise CommandError("This job has ended.", code="forbidden", hint="Stop now.")
        if write.issue.strip() == inputs.ANY or records.key_of(write.issue) != issue.key:
            raise self._forbidden("write to another issue")
        if write.round not in (None, issue.round):
            raise self._forbidden(f"write to round {write.round}")
        request_id = write.request_id and f"job {self.job}: {write.request_id}"[:200]
        return Write(issue.key, issue.round, request_id=request_id)

    def _without_secrets(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: self._without_secrets(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._without_secrets(each) for each in value]
        return self._secrets.hide(value) if isinstance(value, str) else value

    def _forbidden(self, what: str) -> CommandError:
        turn = self._turn
        message = (
            f"This job is the {turn.role} in round {turn.issue.round} of issue {turn.issue.key}, and cannot {what}."
        )
        hint = "It can read, give its own part with set_agent, and block its issue. The rest is for jkz, or a person."
        return CommandError(message, code="forbidden", hint=hint)


def subject_of(report: str) -> str:
    """A commit's subject: the report's first line, without a heading's marks."""
    first_line = next((line for line in report.splitlines() if line.strip("# \t")), "Work")
    return " ".join(first_line.lstrip("# ").split())[:SUBJECT_CHARACTERS]


def of(workspace: Workspace) -> JobWorkspace:
    assert isinstance(workspace, JobWorkspace)
    return workspace
