"""Making a job's clone ready, and telling its agent what it finds there."""

from collections.abc import Callable, Collection

from jkz.git import old_worktrees, starts
from jkz.git.branches import IssueBranch
from jkz.git.repository import Repository
from jkz.git.starts import Start
from jkz.jobs import job_folders, prepared_copies, work
from jkz.jobs.clones import Clone, SetupFailed
from jkz.jobs.work import Takeover
from jkz.pipeline.issue import Issue
from jkz.pipeline.table import JUDGED
from jkz.store import reported_commits
from jkz.text.quoting import quoted

END_LINES = 12
LINE_CHARACTERS = 300
LISTED_FILES = 100
CONFLICTS = (
    "jkz has merged other work into your folder, and the conflicts are marked in the files. Resolve them, keeping what "
    "both sides meant. A binary file, or one that a side deleted, has no markers: it holds the other side's version, "
    "and you must decide whether that is right. These files conflict:"
)
UNFINISHED = "An agent that was cut off has left work here, which is yours to check and finish. `git show` has it."
SETUP_FAILED = "The project's set-up failed in your folder, perhaps because of this branch. Mend that first."


def clear_up(repository: Repository, say: Callable[[str], None]) -> None:
    gather_work(repository, say)
    job_folders.clear_abandoned(repository)
    prepared_copies.clear_old(repository.private_folder("cache/prepared"))


def gather_work(repository: Repository, say: Callable[[str], None], takeover: Takeover | None = None) -> None:
    """Keep the work that lies in folders which no runner has any more, and remove them."""

    def reported(key: str) -> Collection[str]:
        with repository.workspace.store.read() as tx:
            return reported_commits.of_issue(tx, key)

    work.rescue(repository, reported, takeover)
    for key, top in old_worktrees.find(repository):
        if not takeover or takeover.issue == key:
            for sentence in old_worktrees.take_over(repository, key, top):
                say(f"Issue {key}: {sentence}")


def for_reading(clone: Clone, issue: Issue) -> None:
    """At the commit under review, or else at the base."""
    judged = issue.change["commit"] if issue.change else issue.commit
    try:
        if judged and issue.phase in JUDGED:
            commit = judged
        else:
            commit = clone.repository.base.head
        clone.prepare(commit)
    except SetupFailed as error:
        raise OSError(_failure(error)) from None


def for_writing(
    clone: Clone, branch: IssueBranch, issue: Issue, job: int, say: Callable[[str], None]
) -> tuple[Start, list[str]]:
    """Returns where the job starts, and the notes for its brief."""
    repository = clone.repository
    gather_work(repository, say, Takeover(issue.key, job))
    start = starts.work_out(branch, issue)
    notes = []
    if start.has_earlier_work:
        said = f"{branch.name} has earlier work, which {repository.base.label} lacks."
        say(f"Issue {issue.key}: {said} Its agent goes on from it.")
        notes.append(f"{said} Read it with `git log`, and undo what does not serve this issue.")
    if start.unfinished:
        notes.append(UNFINISHED)
    if start.conflicts:
        notes += [CONFLICTS, quoted("\n".join(sorted(start.conflicts)[:LISTED_FILES]), indent="")]
    elif start.has_merged_base:
        notes.append(f"jkz has just merged {repository.base.label} into your folder. Run the checks afresh.")
    try:
        clone.prepare(start.commit)
    except SetupFailed as error:
        if repository.contains(repository.base.head, start.commit):
            raise OSError(_failure(error)) from None
        notes += [SETUP_FAILED, quoted(_failure(error), indent="")]
    return start, notes


def _failure(error: SetupFailed) -> str:
    """Some programs, such as npm, give the cause first and pages of usage after it."""
    lines = [line[:LINE_CHARACTERS] for line in error.outcome.output.strip().splitlines()]
    if len(lines) > 2 * END_LINES:
        lines = [*lines[:END_LINES], "...", *lines[-END_LINES:]]
    return "\n".join(["The policy's `setup` failed:", *lines])
