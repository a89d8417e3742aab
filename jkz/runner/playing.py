"""Having agents play the roles that are due, and drawing the run's conclusions from how each job ended."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.runner import readiness
from jkz.runner.allowance import Allowance
from jkz.runner.job import Job
from jkz.runner.suspects import Suspects
from jkz.runner.turns import Turn
from runa import App, Context


@dataclass
class Shared:
    """What the issues of one run share.

    Attributes:
        say: It gets a line for each thing that happens.
        stop: Cancelling it ends every job.
        winding_down: Once it is set, the jobs that run may finish, and no other starts.
    """

    workspace: Workspace
    app: App
    allowance: Allowance
    say: Callable[[str], None]
    stop: Context = field(default_factory=Context)
    winding_down: threading.Event = field(default_factory=threading.Event)
    suspects: Suspects = field(default_factory=Suspects)


def play(shared: Shared, policy: Policy, turns: Sequence[Turn]) -> None:
    """Run a job for each turn, side by side. It raises CommandError for what must stop the whole run."""
    with ThreadPoolExecutor(len(turns), "jkz job") as pool:
        jobs = [pool.submit(_play_one, shared, policy, turn) for turn in turns]
    for job in jobs:
        job.result()


def _play_one(shared: Shared, policy: Policy, turn: Turn) -> None:
    job = Job(shared.workspace, shared.app, policy, turn, lambda: shared.stop.cancelled, shared.say)
    try:
        job.run()
    finally:  # What it cost counts, even if the store could not take it.
        shared.allowance.count(turn.agent.name, job.reading, limited=job.status == "limited")
    if job.status != "done":
        shared.say(f"Issue {turn.issue.key}: job {turn.lease.job} gave no result. {job.why}")
        _check_available(job)
    if job.failed_at_once:
        if other := shared.suspects.agent_failed(turn, job.reason_to_block):
            raise readiness.fails_everywhere(other.turn, turn)
    elif job.has_worked:
        shared.suspects.agent_worked(turn)
        _check_cost_is_known(shared.allowance, job)


def _check_available(job: Job) -> None:
    reading = job.reading
    if reading.could_not_start:
        raise readiness.not_installed(job.program, reading.text)
    if reading.trouble and not reading.trouble.passes:
        raise readiness.needs_a_person(job.program, reading.trouble, job.turn.lease.job)


def _check_cost_is_known(allowance: Allowance, job: Job) -> None:
    if allowance.budget is not None and job.reading.dollars is None:
        allowance.has_lost_count = True
        raise readiness.unknown_cost(job.turn, has_tokens=job.reading.tokens is not None)
