"""Making a job's folder ready: the issue's worktree for a builder or doctor, or else a throwaway checkout."""

from collections.abc import Callable, Sequence
from pathlib import Path

from jkz.config.git import GitError
from jkz.git import checkouts, diffs, merges, unfit_work
from jkz.git.repository import Repository
from jkz.git.worktrees import UNFINISHED, Worktree
from jkz.jobs import processes
from jkz.pipeline.table import JUDGED
from jkz.runner import environment
from jkz.runner.turns import Turn
from jkz.text.masking import mask
from jkz.text.quoting import quoted

END_LINES, LINE_CHARACTERS = 12, 300
LISTED_FILES = 100
MERGING = (
    "A merge into your folder is under way, and its conflicts are marked in the files. Resolve them, keeping what "
    "both sides meant. A binary file, or one that a side deleted, has no markers: it holds one side's version, and "
    "you must decide whether that is right. jkz ends the merge when you report. These files conflict:"
)


class _StepFailed(OSError):
    """A command that makes the folder ready did not succeed."""


class Folders:
    """Its methods raise GitError or OSError. `notes` is what the agent must know of its folder."""

    def __init__(
        self, repository: Repository, turn: Turn, scratch: Path, go_on: Callable[[], bool], say: Callable[[str], None]
    ) -> None:
        self.repository, self.turn, self._scratch, self._go_on, self._say = repository, turn, scratch, go_on, say
        self.notes: list[str] = []

    def worktree(self) -> Worktree:
        repository, issue, policy = self.repository, self.turn.issue, self.repository.policy
        worktree = Worktree(repository, issue.key)
        worktree.catch_up(issue.change)
        if not worktree.is_merging:
            try:
                self._meet_base(worktree)
            except GitError as error:  # The agent can work without the base's latest.
                said = f"jkz could not merge the base into {worktree.branch}. {error}"
                self._say(f"Issue {issue.key}: {said}")
                self.notes.append(quoted(said, ""))
        if worktree.is_merging:
            files = sorted(unfit_work.unmerged(worktree.top))[:LISTED_FILES]
            self.notes += [MERGING, quoted("\n".join(files).encode(errors="replace").decode(), "")]
        wanted, own = repr((policy.setup, policy.copy)).encode(), worktree.own_files
        is_prepared = worktree.prepared.exists() and worktree.prepared.read_bytes() == wanted and own.are_all_there()
        if (policy.setup or policy.copy) and not is_prepared:

            def go_on() -> bool:
                own.still_writing()
                return self._go_on()

            try:
                with own.writing():
                    self._prepare(worktree.top, go_on)
                worktree.prepared.write_bytes(wanted)
            except _StepFailed as error:
                if not self._go_on() or repository.holds(repository.base.head, worktree.head):
                    raise
                lead = "The project's set-up failed in your folder, perhaps because of this branch. Mend that first."
                self.notes.append(f"{lead}\n\n{quoted(str(error), '')}")
        return worktree

    def throwaway(self) -> Path:
        issue, top = self.turn.issue, self._scratch / "checkout" / self.repository.top.name
        judged = issue.change if issue.phase in JUDGED else None
        commit = self.repository.resolve(judged["commit"]) if judged else self.repository.base.head
        top.parent.mkdir()
        checkouts.clone(self.repository, top)
        self._step("git checkout", checkouts.checkout_command(commit), top, top, self._go_on)
        self._prepare(top, self._go_on)
        return top

    def _meet_base(self, worktree: Worktree) -> None:
        """Merge the base in where the agent needs it. Otherwise a fix holds nothing but the fix."""
        repository, issue, base, head = self.repository, self.turn.issue, self.repository.base, worktree.head
        if issue.take_in and repository.commits(issue.take_in)[0] and not repository.holds(head, issue.take_in):
            worktree.commit(UNFINISHED)
            worktree.take_in(issue.take_in)
            if worktree.is_merging:
                return
            head = worktree.head
        if not issue.change:
            if head == base.head:
                return
            if not diffs.has_reached_base(repository, repository.merge_base(head), head):
                said = f"{worktree.branch} has earlier work, which {base.label} lacks."
                self._say(f"Issue {issue.key}: {said} The {self.turn.role} goes on from it.")
                self.notes.append(f"{said} Read it with `git log`, and undo what does not serve this issue.")
            elif not worktree.uncommitted():
                worktree.take_in(base.head)
        elif not repository.holds(head, base.head) and (
            issue.failed_by_check or merges.conflicts(repository, base.head, head)
        ):
            worktree.commit(UNFINISHED)
            worktree.take_in(base.head)
            if not worktree.is_merging:
                self.notes.append(f"jkz has just merged {base.label} into your folder. Run the checks afresh.")

    def _prepare(self, top: Path, go_on: Callable[[], bool]) -> None:
        policy = self.repository.policy
        checkouts.copy_files(self.repository, top)
        if policy.setup:
            self._step("The policy's `setup`", policy.setup, top, top / self.repository.prefix, go_on)

    def _step(self, name: str, argv: Sequence[str], top: Path, folder: Path, go_on: Callable[[], bool]) -> None:
        env, timeout = environment.for_setup(top, folder), self.turn.agent.timeout
        outcome = processes.run(argv, cwd=folder, env=env, timeout=timeout, go_on=go_on, scratch=self._scratch)
        if outcome.status != "ok":
            raise _StepFailed(f"{name} failed:\n{_both_ends(environment.without_secrets(outcome.output, env))}")


def _both_ends(output: str) -> str:
    """Some programs, such as npm, give the cause first and pages of usage after it."""
    lines = [line[:LINE_CHARACTERS] for line in mask(output).strip().splitlines()]
    return "\n".join(lines if len(lines) <= 2 * END_LINES else [*lines[:END_LINES], "...", *lines[-END_LINES:]])
