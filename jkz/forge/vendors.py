"""The requests, addresses and permissions in which GitHub and Gitea differ."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

from jkz.config.forge import Forge
from jkz.forge import replies
from jkz.forge.api import WRITERS, Api, Needs
from jkz.forge.ci import Run
from jkz.forge.client import ForgeError
from jkz.forge.replies import Comment, Label, Pull
from runa import CommandError

CHECKS = 'the permission "Checks: read" (a GitHub App has it, or a classic token with the scope `repo`)'
ACTIONS = 'the permission "Actions: read"'
MOST_TASKS = 100


class GitHub(Api):
    """github.com, GitHub Enterprise Cloud and GitHub Enterprise Server."""

    needs = Needs(
        'the permission "Metadata: read"',
        'the permission "Issues: read and write"',
        'the permission "Pull requests: read and write" (and "Contents: read", to open one)',
        'the permission "Commit statuses: read and write"',
    )
    headers: ClassVar = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    full_page: ClassVar = {"per_page": 100}
    latest_first: ClassVar = {"sort": "updated", "direction": "desc"}
    overlap = 30

    @staticmethod
    def root(site: str) -> str:
        host = (urlsplit(site).hostname or "").removeprefix("www.").removeprefix("api.")
        if host == "github.com" or host.endswith(".ghe.com"):
            return f"https://api.{host}"
        return f"{site}/api/v3"

    def _label_in_path(self, label: Label) -> str:
        return quote(label.name, safe="")

    def _label_in_body(self, label: Label) -> str:
        return label.name

    def label(self, name: str) -> Label | None:
        try:
            return self._get(Label, f"/labels/{quote(name, safe='')}", self.needs.issues)
        except ForgeError as error:
            if error.status != 404:
                raise
            return None

    def _pulls(self, branch: str, state: str) -> Iterator[Pull]:
        owner = self.forge.repo.partition("/")[0]
        return self._list(Pull, "/pulls", self.needs.pulls, state=state, head=f"{owner}:{branch}")

    def _line_comments(self, number: int, reviews: list[Comment]) -> Iterator[Comment]:
        return self._list(Comment, f"/pulls/{number}/comments", self.needs.pulls)

    def check_runs(self, commit: str, statuses: list[Run]) -> list[Run]:
        """GitHub lists only the latest attempt of a job, but every run of a workflow."""
        found = self._list(replies.CheckRun, f"/commits/{commit}/check-runs", CHECKS, "check_runs")
        runs = [
            Run(
                name=each.name,
                state=each.conclusion,
                workflow=f"suite {each.check_suite and each.check_suite.id}",
                summary="\n".join(filter(None, [each.output.title, each.output.summary])),
                url=each.html_url,
                check_run=each.id,
            )
            for each in found
        ]
        wanted = [run.name for run in runs if run.name in self.forge.checks]
        if len(wanted) == len(set(wanted)):
            return runs
        superseded = self._superseded_suites(commit)
        return [run for run in runs if run.workflow not in superseded]

    def _superseded_suites(self, commit: str) -> set[str]:
        """The check suites whose workflow has run again for the same kind of event. It is empty if that is unknown."""
        try:
            runs = list(self._list(replies.WorkflowRun, "/actions/runs", ACTIONS, "workflow_runs", head_sha=commit))
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            return set()
        latest = {(run.workflow_id, run.event): run.id for run in sorted(runs, key=lambda run: run.id)}
        return {f"suite {run.check_suite_id}" for run in runs if run.check_suite_id and run.id not in latest.values()}

    def annotations(self, run: Run) -> list[replies.Annotation]:
        if run.check_run is None:
            return []
        return list(islice(self._list(replies.Annotation, f"/check-runs/{run.check_run}/annotations", CHECKS), 99))

    def log(self, commit: str, run: Run) -> str:
        if run.check_run is None or not (job := re.search(r"/actions/runs/\d+/jobs?/(\d+)", run.url)):
            return ""
        return self.client.log(f"/actions/jobs/{job[1]}/logs", ACTIONS)


class Gitea(Api):
    """Gitea, whose API follows GitHub's."""

    needs = Needs(
        "the scope write:repository",
        "the scope write:issue",
        "the scope write:repository",
        "the scope write:repository",
    )
    headers: ClassVar = {"Accept": "application/json"}
    full_page: ClassVar = {"limit": 50}
    latest_first: ClassVar = {}
    overlap = 3

    @staticmethod
    def root(site: str) -> str:
        return f"{site}/api/v1"

    def merged_head(self, pull: Pull) -> str:
        """`head` goes on following the branch after the merge, and this ref does not."""
        path = f"/git/refs/pull/{pull.number}/head"
        refs = self._parse_all(replies.Ref, self.client.get(path, self.needs.repository) or None, path)
        return refs[0].object.sha

    def _label_in_path(self, label: Label) -> str:
        return str(label.id)

    def _label_in_body(self, label: Label) -> int:
        return label.id

    def label(self, name: str) -> Label | None:
        """Gitea lets labels share a name. Then the oldest counts."""
        labels = [label for label in self._list(Label, "/labels", self.needs.issues) if label.name.lower() == name]
        return min(labels, key=lambda label: label.id, default=None)

    def check_runs(self, commit: str, statuses: list[Run]) -> list[Run]:
        """Two workflows of one name share their jobs' statuses, so one job's success can hide another's failure."""
        of_actions = [status for status in statuses if _run_number(status.url)]
        passed = [status for status in of_actions if status.name in self.forge.checks and status.status == "passed"]
        if not passed:
            return []
        shown = {(_run_number(status.url), _job_name(status)) for status in of_actions}
        hidden = [task for task in self._tasks(commit) if (_run_number(task.url), task.name) not in shown]
        return [
            Run(status.name, task.conclusion, status.workflow, url=task.url)
            for status in passed
            for task in hidden
            if task.name == _job_name(status)
        ]

    def _tasks(self, commit: str) -> list[replies.Task]:
        """The latest attempt of each job. The list cannot be filtered, so only its newest entries are read."""
        recent = islice(self._list(replies.Task, "/actions/tasks", self.needs.repository, "workflow_runs"), MOST_TASKS)
        oldest_first = sorted((task for task in recent if task.head_sha == commit), key=lambda task: task.id)
        return list({(task.workflow_id, task.event, task.name): task for task in oldest_first}.values())

    def log(self, commit: str, run: Run) -> str:
        """A status links to its job's page, which has other numbers in its address than the API takes."""
        if not (number := _run_number(run.url)):
            return ""
        needs = self.needs.repository
        try:
            workflows = list(self._list(replies.WorkflowRun, "/actions/runs", needs, "workflow_runs", head_sha=commit))
        except ForgeError as error:
            if error.status != 403:
                raise
            hint = f"Gitea leads only an owner of {self.forge.repo} to a job's log, and the token's account is none."
            raise ForgeError(error.message, hint, 403) from None
        for workflow in workflows:
            if _run_number(workflow.html_url) != number:
                continue
            for job in self._list(replies.Job, f"/actions/runs/{workflow.id}/jobs", needs, "jobs"):
                if job.name == _job_name(run):
                    return self.client.log(f"/actions/jobs/{job.id}/logs", needs)
        return ""

    def _pulls(self, branch: str, state: str) -> Iterator[Pull]:
        return self._list(Pull, "/pulls", self.needs.pulls, state=state)

    def _line_comments(self, number: int, reviews: list[Comment]) -> Iterator[Comment]:
        for review in reviews:
            path = f"/pulls/{number}/reviews/{review.id}/comments"
            if review.comments_count:
                comments = self._list(Comment, path, self.needs.pulls)
                yield from (comment.model_copy(update={"line": comment.position}) for comment in comments)

    def _may_write(self, login: str) -> bool:
        if self._assignable is not None:
            return login in self._assignable
        try:
            return super()._may_write(login)
        except ForgeError as error:
            if error.status != 403:
                raise
            hint = f"A team may only read {self.forge.repo}, so the token's user must administer it to tell who writes."
            raise ForgeError(error.message, hint, 403) from None

    @cached_property
    def _assignable(self) -> set[str] | None:
        """Who may be assigned: those with write access, unless a team may only read. Then it is None.

        Only a repository's administrator may ask for another user's permission, so this is tried first.
        """
        try:
            teams = [team.units_map or {} for team in self._list(replies.Team, "/teams", self.needs.repository)]
        except ForgeError as error:
            if error.status != 405:  # The owner is a user.
                raise
            teams = []
        if any(team.get("repo.code") not in WRITERS for team in teams):
            return None
        return {user.login for user in self._list(replies.User, "/assignees", self.needs.repository)}


def _run_number(url: str) -> str | None:
    """From the address of a run of Gitea's Actions, or of one of its jobs."""
    found = re.search(r"/actions/runs/(\d+)(/jobs/\d+)?$", url)
    return found[1] if found else None


def _job_name(status: Run) -> str:
    """From "WORKFLOW / JOB (EVENT)"."""
    return status.name.removeprefix(f"{status.workflow} / ").rpartition(" (")[0]


def connect(forge: Forge, token: str | None, cached: Mapping[str, Any], cancelled: Callable[[], bool]) -> Api:
    """It makes no request yet."""
    token = (token or "").strip()
    if not (token and token.isascii() and token.isprintable() and " " not in token):
        problem = "has a space or a character that no token has" if token else "is not set"
        hint = f"Set it to a token for {forge.repo} on {forge.name}. Work here goes on without it."
        raise CommandError(f"JKZ_FORGE_TOKEN {problem}.", code="disabled", hint=hint)
    vendor = GitHub if forge.kind == "github" else Gitea
    return vendor(forge, token, cached, cancelled)
