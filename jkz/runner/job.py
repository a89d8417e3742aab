"""One job: a clone made ready, an agent program run in its sandbox, and its output and usage kept in the store."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from jkz.config.git import GitError
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.git import files
from jkz.git.branches import IssueBranch
from jkz.git.repository import Repository
from jkz.issues import briefs, records
from jkz.jobs import channel, clones, leases, processes
from jkz.jobs.clones import Clone
from jkz.jobs.sandbox import variables
from jkz.jobs.work import Work
from jkz.pipeline import roles
from jkz.runner import preparation, turns
from jkz.runner.agent_sign_ins import Loan
from jkz.runner.job_permissions import JobWorkspace
from jkz.runner.programs import adapter_of
from jkz.runner.programs.program import JobPaths, Launch, Reading
from jkz.runner.turns import Turn
from jkz.store import agent_jobs, event_log
from runa import App, CommandError

LOOK_SECONDS = 1  # between two looks at the store and the output
GRACE_SECONDS = 60  # for an agent that has answered to end by itself, and print its usage
AT_ONCE_SECONDS = 120
READ_BYTES = 1 << 20
KEPT_CHARACTERS = 16_000


class Job:
    """Runs one turn. The attributes are set by `run`.

    Attributes:
        reading: What the program said.
        why: What kept it from a result.
        failed_at_once: The program gave up before it had done anything, so the issue may not be to blame.
        reason_to_block: Set if the issue is out of tries. It has been blocked, unless the job failed at once.
    """

    def __init__(
        self,
        workspace: Workspace,
        app: App,
        policy: Policy,
        turn: Turn,
        cancelled: Callable[[], bool],
        say: Callable[[str], None],
    ) -> None:
        self.workspace = workspace
        self.turn = turn
        self.program = adapter_of(turn.agent)
        self.reading = Reading()
        self.why = ""
        self.status = "stopped"
        self.failed_at_once = False
        self.reason_to_block: str | None = None
        self._app = app
        self._repository = Repository(workspace, policy)
        self._cancelled = cancelled
        self._say = say
        self._secrets = variables.Secrets()
        self._clone: Clone | None = None  # while the program runs
        self._loans: list[Loan] = []
        self._ending: tuple[str, str] | None = None  # why jkz itself stopped the program
        self._exit_code: int | None = None
        self._program_seconds: float | None = None
        self._has_left_work = False
        self._looked = time.monotonic()
        self._answered: float | None = None
        self._printed = b""

    @property
    def has_worked(self) -> bool:
        """Whether the program got as far as the issue's work, with a result or without."""
        has_run = self._program_seconds is not None and self.status in ("done", "failed", "timeout")
        return has_run and not self.failed_at_once

    def run(self) -> None:
        started = time.monotonic()
        self.why = "jkz itself failed."
        try:
            with (
                leases.heartbeat(self.workspace.store, self.turn.lease) as self._lost,
                clones.empty(self._repository, self._should_continue, "agents") as clone,
            ):
                self._secrets = clone.secrets
                self.status, self.why = self._ending_of(self._work_in(clone))
        except (GitError, OSError) as error:
            self.status = "failed"
            self.why = f"{turns.NO_FOLDER} {error}"
        finally:
            self._record(seconds=round(time.monotonic() - started, 3))

    def _record(self, seconds: float) -> None:
        if self._ending:
            self.status, self.why = self._ending
        figures: dict[str, object] = {
            "seconds": seconds,
            "model": (self.reading.model or self.turn.agent.model_name)[:200],
            "tokens": self.reading.tokens,
            "dollars": self.reading.dollars,
            "exit_code": self._exit_code,
        }
        gave_up = self._gave_up_at_once()
        ending = turns.Ending(self.status, self.why, self._shown(self.reading), figures, may_block=not gave_up)
        self.status, self.reason_to_block = turns.finish(self.workspace, self.turn, ending)
        self.failed_at_once = gave_up and self.status in ("failed", "timeout")

    def _gave_up_at_once(self) -> bool:
        if self._program_seconds is None or self._has_left_work or self._ending:
            return False
        if self.program.retries_in_silence and not self.reading.has_begun:
            return True
        return self.status == "failed" and self._program_seconds < AT_ONCE_SECONDS

    def _work_in(self, clone: Clone) -> processes.Outcome:
        issue = self.turn.issue
        self._repository.fetch()
        if not roles.get(self.turn.role).writes_code:
            preparation.for_reading(clone, issue)
            return self._run_program(clone, self._install_program(clone), None, [])
        job = self.turn.lease.job
        branch = IssueBranch(self._repository, issue.key)
        start, notes = preparation.for_writing(clone, branch, issue, job, self._say)
        launch = self._install_program(clone)
        self._check_lease()
        work = Work.begin(branch, clone, start, job, [self._repository.prefix + name for name in launch.files])
        try:
            return self._run_program(clone, launch, work, notes)
        finally:
            work.keep()
            if kept := branch.unfinished():
                self._has_left_work = self._repository.tree(kept) != self._repository.tree(start.commit)

    def _check_lease(self) -> None:
        """A runner that was suspended while it made the folder ready may have lost its turn."""
        with self.workspace.store.read() as tx:
            if not agent_jobs.is_running(tx, *self.turn.lease):
                raise OSError("Another runner has taken the job over.")

    def _install_program(self, clone: Clone) -> Launch:
        """It comes before the snapshot, so what it writes in the clone is not taken for the agent's work."""
        inside = [clone.inside(path) for path in (clone.top, clone.folder, clone.home, clone.channel)]
        launch = self.program.launch(JobPaths(self._repository.root, *inside))
        self._loans = [Loan(clone, own) for own in self.program.own_files()]
        for name, text in launch.files.items():
            files.make_way(clone.top, self._repository.prefix + name).write_text(text, encoding="utf-8")
        for name, text in launch.home_files.items():
            files.make_way(clone.home, name).write_text(text, encoding="utf-8")
        for secret in launch.secrets:
            clone.secrets.add(secret)
        return launch

    def _run_program(self, clone: Clone, launch: Launch, work: Work | None, notes: list[str]) -> processes.Outcome:
        turn = self.turn
        passed = self.program.variables()
        clone.secrets.add_variables(passed, chosen=turn.agent.env)
        identity = {"JKZ_ISSUE": turn.issue.key, "JKZ_ROLE": turn.role, "JKZ_JOB": str(clone.inside(clone.channel))}
        brief = briefs.brief(self.workspace, turn.issue.key, turn.role, job=True, notes=notes)
        self._check_lease()  # From here on a runner that takes over finds this job's record, and ends it.
        started = time.monotonic()
        with self._attending(clone, work):
            outcome = clone.run(
                launch.argv,
                env={**passed, **launch.env, **identity},
                timeout=turn.agent.timeout,
                stdin=self.program.prompt(brief),
                tail=processes.Tail(clone.job_folder.record / "output", READ_BYTES),
            )
        self._program_seconds = time.monotonic() - started
        self._exit_code = outcome.exit_code
        self.reading = self.program.read(outcome.output, outcome.exit_code)
        self.reading.could_not_start |= outcome.status == "not_started"
        return outcome

    @contextmanager
    def _attending(self, clone: Clone, work: Work | None) -> Iterator[None]:
        """Answer the agent's calls, and watch its output and its sign-in."""
        caller = JobWorkspace(self.workspace, self._app, self.turn, work, clone.secrets)
        self._clone = clone
        with channel.serving(clone.channel, caller.answer):
            try:
                yield
            finally:
                self._clone = None
                caller.end_calls()
                for loan in self._loans:
                    loan.keep_in_step()

    def _ending_of(self, outcome: processes.Outcome) -> tuple[str, str]:
        """What the end means, if the store turns out to have no answer."""
        if self.reading.could_not_start:
            return "stopped", "It could not be started."
        if trouble := self.reading.trouble:
            status = "limited" if trouble.passes else "stopped"
            return status, f"It {trouble.value}."
        if outcome.status == "timeout":
            return "timeout", f"It was stopped at its time limit of {self.turn.agent.timeout} s."
        if outcome.exit_code is None or outcome.exit_code < 0:
            return "failed", "It was killed, and gave jkz no report or verdict."
        return "failed", f"It exited with {outcome.exit_code}, and gave jkz no report or verdict."

    def _should_continue(self) -> bool:
        for loan in self._loans:
            loan.keep_in_step()
        if self._cancelled() or self._lost.is_set():
            self._ending = ("stopped", "The run was stopped.")
        elif time.monotonic() - self._looked >= LOOK_SECONDS:
            with suppress(CommandError):  # A store that is down does not end the job.
                self._look()
                self._publish()
            self._looked = time.monotonic()
        return not self._ending

    def _look(self) -> None:
        turn = self.turn
        with self.workspace.store.read() as tx:
            issue = records.load(tx, turn.issue.key)
            is_due = turns.is_awaited(issue, turn)
            if not (is_due or self._answered) and agent_jobs.has_answered(tx, issue.key, turn.lease.job):
                self._answered = time.monotonic()
            last_move = event_log.latest_move(tx, issue.key)
        is_own_move = last_move and last_move["job"] == turn.lease.job
        halted = issue.phase in ("blocked", "cancelled") and not is_own_move
        if issue.taken_by:
            self._ending = ("stopped", "A person has taken the issue.")
        elif halted or not (is_due or self._answered):
            self._ending = ("stopped", f"The issue no longer needs it: it is in {issue.phase}.")
        elif self._answered and time.monotonic() - self._answered > GRACE_SECONDS:
            self._ending = ("stopped", "It went on after its answer.")
        elif self._clone and not self._clone.top.is_dir():
            self._ending = ("failed", f"Its folder {self._clone.top} was deleted.")

    def _publish(self) -> None:
        if not self._clone:
            return
        with suppress(OSError):
            printed = (self._clone.job_folder.record / "output").read_bytes()
            if printed != self._printed:
                self._printed = printed
                output = self._shown(self.program.read(printed.decode(errors="replace")))
                with self.workspace.store.write(wait=LOOK_SECONDS) as tx:
                    leases.update(tx, self.turn.lease, output=output)

    def _shown(self, reading: Reading) -> str:
        text = self._secrets.mask(reading.text[-2 * KEPT_CHARACTERS :])
        return text[-KEPT_CHARACTERS:].encode(errors="replace").decode()
