"""What jkz asks of a forge. `kinds.py` has the requests that only GitHub or only Gitea takes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from jkz import clock
from jkz.config.forge import PHASE_LABELS, Forge
from jkz.forge import replies
from jkz.forge.ci import Run
from jkz.forge.client import Client, ForgeError, Halt, Page
from jkz.forge.replies import Comment, Label, Pull
from jkz.issues.links import ReviewComment

Model = TypeVar("Model", bound=BaseModel)
MISSING = (301, 404, 410)  # 301 is for an issue that has moved to another repository
WRITERS = ("write", "admin", "owner")


class Needs(NamedTuple):
    """What the forge calls the permission for each part of its API."""

    repository: str
    issues: str
    pulls: str
    statuses: str


class Api(ABC):
    """One repository on a forge. A method raises ForgeError if its request fails, and Halt if all would."""

    needs: ClassVar[Needs]
    headers: ClassVar[Mapping[str, str]]
    full_page: ClassVar[Mapping[str, int]]
    latest_first: ClassVar[Mapping[str, str]]
    overlap: ClassVar[int]  # seconds by which a change may show in the list of issues later than its time says

    def __init__(self, forge: Forge, token: str, cached: Mapping[str, Any], cancelled: Callable[[], bool]) -> None:
        self.forge = forge
        base = f"{self.root(forge.url)}/repos/{forge.repo}"
        self.client = Client(forge.name, base, token, self.headers, cached, cancelled)
        self._writers: dict[str, bool] = {}

    @staticmethod
    @abstractmethod
    def root(site: str) -> str:
        """The address of the site's API."""

    def identity(self) -> str:
        """The same for a repository before and after it is renamed."""
        with self._whole_repository():
            found = self._parse(replies.Repository, self.client.get("", self.needs.repository), "")
        return f"{found.id} {found.created_at and int(found.created_at.timestamp())}"

    def labelled(self, query: str | None) -> Iterator[Page]:
        """The issues with the label, from the page with this query on. Closed ones too, so that pages do not shift."""
        first = {"state": "all", "labels": self.forge.label, **self.full_page}
        with self._whole_repository():
            yield from self.client.pages("/issues", query or first, self.needs.issues)

    def changed(self, since: int) -> Iterator[Page]:
        """The issues and pull requests that have changed."""
        query = {"state": "all", "since": clock.stamp(since), **self.latest_first, **self.full_page}
        with self._whole_repository():
            yield from self.client.pages("/issues", query, self.needs.issues, cache=True)

    def issue(self, number: int) -> replies.Issue | None:
        """None if it was deleted, or has moved."""
        try:
            return self._get(replies.Issue, f"/issues/{number}", self.needs.issues)
        except ForgeError as error:
            if error.status not in MISSING:
                raise
            return None

    def open_issue(self, title: str, body: str, label: Label) -> replies.Issue:
        labels = [self._label_in_body(label)]
        made = self.client.write("POST", "/issues", self.needs.issues, title=title, body=body, labels=labels)
        return self._parse(replies.Issue, made, "/issues")

    def reopen_issue(self, number: int) -> None:
        self.client.write("PATCH", f"/issues/{number}", self.needs.issues, state="open")

    @abstractmethod
    def label(self, name: str) -> Label | None:
        """The repository's label of this name."""

    def add_label(self, name: str, description: str = "") -> None:
        self.client.write("POST", "/labels", self.needs.issues, name=name, color="ededed", description=description)

    def describe_label(self, label: Label, description: str) -> None:
        self.client.write("PATCH", f"/labels/{self._label_in_path(label)}", self.needs.issues, description=description)

    def set_phase_label(self, number: int, name: str) -> None:
        path = f"/issues/{number}/labels"

        def add() -> list[Label]:
            return self._parse_all(Label, self.client.write("POST", path, self.needs.issues, labels=[name]), path)

        labels = add()
        if all(label.name.lower() != name for label in labels):  # Gitea passes over a label that does not exist.
            self.add_label(name)
            labels = add()
        for label in labels:
            if label.name.lower() in PHASE_LABELS - {name}:
                self.client.write("DELETE", f"{path}/{self._label_in_path(label)}", self.needs.issues)

    def find_comment(self, number: int, start: str) -> int | None:
        """The first comment that starts like this."""
        comments = self._list(Comment, f"/issues/{number}/comments", self.needs.issues)
        return next((comment.id for comment in comments if comment.body.startswith(start)), None)

    def add_comment(self, number: int, body: str) -> int:
        path = f"/issues/{number}/comments"
        return self._parse(Comment, self.client.write("POST", path, self.needs.issues, body=body), path).id

    def edit_comment(self, comment: int, body: str) -> None:
        self.client.write("PATCH", f"/issues/comments/{comment}", self.needs.issues, body=body)

    def pull(self, number: int) -> Pull | None:
        """None if it was deleted. A token that may not read it gets a 404 too, so the issues have to agree."""
        try:
            return self._get(Pull, f"/pulls/{number}", self.needs.pulls)
        except ForgeError as error:
            if error.status not in MISSING or self.issue(number):
                raise
            return None

    def open_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        """A new pull request, or the one that is open already."""
        try:
            made = self.client.write("POST", "/pulls", self.needs.pulls, head=branch, base=base, title=title, body=body)
        except ForgeError as error:
            others = self._pulls(branch, "open") if error.status in (409, 422) else ()
            if found := next((pull for pull in others if pull.is_from(branch)), None):
                return found
            if error.status in (404, 422):
                hint = f"Push the branch {branch}, if {self.forge.repo} lacks it. The token needs {self.needs.pulls}."
                error = ForgeError(error.message, hint, error.status)
            raise error from None
        return self._parse(Pull, made, "/pulls")

    def pull_since(self, branch: str, since: int) -> Pull | None:
        """The branch's latest pull request, in any state, unless it was opened before this time."""
        recent = takewhile(lambda pull: pull.created_at.timestamp() >= since, self._pulls(branch, "all"))
        return next((pull for pull in recent if pull.is_from(branch)), None)

    def pull_after(self, branch: str, base: str, number: int) -> Pull | None:
        """The first later pull request from the branch into the base that is open or merged."""
        later = takewhile(lambda pull: pull.number > number, self._pulls(branch, "all"))
        alike = (pull for pull in later if pull.is_from(branch) and pull.base.branch == base)
        return min(
            (pull for pull in alike if pull.state == "open" or pull.merged_at), key=attrgetter("number"), default=None
        )

    def merged_head(self, pull: Pull) -> str:
        return pull.head.sha

    def statuses(self, commit: str) -> list[replies.Status] | None:
        """None if the forge does not have the commit."""
        try:
            return list(self._list(replies.Status, f"/commits/{commit}/status", self.needs.statuses, "statuses"))
        except ForgeError as error:
            if error.status not in (404, 422):
                raise
            return None

    def set_status(self, commit: str, name: str, state: str, description: str) -> None:
        body = {"context": name, "state": state, "description": description}
        self.client.write("POST", f"/statuses/{commit}", self.needs.statuses, **body)

    @abstractmethod
    def check_runs(self, commit: str, statuses: list[Run]) -> list[Run]:
        """The commit's runs that these statuses do not show."""

    def annotations(self, run: Run) -> list[replies.Annotation]:
        return []

    @abstractmethod
    def log(self, commit: str, run: Run) -> str:
        """The end of an Actions job's log. It is empty for any other check."""

    def review_comments(self, number: int) -> list[ReviewComment]:
        """What people with write access have said on a pull request: in reviews, on lines and in its conversation."""
        reviews = [
            review
            for review in self._list(Comment, f"/pulls/{number}/reviews", self.needs.pulls)
            if review.state not in ("PENDING", "DISMISSED") and not review.dismissed
        ]
        kinds = {
            "review": [review for review in reviews if review.state != "APPROVED"],
            "line": self._line_comments(number, reviews),
            "comment": self._list(Comment, f"/issues/{number}/comments", self.needs.pulls),
        }
        return [
            ReviewComment(
                id=f"pr-{kind}-{each.id}",
                author=each.user.login,
                text=each.body.strip(),
                location=f"{each.path}:{each.line}" if each.line else each.path or None,
                url=each.html_url,
            )
            for kind, comments in kinds.items()
            for each in comments
            if each.body.strip() and each.user and not each.resolver and self._is_writer(each.user.login)
        ]

    def _is_writer(self, login: str) -> bool:
        if login not in self._writers:
            self._writers[login] = not login.endswith("[bot]") and self._may_write(login)
        return self._writers[login]

    def _may_write(self, login: str) -> bool:
        path = f"/collaborators/{quote(login, safe='')}/permission"
        try:
            return self._get(replies.Permission, path, self.needs.repository).permission in WRITERS
        except ForgeError as error:
            if error.status != 404:  # an account that has been deleted
                raise
            return False

    @abstractmethod
    def _label_in_path(self, label: Label) -> str: ...

    @abstractmethod
    def _label_in_body(self, label: Label) -> str | int: ...

    @abstractmethod
    def _pulls(self, branch: str, state: str) -> Iterator[Pull]:
        """Newest first, and at least those of this branch."""

    @abstractmethod
    def _line_comments(self, number: int, reviews: list[Comment]) -> Iterator[Comment]: ...

    @contextmanager
    def _whole_repository(self) -> Iterator[None]:
        try:
            yield
        except ForgeError as error:
            if error.status != 404:
                raise Halt(error.message, error.hint) from None
            message = f"{self.forge.name} shows this token no repository {self.forge.repo} with issues."
            raise Halt(message, f"Check `repo`, `url` and `kind` in [forge]. {error.hint}") from None

    def _get(self, model: type[Model], path: str, needs: str) -> Model:
        return self._parse(model, self.client.get(path, needs, cache=True), path)

    def _list(self, model: type[Model], path: str, needs: str, key: str | None = None, **query: str) -> Iterator[Model]:
        for page in self.client.pages(path, {**query, **self.full_page}, needs, key, cache=key is not None):
            yield from self._parse_all(model, page.items, path)

    def _parse_all(self, model: type[Model], data: Any, path: str) -> list[Model]:
        if not isinstance(data, list):
            data = [None]  # which no model takes, so that it is reported as unreadable
        return [self._parse(model, each, path) for each in data]

    def _parse(self, model: type[Model], data: Any, path: str) -> Model:
        try:
            return model.model_validate(data)
        except ValidationError:
            raise self.client.unexpected(path or "/") from None
