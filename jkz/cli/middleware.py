"""What wraps every command."""

import os
from collections.abc import Callable
from typing import Any

from jkz.store import waiting
from runa import Call, CommandError

FOR_JOBS = ("set_agent", "transition_phase")  # jkz.runner.identity narrows these two


def drop_abandoned_writes(call: Call, proceed: Callable[[], Any]) -> Any:
    with waiting.cancellable(lambda: call.context.cancelled):
        return proceed()


def confine_jobs(call: Call, proceed: Callable[[], Any]) -> Any:
    if call.scope != "read" and call.tool not in FOR_JOBS:
        refuse_job(call.tool)
    return proceed()


def refuse_job(what: str) -> None:
    if os.environ.get("JKZ_JOB"):
        message = f"An agent that `jkz run` started cannot use `{what}`."
        hint = "It can read, give its own part with set_agent, and block its issue. The rest is for jkz, or a person."
        raise CommandError(message, code="forbidden", hint=hint)
