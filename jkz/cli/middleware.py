"""What wraps every command."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jkz.store import waiting
from runa import Call


def job_channel() -> str | None:
    """Where the runner is, if this process is inside an agent's job."""
    return os.environ.get("JKZ_JOB") or None


def ask_the_runner(call: Call, proceed: Callable[[], Any]) -> Any:
    """A job cannot reach the store, so the runner makes its calls, and decides which it may make."""
    if not (folder := job_channel()):
        return proceed()
    from jkz.jobs import channel

    return channel.call(Path(folder), call.tool, call.arguments, lambda: call.context.cancelled)


def drop_abandoned_writes(call: Call, proceed: Callable[[], Any]) -> Any:
    with waiting.cancellable(lambda: call.context.cancelled):
        return proceed()
