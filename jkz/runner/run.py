"""A run: which issues are driven, how many at once, and when it ends."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from jkz import limits
from jkz.config import events, policy
from jkz.config.git import GitError
from jkz.config.schema import NOTIFY
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.issues import listing, records
from jkz.jobs.signals import orderly_end
from jkz.operations.automations import runs, schedule
from jkz.operations.cost import Spent
from jkz.runner import folders, readiness, turns
from jkz.runner.allowance import Allowance
from jkz.runner.driver import Driver, Pause
from jkz.runner.report import RunReport, Standing
from jkz.store import Transaction
from runa import App, CommandError, Context

POLL_SECONDS = 0.5
MOST_JOBS = 64


class _Paused(NamedTuple):
    """An issue that is not being driven, until it changes or `retry_at` comes."""

    driver: Driver
    pause: Pause
    retry_at: float | None


class Run:
    """It drives up to `jobs` issues at once, each on a thread. `say` gets a line for each thing that happens."""

    def __init__(
        self,
        workspace: Workspace,
        app: App,
        issues: Sequence[str],
        jobs: int,
        budget: float | None,
        say: Callable[[str], None],
    ) -> None:
        limits.between("jobs", jobs, 1, MOST_JOBS)
        limits.between("budget", budget, 0, 1_000_000)
        self.workspace, self.jobs, self.say = workspace, jobs, say
        self.app = app
        self.named = list(dict.fromkeys(map(records.key_of, issues)))
        self.allowance, self.stop, self._wake = Allowance(budget), Context(), threading.Event()
        self._driving: dict[Future[Pause], Driver] = {}
        self._paused: dict[str, _Paused] = {}
        self._taken = set(self.named)  # those that count for the exit status
        self._halt: BaseException | None = None
        self._seen: int | None = None
        self._unsent: str | None = None  # why the last notice was not sent
        with workspace.store.read() as tx:
            for key in self.named:
                records.fetch(tx, key)
        for note in readiness.check(workspace, budget):
            say(note)
        self._clear_up()

    def until_done(self, *, watch: bool, show: Callable[[], None]) -> RunReport:
        """`show` is called about twice a second. Ctrl-C, SIGTERM and SIGHUP end the jobs, and hand them back."""
        with orderly_end(), ThreadPoolExecutor(self.jobs + 1, "jkz run") as pool:
            try:
                enough = threading.Event()
                automations = pool.submit(schedule.serve, self.workspace, self.stop, enough, self._note_automation)
                while self._tick(pool, watch):
                    if all(driver.version for driver in self._driving.values()):  # or the table would lack a row
                        show()
                    self._wake.wait(POLL_SECONDS)
                    self._wake.clear()
                enough.set()
                automations.result()
                with suppress(CommandError):  # The notices of the last gates go out, unless the store is down.
                    for run in schedule.tick(self.workspace, turns.RUNNER, self.stop)["runs"]:
                        self._note_automation(run)
            except KeyboardInterrupt:
                self.stop.cancelled = True
                with suppress(OSError):  # The terminal may be gone.
                    self.say("Stopping. Nothing is lost: `jkz run` goes on from here.")
                raise
            finally:
                self.stop.cancelled = True
        if self._halt:
            raise self._halt
        self._clear_up()
        return self.report()

    def report(self) -> RunReport:
        spent, issues = self.allowance, []
        for driver in self._driving.values():
            if driver.version:
                seconds = int(time.monotonic() - driver.since)
                issues.append(self._standing(driver, Pause(f"{driver.doing}, {seconds // 60}:{seconds % 60:02}")))
        at_work = {driver.key for driver in self._driving.values()}
        for driver, pause, _ in self._paused.values():
            if driver.version and driver.key not in at_work:
                issues.append(self._standing(driver, pause))
        notes = []
        if spent.is_spent:
            notes.append(f"The budget of ${spent.budget:.2f} is spent, so no further job was started.")
        total = Spent(
            jobs=spent.jobs,
            tokens=spent.tokens,
            dollars=spent.dollars and round(spent.dollars, 6),
            jobs_without_tokens=spent.jobs_without_tokens,
            jobs_without_dollars=spent.jobs_without_dollars,
        )
        return RunReport(issues=issues, spent=total, notes=notes)

    def _standing(self, driver: Driver, pause: Pause) -> Standing:
        issue, failed = driver.issue, pause.failed and driver.key in self._taken
        return Standing(
            issue=issue.key, title=issue.title, phase=issue.phase, state=pause.why, command=pause.command, failed=failed
        )

    def _tick(self, pool: ThreadPoolExecutor, watch: bool) -> bool:
        """Returns whether the run goes on."""
        ended = [future for future in self._driving if future.done()]
        for future in ended:
            self._note_end(self._driving.pop(future), future)
        if self._halt:  # What is running has been paid for, so it may finish.
            for driver in self._driving.values():
                driver.winding_down = True
            return bool(self._driving)
        try:
            self._look(pool, forced=bool(ended))
        except CommandError as error:
            if error.code != "store_unavailable" or not (watch or self._driving):
                raise
        goes_on = watch and not self.allowance.is_spent
        return bool(self._driving) or goes_on or any(each.pause.passing for each in self._paused.values())

    def _note_end(self, driver: Driver, future: Future[Pause]) -> None:
        if error := future.exception():
            self._halt = self._halt or error
            if self._driving:
                self.say("The run stops once its other jobs have ended.")
            return
        pause, before = future.result(), self._paused.pop(driver.key, None)
        if not before or (before.pause.why, before.driver.round) != (pause.why, driver.round):
            self.say(f"Issue {driver.key} {pause.why.splitlines()[0]}")
        retry_at = None if pause.retry is None else time.monotonic() + pause.retry
        self._paused[driver.key] = _Paused(driver, pause, retry_at)

    def _note_automation(self, run: runs.Run) -> None:
        """Whoever set JKZ_NOTIFY takes silence to mean that nothing waits."""
        if run["name"] == NOTIFY.name:
            before, self._unsent = self._unsent, None if run["status"] == "ok" else run["output"]
            if self._unsent not in (None, before):
                self.say(f"A notice was not sent. {self._unsent}")

    def _look(self, pool: ThreadPoolExecutor, *, forced: bool) -> None:
        """An idle run asks the store for one number, and nothing more."""
        now = time.monotonic()
        due = {key for key, each in self._paused.items() if each.retry_at is not None and each.retry_at <= now}
        with self.workspace.store.read() as tx:
            latest, at_work = events.latest(tx), {driver.key for driver in self._driving.values()}
            changed, self._seen = latest != self._seen, latest
            if not (changed or forced or due - at_work):
                return
            starting: list[str] = []
            for key, version in self._candidates(tx):
                if len(at_work) >= self.jobs:
                    break
                if key not in at_work and (
                    key in due or key not in self._paused or self._paused[key].driver.version != version
                ):
                    at_work.add(key)
                    starting.append(key)
        for key in starting:
            driver = Driver(self.workspace, self.app, key, self.allowance, self.stop, self.say)
            self._driving[future := pool.submit(driver.drive)] = driver
            future.add_done_callback(lambda _: self._wake.set())

    def _candidates(self, tx: Transaction) -> Iterator[tuple[str, int]]:
        """Each issue with its version: the workable ones by priority and age, and then those that only need a look."""
        if not self.named and not self.allowance.is_spent:
            for row in listing.walk(tx, listing.FREE):
                self._taken.add(row["key"])
                yield row["key"], row["version"]
        sql = "SELECT key FROM issue WHERE waits_for IN ('approve', 'complete', 'check', 'unblock') ORDER BY version"
        waiting = [] if self.named else [row["key"] for row in tx.rows(sql)]
        for key in dict.fromkeys(chain(self.named, waiting, self._paused)):
            yield key, tx.value("SELECT version FROM issue WHERE key = ?", key)

    def _clear_up(self) -> None:
        """Keep the work that killed runs have left, and remove their folders."""
        with self.workspace.store.read() as tx:
            repository = Repository(self.workspace, policy.read_trusted(tx)[1])
        try:
            folders.clear_up(repository, self.say)
        except (GitError, OSError) as error:  # The issue's own next job tries again.
            self.say(f"An earlier run's folder could not be cleared away. {error}")
