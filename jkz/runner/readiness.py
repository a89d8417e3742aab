"""What must be in place before a run starts an agent, and the errors that stop one."""

import sys

from jkz.config import discovery, git, policy
from jkz.config.git import GitError
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.jobs import sandbox
from jkz.pipeline.table import Role
from jkz.runner.programs import adapter_of
from jkz.runner.programs.program import Program
from jkz.text.names import first_few
from runa import CommandError

CHALLENGED: dict[Role, tuple[Role, ...]] = {
    "auditor": ("architect",),
    "judge": ("builder", "doctor"),
    "sentinel": ("builder", "doctor"),
}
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
        hint = f"{drift} Read it, and run `jkz trust`." if drift else hint
        raise CommandError("The trusted policy gives no role an agent.", code="disabled", hint=hint)
    for program in programs:
        if not program.is_installed(workspace.project.root):
            raise not_installed(program, f"{program.executable(workspace.project.root)} is missing, or not executable.")
    if rules.distinct_models:
        _check_models(trusted)
    notes = [f"{drift} The trusted one holds."] if drift else []
    try:
        notes += _of_repository(Repository(workspace, trusted))
    except GitError as error:
        hint = (
            "Agents work on branches, so the project must be a git repository with a commit on its base. "
            "If the base has another name now, put that as `base` in jkz.toml, and run `jkz trust`."
        )
        raise CommandError(str(error), code="not_ready", hint=hint) from None
    sandbox.proven(Repository(workspace, trusted))
    if budget is not None:
        unseen = [each.agent.name for each in programs if each.agent.program and not each.gives_dollars]
        unsure = [each.agent.name for each in programs if not each.agent.program]
        notes += [f"The budget cannot see {', '.join(unseen)}: the program gives no dollars."] * bool(unseen)
        notes += [f"The budget cannot see {', '.join(unsure)}, unless the program prints `dollars`."] * bool(unsure)
    return notes


def _check_models(trusted: policy.Policy) -> None:
    """Otherwise a challenger would do its work, and be refused at the end."""
    models = {each.role: each.agent.model_name.casefold() for each in trusted.cast if each.agent}
    for challenger, creators in CHALLENGED.items():
        if creator := next((each for each in creators if models.get(each) == models.get(challenger, "")), None):
            message = f"The {creator} and the {challenger} are both {models[creator]}, and distinct_models is true."
            hint = f"Give [roles.{challenger}] an agent with another `model`, and run `jkz trust`."
            raise CommandError(message, code="disabled", hint=hint)


def _of_repository(repository: Repository) -> list[str]:
    base = repository.base.label
    changed = git.status(repository.top, untracked=False)[2] if git.is_checkout(repository.top) else []
    # The policy in force is the store's, and each job is given its own server.
    if not (changed := [name for name in changed if name.removeprefix(repository.prefix) not in NOT_NEEDED]):
        return []
    names = first_few(changed, 3)
    return [f"Agents start from {base}, and do not see your uncommitted changes to {names}. Commit what they need."]


def not_installed(program: Program, cause: str) -> CommandError:
    hint = f"Install it, or change [agents.{program.agent.name}] in jkz.toml and run `jkz trust`. {NOTHING_BLOCKED}"
    return CommandError(
        f"The agent {program.agent.name} cannot be started. {cause}", code="agent_unavailable", hint=hint
    )


def signed_out(program: Program, job: int) -> CommandError:
    hint = f"{program.sign_in}. `jkz jobs {job}` shows what it said. {NOTHING_BLOCKED}"
    return CommandError(f"The agent {program.agent.name} is not signed in.", code="agent_unavailable", hint=hint)
