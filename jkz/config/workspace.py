"""What commands work with: one project's files, settings and store, and who is acting."""

from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from typing import NamedTuple

from jkz.config import discovery, schema
from jkz.config.discovery import Project
from jkz.config.settings import Settings
from jkz.config.watcher import Watcher
from jkz.pipeline.issue import Agent
from jkz.store import Store
from jkz.store.location import Location
from runa import CommandError, Context


class Workspace:
    """One project with its settings and store. It reads the automations once, and opens the store lazily."""

    job: int | None = None  # the job whose call this is, if the call came through an agent's channel

    def __init__(self, project: Project, settings: Settings) -> None:
        self.project = project
        self.settings = settings
        self.automations = schema.automations(project.root)
        if settings.notify:
            self.automations[schema.NOTIFY.name] = schema.NOTIFY
        url = settings.database_url
        location = Location(project.root / discovery.STATE, project.folder_in_git, self._check_own, postgres=bool(url))
        self.store = Store(location, url, require_url=settings.require_database_url)
        self.watcher = Watcher(self.store)

    @property
    def name(self) -> str:
        return self.settings.name or self.project.root.name

    def _check_own(self) -> None:
        """A store holds a trusted policy, which names programs to run."""
        from jkz.config import git

        with suppress(git.GitError):
            if git.run(self.project.root, "ls-files", "--", f":(icase,literal){discovery.STATE}"):
                message = f"git tracks {discovery.STATE}, so the store in it and its policy may be a stranger's."
                hint = f"If it is yours, run `git rm -r --cached {discovery.STATE}`. If not, delete that folder."
                raise CommandError(message, code="disabled", hint=hint)

    def close(self) -> None:
        self.store.close()


class Actor(NamedTuple):
    """The caller that an event records, the surface that they came through, and their session or job."""

    caller: str
    surface: str
    session: str | None = None
    job: int | None = None

    @property
    def agent(self) -> Agent:
        token = self.caller if self.surface == "http" else None
        return Agent(job=self.job, token=token, session=self.session)


def actor(ctx: Context) -> Actor:
    if ctx.claims:  # Someone who has signed in never passes for a stored token or a local user of the same name.
        return Actor(f"sso:{ctx.claims['sub']}", ctx.surface)
    return Actor(ctx.caller or _user(), ctx.surface)


@cache
def _user() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "local"


def find_project(settings: Settings, ctx: Context) -> Project:
    return discovery.find(settings.project, server=ctx.surface != "cli")


def open_workspace(project: Project, settings: Settings) -> Iterator[Workspace]:
    with closing(Workspace(project, settings)) as workspace:
        yield workspace
