"""One job: a folder made ready, an agent program run in it, and its output and usage kept in the store."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

from jkz.config.git import GitError
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.issues import briefs, records
from jkz.jobs import leases, processes
from jkz.pipeline import rounds
from jkz.runner import environment, turns
from jkz.runner.folders import Folders
from jkz.runner.programs import adapter_of
from jkz.runner.programs.program import Reading, Setting
from jkz.runner.turns import Turn
from jkz.text.masking import mask
from runa import CommandError

LOOK_SECONDS = 1  # between two looks at the store and the output
GRACE_SECONDS = 60  # for an agent that has answered to end by itself, and print its usage
READ_BYTES = 1 << 20
KEPT_CHARACTERS = 16_000


class Job:
    """Runs one turn. Afterwards `reading` has what the program said, and `why` what kept it from a result."""

    def __init__(
        self,
        workspace: Workspace,
        policy: Policy,
        turn: Turn,
        cancelled: Callable[[], bool],
        say: Callable[[str], None],
    ) -> None:
        self.workspace, self.policy, self.turn, self.cancelled, self.say = workspace, policy, turn, cancelled, say
        self.repository, self.program = Repository(workspace, policy), adapter_of(turn.agent)
        self.reading, self.why, self.could_not_start = Reading(), "", False
        self._env: dict[str, str] = {}
        self._ending: tuple[str, str] | None = None  # why jkz itself stopped the program
        self._exit_code: int | None = None
        self._folder: Path | None = None
        self._looked = self._started = time.monotonic()
        self._answered: float | None = None
        self._printed = b""

    def run(self) -> str:
        """Returns the job's status."""
        status, self.why = "stopped", "jkz itself failed."
        try:
            # Outside the project, where a tool that searches upward finds none of the person's files.
            with (
                leases.heartbeat(self.workspace.store, self.turn.lease) as self._lost,
                tempfile.TemporaryDirectory(prefix="jkz-job-", ignore_cleanup_errors=True) as name,
            ):
                self._scratch = Path(name).resolve()
                status, self.why = self._work()
        except (GitError, OSError) as error:
            status, self.why = "failed", f"{turns.NO_FOLDER} {error}"
        finally:
            status, self.why = self._ending or (status, self.why)
            reading, seconds = self.reading, round(time.monotonic() - self._started, 3)
            figures = {"tokens": reading.tokens, "dollars": reading.dollars, "exit_code": self._exit_code}
            model = (reading.model or self.turn.agent.model_name)[:200]
            output = self._shown(reading)
            status = turns.finish(
                self.workspace, self.turn, status, self.why, output, seconds=seconds, model=model, **figures
            )
        return status

    def _work(self) -> tuple[str, str]:
        self.repository.fetch()
        folders = Folders(self.repository, self.turn, self._scratch, self._go_on, self.say)
        worktree = folders.worktree() if self.turn.role in ("builder", "doctor") else None
        top = worktree.top if worktree else folders.throwaway()
        self._folder = folder = top / self.repository.prefix
        (temporary := self._scratch / "tmp").mkdir()
        self._env = env = environment.for_agent(self.workspace, self.turn, top, folder, temporary)
        setting = Setting(self.repository.root, top, folder, self._scratch, self.policy, environment.needed_by_jkz(env))
        launch = self.program.launch(setting)
        brief = briefs.brief(self.workspace, self.turn.issue.key, self.turn.role, job=True, notes=folders.notes)
        with ExitStack() as stack:
            for name, text in launch.files.items():
                if not (path := folder / name).parent.resolve().is_relative_to(top.resolve()) or path.is_symlink():
                    raise OSError(f"The commit makes {name} a link.")
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(worktree.own_files.lending(path) if worktree else nullcontext())
                path.write_text(text, encoding="utf-8")
            outcome = processes.run(
                launch.argv,
                cwd=folder,
                env=env | dict(launch.env),
                timeout=self.turn.agent.timeout,
                go_on=self._go_on,
                stdin=launch.preface + brief,
                scratch=self._scratch,
                tail=processes.Tail(self._scratch / "output", READ_BYTES),
            )
            self._exit_code, self.reading = outcome.exit_code, self.program.read(outcome.output, outcome.exit_code)
        return self._ending_of(outcome)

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
        how = "was killed" if (outcome.exit_code or 0) < 0 or outcome.exit_code is None else None
        return "failed", f"It {how or f'exited with {outcome.exit_code}'}, and gave jkz no report or verdict."

    def _go_on(self) -> bool:
        if self.cancelled() or self._lost.is_set():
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
        if halted or not (is_due or self._answered):
            self._ending = ("stopped", f"The issue no longer needs it: it is in {issue.phase}.")
        elif self._answered and time.monotonic() - self._answered > GRACE_SECONDS:
            self._ending = ("stopped", "It went on after its answer.")
        elif self._folder and not self._folder.is_dir():
            self._ending = ("failed", f"Its folder {self._folder} was deleted.")

    def _publish(self) -> None:
        with suppress(OSError):
            if (printed := (self._scratch / "output").read_bytes()) != self._printed:
                self._printed, output = printed, self._shown(self.program.read(printed.decode(errors="replace")))
                with self.workspace.store.write(wait=LOOK_SECONDS) as tx:
                    leases.update(tx, self.turn.lease, output=output)

    def _shown(self, reading: Reading) -> str:
        text = environment.without_secrets(reading.text, self._env)[-2 * KEPT_CHARACTERS :]
        return mask(text)[-KEPT_CHARACTERS:].encode(errors="replace").decode()
