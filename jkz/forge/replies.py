"""The parts of the forges' replies that jkz reads. GitHub and Gitea give them nearly the same shape."""

from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, AwareDatetime, BaseModel, BeforeValidator, Field


def _web_address(url: str) -> str:
    if url.startswith(("https://", "http://")) and url.isprintable() and len(url) <= 500:
        return url
    return ""


Text = Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]
Url = Annotated[Text, AfterValidator(_web_address)]
Number = Annotated[int, Field(ge=0, lt=2**63)]


class Repository(BaseModel):
    """A repository. Its id and its age stay the same when it is renamed."""

    id: int
    created_at: AwareDatetime | None = None


class User(BaseModel):
    """An account."""

    login: Text


class Label(BaseModel):
    """A label."""

    name: Text
    id: int = 0
    description: Text = ""


class Issue(BaseModel):
    """An entry in the list of issues, which has the pull requests too."""

    number: Number
    title: Text
    body: Text = ""
    state: str
    labels: list[Annotated[Label, BeforeValidator(lambda each: {"name": each} if isinstance(each, str) else each)]]
    html_url: Url
    updated_at: AwareDatetime
    pull_request: Any = None


class Side(BaseModel):
    """The head or the base of a pull request. `label` is the branch, on GitHub after its owner and a colon."""

    label: Text
    sha: Text
    repo: Repository | None = None

    @property
    def branch(self) -> str:
        return self.label.rpartition(":")[2]


class Pull(BaseModel):
    """A pull request."""

    number: Number
    state: str
    html_url: Url
    created_at: AwareDatetime
    merged_at: str | None = None
    mergeable: bool | None = None
    head: Side
    base: Side

    def is_from(self, branch: str) -> bool:
        """Whether it is for this branch of the repository itself, and not of a fork."""
        own = self.head.repo and self.base.repo and self.head.repo.id == self.base.repo.id
        return bool(own) and self.head.branch == branch


class Comment(BaseModel):
    """A comment, a review, or a review's comment on a line."""

    id: Number
    body: Text = ""
    user: User | None = None
    html_url: Url = ""
    path: Text = ""
    state: str = ""
    comments_count: int = 0
    dismissed: bool = False
    resolver: Any = None
    line: int | None = None
    position: int | None = None


class Status(BaseModel):
    """A commit's latest status of one name."""

    context: Text
    state: str = Field(validation_alias=AliasChoices("state", "status"))
    description: Text = ""
    target_url: Text = ""  # Gitea's Actions give a path


class Output(BaseModel):
    """What a check run says of its result."""

    title: Text = ""
    summary: Text = ""


class Identified(BaseModel):
    """Something of which only the id matters."""

    id: int


class CheckRun(BaseModel):
    """A run of a GitHub App's check, such as a job of GitHub Actions. One that has not ended has no conclusion."""

    id: int
    name: Text
    conclusion: str | None = None
    html_url: Url = ""
    output: Output = Output()
    check_suite: Identified | None = None


class WorkflowRun(BaseModel):
    """A run of an Actions workflow. Gitea gives only its id and its address."""

    id: int
    html_url: Text = ""
    workflow_id: int | None = None
    check_suite_id: int | None = None
    event: Text = ""


class Job(BaseModel):
    """A job of Gitea's Actions."""

    id: int
    name: Text = ""


class Task(BaseModel):
    """An attempt at a job of Gitea's Actions. `workflow_id` is the workflow's file, and `url` is the run's."""

    id: int
    name: Text
    head_sha: Text
    status: str
    workflow_id: Text = ""
    event: Text = ""
    url: Text = ""

    @property
    def conclusion(self) -> str | None:
        if self.status in ("waiting", "blocked", "running"):
            return None
        return self.status


class Annotation(BaseModel):
    """What a check run says about a line."""

    path: Text = ""
    start_line: int = 0
    annotation_level: Text = ""
    message: Text = ""


class Permission(BaseModel):
    """What an account may do in the repository."""

    permission: str


class Team(BaseModel):
    """A team on Gitea, with what it may do in each part of a repository."""

    units_map: dict[str, str] | None = None


class Target(BaseModel):
    """What a ref points to."""

    sha: Text


class Ref(BaseModel):
    """A git ref."""

    object: Target
