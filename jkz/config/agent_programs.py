"""The policy's `[agents]` and `[roles]`: which programs `jkz run` starts, and for which role."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jkz.pipeline import roles
from jkz.pipeline.table import Role

PROGRAMS = ("claude", "codex", "gemini")
# The programs that `jkz setup` looks for beside those, with what makes each speak the Agent Client Protocol.
ACP_PROGRAMS = {"opencode": ["opencode", "acp"], "qwen": ["qwen", "--acp"]}
DEFAULT = "default"


class AgentProgram(NamedTuple):
    """A declared agent: one of `PROGRAMS`, or else a command in `acp` or in `run`. `timeout` is seconds."""

    name: str
    program: str | None = None
    run: tuple[str, ...] = ()
    model: str | None = None
    args: tuple[str, ...] = ()
    timeout: int = 30 * 60
    env: tuple[str, ...] = ()
    acp: tuple[str, ...] = ()
    dollars_per_million_tokens: float | None = None

    @property
    def model_name(self) -> str:
        """What its reports and verdicts are recorded under."""
        return self.model or self.program or self.name


class Casting(NamedTuple):
    """Who plays a role, and what the project tells it. The default's instructions come before the role's own."""

    role: Role
    agent: AgentProgram | None
    instructions: str


def castings(values: Mapping[str, Any]) -> tuple[Casting, ...]:
    """Each role's casting and the default one, or none if the policy has no `[roles]`."""
    agents = {name: AgentProgram(name, **table) for name, table in values.get("agents", {}).items()}
    tables = values.get("roles", {})
    if not tables:
        return ()
    default = tables.get(DEFAULT, {})
    found = []
    for role in dict.fromkeys([*roles.BUILT_IN, *tables]):
        own = {} if role == DEFAULT else tables.get(role, {})
        instructions = [table.get("instructions", "").strip() for table in (default, own)]
        agent = agents.get((default | own).get("agent"))
        found.append(Casting(role, agent, "\n\n".join(filter(None, instructions))))
    return tuple(found)
