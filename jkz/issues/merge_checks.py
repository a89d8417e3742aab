"""What a merge and a revert share: one at a time, the checks on the result, and an end that Ctrl-C cannot split."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from filelock import FileLock, Timeout

from jkz.checks import proving, running
from jkz.config.policy import Check
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.jobs import signals
from jkz.pipeline import casts
from jkz.pipeline.issue import Issue
from runa import CommandError, Context

LOCK_SECONDS = 1800


class CheckFailed(Exception):
    """A check fails on the commit that the base was to become."""

    def __init__(self, name: str, output: str) -> None:
        super().__init__(name)
        self.name = name
        self.output = output


@contextmanager
def one_at_a_time(workspace: Workspace) -> Iterator[None]:
    try:
        with FileLock(workspace.project.store_folder / "merge.lock", timeout=LOCK_SECONDS):
            yield
    except Timeout:
        message = f"Another merge or revert has run for {LOCK_SECONDS // 60} minutes."
        raise CommandError(message, code="conflict", hint="Try again when it has ended.") from None


def run_checks(repository: Repository, issue: Issue, commit: str, what: str, ctx: Context) -> list[str]:
    """The names of the checks, once all have passed. `what` names the commit, such as "the merge of issue 7"."""
    started = time.monotonic()
    checks = [check for check in repository.policy.checks if casts.touches(issue, check.paths)]

    def should_continue() -> bool:
        ctx.progress(round(time.monotonic() - started, 1), None, f"Running {check.name} on {what}")
        return not ctx.cancelled

    def run_on_base(check: Check) -> running.Result:
        return running.run(repository, check, f"{commit}^", should_continue)

    passed = []
    for check in checks:
        run = running.run(repository, check, commit, should_continue)
        if ctx.cancelled:
            raise CommandError(f"The checks of {what} were interrupted.")
        if run.status == "error":
            raise CommandError(f"The check {check.name} could not run on {what}.", hint=run.output)
        if run.status == "passed":
            passed.append(check.name)
        elif issue.accepted_failing_base and proving.fails_only_as_base_does(run, partial(run_on_base, check)):
            passed.append(f"{check.name} (apart from what the base fails too)")
        elif ctx.cancelled:
            raise CommandError(f"The checks of {what} were interrupted.")
        else:
            raise CheckFailed(check.name, run.output)
    return passed


@contextmanager
def uninterrupted(ctx: Context) -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal only set `ctx.cancelled`, at the end. git has a session of its own."""
    interrupted = threading.Event()

    def note(*_: object) -> None:
        interrupted.set()

    numbers = signals.ending_signals()
    if threading.current_thread() is threading.main_thread():
        numbers.append(signal.SIGINT)
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if interrupted.is_set():  # Not sooner, since the store takes no write from a cancelled call.
            ctx.cancelled = True
