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
from jkz.pipeline import roles, rounds
from jkz.runner import folders, turns
from jkz.runner.identity import JobWorkspace
from jkz.runner.programs import adapter_of
from jkz.runner.programs.program import JobPaths, Launch, Reading
from jkz.runner.sign_ins import Loan
from jkz.runner.turns import Turn
from runa import App, CommandError

LOOK_SECONDS = 1  # between two looks at the store and the output
GRACE_SECONDS = 60  # for an agent that has answered to end by itself, and print its usage
READ_BYTES = 1 << 20
KEPT_CHARACTERS = 16_000


class Job:
    """Runs one turn. Afterwards `reading` has what the program said, and `why` what kept it from a result."""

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
        self.could_not_start = False
        self._app = app
        self._repository = Repository(workspace, policy)
        self._cancelled = cancelled
        self._say = say
        self._secrets = variables.Secrets()
        self._clone: Clone | None = None  # while the program runs
        self._loan: Loan | None = None
        self._ending: tuple[str, str] | None = None  # why jkz itself stopped the program
        self._exit_code: int | None = None
        self._looked = time.monotonic()
        self._answered: float | None = None
        self._printed = b""

    def run(self) -> str:
        """Returns the job's status."""
        started = time.monotonic()
        status = "stopped"
        self.why = "jkz itself failed."
        try:
            with (
                leases.heartbeat(self.workspace.store, self.turn.lease) as self._lost,
                clones.empty(self._repository, self._go_on, "agents") as clone,
            ):
                self._secrets = clone.secrets
                status, self.why = self._ending_of(self._work_in(clone))
        except (GitError, OSError) as error:
            status = "failed"
            self.why = f"{turns.NO_FOLDER} {error}"
        finally:
            if self._ending:
                status, self.why = self._ending
            status = turns.finish(
                self.workspace,
                self.turn,
                status,
                self.why,
                self._shown(self.reading),
                seconds=round(time.monotonic() - started, 3),
                model=(self.reading.model or self.turn.agent.model_name)[:200],
                tokens=self.reading.tokens,
                dollars=self.reading.dollars,
                exit_code=self._exit_code,
            )
        return status

    def _work_in(self, clone: Clone) -> processes.Outcome:
        issue = self.turn.issue
        self._repository.fetch()
        if not roles.get(self.turn.role).writes_code:
            folders.for_reading(clone, issue)
            return self._run_program(clone, self._install_program(clone), None, [])
        branch = IssueBranch(self._repository, issue.key)
        start, notes = folders.for_writing(clone, branch, issue, self._say)
        launch = self._install_program(clone)
        work = Work.begin(branch, clone, start)
        try:
            return self._run_program(clone, launch, work, notes)
        finally:
            work.keep()

    def _install_program(self, clone: Clone) -> Launch:
        """It comes before the snapshot, so what it writes in the clone is not taken for the agent's work."""
        inside = [clone.inside(path) for path in (clone.top, clone.folder, clone.home, clone.channel)]
        launch = self.program.launch(JobPaths(self._repository.root, *inside))
        if own := self.program.own_files():
            self._loan = Loan(clone, own)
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
        with self._attending(clone, work):
            outcome = clone.run(
                launch.argv,
                env={**passed, **launch.env, **identity},
                timeout=turn.agent.timeout,
                stdin=launch.preface + brief,
                tail=processes.Tail(clone.job_folder.record / "output", READ_BYTES),
            )
        self._exit_code = outcome.exit_code
        self.reading = self.program.read(outcome.output, outcome.exit_code)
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
                if self._loan:
                    self._loan.keep_in_step()

    def _ending_of(self, outcome: processes.Outcome) -> tuple[str, str]:
        """What the end means, if the store turns out to have no answer."""
        if outcome.status == "not_started":
            self.could_not_start = True
            return "stopped", "It could not be started."
        if self.reading.signed_out:
            return "stopped", "It is not signed in."
        if self.reading.limited:
            return "limited", "It has reached a usage limit."
        if outcome.status == "timeout":
            return "timeout", f"It was stopped at its time limit of {self.turn.agent.timeout} s."
        if outcome.exit_code is None or outcome.exit_code < 0:
            return "failed", "It was killed, and gave jkz no report or verdict."
        return "failed", f"It exited with {outcome.exit_code}, and gave jkz no report or verdict."

    def _go_on(self) -> bool:
        if self._loan:
            self._loan.keep_in_step()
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
            is_due = issue.round == turn.issue.round and turn.role in rounds.awaited(issue)
            if not (is_due or self._answered) and turns.has_answered(tx, turn):
                self._answered = time.monotonic()
            sql = "SELECT job FROM event WHERE issue = ? AND target IS NOT NULL ORDER BY id DESC LIMIT 1"
            halted = issue.phase in ("blocked", "cancelled") and tx.value(sql, issue.key) != turn.lease.job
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
