"""What must be in place before a run starts an agent, and the errors that stop one."""

import sys

from jkz.config import discovery, git, policy
from jkz.config.agent_programs import AgentProgram
from jkz.config.git import GitError
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.jobs import sandbox
from jkz.pipeline import roles
from jkz.pipeline.table import Role
from jkz.runner.programs import adapter_of
from jkz.runner.programs.program import Program
from jkz.runner.programs.troubles import Trouble
from jkz.runner.turns import Turn
from jkz.text.names import first_few
from runa import CommandError

NOTHING_BLOCKED = "No issue was blocked: `jkz run` goes on from here."
NOT_NEEDED = (discovery.FILE, ".mcp.json")


def check(workspace: Workspace, budget: float | None) -> list[str]:
    """Returns what a person should know at the start."""
    with workspace.store.read() as tx:
        trusted, rules, drift = policy.in_force(workspace, tx)
    if sys.platform == "win32":
        raise CommandError("`jkz run` needs Linux or macOS.", code="disabled", hint="On Windows, run it in WSL.")
    if rules.untrusted:
        raise CommandError(rules.untrusted, code="disabled", hint="Read it, and run `jkz trust`.")
    programs = [adapter_of(agent) for agent in dict.fromkeys(each.agent for each in trusted.cast) if agent]
    if not programs:
        hint = "`jkz setup` finds the installed programs. Or declare [agents] and [roles] in jkz.toml, and `jkz trust`."
        if drift:
            hint = f"{drift} Read it, and run `jkz trust`."
        raise CommandError("The trusted policy gives no role an agent.", code="disabled", hint=hint)
    for program in programs:
        if not program.is_installed(workspace.project.root):
            raise not_installed(program, f"{program.command(workspace.project.root)[0]} is missing, or not executable.")
    if rules.distinct_models:
        _check_models(trusted)
    if budget is not None:
        _check_prices(programs)
    notes = [f"{drift} The trusted one holds."] if drift else []
    try:
        notes += _of_repository(Repository(workspace, trusted))
    except GitError as error:
        hint = (
            "Agents work on branches, so the project must be a git repository with a commit on its base. "
            "If the base has another name now, put that as `base` in jkz.toml, and run `jkz trust`."
        )
        raise CommandError(str(error), code="not_ready", hint=hint) from None
    sandbox.require_working(Repository(workspace, trusted))
    return notes


def _check_prices(programs: list[Program]) -> None:
    """Whether any other program reports dollars shows only after its first job."""
    for program in programs:
        agent = program.agent
        if program.gives_only_tokens and agent.dollars_per_million_tokens is None:
            message = f"--budget cannot be kept: the agent {agent.name} reports no dollars."
            raise CommandError(message, code="disabled", hint=_give_a_price(agent))


def _check_models(trusted: policy.Policy) -> None:
    """Refuse now what `distinct_models` would refuse only after a challenger had done its work."""
    for route in trusted.routes:
        judging = {"plan": route.planning or (), "code": (*route.reviewing, *route.qa)}
        for creator in sorted(roles.CREATORS):
            for challenger in judging[str(roles.get(creator).writes)]:
                if roles.get(challenger).challenges:
                    _check_distinct(trusted, creator, challenger)


def _check_distinct(trusted: policy.Policy, creator: Role, challenger: Role) -> None:
    one = trusted.casting(creator).agent
    other = trusted.casting(challenger).agent
    if one and other and one.model_name.casefold() == other.model_name.casefold():
        message = f"The {creator} and the {challenger} are both {one.model_name}, and distinct_models is true."
        hint = f"Give [roles.{challenger}] an agent with another `model`, and run `jkz trust`."
        raise CommandError(message, code="disabled", hint=hint)


def _of_repository(repository: Repository) -> list[str]:
    base = repository.base.label
    if not git.is_checkout(repository.top):
        return []
    changed = git.status(repository.top, untracked=False).changed
    # The policy in force is the store's, and each job is given its own server.
    needed = [name for name in changed if name.removeprefix(repository.prefix) not in NOT_NEEDED]
    if not needed:
        return []
    names = first_few(needed, 3)
    return [f"Agents start from {base}, and do not see your uncommitted changes to {names}. Commit what they need."]


def not_installed(program: Program, cause: str) -> CommandError:
    hint = f"Install it, or change [agents.{program.agent.name}] in jkz.toml and run `jkz trust`. {NOTHING_BLOCKED}"
    return CommandError(
        f"The agent {program.agent.name} cannot be started. {cause}", code="agent_unavailable", hint=hint
    )


def needs_a_person(program: Program, trouble: Trouble, job: int) -> CommandError:
    name = program.agent.name
    fixes = {
        Trouble.SIGNED_OUT: program.sign_in,
        Trouble.ACCOUNT: "Settle that with its vendor",
        Trouble.MODEL: f"Change `model` in [agents.{name}], and run `jkz trust`",
        Trouble.SETTINGS: "Start the program yourself, and mend what it names",
    }
    hint = f"{fixes[trouble]}. `jkz jobs {job}` shows what it said. {NOTHING_BLOCKED}"
    return CommandError(f"The agent {name} {trouble.value}.", code="agent_unavailable", hint=hint)


def fails_everywhere(first: Turn, second: Turn) -> CommandError:
    message = f"The agent {first.agent.name} failed at once on issue {first.issue.key}, and on {second.issue.key} too."
    hint = (
        f"`jkz jobs {second.lease.job}` shows what it said. {NOTHING_BLOCKED} "
        f"If the issue is to blame, `jkz run {first.issue.key}` blocks it."
    )
    return CommandError(message, code="agent_unavailable", hint=hint)


def unknown_cost(turn: Turn, *, has_tokens: bool) -> CommandError:
    what = "no dollars" if has_tokens else "neither dollars nor tokens"
    message = f"--budget cannot be kept: the agent {turn.agent.name} reported {what} for job {turn.lease.job}."
    return CommandError(message, code="disabled", hint=f"{_give_a_price(turn.agent)} {NOTHING_BLOCKED}")


def _give_a_price(agent: AgentProgram) -> str:
    return (
        f"If it reports tokens, set dollars_per_million_tokens in [agents.{agent.name}] and run `jkz trust`. "
        "Or leave --budget out."
    )
