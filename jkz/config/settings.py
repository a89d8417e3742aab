"""The settings that an operator gives with flags, variables or jkz.toml."""

from dataclasses import dataclass, field
from typing import Annotated

from runa import Param

NO_FLAG = Param(flag=False)
SLO_TARGETS = {
    "pipeline_completion_rate": 0.8,
    "review_first_pass_rate": 0.6,
    "avg_fix_iterations": 2.0,
    "max_pipeline_duration_hours": 2.0,
}


@dataclass(frozen=True)
class Settings:
    """jkz's settings.

    Attributes:
        project: The project's folder. Default: found upward from the working directory.
        quick_route: Allow the quick route, which skips planning.
        distinct_models: Require each agent's model, and refuse a challenger that is the creator's model.
        name: The project's name.
        slos: Targets that replace the default ones.
        require_database_url: Refuse to use a local store.
        job: The channel that `jkz run` gives each agent. Its calls go to the runner.
        session: The session of calls that name none. Ignored over HTTP.
        auto_approve: Let agents pass the gates, for unattended runs.
        automations_enabled: Run the programs that jkz.toml declares.
        approvers: The admin tokens that may act in the dashboard: their names, with commas between.
        database_url: A postgresql:// URL. Default: SQLite, in .git/jkz/.
        forge_token: The token for the policy's [forge].
        notify: Apprise URLs, which are told when an issue starts to need a person.
    """

    project: str | None = None
    quick_route: bool = True
    distinct_models: bool = False
    name: Annotated[str | None, NO_FLAG] = None
    slos: Annotated[dict[str, float] | None, NO_FLAG] = None
    require_database_url: Annotated[bool, NO_FLAG] = False
    job: Annotated[str | None, NO_FLAG] = field(default=None, repr=False)
    session: Annotated[str | None, NO_FLAG] = None
    auto_approve: Annotated[bool, NO_FLAG] = False
    automations_enabled: Annotated[bool, NO_FLAG] = False
    approvers: Annotated[str, NO_FLAG] = ""
    database_url: Annotated[str | None, NO_FLAG] = field(default=None, repr=False)
    forge_token: Annotated[str | None, NO_FLAG] = field(default=None, repr=False)
    notify: Annotated[str | None, NO_FLAG] = field(default=None, repr=False)

    @property
    def approver_names(self) -> frozenset[str]:
        return frozenset(name.strip() for name in self.approvers.split(",")) - {""}
