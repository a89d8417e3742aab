"""A run: which issues are driven, how many at once, and when it ends."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from jkz import limits
from jkz.config import policy
from jkz.config.git import GitError
from jkz.config.schema import NOTIFY
from jkz.config.workspace import Workspace
from jkz.git.repository import Repository
from jkz.issues import records
from jkz.jobs.signals import orderly_end
from jkz.operations.automations import runs, schedule
from jkz.runner import preparation, readiness, turns
from jkz.runner.allowance import Allowance
from jkz.runner.driver import Driver, Pause
from jkz.runner.playing import Shared
from jkz.runner.report import RunReport, Standing
from jkz.store import Transaction, event_log, issue_lists, issue_rows
from runa import App, CommandError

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
        self.workspace = workspace
        self.jobs = jobs
        self.say = say
        self.requested_keys = list(dict.fromkeys(map(records.key_of, issues)))
        self.allowance = Allowance(budget)
        self.shared = Shared(workspace, app, self.allowance, say)
        self.stop = self.shared.stop
        self._wake = threading.Event()
        self._driving: dict[Future[Pause], Driver] = {}
        self._paused: dict[str, _Paused] = {}
        self._keys_that_count = set(self.requested_keys)  # for the exit status
        self._fatal_error: BaseException | None = None
        self._last_event_id: int | None = None
        self._last_notice_error: str | None = None
        with workspace.store.read() as tx:
            for key in self.requested_keys:
                records.fetch(tx, key)
        for note in readiness.check(workspace, budget):
            say(note)
        self._clear_up()

    def until_done(self, *, watch: bool, show: Callable[[], None]) -> RunReport:
        """`show` is called about twice a second. Ctrl-C, SIGTERM and SIGHUP end the jobs, and hand them back."""
        threads = self.jobs + 1  # One runs the automations.
        with orderly_end(), ThreadPoolExecutor(threads, "jkz run") as pool:
            try:
                drivers_finished = threading.Event()
                automations = pool.submit(
                    schedule.serve, self.workspace, self.stop, drivers_finished, self._note_automation
                )
                while self._tick(pool, watch):
                    if all(driver.has_loaded for driver in self._driving.values()):  # Until then the table lacks a row.
                        show()
                    self._wake.wait(POLL_SECONDS)
                    self._wake.clear()
                drivers_finished.set()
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
        if self._fatal_error:
            raise self._fatal_error
        self._clear_up()
        return self.report()

    def report(self) -> RunReport:
        issues = []
        for driver in self._driving.values():
            if driver.has_loaded:
                seconds = int(time.monotonic() - driver.since)
                issues.append(self._standing(driver, Pause(f"{driver.doing}, {seconds // 60}:{seconds % 60:02}")))
        at_work = {driver.key for driver in self._driving.values()}
        for driver, pause, _ in self._paused.values():
            if driver.has_loaded and driver.key not in at_work:
                issues.append(self._standing(driver, pause))
        notes = []
        if self.allowance.is_spent and not self.allowance.has_lost_count:
            notes.append(f"The budget of ${self.allowance.budget:.2f} is spent, so no further job was started.")
        return RunReport(issues=issues, spent=self.allowance.spent.copy(), notes=notes)

    def _standing(self, driver: Driver, pause: Pause) -> Standing:
        issue = driver.issue
        failed = pause.failed and driver.key in self._keys_that_count
        return Standing(
            issue=issue.key, title=issue.title, phase=issue.phase, state=pause.why, command=pause.command, failed=failed
        )

    def _tick(self, pool: ThreadPoolExecutor, watch: bool) -> bool:
        """Returns whether the run goes on."""
        ended = [future for future in self._driving if future.done()]
        for future in ended:
            self._note_end(self._driving.pop(future), future)
        if self.shared.winding_down.is_set():  # What is running has been paid for, so it may finish.
            return bool(self._driving)
        try:
            self._block_suspects(no_other_issue=False)
            self._start_drivers(pool, forced=bool(ended))
            is_idle = not (self._has_more_to_do() or self.allowance.is_spent)
            if is_idle and self._block_suspects(no_other_issue=True):
                self._start_drivers(pool, forced=True)
        except CommandError as error:
            can_wait = error.code == "store_unavailable" and (watch or self._driving)
            if not can_wait:
                raise
        return self._has_more_to_do() or (watch and not self.allowance.is_spent)

    def _has_more_to_do(self) -> bool:
        return bool(self._driving) or any(each.pause.is_transient for each in self._paused.values())

    def _block_suspects(self, *, no_other_issue: bool) -> bool:
        """Block the issues on which an agent failed at once, if the agent is not to blame. Returns whether it did."""
        suspects = self.shared.suspects.to_block(no_other_issue=no_other_issue)
        for suspect in suspects:
            turns.block_if_awaited(self.workspace, suspect.turn, suspect.reason)
            self.shared.suspects.remove(suspect)
        return bool(suspects)

    def _note_end(self, driver: Driver, future: Future[Pause]) -> None:
        if error := future.exception():
            self._fatal_error = self._fatal_error or error
            self.shared.winding_down.set()
            if self._driving:
                self.say("The run stops once its other jobs have ended.")
            return
        pause = future.result()
        before = self._paused.pop(driver.key, None)
        if not before or (before.pause.why, before.driver.round) != (pause.why, driver.round):
            self.say(f"Issue {driver.key} {pause.why.splitlines()[0]}")
        retry_at = None if pause.retry is None else time.monotonic() + pause.retry
        self._paused[driver.key] = _Paused(driver, pause, retry_at)

    def _note_automation(self, run: runs.Run) -> None:
        """Print each new failure to send a notice. Otherwise the person would take it that nothing waits for them."""
        if run["name"] == NOTIFY.name:
            before = self._last_notice_error
            self._last_notice_error = None if run["status"] == "ok" else run["output"]
            if self._last_notice_error not in (None, before):
                self.say(f"A notice was not sent. {self._last_notice_error}")

    def _start_drivers(self, pool: ThreadPoolExecutor, *, forced: bool) -> None:
        """Start a driver for each issue that is due. While nothing changes, it reads only the latest event's id."""
        now = time.monotonic()
        due = {key for key, each in self._paused.items() if each.retry_at is not None and each.retry_at <= now}
        at_work = {driver.key for driver in self._driving.values()}
        with self.workspace.store.read() as tx:
            latest = event_log.latest_id(tx)
            has_changed = latest != self._last_event_id
            if not (has_changed or forced or due - at_work):
                return
            starting: list[str] = []
            for key, version in self._candidates(tx):
                if len(at_work) >= self.jobs:
                    break
                is_paused = key in self._paused and self._paused[key].driver.version == version and key not in due
                if not (is_paused or key in at_work):
                    at_work.add(key)
                    starting.append(key)
        self._last_event_id = latest  # Only now, so that a failed read is repeated.
        for key in starting:
            driver = Driver(self.shared, key)
            future = pool.submit(driver.drive)
            self._driving[future] = driver
            future.add_done_callback(lambda _: self._wake.set())

    def _candidates(self, tx: Transaction) -> Iterator[tuple[str, int]]:
        """Each issue with its version: the workable ones by priority and age, and then those that only need a look."""
        if not self.requested_keys and not self.allowance.is_spent:
            for row in issue_lists.walk(tx, issue_lists.queue()):
                self._keys_that_count.add(row["key"])
                yield row["key"], row["version"]
        to_look_at = self.requested_keys or issue_rows.keys_waiting_for_a_person(tx)
        for key in dict.fromkeys(chain(to_look_at, self._paused)):
            yield key, issue_rows.version_of(tx, key)

    def _clear_up(self) -> None:
        """Keep the work that killed runs have left, and remove their folders."""
        with self.workspace.store.read() as tx:
            repository = Repository(self.workspace, policy.read_trusted(tx).policy)
        try:
            preparation.clear_up(repository, self.say)
        except (GitError, OSError) as error:  # The issue's own next job tries again.
            self.say(f"An earlier run's folder could not be cleared away. {error}")
