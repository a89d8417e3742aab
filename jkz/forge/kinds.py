"""All that differs between GitHub and Gitea."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

from jkz.config.forge import Forge
from jkz.forge import replies
from jkz.forge.api import WRITERS, Api, Needs, Result, result_of
from jkz.forge.client import ForgeError
from jkz.forge.replies import Comment, Label, Pull
from runa import CommandError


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
        return f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{site}/api/v3"

    def _label_in_path(self, label: Label) -> str:
        return quote(label.name, safe="")

    def _pulls(self, branch: str, state: str) -> Iterator[Pull]:
        owner = self.forge.repo.partition("/")[0]
        return self._list(Pull, "/pulls", self.needs.pulls, state=state, head=f"{owner}:{branch}")

    def _line_comments(self, number: int, reviews: list[Comment]) -> Iterator[Comment]:
        return self._list(Comment, f"/pulls/{number}/comments", self.needs.pulls)

    def check_runs(self, commit: str) -> list[Result]:
        needs = 'the permission "Checks: read" (a GitHub App has it, or a classic token with the scope `repo`)'
        runs = self._list(replies.CheckRun, f"/commits/{commit}/check-runs", needs, "check_runs")
        # A workflow that is started again leaves its earlier run in the list, so the latest of a name counts.
        latest = {run.name: run for run in sorted(runs, key=lambda run: run.id)}
        return [
            result_of(run.name, run.conclusion, run.output.title, run.output.summary[:2000], run.html_url)
            for run in latest.values()
        ]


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

    def _pulls(self, branch: str, state: str) -> Iterator[Pull]:
        return self._list(Pull, "/pulls", self.needs.pulls, state=state)

    def _line_comments(self, number: int, reviews: list[Comment]) -> Iterator[Comment]:
        for review in reviews:
            path = f"/pulls/{number}/reviews/{review.id}/comments"
            comments = self._list(Comment, path, self.needs.pulls) if review.comments_count else ()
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


def connect(forge: Forge, token: str | None, cached: Mapping[str, Any], cancelled: Callable[[], bool]) -> Api:
    """It makes no request yet."""
    token = (token or "").strip()
    if not (token and token.isascii() and token.isprintable() and " " not in token):
        problem = "has a space or a character that no token has" if token else "is not set"
        hint = f"Set it to a token for {forge.repo} on {forge.name}. Work here goes on without it."
        raise CommandError(f"JKZ_FORGE_TOKEN {problem}.", code="disabled", hint=hint)
    return (GitHub if forge.kind == "github" else Gitea)(forge, token, cached, cancelled)
