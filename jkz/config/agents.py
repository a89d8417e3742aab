"""The policy's `[agents]` and `[roles]`: which programs `jkz run` starts, and for which role."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from jkz import limits
from jkz.config import sandbox, schema
from jkz.config.schema import Kinds, mistake
from jkz.pipeline.table import Role

PROGRAMS = ("claude", "codex", "gemini")
DEFAULT = "default"
AGENT: Kinds = {"program": (str,), "model": (str,), "args": (list,), "run": (list,), "timeout": (str,), "env": (list,)}
ROLE: Kinds = {"agent": (str,), "instructions": (str,)}


class AgentProgram(NamedTuple):
    """A declared agent: one of `PROGRAMS`, or else any command in `run`. `timeout` is seconds."""

    name: str
    program: str | None
    run: tuple[str, ...]
    model: str | None
    args: tuple[str, ...]
    timeout: int
    env: tuple[str, ...] = ()

    @property
    def model_name(self) -> str:
        """What its reports and verdicts are recorded under."""
        return self.model or self.program or self.name


class Casting(NamedTuple):
    """Who plays a role, and what the project tells it. The default's instructions come before the role's own."""

    role: Role
    agent: AgentProgram | None
    instructions: str


def parse(declared: Mapping[str, Any]) -> tuple[Casting, ...]:
    """Each role's casting, or none if the policy has no `[roles]`."""
    agents = {name: _agent(name, table) for name, table in declared.get("agents", {}).items()}
    roles, known = declared.get("roles", {}), (DEFAULT, *get_args(Role))
    for name, table in roles.items():
        if name not in known:
            raise mistake(f"roles.{name}", "is not a role", schema.choices(name, known))
        schema.check_named_table(f"roles.{name}", name, table, ROLE)
        if "agent" in table and table["agent"] not in agents:
            hint = schema.choices(table["agent"], agents) if agents else f"Declare it as [agents.{table['agent']}]."
            raise mistake(f"roles.{name}.agent", "is not a declared agent", hint)
        if len(table.get("instructions", "")) > limits.DESCRIPTION:
            raise mistake(f"roles.{name}.instructions", f"can have at most {limits.DESCRIPTION} characters")

    def casting(role: Role) -> Casting:
        default, own = roles.get(DEFAULT, {}), roles.get(role, {})
        said = (table.get("instructions", "").strip() for table in (default, own))
        return Casting(role, agents.get((default | own).get("agent")), "\n\n".join(filter(None, said)))

    return tuple(map(casting, get_args(Role))) if roles else ()


def _agent(name: str, table: Any) -> AgentProgram:
    key = f"agents.{name}"
    schema.check_named_table(key, name, table, AGENT)
    program, model = table.get("program"), table.get("model")
    if (program is None) == (not table.get("run")):
        raise mistake(key, "needs either `program` or `run`", 'Such as program = "claude", or run = ["./my-agent"].')
    if program is not None and program not in PROGRAMS:
        hint = f"{schema.choices(program, PROGRAMS)} Any other program goes in `run`."
        raise mistake(f"{key}.program", "is not a program that jkz knows", hint)
    if model is not None and not (model.isprintable() and 0 < len(model) <= limits.NAME and model[0] not in "- "):
        raise mistake(f"{key}.model", "must be a model's name")
    run, args = (schema.texts(f"{key}.{part}", table.get(part, [])) for part in ("run", "args"))
    timeout = schema.seconds(f"{key}.timeout", table.get("timeout", "30m"))
    env = sandbox.variable_names(f"{key}.env", table.get("env", []))
    return AgentProgram(name, program, run, model, args, timeout, env)
