"""Steps and refusals as their caller would type them: a command on the command line, a tool call elsewhere."""

import json
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from jkz.pipeline.issue import Refusal
from jkz.pipeline.steps import HOLDER_ONLY, Step
from runa import CommandError

POSITIONAL = ("issue", "to", "role")


def as_command(step: Step) -> str:
    if "command" in step or step["tool"] is None:
        return step["command"]
    if step["arguments"].get("brief"):
        return "jkz brief {issue} --role {role}".format(**step["arguments"])
    words = ["jkz", step["tool"].replace("_", "-")]
    for name, value in step["arguments"].items():
        if name not in POSITIONAL:
            words.append(f"--{name}")
        words.append(shlex.quote(str(value)))
    return " ".join([*words, *(f"--{name} {name.upper()}" for name in step["needs"])])


def as_call(step: Step) -> str:
    if step["tool"] is None:
        return f"ask a person to run `{step['command']}`"
    given = [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in step["arguments"].items()]
    return f"{step['tool']}({', '.join([*given, *(f'{name}=...' for name in step['needs'])])})"


@contextmanager
def explained(surface: str, next_steps: Iterable[Step] = (), winner: str = "") -> Iterator[None]:
    """Raise a refusal as an error that also names the step to take, and who won a race. The refusal stays its cause."""
    try:
        yield
    except Refusal as refusal:
        # These two say what to change in the same call, and the next step would point away from that.
        # The steps are an agent's, so a page for people has none either.
        stepless = refusal.code in ("contested", "invalid_arguments") or surface == "dashboard"
        step = None if stepless else next(iter(next_steps), None)
        call = _call_to_make(step, surface, refusal.hint) if step else ""
        hint = f"{refusal.hint} {call}".strip() or None
        exit_code = 2 if refusal.code == "invalid_arguments" else 1
        raise CommandError(
            f"{refusal.message} {winner}".strip(), code=refusal.code, hint=hint, exit_code=exit_code
        ) from refusal


def _call_to_make(step: Step, surface: str, hint: str) -> str:
    if step["why"].endswith(HOLDER_ONLY):
        return "Another session holds the issue, so leave its next step to that one."
    if as_command(step) in hint:
        return ""
    if surface == "cli":
        return f"Next: {as_command(step)}"
    return f"Next: {as_call(step)}"
